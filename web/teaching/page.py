"""The page that says how to improve the model, runs a round of retraining, and tells whether it helped."""

import hashlib
import re
from typing import Any

from flask import Blueprint, abort, render_template, request

from pondear.database.teaching import count_verdicts
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.files import replacing
from pondear.survey.teaching import ROUND
from pondear.web import current
from pondear.web.listening.naming import new_label
from pondear.web.teaching.queues import REFERENCES, retraining, unheard_pairs

blueprint = Blueprint("teaching", __name__)


@blueprint.get("/teach")
def page() -> str:
    found, verdicts, missed = retraining(), count_verdicts(current.db()), len(unheard_pairs())
    return render_template("teach.html", retraining=found, verdicts=verdicts, round=ROUND, missed=missed)


@blueprint.post("/api/retrain")
def retrain() -> dict[str, Any]:
    retraining().retrain()
    return {}


@blueprint.post("/api/adopt")
def adopt() -> dict[str, Any]:
    results = current.served().results or abort(404)
    retraining().adopt(results.update)
    return {}


@blueprint.post("/api/reference")
def reference() -> dict[str, Any]:
    """Keeps a recording to search by, and gives the address of the search."""
    retraining()
    from pondear.recordings.audio import reader

    label, content = new_label(request.args.get("as", ""), current.choice()), request.get_data()
    suffix = re.search(r"\.\w{1,5}$", request.args.get("name", ""), re.ASCII)
    name = hashlib.sha256(content).hexdigest()[:16] + (suffix[0].lower() if suffix else ".wav")
    with replacing(current.served().folder / REFERENCES / name) as partial:
        partial.write_bytes(content)
        try:
            reader.probe(partial)
        except PondearError:
            raise PondearError(
                "That file is not audio that pondear can read. Give a WAV, FLAC, MP3 or Ogg."
            ) from None
    return {"address": current.link("/listen", queue="similar", reference=name, **{"as": label})}

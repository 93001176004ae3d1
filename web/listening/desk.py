"""The desk's page and its API. The page's script asks for a few questions at a time, and posts each verdict."""

import hmac
import json
import secrets
import threading
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

from flask import Blueprint, Response, abort, render_template, request

from pondear.node_runtime.errors import PondearError
from pondear.survey.verdicts import Finding
from pondear.web import current, wording
from pondear.web.listening import naming, queues, sound
from pondear.web.listening.source import Question, Queue, SavedVerdict, UnknownClip, is_answered
from pondear.web.teaching.queues import searched_by

blueprint = Blueprint("desk", __name__)

_OFFERED = 3  # questions in each answer
_LONGEST_PERSON = 60
_SECRET = secrets.token_bytes()
_writing = threading.Lock()

Json = dict[str, Any]


def _queue() -> tuple[str, Queue]:
    known = current.served().source.queues
    name = request.args.get("queue") or next(iter(known))
    if name not in known:
        abort(400, f"There is no queue {name!r}. Choose from: {', '.join(known)}.")
    return name, known[name]


def _left() -> dict[str, int]:
    return {name: queue.left() for name, queue in current.served().source.queues.items() if queue.left}


def _asked(given: Any) -> Question:
    clip, label = given.get("clip"), given.get("label")
    if not (isinstance(clip, str) and isinstance(label, str) and clip):
        abort(400, "The request names no clip and species.")
    return Question(clip, label)


def _body() -> Json:
    body = request.get_json()
    return body if isinstance(body, dict) else abort(400, "The request is not a JSON object.")


def _texts(name: str) -> list[str]:
    texts = _body().get(name, [])
    if not isinstance(texts, list) or not all(isinstance(each, str) for each in texts):
        abort(400, f"`{name}` is not a list of names.")
    return texts


def _person() -> str:
    name = " ".join(str(_body().get("by") or current.listener()).split())
    return "".join(filter(str.isprintable, name))[:_LONGEST_PERSON]


def _ticket(clip: str) -> str:
    """Signs a clip's key. The ticket comes with its sound, so that nothing can judge a clip that it was not given."""
    return hmac.new(_SECRET, clip.encode(errors="replace"), "sha256").hexdigest()


def in_words(finding: Finding) -> str:
    """Says a verdict, as in `Wood Frog heard; Spring Peeper ruled out`."""
    name = current.choice().name
    groups = {"heard": finding.heard, "ruled out": finding.ruled_out, "unsure": finding.unsure}
    parts = [f"{', '.join(sorted(map(name, labels)))} {words}" for words, labels in groups.items() if labels]
    if finding.complete:
        parts.append("nothing else calls" if finding.heard else "nothing calls")
    return "; ".join(parts)


def _signed(verdict: SavedVerdict) -> str:
    who = f" by {verdict.person}" if verdict.person else ""
    when = f", {wording.moment(verdict.made, None)}" if verdict.made else ""
    return f"{in_words(verdict.finding)}{who}{when}."


def _species_rows(labels: Iterable[str], finding: Finding) -> list[Json]:
    chosen = current.choice()
    fields = "unsure", "ruled_out", "heard"
    said = {label: field for field in fields for label in sorted(getattr(finding, field))}
    usual = "ruled_out" if finding.complete else ""
    return [
        {
            "label": label,
            "name": chosen.name(label),
            "scientific": chosen.scientific(label),
            "said": said.get(label, usual),
        }
        for label in dict.fromkeys([*labels, *said])
        if label
    ]


def _described(question: Question) -> Json:
    source, chosen = current.served().source, current.choice()
    context, finding = source.context(question), source.finding(question.clip)
    saved = source.verdicts_on(question.clip) if finding else []
    return question._asdict() | {
        "id": question.id,
        "name": chosen.name(question.label),
        "scientific": chosen.scientific(question.label),
        "place": context.place,
        "about": context.about,
        "clips": [{"clip": clip, "words": words} for clip, words in context.alternatives],
        "links": context.links,
        "species": _species_rows([question.label, *context.detected], finding or Finding()),
        "verdict": " ".join(map(_signed, saved)) or (f"{in_words(finding)}." if finding else ""),
        "is_answered": is_answered(finding, question.label),
    }


def _last_verdict() -> SavedVerdict | None:
    return current.served().source.last_verdict(_person())


def _state(question: Question | None = None) -> Json:
    """Tells the page what comes next, what is left, and what Undo would take back."""
    passed, last = set(_texts("passed")), _last_verdict()
    queue = _queue()[1]
    waiting = (each for each in queue.questions() if each.id not in passed)
    state: Json = {"question": None, "last": None}
    with suppress(UnknownClip):
        state["question"] = question and _described(question)
    if last:
        place = current.served().source.context(last.question).place
        state["last"] = {"id": last.id, "words": f"{in_words(last.finding)} ({place})"}
    return state | {
        "questions": None if question and queue.is_slow else list(map(_described, islice(waiting, _OFFERED))),
        "left": {name: f"{count:,}" for name, count in _left().items()},
        "problems": current.served().all_problems(),
    }


def desk_page(template: str, queue_name: str, first: Question | None = None, **values: object) -> str:
    """Renders a page that extends desk.html. It starts with `first`, or else with the queue's first question."""
    return render_template(
        template,
        queue_name=queue_name,
        queues=current.served().source.queues,
        first_question=first,
        listener=current.listener(),
        **values,
    )


@blueprint.get("/listen")
def page() -> str:
    name, queue = _queue()
    first = _asked(request.args) if "clip" in request.args else None
    left = queues.left() if current.served().database else None
    return desk_page("listen.html", name, first, queue=queue, counts=_left(), left=left)


@blueprint.post("/api/state")
def state() -> Json:
    return _state()


@blueprint.get("/api/question")
def question() -> Json:
    return _described(_asked(request.args))


@blueprint.get("/api/names")
def names() -> list[Json]:
    return [match._asdict() for match in naming.match_names(request.args.get("typed", ""), current.choice())]


def _finding(asked: Question) -> Finding:
    """Reads what a verdict says. A species that the season lacks must be given as `new`."""
    body, chosen = _body(), current.choice()
    known = {*chosen.all_species, asked.label} - {""}
    heard, ruled_out, unsure = (frozenset(_texts(name)) for name in ("heard", "ruled_out", "unsure"))
    earlier = current.served().source.finding(asked.clip)
    known |= earlier.named if earlier else set()
    if unknown := (heard | ruled_out | unsure) - known:
        abort(400, f"There is no species {min(unknown)!r}.")
    heard |= {naming.new_label(name, chosen) for name in _texts("new")}
    if heard & ruled_out or unsure & (heard | ruled_out):
        abort(400, "The verdict says two things of one species.")
    complete = body.get("complete") is True
    if not (heard or ruled_out or unsure or complete):
        abort(400, "The verdict does not say what was heard.")
    return Finding(heard, ruled_out, unsure, complete)


def _after_writing(question: Question) -> Json:
    current.forget()
    if results := current.served().results:
        results.update()
    return _state(question)


@blueprint.post("/api/verdict")
def verdict() -> Json:
    asked, ticket = _asked(_body()), str(_body().get("ticket"))
    if not hmac.compare_digest(ticket.encode(errors="replace"), _ticket(asked.clip).encode()):
        abort(409, "Nothing was saved, since this page has not been given that clip's sound. Reload it.")
    _texts("passed")
    with _writing:
        current.served().source.judge(asked, _finding(asked), _person(), _queue()[1].chosen)
    return _after_writing(asked)


@blueprint.post("/api/undo")
def undo() -> Json:
    """Takes back only the verdict that the page shows as the last, since another tab may have added one."""
    _queue(), _texts("passed")
    with _writing:
        last = _last_verdict()
        if last is None or last.id != _body().get("verdict"):
            abort(
                409,
                "Nothing was undone, since your last verdict was given or undone elsewhere. Reload this page.",
            )
        current.served().source.undo(last, _person())
    return _after_writing(last.question)


def _played(excerpt: sound.Playback, **about: str) -> Response:
    return Response(
        excerpt.wav(),
        headers={"Pondear-Excerpt": json.dumps({"call": excerpt.call, **about})},
        mimetype="audio/wav",
    )


@blueprint.get("/api/sound")
def clip_sound() -> Response:
    asked = _asked(request.args)
    return _played(sound.whole_clip(current.served().source.audio(asked)), ticket=_ticket(asked.clip))


@blueprint.get("/api/example")
def example_sound() -> Response:
    """Plays a typical call to compare a clip with. Its `number` goes round."""
    served = current.served()
    number = request.args.get("number", 0, type=int)
    example = served.examples.numbered(served.source, _asked(request.args), number, searched_by())
    if example is None:
        raise PondearError(
            "There is no typical call yet. Confirm a clip, or start review with --examples DATA."
        )
    return _played(example.excerpt(), origin=example.origin)

"""What a user takes away: the tables as CSV, and a survey's report with its files."""

from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from urllib.parse import quote

from flask import Blueprint, Response, abort, render_template, send_file
from werkzeug.utils import secure_filename

from pondear.database.file import opened
from pondear.survey.results import PAGE
from pondear.web import current, downloads
from pondear.web.listening.queues import left_in
from pondear.web.report.folder import FILES
from pondear.web.selection import Selection

blueprint = Blueprint("handover", __name__)

_BYTE_ORDER_MARK = "\ufeff"  # keeps Excel from garbling accented names
_REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"


def _attachment(name: str) -> str:
    """Makes the header that names a download, with an ASCII name too for programs that read no other."""
    return f"attachment; filename={secure_filename(name)}; filename*=UTF-8''{quote(name)}"


@blueprint.get(f"/<any({', '.join(downloads.TABLES)}):table>.csv")
def download(table: str) -> Response:
    """Sends a table in chunks, so that a browser can tell a download that was cut off from a whole one."""
    with ExitStack() as stack:
        db = stack.enter_context(opened(current.served().database or abort(404)))
        chosen = Selection(db, current.query())
        response = Response(chain([_BYTE_ORDER_MARK], downloads.csv_text(table, chosen)), mimetype="text/csv")
        response.headers["Content-Disposition"] = _attachment(downloads.file_name(table, chosen))
        response.call_on_close(stack.pop_all().close)
    return response


def _up_to_date(name: str) -> Path:
    served = current.served()
    if not served.results or name not in FILES:
        abort(404)
    served.results.flush()
    if served.results.problem:
        abort(409, served.results.problem)
    return served.folder.resolve() / name


@blueprint.get("/report")
def page() -> str:
    """Says how far the whole season is checked, whatever the selection, and offers the report and its files."""
    served = current.served()
    if not served.results:
        abort(404)
    files = {name: purpose for name, purpose in FILES.items() if (served.folder / name).is_file()}
    return render_template("report.html", left=left_in(Selection(current.db())), files=files)


@blueprint.get(f"/{PAGE}")
def report() -> Response:
    response = Response(_up_to_date(PAGE).read_bytes(), mimetype="text/html")
    response.headers["Content-Security-Policy"] = _REPORT_POLICY
    return response


@blueprint.get("/files/<name>")
def file(name: str) -> Response:
    return send_file(_up_to_date(name), as_attachment=True)

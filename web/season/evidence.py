"""The page behind a cell of the grid: its nights, its clips, or how to get some audio."""

from flask import Blueprint, request

from pondear.database.detections import detections_at
from pondear.database.nights import span
from pondear.database.pages import nodes
from pondear.survey.clips import evidence
from pondear.web import current
from pondear.web.listening.desk import desk_page
from pondear.web.listening.queues import playable_first
from pondear.web.listening.source import Question
from pondear.web.marks import NOT_HEARD
from pondear.web.season import cell
from pondear.web.season.presence import row_id, summed
from pondear.web.timeline import ALL

blueprint = Blueprint("evidence", __name__)

_LISTED_DETECTIONS = 12


def _first_question(asked: cell.AskedCell) -> Question | None:
    """Starts with a clip that needs a verdict, or else with the one that has settled the cell."""
    if waiting := next(playable_first(asked.unsettled()), None):
        return waiting
    checked = sorted(
        (row for row in asked.rows if row.checked or row.detections),
        key=lambda row: (not row.confirmed, -row.strength),
    )
    clips = (clip for row in checked for clip in evidence(current.db(), row))
    return next((Question(clip.key, asked.label) for clip in clips), None)


@blueprint.get("/evidence")
def page() -> str:
    asked, db = cell.asked(), current.db()
    site, first = asked.site, _first_question(asked)
    heard = [row for row in asked.rows if row.detections or row.checked]
    detections, best_night = [], None
    if heard and not first:
        best_night = max(heard, key=lambda row: row.strength).night
        detections = detections_at(db, site.id, *span(best_night, best_night, site.zone), asked.label)
    strongest = sorted(detections, key=lambda each: -(each.confidence or 0))[:_LISTED_DETECTIONS]
    is_silent = summed(asked.rows).mark == NOT_HEARD
    seeks_missed = is_silent and site.has_cards and current.served().retraining is not None
    column = request.args.get("back") or request.args.get("on", ALL)
    anchor = f"{row_id(site, asked.label)}-{column}"
    return desk_page(
        "evidence.html",
        "missed-in-cell" if seeks_missed else "cell",
        first,
        has_desk=bool(first or seeks_missed),
        asked=asked,
        overall=summed(asked.rows),
        nights=[(row.night, summed([row])) for row in heard],
        detections=sorted(strongest, key=lambda each: each.time),
        best_night=best_night,
        nodes=[node["name"] for node in nodes.all_nodes(db) if node["site"] == site.id],
        way_back=f"{current.link('/', page=request.args.get('page'))}#{anchor}",
    )

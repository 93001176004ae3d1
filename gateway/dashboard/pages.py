"""Fills the dashboard's templates."""

import time
from collections.abc import Callable, Iterable
from datetime import date
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from pondear.gateway.dashboard import health
from pondear.gateway.dashboard.activity import NIGHT_HOURS, Activity
from pondear.gateway.dashboard.selection import Selection
from pondear.gateway.database.nights import night_of
from pondear.node_runtime.errors import PondearError

TEMPLATES = Path(__file__).with_name("templates")
SHADES = 6
CHARTED_HEARTBEATS = 500
LISTED_GAPS = 50


def shade_limits(counts: Iterable[int]) -> list[int]:
    """The lowest count of each shade. They rise by a round factor, so that one call shows beside a chorus."""
    most = max(counts, default=1)
    scales = ([1, 2, 3, 5, 10, 20], [1, 3, 10, 30, 100, 300], [1, 5, 25, 100, 500, 2500])
    wide = [1, *(10 ** max(step, len(str(most)) - SHADES + step) for step in range(1, SHADES))]
    return next((limits for limits in scales if most < 3 * limits[-1]), wide)


def _ago(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{int(seconds // size)} {unit} ago"
    return "just now"


def _link(path: str, **values: object) -> str:
    query = urlencode({name: value for name, value in values.items() if value})
    return f"{path}?{query}" if query else path


_environment = Environment(
    loader=FileSystemLoader(TEMPLATES),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.filters |= {
    "n": "{:,}".format,
    "day": lambda night: night and date.fromordinal(night),
    "ago": _ago,
}
_environment.globals |= {
    "link": _link,
    "shade_limits": shade_limits,
    "shade": lambda count, limits: sum(count >= limit for limit in limits),
    "heartbeat_findings": health.heartbeat_findings,
    "Level": health.Level,
    "HOURS": NIGHT_HOURS,
}


def _species(chosen: Selection, nodes: list[health.Health]) -> dict[str, Any]:
    return {"heard": Activity(chosen)}


def _node(chosen: Selection, nodes: list[health.Health]) -> dict[str, Any]:
    if not chosen.node:
        raise PondearError("No node is named. Choose one on the page of nodes.")
    return {
        "health": next(each for each in nodes if each.node["id"] == chosen.node),
        "beats": health.heartbeats(chosen.db, chosen.node, CHARTED_HEARTBEATS),
        "gaps": health.gaps(chosen.db, chosen.node, LISTED_GAPS),
    }


PAGES: dict[str, tuple[str, Callable[[Selection, list[health.Health]], dict[str, Any]]]] = {
    "": ("species.html", _species),
    "nodes": ("nodes.html", lambda chosen, nodes: {}),
    "node": ("node.html", _node),
}


def render(page: str, chosen: Selection, problems: list[str], notice: str) -> str:
    template, fill = PAGES[page]
    now = time.time()
    nodes = health.node_health(chosen.db, now, night_of(now, chosen.zone))
    return _environment.get_template(template).render(
        page=page,
        chosen=chosen,
        now=now,
        nodes=nodes,
        ailing=sum(each.findings[0].level != health.Level.FINE for each in nodes),
        problems=problems,
        notice=notice,
        when=lambda moment, form="%Y-%m-%d %H:%M": chosen.local(moment).strftime(form),
        **fill(chosen, nodes),
    )


def render_error(message: str) -> str:
    return _environment.get_template("error.html").render(page=None, ailing=0, problems=[message], notice="")

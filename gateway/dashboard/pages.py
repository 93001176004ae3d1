"""Gathers what each of the dashboard's templates shows."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from datetime import date
from typing import Any
from urllib.parse import urlencode

from pondear.gateway.dashboard import battery, health, wording
from pondear.gateway.dashboard.activity import Activity, undated_totals
from pondear.gateway.dashboard.presence import PresencePage
from pondear.gateway.dashboard.selection import CARDS, Selection
from pondear.gateway.dashboard.timeline import USUAL_NIGHTS, Timeline, known_nights
from pondear.node_runtime.errors import PondearError
from pondear.survey.labels import unknown_models
from pondear.survey.nights import night_of
from pondear.survey.page import NIGHT_HOURS

CHARTED_HEARTBEATS = 500
LISTED_GAPS = 50
_SHORT_ID = 8  # digits of a model's id

Query = Mapping[str, str]
Values = dict[str, Any]


def _link(path: str, *shared: Mapping[str, object], **values: object) -> str:
    """Later values override earlier ones, and empty ones are left out."""
    merged = {name: value for part in (*shared, values) for name, value in part.items()}
    query = urlencode({name: value for name, value in merged.items() if value})
    return f"{path}?{query}" if query else path


FILTERS = {
    "n": "{:,}".format,
    "day": lambda night: night and date.fromordinal(night),
    "ago": wording.ago,
    "hour": "{:02}:00".format,
    "hours": wording.hours,
    "long_date": wording.long_date,
    "time_listened": wording.time_listened,
}
GLOBALS = {
    "link": _link,
    "heartbeat_findings": health.heartbeat_findings,
    "Level": health.Level,
    "HOURS": NIGHT_HOURS,
}


def _number(query: Query, name: str, default: int) -> int:
    text = query.get(name) or str(default)
    if not (text.isdecimal() and len(text) < 7 and int(text)):
        raise PondearError(f"The address has {name}={text}. Give a whole number, from 1 to 999999.")
    return int(text)


def _timeline(chosen: Selection, query: Query) -> Timeline | None:
    known = known_nights(chosen)
    return known and Timeline(chosen, known, _number(query, "nights", USUAL_NIGHTS))


def _species(chosen: Selection, query: Query, nodes: list[health.Health]) -> Values:
    timeline = _timeline(chosen, query)
    return {
        "timeline": timeline,
        "activity": timeline and Activity(chosen, timeline),
        "undated": undated_totals(chosen),
        "unknown_models": unknown_models(chosen.db),
    }


def _presence(chosen: Selection, query: Query, nodes: list[health.Health]) -> Values:
    timeline = _timeline(chosen, query)
    return {
        "timeline": timeline,
        "table": timeline and PresencePage(chosen, timeline, _number(query, "page", 1)),
    }


def _node_totals(chosen: Selection) -> Values:
    """By node: the records that were numbered and have not come, and the detections since noon."""
    missing = "SELECT node, sum(beyond - first) FROM gaps WHERE ? IN (0, node) GROUP BY node"
    tonight = night_of(time.time(), chosen.zone)
    heard = chosen.totals("node, sum(total)", (tonight, tonight), "GROUP BY node", every_node=True)
    return {
        "missing": Counter(dict(chosen.db.execute(missing, (chosen.node,)))),
        "tonight": Counter(dict(heard)),
    }


def _models(nodes: list[health.Health]) -> dict[str, dict[str, list[str]]]:
    """For each model, the nodes that run it, wait for it and have refused it. LoRaWAN gives fewer digits."""
    pairs = [(each.node["model"], "running", each.node["name"]) for each in nodes if each.node["model"]]
    for each in nodes:
        if each.order and each.order["state"] != "installed":
            pairs.append((each.order["model"], each.order["state"], each.node["name"]))
    longest_first = sorted({model[:_SHORT_ID] for model, *_ in pairs}, key=len, reverse=True)
    models: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for model, state, name in pairs:
        models[next(full for full in longest_first if full.startswith(model[:_SHORT_ID]))][state].append(name)
    return models


def _nodes(chosen: Selection, query: Query, nodes: list[health.Health]) -> Values:
    cards = """SELECT nodes.name, count(*) AS files, sum(seconds) AS seconds,
            min(began) FILTER (WHERE clock IS NOT NULL) AS first, max(began) FILTER (WHERE clock IS NOT NULL) AS last
        FROM nodes JOIN recordings ON node = nodes.id WHERE link = ?
        GROUP BY nodes.id ORDER BY nodes.name COLLATE NOCASE"""
    everything = Selection(chosen.db)
    return _node_totals(everything) | {
        "models": _models(nodes),
        "cards": chosen.db.execute(cards, (CARDS,)).fetchall(),
    }


def _node(chosen: Selection, query: Query, nodes: list[health.Health]) -> Values:
    found = next((each for each in nodes if each.node["id"] == chosen.node), None)
    if found is None:
        raise PondearError("No node is named. Choose one on the page of nodes.")
    gaps = "SELECT *, beyond - first AS missing FROM gaps WHERE node = ? ORDER BY before DESC LIMIT ?"
    beat = found.heartbeat
    return _node_totals(chosen) | {
        "health": found,
        "beats": health.heartbeats(chosen.db, chosen.node, CHARTED_HEARTBEATS),
        "volts": battery.history(chosen.db, chosen.node, beat["time"]) if beat and beat["battery_mv"] else [],
        "gaps": chosen.db.execute(gaps, (chosen.node, LISTED_GAPS)).fetchall(),
    }


PAGES: dict[str, Callable[[Selection, Query, list[health.Health]], Values]] = {
    "species": _species,
    "presence": _presence,
    "nodes": _nodes,
    "node": _node,
}
FILTERED = ("species", "presence")  # the pages that have the form

"""The pages of the equipment: every node's state, one node's history, and the recorders' cards."""

import sqlite3
import time
from collections import Counter, defaultdict
from collections.abc import Iterable

from flask import Blueprint, abort, render_template, request

from pondear.database.models import DIGITS
from pondear.database.nights import night_of
from pondear.database.pages import nodes, tallies
from pondear.database.recordings import card_totals
from pondear.web import current
from pondear.web.season import battery, health
from pondear.web.season.health import NodeHealth, Reception
from pondear.web.selection import Selection

blueprint = Blueprint("equipment", __name__)
blueprint.add_app_template_global(health.heartbeat_conditions)
blueprint.add_app_template_global(health.Severity, "Severity")

_CHARTED_HEARTBEATS = 500
_LISTED_GAPS = 50
_EXAMINED_AT_ONCE, _KEPT_S = 100, 2  # for the count beside the tab


def _examine(db: sqlite3.Connection, rows: Iterable[sqlite3.Row]) -> list[NodeHealth]:
    served = current.served()
    reception = Reception.DOWN if served.link_down() else Reception.WORKING
    found = health.node_health(db, rows, time.time(), reception if served.receiving else Reception.NONE)
    served.needs_checking.update({each.node["id"]: (time.monotonic(), each.to_check) for each in found})
    return found


def nodes_to_check(chosen: Selection) -> int:
    """Counts the nodes that need checking, at all sites, since a fault outside the selection matters as much.

    In a large fleet, each page examines only those that were examined longest ago.
    """
    known = current.served().needs_checking
    waiting = sorted(nodes.all_nodes(chosen.db), key=lambda node: known.get(node["id"], (0,))[0])
    due = time.monotonic() - _KEPT_S
    stale = [node for node in waiting[:_EXAMINED_AT_ONCE] if known.get(node["id"], (due,))[0] <= due]
    _examine(chosen.db, stale)
    return sum(known[node["id"]][1] for node in waiting if node["id"] in known)


def _since_noon(chosen: Selection) -> Counter[int]:
    """Counts each site's detections of the chosen species."""
    by_night = defaultdict(list)
    for site in chosen.sites:
        by_night[night_of(time.time(), site.zone)].append(site.id)
    totals = Counter[int]()
    for night, sites in by_night.items():
        heard = tallies.by_site(chosen.db, chosen.scope._replace(sites=sites), night, night)
        totals.update({site: total for site, (*_, total) in heard.items()})
    return totals


def _models(examined: list[NodeHealth]) -> dict[str, dict[str, list[str]]]:
    """Lists for each model the nodes that run it, wait for it and have refused it. LoRaWAN gives fewer digits."""
    pairs = [(each.node["model"], "running", each.node["name"]) for each in examined if each.node["model"]]
    for each in examined:
        if each.order and each.order["state"] != "installed":
            pairs.append((each.order["model"], each.order["state"], each.node["name"]))
    longest_first = sorted({model[:DIGITS] for model, *_ in pairs}, key=len, reverse=True)
    models: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for model, state, name in pairs:
        models[next(full for full in longest_first if full.startswith(model[:DIGITS]))][state].append(name)
    return models


@blueprint.get("/nodes")
def all_equipment() -> str:
    chosen = current.selection()
    examined = _examine(chosen.db, chosen.nodes())
    cards = card_totals(chosen.db)
    return render_template(
        "nodes.html",
        nodes=examined,
        now=time.time(),
        missing=nodes.missing_records(chosen.db),
        since_noon=_since_noon(chosen),
        models=_models(examined),
        cards=[(site, cards[site.id]) for site in chosen.sites if site.id in cards],
    )


@blueprint.get("/node")
def one_node() -> str:
    chosen, name = current.selection(), request.args.get("name") or request.args.get("node")
    named = [node for node in nodes.all_nodes(chosen.db) if node["name"] == name]
    if not named:
        abort(400, "There is no such node. Choose one on the page of nodes.")
    (found,) = _examine(chosen.db, named)
    key, beat, site = found.node["id"], found.heartbeat, chosen.site_by_id.get(found.node["site"])
    return render_template(
        "node.html",
        health=found,
        site=site,
        zone=site.zone if site else None,
        now=time.time(),
        missing=nodes.missing_records(chosen.db)[key],
        beats=nodes.latest_heartbeats(chosen.db, key, _CHARTED_HEARTBEATS),
        volts=battery.history(chosen.db, key, beat["time"]) if beat and beat["battery_mv"] else [],
        gaps=nodes.latest_gaps(chosen.db, key, _LISTED_GAPS),
    )

"""Each node's state, in words that say what to do."""

import sqlite3
from collections.abc import Iterable, Iterator
from enum import Enum, IntEnum, auto
from functools import cache
from typing import NamedTuple

from pondear.database.models import labels_of
from pondear.database.pages import nodes
from pondear.database.pages.nodes import DAY_S, LOG
from pondear.node_runtime.wire.packets import DEAF, Flag
from pondear.web.season import battery
from pondear.web.wording import duration

SLOW_MS = 10_000
CLIPPED_PER_SECOND = 16  # a thousandth of the samples at 16 kHz
MOST_CLIPPED = 9999  # in any interval, since LoRaWAN's heartbeats count no higher than 10,000
GRACE_S = 120
LONG_QUEUE = 2000  # records
MISSING_SHARE, FEWEST_MISSING = 0.2, 5  # of a day's records; a sound LoRaWAN link loses a few


class Severity(IntEnum):
    FAULT = 0
    WARNING = 1
    NOTE = 2  # nothing to mend, and no sign of health either
    FINE = 3


class Reception(Enum):
    """The gateway's own state, which decides what a node's silence means."""

    WORKING = auto()
    DOWN = auto()  # it has lost a source
    NONE = auto()  # it only shows what is stored


class Condition(NamedTuple):
    level: Severity
    title: str
    advice: str


class NodeHealth(NamedTuple):
    node: sqlite3.Row
    heartbeat: sqlite3.Row | None  # the latest
    order: sqlite3.Row | None  # the model that it was last sent
    conditions: list[Condition]  # the worst first; never empty

    @property
    def to_check(self) -> bool:
        return self.conditions[0].level <= Severity.WARNING


_FLAGS = {
    Flag.NO_MICROPHONE: Condition(
        Severity.FAULT, "No microphone", "The node cannot open it. Check its plug and cable."
    ),
    Flag.SILENT: Condition(
        Severity.FAULT, "Deaf", "The microphone gives no signal. Check its wiring, and for water."
    ),
    Flag.STALLED: Condition(
        Severity.FAULT, "Microphone stalled", "No samples came. Check its plug and the power supply."
    ),
    Flag.NO_MODEL: Condition(
        Severity.FAULT, "No model", "Its model is damaged. Export it again, and copy it to the board."
    ),
    Flag.DISK_FULL: Condition(
        Severity.FAULT, "Disk full", "Detections cannot be queued. Free space on the node's card."
    ),
    Flag.CLOCK_UNSET: Condition(
        Severity.NOTE, "Clock not set", "It listens at all hours. The gateway dates what it hears."
    ),
}
_AUDIO_MISSED = Condition(
    Severity.WARNING, "Audio missed", "It fell behind or lost audio. Check its power and load."
)
_CLIPPING = Condition(
    Severity.WARNING, "Clipping", "The sound is too loud. Lower the gain, or fit a windscreen."
)
_RECORDS_LOST = Condition(Severity.WARNING, "Records lost", "Its queue or disk was full. Check its link.")
_LISTENING = Condition(Severity.FINE, "Listening", "Its microphone gives a signal.")
_RESTING = Condition(Severity.FINE, "Resting", "It has been outside its listening times.")
_OUT_OF_CONTACT = Condition(
    Severity.FAULT, "Out of contact", "Two heartbeats are overdue. Check its power and its link."
)
_NOT_RECEIVED = Condition(
    Severity.NOTE, "Not received", "This gateway has no source, so it cannot tell how the node is now."
)
_GATEWAY_DOWN = Condition(
    Severity.NOTE,
    "Gateway not receiving",
    "The gateway has lost a source. Mend that first: the node may be well.",
)
_COLLECTED = Condition(
    Severity.NOTE, "Log only", "It has no link. All that is known of it comes from its log."
)
_SHARED_NAME = Condition(
    Severity.WARNING,
    "Name shared",
    "Two machines send under this name, so their records are mixed. Give one another name in its node.conf.",
)
_UNKNOWN_MODEL = Condition(
    Severity.WARNING,
    "Unknown model",
    "Its detections are kept. To label them, start the gateway with its model file.",
)


def _worst_first(conditions: list[Condition]) -> list[Condition]:
    return sorted(conditions, key=lambda condition: condition.level)


def _hearing(beat: sqlite3.Row) -> Iterator[Condition]:
    """Yields the faults that can only show while a node tries to listen."""
    yield from (_FLAGS[flag] for flag in Flag(beat["flags"]) & DEAF)
    if beat["dropped_s"] or beat["lag_ms"] >= SLOW_MS:
        yield _AUDIO_MISSED
    if beat["clipped"] > min(CLIPPED_PER_SECOND * max(beat["interval_s"], 1), MOST_CLIPPED):
        yield _CLIPPING


def heartbeat_conditions(beat: sqlite3.Row, last_try: sqlite3.Row | None = None) -> list[Condition]:
    """Lists what a heartbeat shows. A resting node keeps the faults of its `last_try` of the microphone."""
    found = [*_hearing(last_try or beat)]
    found += [condition for flag, condition in _FLAGS.items() if beat["flags"] & flag and not flag & DEAF]
    if beat["lost"]:
        found.append(_RECORDS_LOST)
    if beat["queued"] >= LONG_QUEUE:
        advice = (
            f"{beat['queued']:,} records or more wait on the node, so its link does not keep up. Mend the link, "
            "shorten the listening hours, or collect the node's log."
        )
        found.append(Condition(Severity.WARNING, "Backlog", advice))
    if all(condition.level != Severity.FAULT for condition in found):
        rested = beat["flags"] & Flag.RESTING or beat["listened_s"] == 0
        found.append(_RESTING if rested else _LISTENING)
    return _worst_first(found)


def _latest_conditions(db: sqlite3.Connection, node: int, beat: sqlite3.Row) -> list[Condition]:
    """Lists what the latest heartbeat shows, and any records that were lost in the day before it."""
    found = heartbeat_conditions(beat, nodes.last_try(db, node))
    lost = nodes.has_lost_records(db, node, beat["time"] - DAY_S)
    return [*found, _RECORDS_LOST] if lost and not beat["lost"] else found


def _interval_s(db: sqlite3.Connection, node: sqlite3.Row, beat: sqlite3.Row | None) -> float:
    """Returns the seconds between a node's heartbeats. A LoRaWAN node's log does not tell, so it gets half a day."""
    if beat is None or nodes.is_logged_by_radio_node(db, node["id"], beat["boot"]):
        return DAY_S / 2
    return float(beat["interval_s"] or DAY_S / 2)


def _state(
    db: sqlite3.Connection, node: sqlite3.Row, beat: sqlite3.Row | None, now: float, reception: Reception
) -> list[Condition]:
    """Lists a node's conditions. One that is out of contact keeps the faults that it last reported."""
    found = _latest_conditions(db, node["id"], beat) if beat else []
    troubles = [condition for condition in found if condition.level <= Severity.WARNING]
    if node["link"] == LOG:
        return [_COLLECTED, *troubles]
    overdue = now - node["seen"] > 2 * _interval_s(db, node, beat) + GRACE_S
    if overdue and reception != Reception.WORKING:
        return [_GATEWAY_DOWN if reception == Reception.DOWN else _NOT_RECEIVED, *troubles]
    if beat is None:
        advice = "Without one, a dead node cannot be told from a quiet night."
        return [Condition(Severity.WARNING if overdue else Severity.NOTE, "No heartbeat", advice)]
    return [_OUT_OF_CONTACT, *troubles] if overdue else found


def _losses(db: sqlite3.Connection, node: int) -> Iterator[Condition]:
    """Warns if too many records are missing from the last day for which the node has sent anything."""
    missing, since = nodes.missing_in_last_day(db, node)
    if missing < FEWEST_MISSING:
        return
    arrived = nodes.arrived_since(db, node, since)
    if (share := missing / (missing + arrived)) >= MISSING_SHARE:
        advice = (
            f"{share:.0%} of its last day's records have not arrived. Check its antenna, its range and its "
            "queue. On a Pi, importing its log fills the gaps."
        )
        yield Condition(Severity.WARNING, "Records missing", advice)


def _battery(db: sqlite3.Connection, node: int, beat: sqlite3.Row | None) -> Iterator[Condition]:
    if beat and beat["battery_mv"] and (fall := battery.fall(db, node, beat["time"])):
        advice = (
            f"It fell from {fall.from_mv / 1000:.2f} V to {fall.to_mv / 1000:.2f} V in "
            f"{duration(fall.seconds)}. Change or charge the battery at the next visit."
        )
        yield Condition(Severity.WARNING, "Battery falling", advice)


def _clocks(node: sqlite3.Row) -> Iterator[Condition]:
    if node["clock_used"]:
        ahead_s = node["clock_ahead_s"] or 0
        gap = (
            f"Its clock is {duration(abs(ahead_s))} {'ahead of' if ahead_s > 0 else 'behind'} the gateway's."
        )
        remedy = {
            "node": "Times are taken from the node's. Set the gateway's clock.",
            "gateway": "Times are taken from the gateway's. Set the node's clock, or it listens at the wrong hours.",
        }
        yield Condition(Severity.WARNING, "Clocks disagree", f"{gap} {remedy[node['clock_used']]}")


def _update(order: sqlite3.Row | None) -> Iterator[Condition]:
    if order and order["state"] == "refused":
        advice = f"It keeps its model in place of {order['model'][:8]}. {order['detail']}"
        yield Condition(Severity.WARNING, "Model refused", advice)
    elif order and order["state"] == "waiting":
        level, cause = (Severity.WARNING, order["detail"]) if order["detail"] else (Severity.NOTE, "")
        advice = (
            f"Model {order['model'][:8]} waits for it. {cause or 'It gets it when it is next in contact.'}"
        )
        yield Condition(level, "Model waiting", advice)


def node_health(
    db: sqlite3.Connection, of: Iterable[sqlite3.Row], now: float, reception: Reception
) -> list[NodeHealth]:
    """Examines nodes, and puts those that need attention first."""
    is_known = cache(lambda model: bool(labels_of(db, model)))
    orders, found = nodes.orders(db), []
    for node in of:
        key = node["id"]
        beat, order = next(iter(nodes.latest_heartbeats(db, key, 1)), None), orders.get(key)
        conditions = _state(db, node, beat, now, reception)
        conditions += [*_losses(db, key), *_battery(db, key, beat), *_clocks(node), *_update(order)]
        if node["shared"] and node["shared"] > node["seen"] - DAY_S:
            conditions.append(_SHARED_NAME)
        if (node["model"] or "").strip("0") and not is_known(node["model"]):  # zeros stand for no model
            conditions.append(_UNKNOWN_MODEL)
        found.append(NodeHealth(node, beat, order, _worst_first(conditions)))
    return sorted(found, key=lambda health: min(health.conditions[0].level, Severity.NOTE))

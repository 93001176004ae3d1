"""What the gateway does with all that its receivers hand on: it stores, acknowledges, and sends models."""

import json
import logging
import sqlite3
from collections.abc import Callable, Sequence
from datetime import timedelta

from pondear.database.models import labels_of
from pondear.database.nodes.clocks import correction_of, follow_clock
from pondear.database.nodes.packets import Arrival, store
from pondear.database.settings import save_setting, setting
from pondear.gateway.receivers.links import Bookmark, Delivery, ModelReply, Receiver
from pondear.gateway.updates import OrderDispatcher
from pondear.node_runtime.clock import Clock
from pondear.node_runtime.wire.frames import NODE_NAME
from pondear.node_runtime.wire.orders import encode_message
from pondear.node_runtime.wire.packets import acknowledge

log = logging.getLogger(__name__)

_ROUND_S = 0.5  # between looks at the clock, and for new orders


class Writer:
    """Does all of a running gateway's writing to the database, from one thread."""

    def __init__(self, db: sqlite3.Connection, receivers: Sequence[Receiver], clock: Clock) -> None:
        self.stored = 0  # records that were new
        self.problem: str | None = None  # with the gateway's clock
        self._db, self._receivers, self._dispatcher = db, receivers, OrderDispatcher(db)
        self._clock = clock
        # How to reach each node that lacks its model: the link on which it last sent.
        self._routes: dict[str, Callable[[bytes], object]] = {}
        self._unknown: set[str] = set()
        self._round_at = 0.0
        for receiver in receivers:
            if receiver.source:
                receiver.resume(json.loads(setting(db, f"bookmark {receiver.source}") or "{}"))

    def take(self, batch: Sequence[Delivery]) -> None:
        """Stores and answers what has come. Call it often, even with nothing, and again after a DatabaseError."""
        now = self._clock.steady()
        if arrivals := [item for item in batch if isinstance(item, Arrival)]:
            self.stored += store(self._db, arrivals)
            self._acknowledge(arrivals)
            self._watch_models(arrivals)
        self._keep_bookmarks([item for item in batch if isinstance(item, Bookmark)])
        for answer in batch:
            if isinstance(answer, ModelReply) and (
                reply := self._dispatcher.answer(answer.node, answer.message, now)
            ):
                answer.reply(encode_message(reply))
        if now >= self._round_at:
            self._round_at = now + _ROUND_S
            self._watch_clock()
            self._offer_models(now)

    def _keep_bookmarks(self, bookmarks: list[Bookmark]) -> None:
        for source, state in {bookmark.source: bookmark.state for bookmark in bookmarks}.items():
            save_setting(self._db, f"bookmark {source}", json.dumps(state))
        for bookmark in bookmarks:
            if bookmark.then:
                bookmark.then()

    def _acknowledge(self, arrivals: list[Arrival]) -> None:
        for arrival in arrivals:
            if arrival.reply:
                arrival.reply(acknowledge(arrival.packet))
        for node, latest in {arrival.address: arrival for arrival in arrivals}.items():
            if latest.reply and self._dispatcher.heard(node, latest.packet.model):
                self._routes[node] = latest.reply

    def _watch_clock(self) -> None:
        follow_clock(self._db, self._clock.stamp())
        problem = None
        if correction_s := correction_of(self._db):
            problem = (
                f"The gateway's clock is {'behind' if correction_s > 0 else 'ahead of'} the nodes' by "
                f"{timedelta(seconds=round(abs(correction_s)))}, so records are dated by theirs. Set its clock."
            )
            if not self.problem:
                log.warning(problem)
        self.problem = problem

    def _watch_models(self, arrivals: list[Arrival]) -> None:
        for model, name in {arrival.packet.model: arrival.name for arrival in arrivals}.items():
            if model not in self._unknown and not labels_of(self._db, model):
                self._unknown.add(model)
                fix = "Its detections are kept: name its file to label them."
                log.warning("%r runs the unknown model %s. %s", name, model, fix)

    def _offer_models(self, now: float) -> None:
        """Sends the offers that are due. A node that has not sent since its order is tried on every link."""
        links = [source for source in self._receivers if source.two_way and not source.problem]
        for node, offer in self._dispatcher.due(now) if links else ():
            if node in self._routes:
                self._routes[node](encode_message(offer))
            elif NODE_NAME.fullmatch(node):  # one with no name of its own has its port's
                for link in links:
                    link.send(node, encode_message(offer))

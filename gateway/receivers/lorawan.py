"""Receives from a LoRaWAN network server, and catches up on the uplinks that came while the gateway was off."""

import logging
import math
import os
from collections import deque
from datetime import UTC, datetime
from functools import partial
from typing import Any

from paho.mqtt.client import Client, MQTTMessage

from pondear.gateway.receivers.links import Bookmark, BrokerReceiver, Deliver
from pondear.gateway.receivers.network_servers import CHIRPSTACK, THINGS_STACK, NetworkServer
from pondear.gateway.receivers.storage_integration import StorageIntegration, StorageRefused
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.wire.packets import PacketError

log = logging.getLogger(__name__)

STORAGE_LAG_S = 120.0  # The Things Stack stores uplinks in batches, some time after it publishes them
RETRY_S = 300.0
_LOSS_SHOWN_S = 7 * 86_400


def _utc(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d %H:%M} UTC"


class ServerReceiver(BrokerReceiver):
    """Receives from a network server. Up to the server's time `through`, no uplink has been missed."""

    two_way = False
    server: NetworkServer

    def __init__(self, url: str, deliver: Deliver, options: tuple[str, ...] = ()) -> None:
        super().__init__(self.server.title, url, deliver, options)
        self.topic = self.server.topic.format(user=self.broker.user or "+")
        self.source = f"{self.title} {self.topic}"
        self.session = f"pondear{os.urandom(8).hex()}"
        self.through: float | None = None
        self._loss, self._loss_until = "", 0.0

    def resume(self, state: dict[str, Any]) -> None:
        self.session, self.through = state.get("session", self.session), state.get("through")

    def warnings(self) -> list[str]:
        return super().warnings() + ([self._loss] if self.clock.steady() < self._loss_until else [])

    def hear(self, message: bytes) -> float | None:
        """Hands on an uplink, and returns its time. None if it is not a node's."""
        try:
            arrival = self.server.read(message, self.clock.wall(), self.clock.stamp())
        except PacketError as error:
            self._refuse(str(error))
            return None
        if arrival is None:
            return None
        self._deliver(arrival)
        return arrival.received

    def _bookmark(self, received: float | None = None) -> Bookmark:
        if received:
            self.through = max(self.through or 0, received)
        return Bookmark(self.source, {"session": self.session, "through": self.through})

    def _report_loss(self, cause: str, until: float | None = None) -> None:
        """Says that the gateway could not catch up. Before its first uplink it has missed none."""
        if self.through is None:
            return
        span = f"from {_utc(self.through)} to {_utc(until or self.clock.wall())}"
        loss = f"Any uplinks {span} were missed, and only the nodes' logs have them. {cause}"
        if loss != self._loss:
            log.warning("%s: %s", self.title, loss)
        self._loss, self._loss_until = loss, self.clock.steady() + _LOSS_SHOWN_S


class ChirpStackReceiver(ServerReceiver):
    """Keeps a lasting session, in which the broker holds each uplink until the gateway has it on the disk."""

    server, qos = CHIRPSTACK, 1
    _NOT_HELD = (
        "Uplinks come at QoS 0, so the broker keeps none while the gateway is off. "
        "Set qos = 1 under [integration.mqtt] in chirpstack.toml."
    )

    def __init__(self, url: str, deliver: Deliver) -> None:
        super().__init__(url, deliver)
        self._stored: deque[tuple[int, int]] = deque()  # the number and QoS of each message to acknowledge
        self._is_held = True

    def warnings(self) -> list[str]:
        return super().warnings() + ([] if self._is_held else [self._NOT_HELD])

    def _client(self) -> Client:
        self._stored = deque()  # a message's number holds for one connection
        self._deliver(self._bookmark())
        return self.broker.client(self.session)

    def _connected(self, client: Client, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        super()._connected(client, _, flags, reason, properties)
        if not flags.session_present:
            self._report_loss("The broker had forgotten the gateway's session. Turn on its persistence.")

    def _message(self, client: Client, _: Any, message: MQTTMessage) -> None:
        if self._is_held and not message.qos:
            log.warning("%s: %s", self.title, self._NOT_HELD)
        self._is_held = bool(message.qos)
        bookmark = self._bookmark(self.hear(bytes(message.payload)))
        self._deliver(bookmark._replace(then=partial(self._stored.append, (message.mid, message.qos))))

    def _attend(self, client: Client) -> None:
        while self._stored:
            client.ack(*self._stored.popleft())


class ThingsStackReceiver(ServerReceiver):
    """Receives from The Things Stack. Its broker keeps nothing, so after a break this asks its Storage Integration."""

    server = THINGS_STACK

    def __init__(self, url: str, deliver: Deliver) -> None:
        super().__init__(url, deliver, ("storage",))
        self._storage = StorageIntegration(self.broker)
        self._due = math.inf  # on the steady clock, when to ask again; never, once it has caught up
        self._live: float | None = None  # the time of the last uplink from the broker
        self._trouble = ""

    def warnings(self) -> list[str]:
        return super().warnings() + ([self._trouble] if self._trouble else [])

    def _listen(self) -> None:
        if self._due == math.inf:  # before connecting, since a long break takes longer than the broker waits
            self._due = 0
            self._catch_up()
        super()._listen()

    def _receiving(self) -> None:
        self._catch_up()
        self._due = self.clock.steady() + STORAGE_LAG_S
        super()._receiving()

    def _message(self, client: Client, _: Any, message: MQTTMessage) -> None:
        self._live = self.hear(bytes(message.payload)) or self._live
        if self._due == math.inf:
            self._deliver(self._bookmark(self._live))

    def _attend(self, client: Client) -> None:
        if self.clock.steady() < self._due:
            return
        if self._catch_up():
            self._due = math.inf
            self._deliver(self._bookmark(self._live))
        else:
            self._due = self.clock.steady() + RETRY_S

    def _catch_up(self) -> bool:
        """Hands on the stored uplinks from `through` on. Returns False if that is worth trying again."""
        try:
            self._read_stored()
        except StorageRefused as error:
            self._report_loss(str(error))
        except PondearError as error:
            if not self._trouble:
                log.warning("%s: %s", self.title, error)
            self._trouble = str(error)
            return False
        self._trouble = ""
        return True

    def _read_stored(self) -> None:
        """Hands on the stored uplinks, and reports a loss unless they include the last that the gateway has."""
        cause = "The Storage Integration does not reach back so far. Check that it is on for the application."
        known, is_first = self.through, True
        for message in self._storage.uplinks(known and known - STORAGE_LAG_S):
            if self._stopping.is_set():
                raise PondearError(
                    "The gateway stopped before it had caught up. It goes on at its next start."
                )
            if received := self.hear(message):
                if is_first and known and received > known:
                    self._report_loss(cause, received)
                is_first = False
                self._deliver(self._bookmark(received))
        if is_first and known and self.clock.wall() > known + STORAGE_LAG_S:
            self._report_loss(cause)

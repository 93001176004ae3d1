"""Receivers for MQTT and serial links. Each has a thread, keeps reconnecting, and hands on the packets it can read."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage
from serial import Serial, SerialTimeoutException

from pondear.database.nodes.packets import Arrival
from pondear.node_runtime.clock import Clock
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.wire.frames import FrameReader, encode_frame
from pondear.node_runtime.wire.mqtt import parse_broker
from pondear.node_runtime.wire.orders import Message, decode_message, is_message
from pondear.node_runtime.wire.packets import PacketError, decode
from pondear.node_runtime.wire.ports import parse_port
from pondear.node_runtime.workers import Backoff

log = logging.getLogger(__name__)

_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.1, 5.0
_BLOCKED_S = 10.0


class ModelReply(NamedTuple):
    """What a node says about a model that it is being sent."""

    node: str
    message: Message
    reply: Callable[[bytes], object]


class Bookmark(NamedTuple):
    """Where a receiver has got to. It is stored after the packets before it, and given back at the next start."""

    source: str
    state: dict[str, Any]
    then: Callable[[], object] | None = None  # is called once it is on the disk


Delivery = Arrival | ModelReply | Bookmark
Deliver = Callable[[Delivery], None]


class Receiver:
    """Listens to one source in a thread of its own, and hands what comes to `deliver`."""

    two_way = True
    source = ""  # names its bookmark, if it keeps one

    def __init__(self, title: str, deliver: Deliver) -> None:
        self.title = title
        self.problem: str | None = "It has not connected yet."
        self.refused = 0  # messages that were no packet
        self.refusal = ""  # why the last one was not
        self.clock = Clock(1)
        self.replies: deque[tuple[str, bytes]] = deque()  # each after its node's name
        self._deliver = deliver
        self._backoff = Backoff(_FIRST_RETRY_S, _LONGEST_RETRY_S, "Trying again.")
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name=title, daemon=True)

    def resume(self, state: dict[str, Any]) -> None:
        """Takes the state of its last bookmark, before it starts."""

    def warnings(self) -> list[str]:
        """Lists what is wrong although it may be connected."""
        if self.refused > 1:  # one is usual: a port is opened in the middle of a frame
            return [f"{self.refused:,} unreadable messages. {self.refusal}"]
        return []

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(2)  # it may be waiting for a host that does not answer

    def send(self, node: str, payload: bytes) -> None:
        """Queues a reply, from any thread. It never waits, and the node may never get it."""
        self.replies.append((node, payload))

    def _listen(self) -> None:
        """Connects, and receives until it is stopped or it raises."""
        raise NotImplementedError

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._listen()
            except (PondearError, OSError, ValueError) as error:
                known = isinstance(error, PondearError)
                self.problem = str(error) if known else f"There is no connection ({error})."
                self._stopping.wait(self._backoff.failed(f"{self.title}: {self.problem}"))

    def _receiving(self) -> None:
        self._backoff.succeeded()
        log.info("%s: receiving.", self.title)
        self.problem = None

    def _refuse(self, reason: str) -> None:
        self.refused += 1
        self.refusal = reason
        if self.refused.bit_count() == 1:  # at each power of two, so that a flood cannot fill the log
            log.warning("%s: %s (%d such so far)", self.title, reason, self.refused)

    def _accept(self, node: str, link: str, payload: bytes, reply: Callable[[bytes], object]) -> None:
        try:
            if is_message(payload):
                self._deliver(ModelReply(node, decode_message(payload), reply))
            else:
                stamp = self.clock.stamp()
                self._deliver(
                    Arrival(node, node, link, self.clock.wall(), payload, decode(payload), reply, stamp=stamp)
                )
        except PacketError as error:
            self._refuse(f"From {node}: {error}")


class BrokerReceiver(Receiver):
    """Subscribes to one topic of an MQTT broker. `options` are those that its URL may have besides the usual."""

    topic: str
    qos = 0

    def __init__(self, kind: str, url: str, deliver: Deliver, options: tuple[str, ...] = ()) -> None:
        self.broker = parse_broker(url, options)
        super().__init__(f"{kind} at {self.broker}", deliver)
        self.broker.client()  # refuses unusable TLS files at once

    def _client(self) -> Client:
        return self.broker.client()

    def _attend(self, client: Client) -> None:
        """Does what is due between messages. Only this thread may touch the client."""
        raise NotImplementedError

    def _message(self, client: Client, _: Any, message: MQTTMessage) -> None:
        raise NotImplementedError

    def _listen(self) -> None:
        client = self._client()
        client.on_connect = self._connected
        client.on_subscribe = self._subscribed
        client.on_message = self._message
        client.connect(self.broker.host, self.broker.port, keepalive=30)
        try:
            while not self._stopping.is_set():
                if not self.problem:
                    self._attend(client)
                if client.loop(0.01):
                    raise PondearError(
                        "The broker closed the connection. If this lasts, check the port and mqtt(s)."
                    )
        finally:
            client.disconnect()

    def _connected(self, client: Client, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            raise PondearError(
                f"The broker refuses the gateway ({reason}). Check the user and the password_file."
            )
        client.subscribe(self.topic, self.qos)

    def _subscribed(self, client: Client, _: Any, number: int, reasons: Any, properties: Any) -> None:
        if reasons[0].is_failure:
            raise PondearError(f"The broker does not let this user read {self.topic}. Give it that right.")
        self._receiving()


class MqttReceiver(BrokerReceiver):
    """Takes nodes' own packets from a broker."""

    def __init__(self, url: str, deliver: Deliver) -> None:
        super().__init__("MQTT", url, deliver)
        self.topic = self.broker.up_topic()

    def _attend(self, client: Client) -> None:
        while self.replies:
            node, payload = self.replies.popleft()
            client.publish(self.broker.ack_topic(node), payload)

    def _message(self, client: Client, _: Any, message: MQTTMessage) -> None:
        self.hear(message.topic, bytes(message.payload), message.retain)

    def hear(self, topic: str, payload: bytes, retained: bool = False) -> None:
        if not (node := self.broker.node_of(topic)):
            self._refuse(f"The topic {topic[:80]!r} holds no valid node name.")
        elif not retained:  # a retained packet has waited for an unknown time, so its ages are wrong
            self._accept(node, "MQTT", payload, partial(self.send, node))


class SerialReceiver(Receiver):
    def __init__(self, url: str, deliver: Deliver) -> None:
        self._port = parse_port(url)
        super().__init__(f"Serial port {self._port.device}", deliver)
        self._reader, self._blocked_until = FrameReader(), 0.0

    def _listen(self) -> None:
        with self._port.open(timeout=0.01) as port:
            port.write_timeout = 0.5
            self._receiving()
            while not self._stopping.is_set():
                self.hear(port.read(max(1, port.in_waiting)))
                self._send_replies(port)

    def hear(self, data: bytes) -> None:
        damaged = self._reader.damaged
        for node, payload in self._reader.feed(data):
            self._accept(node or Path(self._port.device).name, "serial", payload, partial(self.send, node))
        if self._reader.damaged > damaged:
            self._refuse("Some bytes were no intact frame. If this lasts, check the baud rate.")

    def _send_replies(self, port: Serial) -> None:
        """Writes the queued replies. Firmware may never read, so a blocked port gets none for a while."""
        replies = b"".join(encode_frame(*self.replies.popleft()) for _ in range(len(self.replies)))
        try:
            if replies and time.monotonic() > self._blocked_until:
                port.write(replies)
        except SerialTimeoutException:
            port.reset_output_buffer()
            self._blocked_until = time.monotonic() + _BLOCKED_S

"""The MQTT uplink. paho runs in the uplink's own thread, so it never queues or repeats a packet itself."""

import ssl
import time
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.uplinks.acknowledged import Acknowledged
from pondear.node_runtime.wire.frames import SerialFrame
from pondear.node_runtime.wire.mqtt import parse_broker
from pondear.node_runtime.wire.orders import LARGEST_PART

_KEEP_ALIVE_S = 60
_CONNECTING_S = 10.0


class Mqtt(Acknowledged):
    batch = 100
    part_bytes = LARGEST_PART

    def __init__(self, url: str, node: str) -> None:
        super().__init__(node)
        self._broker = parse_broker(url)
        self.name = f"the broker {self._broker}"
        self._answers: list[SerialFrame] = []
        self._names: dict[str, str] = {}  # of each topic that is subscribed to
        self._reason_codes: list[ReasonCode] = []  # on the connection, then on the subscription
        self._client = self._broker.client()
        self._client.on_connect = self._connected
        self._client.on_subscribe = lambda client, data, number, codes, more: self._reason_codes.extend(codes)
        self._client.on_message = self._answered

    def _connected(self, client: Client, data: Any, flags: Any, code: ReasonCode, properties: Any) -> None:
        self._reason_codes.append(code)
        if not code.is_failure:
            self._subscribe(self.node)

    def _subscribe(self, node: str) -> None:
        if (topic := self._broker.ack_topic(node)) not in self._names:
            self._names[topic] = node
            self._client.subscribe(topic)

    def _answered(self, client: Client, data: Any, message: MQTTMessage) -> None:
        self._answers.append(SerialFrame(self._names.get(message.topic, ""), bytes(message.payload)))

    def open(self) -> None:
        broker = self._broker
        self._reason_codes.clear()
        self._names.clear()
        try:
            self._client.connect(broker.host, broker.port, _KEEP_ALIVE_S)
        except ssl.SSLCertVerificationError as error:
            raise PondearError(
                f"The certificate of {self.name} is not trusted ({error.verify_message}). "
                "Give its authority's as ?ca_file=PATH, use the host name in it, and check the node's date."
            ) from None
        except (OSError, ValueError) as error:
            raise PondearError(
                f"The broker {broker} cannot be reached ({getattr(error, 'strerror', None) or error}). "
                "Check that it runs, its name and port, whether it uses TLS, and the network."
            ) from None
        deadline = time.monotonic() + _CONNECTING_S
        while len(self._reason_codes) < 2 and time.monotonic() < deadline and self._exchange(0.5):
            pass
        if refusal := next((code for code in self._reason_codes if code.is_failure), None):
            raise PondearError(
                f"The broker {broker} refuses the node ({refusal}). Check the user and the password, "
                f"and that they may read {broker.ack_topic(self.node)}."
            )
        if len(self._reason_codes) < 2:
            raise PondearError(
                f"{broker} does not answer as a broker. Check the port, and try mqtts:// for TLS."
            )

    def close(self) -> None:
        self._client.disconnect()
        if connection := self._client.socket():
            connection.close()

    def send(self, node: str, payload: bytes) -> None:
        self._subscribe(node)
        self._client.publish(self._broker.up_topic(node), payload)

    def receive(self, seconds: float) -> list[SerialFrame]:
        if not self._exchange(seconds):
            raise ConnectionError("the connection was lost")
        answers, self._answers = self._answers, []
        return answers

    def _exchange(self, seconds: float) -> bool:
        """Lets paho read and write for a while. Returns whether the connection still stands."""
        try:
            return not self._client.loop(seconds)
        except Exception:  # paho raises whatever its parser meets when the peer is no broker
            return False

"""Reads the uplink messages of The Things Stack v3 and ChirpStack v4."""

import base64
import json
import math
from datetime import UTC, datetime
from typing import Any, NamedTuple

from pondear.database.nodes.clocks import DAY_S, EARLIEST, MOST_BEHIND_S
from pondear.database.nodes.packets import Arrival
from pondear.database.nodes.registry import radio_address
from pondear.node_runtime.clock import Stamp
from pondear.node_runtime.wire.packets import LORAWAN_PORT, PacketError, decode

MAX_MESSAGE_BYTES = 1 << 20
MAX_NAME = 100  # ChirpStack's own limit


class NetworkServer(NamedTuple):
    """Where a server publishes, and the dotted paths of the fields in its JSON."""

    title: str
    topic: str
    name: str
    eui: str
    times: tuple[str, ...]  # the first that is there and plausible counts
    port: str
    payload: str
    radios: str

    def read(self, message: bytes, now: float, stamp: Stamp | None = None) -> Arrival | None:
        """Reads an uplink. Returns None if it is not pondear's: it is on another port, or empty."""
        try:
            if len(message) > MAX_MESSAGE_BYTES:
                raise ValueError
            return self._arrival(json.loads(message), now, stamp)
        except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
            raise PacketError(
                f"The message is not an uplink of {self.title}. Set the server to send JSON."
            ) from None

    def _arrival(self, document: Any, now: float, stamp: Stamp | None) -> Arrival | None:
        if _field(document, self.port) != LORAWAN_PORT or not _field(document, self.payload):
            return None
        payload = base64.b64decode(_field(document, self.payload), validate=True)
        eui, name = _text(document, self.eui).upper(), _text(document, self.name)
        if not eui and not name:
            raise ValueError
        times = (_moment(text) for path in self.times if (text := _field(document, path)))
        latest = now + (DAY_S if stamp and stamp.synchronised else MOST_BEHIND_S)
        stated = next((moment for moment in times if EARLIEST < moment < latest), None)
        received, stamp = (stated, None) if stated else (now, stamp)
        levels = [
            (float(r["rssi"]), float(r.get("snr", 0)))
            for r in _field(document, self.radios) or ()
            if "rssi" in r
        ]
        rssi, snr = max((level for level in levels if math.isfinite(sum(level))), default=(None, None))
        address, packet = radio_address(eui or name), decode(payload)
        return Arrival(address, name or eui, self.title, received, payload, packet, None, rssi, snr, stamp)


def _field(document: Any, path: str) -> Any:
    """Returns the field at a dotted path, or None. Both servers leave out fields that are zero or empty."""
    *outer, last = path.split(".")
    for key in outer:
        document = document.get(key, {})
    return document.get(last)


def _text(document: Any, path: str) -> str:
    text: str = _field(document, path) or ""
    return text.encode().decode()[:MAX_NAME]  # a lone surrogate raises here, and not in SQLite


def _moment(text: str) -> float:
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


THINGS_STACK = NetworkServer(
    title="The Things Stack",
    topic="v3/{user}/devices/+/up",
    name="end_device_ids.device_id",
    eui="end_device_ids.dev_eui",
    times=("uplink_message.received_at", "received_at"),
    port="uplink_message.f_port",
    payload="uplink_message.frm_payload",
    radios="uplink_message.rx_metadata",
)
CHIRPSTACK = NetworkServer(
    title="ChirpStack",
    topic="application/+/device/+/event/up",
    name="deviceInfo.deviceName",
    eui="deviceInfo.devEui",
    times=("time",),
    port="fPort",
    payload="data",
    radios="rxInfo",
)

"""The AT commands of Seeed's Wio-E5 and of the RAK3172 with RUI3."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.uplinks.airtime import REGIONS
from pondear.node_runtime.wire.packets import LORAWAN_PORT
from pondear.node_runtime.wire.ports import Port

if TYPE_CHECKING:
    from serial import Serial

REPLY_S, SEND_S, JOIN_S = 3.0, 15.0, 20.0


@dataclass(frozen=True)
class Radio:
    port: Port
    region: str
    spreading_factor: int
    sub_band: int
    budget_s: float
    join_eui: str | None
    dev_eui: str | None
    key: str | None = field(repr=False)


class Refused(PondearError):
    """The modem works, but did not send this payload. `wait_s` is how long it asks to be left."""

    def __init__(self, message: str, wait_s: float = 0.0) -> None:
        super().__init__(message)
        self.wait_s = wait_s


class TooLong(Refused):
    """An empty frame went out instead, which carries the network commands that took up the room."""


class NotJoined(Refused):
    pass


class Modem(ABC):
    """No message holds a command's argument or the reply to a setting, since either may be the key."""

    baud: int

    def __init__(self, radio: Radio) -> None:
        self._radio = radio
        self._line: Serial = radio.port.open(timeout=0.25)

    def close(self) -> None:
        self._line.close()

    def set_up(self) -> None:
        """Writes the settings. The modem keeps them in flash, so this is not done for each uplink."""
        with suppress(PondearError):  # wakes a sleeping modem, and ends half a command from before
            self._ask("AT")
        for command in ["AT", *self._settings()]:
            self._ask(command)

    def fix_data_rate(self) -> bool:
        """Turns adaptive data rate off, so that a frame's airtime is known. Returns whether that worked."""
        try:
            for command in self._data_rate(
                REGIONS[self._radio.region].rates[self._radio.spreading_factor][0]
            ):
                self._ask(command)
        except PondearError:
            return False
        return True

    def dev_eui(self) -> str | None:
        with suppress(PondearError):
            if found := re.search("[0-9A-F]{16}", self._ask(self._eui_query).upper().replace(":", "")):
                return found[0]
        return None

    def _replies(self, command: str, seconds: float) -> Iterator[str]:
        """Sends a command, and yields lines until the time is up."""
        self._line.read(self._line.in_waiting)  # what is left of earlier replies
        self._line.write(f"{command}\r\n".encode())
        deadline, line = time.monotonic() + seconds, b""
        while time.monotonic() < deadline:
            line += self._line.read_until(b"\n", 1024)
            if line.endswith(b"\n") or len(line) > 1024:
                yield line.decode("ascii", "replace").strip()
                line = b""

    def _silence(self, command: str) -> PondearError:
        port = self._radio.port
        return PondearError(
            f"The modem on {port.device} does not answer {command.partition('=')[0]}. "
            f"Check its wiring, its kind, and its baud rate (the node uses {port.baud})."
        )

    def _rejection(self, command: str) -> PondearError:
        return PondearError(
            f"The modem rejects {command.partition('=')[0]}. Check its firmware and its band."
        )

    def _join_failure(self) -> Refused:
        return Refused(
            f"The modem cannot join the network in {self._radio.region}. Check the antenna, the region, the "
            "sub-band, that a gateway is in range, and that the EUIs and the key match the network server's."
        )

    _eui_query: str

    @abstractmethod
    def _ask(self, command: str) -> str: ...

    @abstractmethod
    def _settings(self) -> Iterator[str]: ...

    @abstractmethod
    def _data_rate(self, rate: int) -> list[str]: ...

    @abstractmethod
    def join(self) -> None:
        """Makes one attempt."""

    @abstractmethod
    def send(self, payload: bytes) -> None:
        """Unconfirmed. It raises only if the modem did not take the payload."""


class WioE5(Modem):
    baud = 9600
    _eui_query = "AT+ID=DevEui"

    def _ask(self, command: str) -> str:
        prefix = f"+{command.partition('=')[0].removeprefix('AT+')}:"
        for line in self._replies(command, REPLY_S):
            if "ERROR" in line:
                raise self._rejection(command)
            if prefix in line:
                return line.partition(prefix)[2]
            if "WAKEUP" in line:
                break
        raise self._silence(command)

    def _settings(self) -> Iterator[str]:
        radio = self._radio
        yield from ("AT+MODE=LWOTAA", f"AT+DR={radio.region}")
        if REGIONS[radio.region].sub_bands:
            first = 8 * (radio.sub_band - 1)
            yield f"AT+CH=NUM,{first}-{first + 7},{63 + radio.sub_band}"
        for name, value in (
            ("ID=DevEui", radio.dev_eui),
            ("ID=AppEui", radio.join_eui),
            ("KEY=APPKEY", radio.key),
        ):
            if value:
                yield f'AT+{name},"{value}"'
        yield f"AT+PORT={LORAWAN_PORT}"

    def _data_rate(self, rate: int) -> list[str]:
        return ["AT+ADR=OFF", f"AT+DR=DR{rate}"]

    def join(self) -> None:
        joined = False
        for line in self._replies("AT+JOIN", JOIN_S):
            joined |= "Network joined" in line or "NetID" in line
            if "Joined already" in line or (joined and "Done" in line):
                return
            if "busy" in line:
                raise Refused("The modem is busy.")
            if "Done" in line or "ERROR" in line:
                raise self._join_failure()
        if not joined:
            raise self._silence("AT+JOIN")

    def send(self, payload: bytes) -> None:
        self._transmit(f'AT+MSGHEX="{payload.hex().upper()}"')

    def _transmit(self, command: str) -> None:
        started = False
        for line in self._replies(command, SEND_S):
            if not (found := re.search(r"\+MSG(?:HEX)?: (.*)", line)):
                continue
            reply = found[1]
            started |= reply.startswith("Start")
            if reply == "Done":
                return
            if reply.startswith("Please join"):
                raise NotJoined("The modem has left the network.")
            if reply.startswith("Length error"):
                if command != "AT+MSG":
                    self._transmit("AT+MSG")
                raise TooLong("The payload is too long for the modem just now.")
            if wait := re.match(r"No band in (\d+)ms", reply):
                raise Refused("The modem is keeping to its duty cycle.", int(wait[1]) / 1000)
            if refusal := re.search("busy|No free channel|DR error|ERROR", reply):
                raise Refused(f"The modem did not send ({refusal[0]}).")
        if not started:
            raise self._silence(command)


class Rak3172(Modem):
    baud = 115200
    _eui_query = "AT+DEVEUI=?"
    _BANDS = (("EU868", 4), ("US915", 5), ("AU915", 6), ("AS923", 8))

    def _ask(self, command: str) -> str:
        said = ""
        for line in self._replies(command, REPLY_S):
            if line == "OK":
                return said
            if line.startswith("AT_"):
                raise self._rejection(command)
            said = line or said
        raise self._silence(command)

    def _settings(self) -> Iterator[str]:
        radio = self._radio
        yield from ("AT+NWM=1", "AT+NJM=1", "AT+CFM=0", f"AT+BAND={dict(self._BANDS)[radio.region]}")
        if REGIONS[radio.region].sub_bands:
            yield f"AT+MASK={1 << radio.sub_band - 1:04X}"
        for name, value in (("DEVEUI", radio.dev_eui), ("APPEUI", radio.join_eui), ("APPKEY", radio.key)):
            if value:
                yield f"AT+{name}={value}"

    def _data_rate(self, rate: int) -> list[str]:
        return ["AT+ADR=0", f"AT+DR={rate}"]

    def join(self) -> None:
        for line in self._replies(
            "AT+JOIN=1:0:10:0", JOIN_S
        ):  # no retries of its own, which nothing would count
            if line == "+EVT:JOINED":
                return
            if line == "AT_BUSY_ERROR":
                raise Refused("The modem is busy.")
            if line.startswith(("+EVT:JOIN_FAILED", "AT_")):
                raise self._join_failure()
        raise self._silence("AT+JOIN")

    def send(self, payload: bytes) -> None:
        taken, too_long, wait_s = False, False, 0.0
        for line in self._replies(f"AT+SEND={LORAWAN_PORT}:{payload.hex().upper()}", SEND_S):
            taken |= line == "OK"
            if line == "+EVT:TX_DONE" and (taken or too_long):
                break
            if wait := re.fullmatch(r"Restricted_Wait_(\d+)_ms", line):
                wait_s = int(wait[1]) / 1000
            elif line == "AT_PARAM_ERROR":
                too_long = True  # the TX_DONE that follows is of an empty frame
            elif line == "AT_NO_NETWORK_JOINED":
                raise NotJoined("The modem has left the network.")
            elif re.fullmatch("AT_[A-Z_]+", line):
                raise Refused(f"The modem did not send ({line}).", wait_s)
        if too_long:
            raise TooLong("The payload is too long for the modem just now.")
        if not taken:
            raise self._silence("AT+SEND")


MODEMS: dict[str, type[Modem]] = {"wio-e5": WioE5, "rak3172": Rak3172}

"""The two modems, as their makers' sources describe them: bytes in and bytes out, on the caller's clock.

The RAK3172 follows RAKWireless/RAK-STM32-RUI (atcmd_*.c and service_lora.c). The Wio-E5, whose firmware is
closed, follows Seeed's AT command specification and users' transcripts.

    modem.feed(written, now_s)      # what the node wrote
    modem.read(now_s)               # what the modem has said by then; more comes at modem.next_at
    modem.uplinks                   # (time, payload) of each frame that the network passed on
"""

import math
import re
from datetime import UTC, datetime

DEV_EUI = "2CF7F12024900363"
RECEIVE_S = 6.0  # from an uplink until its receive windows have closed
_DWELL_LIMITED = {2: 11, 3: 53, 4: 125, 5: 242}
LARGEST = {
    "EU868": {0: 51, 1: 51, 2: 51, 3: 115, 4: 242, 5: 242},
    "US915": {0: 11, 1: 53, 2: 125, 3: 242},
    "AU915": _DWELL_LIMITED,
    "AS923": _DWELL_LIMITED,
}


class Modem:
    """With the network that it talks to. Tests set the attributes."""

    def __init__(self, date=1.8e9, key=None):
        self.date = date  # Unix time at a `now_s` of 0; None for a network that does not tell the time
        self.network_key = key  # None takes any
        self.eui = DEV_EUI
        self.in_range = True
        self.registered = False  # whether the network knows the modem's session
        self.faults = {}  # for a command's name, or "send": lists of lines, each given once in place of its work
        self.commands, self.uplinks = [], []
        self.aired = []  # (time, length of the payload with the network's commands, spreading factor), joins too
        self.joins = self.downlinks = 0
        self.key, self.region, self.rate, self.adaptive, self.joined = None, "EU868", 0, True, False
        self.asked = set()  # the requests that the next frame carries
        self.clock_set = False
        self._said, self._rest, self._now, self._busy_until, self._band_free_at = [], b"", 0.0, -1e9, -1e9

    def feed(self, data, now_s):
        self._now = now_s
        if not data:
            return
        *lines, self._rest = (self._rest + self._heard(data)).split(b"\n")
        for command in (line.decode("latin-1").strip() for line in lines):
            self.commands.append(command)
            name, _, argument = command.partition("=")
            if faults := self.faults.get("send" if name in ("AT+MSGHEX", "AT+SEND") else name):
                self._say(*faults.pop(0))
            else:
                self._answer(name, argument)

    def read(self, now_s):
        said = b"".join(data for at, data in self._said if at <= now_s)
        self._said = [(at, data) for at, data in self._said if at > now_s]
        return said

    @property
    def next_at(self):
        return self._said[0][0] if self._said else math.inf

    def __call__(self, data):
        """For a pseudo-terminal: answers at once, as if all the time that it needs had passed."""
        self.feed(data, self._now + 1000)
        return self.read(math.inf)

    def _say(self, *lines, after=0.02, end="\r\n"):
        self._said += [(self._now + after, f"{line}{end}".encode("latin-1")) for line in lines]
        self._said.sort(key=lambda said: said[0])

    @property
    def _busy(self):
        return self._now < self._busy_until

    @property
    def _band_wait_ms(self):
        return max(0, math.ceil(1000 * (self._band_free_at - self._now)))

    def _fits(self, payload):
        return len(payload) + len(self.asked) <= LARGEST[self.region][self.rate]

    def _air(self, size):
        factor = (10 if self.region == "US915" else 12) - self.rate
        self.aired.append((self._now, size, factor))
        self._busy_until = self._now + RECEIVE_S
        if self.region == "EU868":
            blocks = math.ceil((8 * (size + 13) - 4 * factor + 44) / (4 * (factor - 2 * (factor > 10))))
            self._band_free_at = self._now + 100 * (20.25 + 5 * blocks) * 2**factor / 125_000

    def _join(self):
        self._air(10)
        self.joins += 1
        self.joined = self.registered = self.in_range and self.network_key in (None, self.key)
        return self.joined

    def _send(self, payload):
        """Returns the requests that the network answered."""
        asked, self.asked = self.asked, set()
        self._air(len(payload) + len(asked))
        if not (self.in_range and self.registered):
            return set()
        self.uplinks += [(self._now, payload)] * bool(payload)
        answered = asked - ({"time"} if self.date is None else set())
        self.clock_set |= "time" in answered
        self.downlinks += bool(answered)
        return answered

    def _time(self, unset):
        return datetime.fromtimestamp(self.date + self._now if self.clock_set else unset, UTC)


class WioE5(Modem):
    scheme = "wio-e5"

    def __init__(self, *arguments, **more):
        super().__init__(*arguments, **more)
        self.asleep, self.mode, self.channels = False, "LWABP", {}

    def reboot(self):
        """Its session is kept in flash."""
        self.asleep = self.clock_set = False
        self.asked, self._said = set(), []

    def _heard(self, data):
        if not (self.asleep and data):
            return data
        self.asleep = False
        self._say("U+LOWPOWER: WAKEUP", after=0.01)
        return data[1:]  # the byte that wakes it is lost

    def _answer(self, name, argument):
        def reply(*lines, **when):
            self._say(*(f"+{name.removeprefix('AT+')}: {line}" for line in lines), **when)

        if not name.startswith("AT"):
            self._say("+AT: ERROR(-11)", after=0.05)
        elif name == "AT+JOIN":
            self._answer_join(argument, reply)
        elif name in ("AT+MSG", "AT+MSGHEX"):
            self._answer_send(bytes.fromhex(argument.strip('"')), reply)
        else:
            reply(*self._setting(name, argument))

    def _setting(self, name, argument):
        if name == "AT":
            return ["OK"]
        if name == "AT+DR" and argument in LARGEST:
            self.region, self.rate, self.channels = argument, min(LARGEST[argument]), {}
        elif name == "AT+DR" and re.fullmatch(r"DR\d", argument) and int(argument[2]) in LARGEST[self.region]:
            self.rate = int(argument[2])
            return [argument, f"{self.region} {argument} BW125K"]
        elif name == "AT+MODE" and argument in ("LWABP", "LWOTAA"):
            self.mode = argument
        elif name == "AT+ADR" and argument in ("ON", "OFF"):
            self.adaptive = argument == "ON"
        elif name == "AT+KEY" and (key := re.fullmatch('APPKEY,"([0-9A-F]{32})"', argument)):
            self.key = key[1]
            return [f"APPKEY {self.key}"]
        elif name == "AT+ID" and (eui := re.fullmatch('(DevEui|AppEui)(?:,"([0-9A-F]{16})")?', argument)):
            return [f"{eui[1]}, {bytes.fromhex(eui[2] or self.eui).hex(':').upper()}"]
        elif name == "AT+CH" and (channel := re.fullmatch(r"(\d+),([\d.]+),DR\d,DR\d", argument)):
            self.channels[int(channel[1])] = float(channel[2])
        elif name == "AT+RXWIN2" and (window := re.fullmatch(r"([\d.]+),DR\d", argument)):
            self.channels["RX2"] = float(window[1])
        elif name == "AT+LW" and argument in ("LCR", "DTR"):
            self.asked.add({"LCR": "link", "DTR": "time"}[argument])
        elif name == "AT+RTC" and argument == "UTCMS":
            return [self._time(946_684_800).strftime("%Y-%m-%d %H:%M:%S.%f")[:-3]]
        elif name == "AT+LOWPOWER":
            self.asleep = True
            return ["SLEEP"]
        elif not re.fullmatch(r"AT\+PORT=\d+|AT\+CH=NUM,\d+-\d+,\d+", f"{name}={argument}"):
            return ["ERROR(-1)"]
        return [argument]

    def _answer_join(self, argument, reply):
        if self.mode != "LWOTAA":
            reply("ERROR(-12)")
        elif self._busy:
            reply("LoRaWAN modem is busy")
        elif self.joined and argument != "FORCE":
            reply("Joined already")
        elif self._band_wait_ms:
            reply(f"No band in {self._band_wait_ms}ms")
        else:
            reply("Start", argument or "NORMAL")
            outcome = (
                ["Network joined", "NetID 000013 DevAddr 26:0B:00:01"] if self._join() else ["Join failed"]
            )
            reply(*outcome, "Done", after=RECEIVE_S)

    def _answer_send(self, payload, reply):
        if self._busy:
            reply("LoRaWAN modem is busy")
        elif not self.joined:
            reply("Please join network first")
        elif not self._fits(payload):
            reply(f"Length error {LARGEST[self.region][self.rate] - len(self.asked)}")
        elif self._band_wait_ms:
            reply(f"No band in {self._band_wait_ms}ms")
        else:
            reply("Start")
            answered = self._send(payload)
            news = ["Link 20, 1"] * ("link" in answered) + ["RXWIN1, RSSI -43, SNR 10.0"] * bool(answered)
            reply(*news, "Done", after=RECEIVE_S)


class Rak3172(Modem):
    scheme = "rak3172"
    REBOOT_S = 2.0
    _BANDS = (("4", "EU868"), ("5", "US915"), ("6", "AU915"), *((str(n), "AS923") for n in range(8, 12)))

    def __init__(self, *arguments, **more):
        super().__init__(*arguments, **more)
        self.mode, self.band, self.echo, self.asleep, self.reboots = "1", "4", False, False, 0
        self._deaf_until = -1e9

    def reboot(self):
        """It keeps its settings, and loses its session, its clock, and what is written to it meanwhile."""
        self.joined = self.clock_set = False
        self.asked, self._deaf_until = set(), self._now + self.REBOOT_S
        self.reboots += 1
        mode = {"0": "LoRa P2P", "1": "LoRaWAN"}[self.mode]
        self._say(
            "\xffRAKwireless RAK3172 Example", "-" * 54, f"Current Work Mode: {mode}.", after=self.REBOOT_S
        )

    def _heard(self, data):
        return data if self._now >= self._deaf_until else b""

    def _answer(self, name, argument):
        if self.echo:
            self._say(self.commands[-1], after=0.01)
        if name == "AT+NWM" and argument in ("0", "1"):
            self.mode = argument
            self._say("OK", end="")
            self.reboot()
        else:
            self._say("", *self._status(name, argument), "")

    def _status(self, name, argument):
        values = {"AT+NWM": self.mode, "AT+DEVEUI": self.eui, "AT+BAND": self.band}
        if name == "AT":
            return ["OK"]
        if name == "AT+LPM" and argument in ("0", "1"):
            self.asleep = argument == "1"  # between commands
            return ["OK"]
        if name != "AT+NWM" and self.mode != "1":
            return ["AT_MODE_NO_SUPPORT"]
        if name == "AT+LTIME":
            values[name] = self._time(2**32 - 18).strftime(
                "%Hh%Mm%Ss on %m/%d/%Y"
            )  # 18 leap seconds before 0
        if argument == "?" and name in values:
            return [f"{name}={values[name]}", "OK"]
        if name == "AT+JOIN":
            return self._answer_join()
        if name == "AT+SEND":
            return self._answer_send(bytes.fromhex(argument.partition(":")[2]))
        return [self._setting(name, argument)]

    def _setting(self, name, argument):
        if name == "AT+BAND" and argument in dict(self._BANDS):
            self.band, self.region, self.joined = argument, dict(self._BANDS)[argument], False
            self.rate = min(LARGEST[self.region])
        elif name == "AT+DR" and argument.isdigit() and int(argument) in LARGEST[self.region]:
            self.rate = int(argument)
        elif name == "AT+ADR" and argument in ("0", "1"):
            self.adaptive = argument == "1"
        elif name == "AT+APPKEY" and re.fullmatch("[0-9A-F]{32}", argument):
            self.key = argument
        elif name in ("AT+LINKCHECK", "AT+TIMEREQ") and argument == "1":
            self.asked.add("link" if name == "AT+LINKCHECK" else "time")
        elif not re.fullmatch(
            r"AT\+((NJM|CFM)=[01]|MASK=00[0-9A-F]{2}|(DEV|APP)EUI=[0-9A-F]{16})", f"{name}={argument}"
        ):
            return "AT_PARAM_ERROR"
        return "OK"

    def _held_up(self):
        if self._busy:
            return ["AT_BUSY_ERROR"]
        return [f"Restricted_Wait_{self._band_wait_ms}_ms", "AT_BUSY_ERROR"] if self._band_wait_ms else None

    def _answer_join(self):
        if refusal := self._held_up():
            return refusal
        self._say("+EVT:JOINED" if self._join() else "+EVT:JOIN_FAILED_RX_TIMEOUT", after=RECEIVE_S)
        return ["OK"]

    def _answer_send(self, payload):
        """A payload that is too long gets an error, and an empty frame goes out in its place."""
        if not self.joined:
            return ["AT_NO_NETWORK_JOINED"]
        if refusal := self._held_up():
            return refusal
        fits, asked = self._fits(payload), self.asked
        answered = self._send(payload if fits else b"")
        self._say("+EVT:TX_DONE", after=RECEIVE_S)
        if "time" in asked:
            self._say(f"+EVT:TIMEREQ_{'OK' if 'time' in answered else 'FAILED'}", after=RECEIVE_S + 0.005)
        if "link" in asked:
            result = "0:20:1:-70:8" if "link" in answered else "1:0:0:0:0"
            self._say(f"+EVT:LINKCHECK:{result}", after=RECEIVE_S + 0.01)
        return ["OK" if fits else "AT_PARAM_ERROR"]


MODEMS = {modem.scheme: modem for modem in (WioE5, Rak3172)}


class Line:
    """A modem as the serial port of `uplinks.lorawan.Session`, on a clock's steady time."""

    def __init__(self, modem, clock):
        self.modem, self._clock = modem, clock

    def read(self, size):
        return self.modem.read(self._clock.steady())

    def write(self, data):
        self.modem.feed(data, self._clock.steady())

    def close(self):
        pass

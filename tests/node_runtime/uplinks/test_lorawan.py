import random
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from itertools import pairwise

import pytest

from pondear.node_runtime.daemon.check import check
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.settings import Settings
from pondear.node_runtime.uplinks import modems
from pondear.node_runtime.uplinks.airtime import REGIONS, airtime_s
from pondear.node_runtime.uplinks.choice import choose_uplink
from pondear.node_runtime.uplinks.lorawan import parse_radio
from pondear.node_runtime.uplinks.schedule import Schedule
from pondear.node_runtime.wire.packets import Count, Detection, Flag, Heartbeat, decode
from pondear.node_runtime.wire.sender import DetectedEvent, Health

RATE, HOUR, DAY = 16000, 3600, 86400
KEY = "2B7E151628AED2A6ABF7158809CF4F3C"
RARE = 17


@pytest.mark.parametrize(
    ("size", "factor", "milliseconds"),
    [
        (11, 7, 61.696),
        (11, 9, 205.824),
        (11, 10, 370.688),
        (12, 10, 411.648),
        (11, 12, 1482.752),
        (51, 12, 2793.472),
    ],
)
def test_airtime_follows_semtechs_formula(size, factor, milliseconds):
    assert airtime_s(size, factor) * 1000 == pytest.approx(milliseconds)


@pytest.mark.parametrize("region", ["US915", "AU915", "AS923"])
def test_no_frame_outlasts_the_dwell_limit(region):
    assert all(airtime_s(size, factor) <= 0.4 for factor, (_, size) in REGIONS[region].rates.items())


class Field:
    """A node's queue and schedule in simulated time, with a perfect modem."""

    def __init__(self, open_outbox, set_clock, until, options):
        self.radio, self.time, self.frames = parse_radio(f"wio-e5:///none?{options}", 9600), 0, []
        self._open, self._clock, self._until = open_outbox, set_clock, until
        self.reboot()

    def reboot(self):
        self.booted = self.time
        self.outbox = self._open(self._clock(f"at {self.time}", 30, 1.8e9 + self.time, True))
        self.schedule = Schedule(self.radio, self.outbox)

    def run(self, seconds, calls=(), flags=None):
        """`calls` are times and labels within the coming seconds."""
        for time, label in calls:
            self.outbox.add(DetectedEvent(*[round((time - self.booted) * RATE)] * 2, label, 0.8))
        if flags is not None:
            self.outbox.add(Health((self.time - self.booted) * RATE, clipped=1, interval_s=600, flags=flags))
        self._until(lambda: not self.outbox.unwritten)
        for _ in range(seconds // 60 if not calls else 1):
            self.time += seconds if calls else 60
            now = self.outbox.clock.uptime = 30 + self.time - self.booted
            self.schedule.gather()
            while (frame := self.schedule.next_frame()) and not self.schedule.allowance.wait_s(
                frame.airtime, now
            ):
                self.frames.append((self.time, self.schedule.take(frame)))
                self.schedule.save()

    def records(self, kinds):
        sent = ((time, record) for time, payload in self.frames for record in decode(payload).records)
        return [(time, record) for time, record in sent if isinstance(record, kinds)]


@pytest.fixture
def field(open_outbox, set_clock, until):
    return lambda options: Field(open_outbox, set_clock, until, options)


@pytest.mark.parametrize(
    "options", ["region=EU868&sf=12", "region=US915&sf=10", "region=AS923&sf=7&budget=10"]
)
def test_a_chorus_stays_within_budget_is_counted_exactly_and_spares_the_rare(field, options):
    node, rng, heard = field(options), random.Random(1), []
    for step in range(2 * 72):
        hour = step // 3 % 24
        calls = [
            (node.time + 1200 * n / 400, rng.choice([0] * 20 + [1, 2, 3])) for n in range(400 * (hour < 8))
        ]
        calls += [(node.time + 1199, RARE)] * (step % 72 == 20)
        heard += calls
        node.run(1200, calls, flags=0)
        if step % 29 == 28:
            node.reboot()
    node.run(DAY)

    factor, region = node.radio.spreading_factor, REGIONS[node.radio.region]
    aired = [(time, airtime_s(len(payload), factor)) for time, payload in node.frames]
    busiest = max(sum(length for time, length in aired if 0 <= time - start <= DAY) for start, _ in aired)
    assert 0.5 * node.radio.budget_s < busiest <= node.radio.budget_s
    assert all(len(payload) <= region.rates[factor][1] for _, payload in node.frames)
    if region.duty_cycle < 1:
        assert all(b[0] - a[0] >= 100 * a[1] for a, b in pairwise(aired))

    counted = Counter()
    by_label = {wanted: [at for at, label in heard if label == wanted] for wanted in (0, 1, 2, 3, RARE)}
    for time, record in node.records(Count | Detection):
        counted[record.label] += getattr(record, "detections", 1)
        if isinstance(record, Count):
            start = time - record.age
            times = by_label[record.label]
            inside = bisect_right(times, start + record.duration) - bisect_left(times, start)
            assert inside >= record.detections
    assert counted == Counter(label for _, label in heard)
    rare = [(time, record) for time, record in node.records(Count | Detection) if record.label == RARE]
    assert [record.age < (8 if factor == 12 else 3) * HOUR for _, record in rare] == [True, True]

    packets = [decode(payload) for _, payload in node.frames]
    assert len({packet.boot for packet in packets}) == 1
    assert all(b.sequence == a.sequence + len(a.records) for a, b in pairwise(packets))


def test_a_quiet_night_sends_each_call_with_its_time_and_confidence(field):
    node = field("region=US915&sf=10")
    for hour in range(6):
        node.run(60, [(node.time + second, hour) for second in (1, 2, 3)])
        node.run(2 * HOUR - 60)
    sent = [(time - record.age, record.label, record.confidence) for time, record in node.records(Detection)]
    assert sent == [(2 * HOUR * hour + second, hour, 0.8) for hour in range(6) for second in (1, 2, 3)]


def test_heartbeats_are_merged_and_come_sooner_when_the_node_goes_deaf(field):
    node = field("region=EU868")
    for step in range(144):
        node.run(600, flags=Flag.SILENT if step >= 99 else 0)
    beats = node.records(Heartbeat)
    assert sum(airtime_s(11, 9) for _ in beats) < 0.2 * 30
    assert all(later - time <= beat.interval_s for (time, beat), (later, _) in pairwise(beats))
    assert next(time for time, beat in beats if beat.flags & Flag.SILENT) - 99 * 600 < 600
    assert beats[1][1].clipped == 15  # eight heartbeats' worth, rounded up


def test_a_reboot_with_no_clock_neither_refills_the_budget_nor_claims_exact_times(
    open_outbox, set_clock, until
):
    radio = parse_radio("wio-e5:///none?region=EU868", 9600)
    outbox = open_outbox(set_clock("first", 5000))
    schedule = Schedule(radio, outbox)
    outbox.add(DetectedEvent(0, 1, 1, 0.8))
    until(lambda: not outbox.unwritten)
    schedule.gather()
    schedule.allowance.spend(5, 5000)
    schedule.save()
    schedule = Schedule(radio, open_outbox(set_clock("second", 20)))
    assert schedule.allowance.available_s(20) < 0.01
    schedule.gather()
    packet = decode(schedule.take(schedule.next_frame()))
    assert (packet.exact, packet.records) == (False, ((20, 1, 0.8, None),))


class Scripted:
    """A modem that answers as its manual says, after the `faults` listed for a command."""

    def __init__(self, kind):
        self.kind, self.rest, self.commands, self.aired, self.faults = kind, b"", [], [], {}

    def __call__(self, data):
        *lines, self.rest = (self.rest + data).split(b"\r\n")
        return "".join(f"{reply}\r\n" for line in lines for reply in self.answer(line.decode())).encode(
            "latin-1"
        )

    def answer(self, command):
        self.commands.append(command)
        name, _, argument = command.partition("=")
        if faults := self.faults.get("send" if name in ("AT+MSGHEX", "AT+SEND") else name):
            return faults.pop(0)
        return (
            self.wio(name[3:], argument)
            if self.kind == "wio-e5"
            else [command, *self.rak(name[3:], argument)]
        )

    def wio(self, name, argument):
        if name == "JOIN":
            return [
                f"+JOIN: {text}" for text in ("Start", "NORMAL", "Network joined", "NetID 000024", "Done")
            ]
        if name in ("MSG", "MSGHEX"):
            self.aired += [bytes.fromhex(argument.strip('"'))] * bool(argument)
            return [
                f"+{name}: {text}" for text in ("Start", "FPENDING", "RXWIN1, RSSI -43, SNR 10.0", "Done")
            ]
        if argument == "DevEui":
            return ["+ID: DevEui, 2C:F7:F1:20:24:90:03:63"]
        return [f"+{name or 'AT'}: {argument or 'OK'}", *["+DR: US915 DR1 SF9 BW125K"] * (name == "DR")]

    def rak(self, name, argument):
        if name == "SEND":
            self.aired.append(bytes.fromhex(argument.removeprefix("8:")))
        events = {"JOIN": ["+EVT:JOINED"], "SEND": ["+EVT:RX_1:-70:8:UNICAST:1:00", "+EVT:TX_DONE"]}
        return [*["AT+DEVEUI=2CF7F12024900363"] * (argument == "?"), "", "OK", "", *events.get(name, [])]


@pytest.fixture
def modem(far_end, tmp_path):
    def plug(kind, options="region=US915"):
        (tmp_path / "key").write_text(f"{KEY.lower()}\n")
        (tmp_path / "key").chmod(0o600)
        scripted = Scripted(kind)
        scripted.url = f"{kind}://{far_end(scripted)[0]}?{options}&join_eui=00:00:00:00:00:00:00:01&key_file={tmp_path}/key"
        return scripted

    return plug


SET_UP = {
    "wio-e5": "AT AT AT+MODE=LWOTAA AT+DR=US915 AT+CH=NUM,8-15,65 "
    f'AT+ID=AppEui,"0000000000000001" AT+KEY=APPKEY,"{KEY}" AT+PORT=8 AT+ADR=OFF AT+DR=DR1 '
    "AT+JOIN AT+ADR=OFF AT+DR=DR1",
    "rak3172": "AT AT AT+NWM=1 AT+NJM=1 AT+CFM=0 AT+BAND=5 AT+MASK=0002 "
    f"AT+APPEUI=0000000000000001 AT+APPKEY={KEY} AT+ADR=0 AT+DR=1 AT+JOIN=1:0:10:0 AT+ADR=0 AT+DR=1",
}


def labels_aired(scripted):
    records = [record for payload in scripted.aired for record in decode(payload).records]
    calls = [record for record in records if not isinstance(record, Heartbeat)]
    return Counter(call.label for call in calls for _ in range(getattr(call, "detections", 1)))


@pytest.mark.parametrize("kind", SET_UP)
def test_a_node_sets_up_once_joins_and_sends(
    kind, modem, start_node, recording, tmp_path, caplog, node_command
):
    scripted, state = modem(kind, "region=US915&budget=8000"), tmp_path / "state"
    caplog.set_level("DEBUG")
    start_node(source=recording[0], uplink=scripted.url, state=state, linger=90).finish()
    assert [command for command in scripted.commands if not re.match(r"AT\+(MSG|SEND)", command)] == SET_UP[
        kind
    ].split()
    assert labels_aired(scripted) == Counter(event.label for event in recording[1])
    assert KEY not in (caplog.text + "".join(path.read_text() for path in state.iterdir())).upper()
    assert len(node_command("log", "--state", state)[1].splitlines()) == 1 + len(recording[1])


REFUSALS = {
    "wio-e5": [
        ["+MSGHEX: LoRaWAN modem is busy"],
        ["+MSG: Please join network first"],
        ["+MSGHEX: No free channel -70"],
        ["+MSGHEX: Start", "+MSGHEX: No band in 13469ms"],
        ["+MSGHEX: DR error"],
        ["+MSGHEX: Length error 0"],
    ],
    "rak3172": [
        ["AT_BUSY_ERROR"],
        ["AT_NO_NETWORK_JOINED"],
        ["AT_ERROR"],
        ["Restricted_Wait_13469_ms", "AT_BUSY_ERROR"],
        ["AT_MODE_NO_SUPPORT"],
        ["AT_PARAM_ERROR", "+EVT:TX_DONE"],
    ],
}
FAILED_JOIN = {
    "wio-e5": ["+JOIN: Start", "+JOIN: NORMAL", "+JOIN: Join failed", "+JOIN: Done"],
    "rak3172": ["OK", "+EVT:JOIN_FAILED_RX_TIMEOUT"],
}


def drive(scripted, outbox, until, steps):
    """Steps the uplink with five calls queued, an hour at a time. Returns it and the faults that it met."""
    uplink, faults = choose_uplink(scripted.url, "pond"), []
    schedule = Schedule(uplink.radio, outbox)
    for label in range(5):
        outbox.add(DetectedEvent(label, label, label, 0.8))
    until(lambda: not outbox.unwritten)
    try:
        for _ in range(steps):
            outbox.clock.uptime += HOUR
            try:
                uplink.step(schedule, outbox.clock.uptime)
            except PondearError as fault:
                faults.append(fault)
    finally:
        uplink.close()
    return schedule, faults


@pytest.mark.parametrize("kind", SET_UP)
def test_no_refusal_loses_or_doubles_a_record(kind, modem, open_outbox, until):
    scripted = modem(kind)
    scripted.faults = {"AT+JOIN": [FAILED_JOIN[kind]], "send": list(REFUSALS[kind])}
    _, faults = drive(scripted, open_outbox(), until, 15)
    assert [fault.wait_s for fault in faults] == [0, 0, 0, 0, 13.469, 0, 0]
    assert sum(command.startswith("AT+JOIN") for command in scripted.commands) == 3
    assert ("AT+MSG" in scripted.commands) == (kind == "wio-e5")
    assert [(len(payload), decode(payload).sequence) for payload in scripted.aired] == [(16, 0), (21, 2)]
    assert labels_aired(scripted) == Counter(range(5))


def test_a_node_waits_out_the_duty_cycle_before_it_gives_up(modem, start_node, recording, tmp_path, until):
    scripted = modem("wio-e5", "region=EU868&sf=12")
    node = start_node(source=recording[0], uplink=scripted.url, state=tmp_path / "state", linger=90)
    until(lambda: node._delivery.worth_waiting_for)
    assert (scripted.commands.count("AT+JOIN"), scripted.aired) == (1, [])


def test_a_send_whose_end_is_never_reported_is_not_repeated(modem, open_outbox, until, monkeypatch):
    scripted = modem("wio-e5")
    scripted.faults = {"send": [["+MSGHEX: Start"]]}
    monkeypatch.setattr(modems, "SEND_S", 1.5)
    schedule, faults = drive(scripted, open_outbox(), until, 4)
    assert (schedule.waiting, faults, scripted.aired) == (0, [], [])


def test_a_modem_with_no_data_rate_command_is_booked_at_the_slowest(modem, open_outbox, until):
    scripted = modem("wio-e5")
    scripted.faults = {"AT+ADR": [["+ADR: ERROR(-1)"]], "AT": [["U+LOWPOWER: WAKEUP"]]}
    drive(scripted, open_outbox(), until, 8)
    assert [len(payload) for payload in scripted.aired] == [11] * 5


@pytest.mark.parametrize("kind", SET_UP)
def test_check_gives_the_device_eui_and_never_the_key(kind, modem, model_file, tmp_path, monkeypatch):
    def finding(**faults):
        scripted = modem(kind)
        scripted.faults = {f"AT+{name}".removesuffix("+AT"): replies for name, replies in faults.items()}
        *_, last = check(Settings(model=model_file, source="-", uplink=scripted.url, state=tmp_path))
        assert KEY not in last.text.upper()
        return f"{last.passed}: {last.text}"

    assert re.match("True: .*DevEUI 2CF7F12024900363", finding())
    assert re.match("False: .*antenna.*DevEUI 2CF7F12024900363", finding(JOIN=[FAILED_JOIN[kind]]))
    assert re.match(
        "False: .*rejects AT.(APP)?KEY", finding(KEY=[[f"+KEY: ERROR {KEY}"]], APPKEY=[["AT_PARAM_ERROR"]])
    )
    monkeypatch.setattr(modems, "REPLY_S", 0.1)
    assert re.match("False: .*baud rate", finding(AT=[["\xf8\x80"], []]))

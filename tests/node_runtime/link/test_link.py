"""The whole node as a microcontroller runs it, with scripted modems, in simulated time."""

import random
from bisect import bisect_left, bisect_right
from collections import Counter, deque
from datetime import datetime
from functools import cache
from itertools import accumulate, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pondear.firmware_sim.link import Link
from pondear.firmware_sim.link_run import run_link
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.link.config import link_config
from pondear.node_runtime.link.radio import airtime_s
from pondear.node_runtime.link.structs import Outcome
from pondear.node_runtime.settings import NodeSettings
from pondear.node_runtime.wire.frames import FrameReader
from pondear.node_runtime.wire.packets import Count, Detection, Flag, Heartbeat, decode
from pondear.node_runtime.wire.sender import DetectedEvent

from ..modems import MODEMS, Rak3172, WioE5

RATE, HOUR, DAY = 16000, 3600, 86400
NOON = datetime.fromisoformat("2026-05-01T12:00Z").timestamp()
KEY = "2B7E151628AED2A6ABF7158809CF4F3C"
RARE = 217
both_modems = pytest.mark.parametrize("kind", MODEMS.values())


class Board:
    def __init__(self, model, modem, options="region=EU868", **more):
        uplink = f"{modem.scheme}://uart?{options}"
        self.config = link_config(NodeSettings(uplink=uplink, timezone="UTC", **more), NOON)
        self.link, self.modem, self.ms = Link(self.config, model, 0x1234), modem, 0
        self.heard, self.listened, self.silent = [], [], False
        self.block_ms = 600_000  # the most audio that it hears at once

    def run(self, seconds, calls=()):
        """`calls` are times from the start, in order, and labels."""
        link, calls, end = self.link, deque(calls), self.ms + round(1000 * seconds)
        while self.ms < end:
            if self.modem.next_at <= self.ms / 1000:
                link.receive(self.modem.read(self.ms / 1000), self.ms)
            while calls and 1000 * calls[0][0] <= self.ms:
                if (call := calls.popleft()) and link.listening:
                    link.event(DetectedEvent(0, 1, call[1], 0.8), round(1000 * call[0]), self.ms)
                    self.heard.append(call)
            written, wait_ms = link.step(self.ms)
            assert len(written) <= 480
            self.modem.feed(written, self.ms / 1000)
            coming = min(self.modem.next_at, calls[0][0] if calls else 1e9)
            following = max(
                self.ms + 1, min(self.ms + wait_ms, int(1000 * coming) + 1, self.ms + self.block_ms, end)
            )
            if link.listening:
                link.hear((following - self.ms) * RATE // 1000, silent=self.silent)
                self.listened.append((self.ms / 1000, following / 1000))
            self.ms = following
        return self

    def records(self, kinds):
        sent = ((time, record) for time, payload in self.modem.uplinks for record in decode(payload).records)
        return [(time, record) for time, record in sent if isinstance(record, kinds)]

    def counted(self):
        counted = Counter()
        for _, record in self.records(Count | Detection):
            counted[record.label] += getattr(record, "detections", 1)
        return counted

    def listened_s(self, start=0, end=1e9):
        return sum(max(0, min(last, end) - max(first, start)) for first, last in self.listened)

    def has_no_gap(self):
        packets = [decode(payload) for _, payload in self.modem.uplinks]
        return all(b.sequence == (a.sequence + len(a.records)) % 4096 for a, b in pairwise(packets))


@cache
def chorus(days, classes=4, seed=1):
    """Eight hours a night of a call every three seconds, and one call a night of a rare class."""
    rng, labels = random.Random(seed), [0] * 20 + list(range(1, classes))
    calls = [(day * DAY + 60 + at, rng.choice(labels)) for day in range(days) for at in range(0, 8 * HOUR, 3)]
    return sorted(calls + [(day * DAY + 7 * HOUR, RARE) for day in range(days)])


@pytest.mark.parametrize(
    ("kind", "options", "classes"),
    [
        (WioE5, "region=EU868&sf=12", 4),
        (Rak3172, "region=EU868&sf=9", 30),
        (WioE5, "region=US915&sf=10", 4),
        (Rak3172, "region=AS923-3&sf=10", 4),
        (Rak3172, "region=AU915&sf=7&budget=10", 4),
    ],
)
def test_a_chorus_stays_within_budget_is_counted_exactly_and_spares_the_rare(
    node_model, kind, options, classes
):
    board = Board(node_model, kind(NOON), options).run(3 * DAY, chorus(2, classes))

    budget_s = board.config.radio.budget_ms / 1000
    aired = [(time, airtime_s(size, factor)) for time, size, factor in board.modem.aired]
    starts, spent = [time for time, _ in aired], [0, *accumulate(length for _, length in aired)]
    busiest = max(spent[bisect_right(starts, start + DAY)] - spent[n] for n, start in enumerate(starts))
    assert 0.5 * budget_s < busiest <= budget_s
    if "EU868" in options or "AS923" in options:
        assert all(b[0] - a[0] >= 100 * a[1] for a, b in pairwise(aired))
    if "EU868" not in options:
        assert max(length for _, length in aired) <= 0.4
    assert board.modem.downlinks <= 3 * 10 and board.modem.joins == 1 and not board.modem.adaptive

    assert board.counted() == Counter(label for _, label in board.heard)
    times = {label: [at for at, heard in board.heard if heard == label] for label in board.counted()}
    for time, count in board.records(Count):
        start, calls = time - count.age, times[count.label]
        assert bisect_right(calls, start + count.duration) - bisect_left(calls, start) >= count.detections
    rare = [record for _, record in board.records(Count | Detection) if record.label == RARE]
    assert [record.age < (8 if "sf=12" in options else 3) * HOUR for record in rare] == [True, True]
    assert board.has_no_gap()


@both_modems
def test_a_quiet_night_sends_each_call_with_its_time_and_confidence(node_model, kind):
    calls = [(2 * HOUR * hour + 100 + second, hour) for hour in range(6) for second in (1, 2, 3)]
    board = Board(node_model, kind(NOON), "region=US915&sf=10").run(12 * HOUR, calls)
    sent = [(time - record.age, record.label, record.confidence) for time, record in board.records(Detection)]
    assert sent == [(pytest.approx(at, abs=1), label, 0.8) for at, label in calls]


@both_modems
def test_it_keeps_its_duty_cycle_around_the_clock_until_the_network_tells_the_time(node_model, kind):
    modem = kind(None)
    board = Board(node_model, modem, hours="20:00 to 02:00", duty="1/10").run(DAY)
    assert board.listened_s() == pytest.approx(DAY / 10, abs=1)
    assert all(beat.flags == Flag.CLOCK_UNSET for _, beat in board.records(Heartbeat))
    modem.date = NOON
    board.run(2 * DAY)
    assert board.listened_s(2 * DAY) == pytest.approx(6 * HOUR / 10, abs=2)
    assert board.listened_s(2 * DAY + 8 * HOUR - 2, 2 * DAY + 14 * HOUR) == board.listened_s(2 * DAY)
    flags = [beat.flags for time, beat in board.records(Heartbeat) if time > 2 * DAY]
    assert set(flags) == {Flag(0), Flag.RESTING}


@pytest.mark.parametrize("duty", ["always", "1/10", "7s/100s"])
def test_heartbeats_add_up_to_the_time_listened_and_give_the_battery(node_model, duty):
    board = Board(node_model, WioE5(NOON), hours="13:00 to 23:00", duty=duty)
    board.link.state.battery_mv = 2875
    beats = board.run(3 * DAY).records(Heartbeat)
    assert 0.99 * board.listened_s() <= sum(beat.listened_s for _, beat in beats) <= board.listened_s()
    for (before, _), (time, beat) in pairwise(beats):
        assert beat.listened_s == pytest.approx(board.listened_s(before, time), rel=0.065, abs=30)
    assert {beat.battery_mv for _, beat in beats} == {2880}


def test_heartbeats_are_merged_and_come_sooner_when_the_node_goes_deaf(node_model):
    board = Board(node_model, WioE5(NOON)).run(60_000)
    board.silent, board.block_ms = True, 60_000
    beats = board.run(DAY - 60_000).records(Heartbeat)
    assert len(beats) * airtime_s(11, 9) < 0.2 * 30
    assert all(later - time <= beat.interval_s for (time, beat), (later, _) in pairwise(beats))
    deaf = [(time, beat.listened_s) for time, beat in beats if beat.flags & Flag.SILENT]
    assert deaf[0][0] - 60_000 < 1300
    assert {listened_s for _, listened_s in deaf[1:]} == {0}


@both_modems
def test_a_node_that_the_network_has_forgotten_joins_again(node_model, kind):
    board = Board(node_model, kind(NOON)).run(DAY)
    board.modem.registered = False
    board.run(DAY)
    assert board.modem.joins == 2
    assert min(time for time, _ in board.modem.uplinks if time > DAY) < DAY + 11 * HOUR


@both_modems
def test_a_modem_that_reboots_costs_no_record(node_model, kind):
    board, calls = Board(node_model, kind(NOON)), [(1000 * n, n % 3) for n in range(1, 40)]
    for quarter in range(4):
        board.run(10_000, [call for call in calls if call[0] // 10_000 == quarter])
        board.modem.reboot()
    assert board.run(HOUR).counted() == Counter(label for _, label in calls)
    assert board.has_no_gap()


@both_modems
def test_with_no_gateway_it_backs_off_and_keeps_its_counts(node_model, kind):
    board = Board(node_model, kind(NOON))
    board.modem.in_range = False
    board.run(2 * DAY, chorus(1))
    assert board.modem.joins < 65
    board.modem.in_range = True
    assert board.run(DAY).counted() == Counter(label for _, label in board.heard)


@both_modems
@pytest.mark.parametrize("job", ["AT+JOIN", "send"])
def test_it_waits_for_as_long_as_the_modem_asks(node_model, kind, job):
    modem = kind(NOON)
    refusal = (
        ["+JOIN: No band in 293780ms"] if kind is WioE5 else ["Restricted_Wait_293780_ms", "AT_BUSY_ERROR"]
    )
    modem.faults[job] = [refusal]
    board = Board(node_model, modem).run(60)
    assert board.link.state.lorawan.fault == Outcome.DUTY_CYCLE
    commands = len(modem.commands)
    assert len(board.run(240).modem.commands) == commands
    assert len(board.run(100).records(Heartbeat)) == 1


@pytest.mark.parametrize(("mode", "reboots"), [("1", 0), ("0", 1)])
@pytest.mark.parametrize("echo", [False, True])
def test_a_rak3172_is_rebooted_only_to_change_its_mode(node_model, mode, reboots, echo):
    modem = Rak3172(NOON)
    modem.mode, modem.echo = mode, echo
    board = Board(node_model, modem).run(60)
    assert (modem.reboots, len(board.records(Heartbeat)), board.link.state.lorawan.fault) == (reboots, 1, 0)


@pytest.mark.parametrize(
    ("region", "band", "first_mhz"),
    [("AS923", "8", None), ("as923-2", "9", 921.4), ("AS923_3", "10", 916.6), ("AS923-4", "11", 917.3)],
)
def test_the_four_as923_plans(node_model, region, band, first_mhz):
    rak, wio = (Board(node_model, kind(), f"region={region}").run(60).modem for kind in (Rak3172, WioE5))
    assert (rak.band, len(rak.uplinks), wio.region, len(wio.uplinks)) == (band, 1, "AS923", 1)
    moved = first_mhz and {0: first_mhz, 1: pytest.approx(first_mhz + 0.2), "RX2": first_mhz}
    assert wio.channels == (moved or {})


@both_modems
def test_the_modem_sleeps_between_frames_and_is_set_up_once(node_model, kind, tmp_path):
    (tmp_path / "key").write_text(KEY)
    (tmp_path / "key").chmod(0o600)
    options = f"region=US915&sub_band=8&key_file={tmp_path}/key"
    modem = Board(node_model, kind(NOON, KEY), options).run(DAY + 300).modem
    assert modem.asleep and len(modem.uplinks) > 10
    assert sum(KEY in command for command in modem.commands) == 1
    assert {"AT+CH=NUM,56-63,71", "AT+MASK=0080"} & set(modem.commands)


@both_modems
@settings(max_examples=25, deadline=None)
@given(resets=st.lists(st.integers(1, 40_000), min_size=5, max_size=20), known=st.booleans())
def test_resets_neither_double_a_record_nor_refill_the_budget(node_model, kind, resets, known):
    board = Board(node_model, kind(NOON), "region=US915")
    for ms in resets:
        now = board.ms / 1000
        board.run(ms / 1000, [(now + second, second % 3) for second in range(ms // 1000)])
        before = board.link.state.lorawan.allowance.full_ms
        board.link.resume(99, board.ms, 0 if known else -1)
        assert board.link.state.lorawan.allowance.full_ms >= before
    assert not board.run(DAY).counted() - Counter(label for _, label in board.heard)
    assert board.link.waiting == 0
    numbers = [decode(payload).sequence for _, payload in board.modem.uplinks]
    assert numbers == sorted(set(numbers))


def test_a_resumed_node_carries_its_times_to_the_new_clock(node_model):
    for off_ms, exact, age in (50_000, True, 150), (-1, False, 100):
        board = Board(node_model, WioE5(NOON), "region=US915")
        board.modem.in_range = False
        board.run(1000, [(900, 2)]).link.step(board.ms)
        board.link.resume(99, 0, off_ms)
        board.modem, board.ms = WioE5(NOON), 0
        ((time, payload),) = [sent for sent in board.run(60).modem.uplinks if sent[1][0] & 7 == 4]
        assert (decode(payload).exact, decode(payload).boot) == (exact, 0x34)
        assert decode(payload).records[0].age - time == pytest.approx(age, abs=1.5)


def test_more_classes_than_records_are_reported_as_lost(node_model):
    board = Board(node_model, WioE5(NOON), "region=US915").run(HOUR, [(1, label) for label in range(40)])
    assert board.counted().total() == 32
    assert board.records(Heartbeat)[0][1].lost == 1  # the short form's "at least one"


def serial_packets(data):
    return [(frame.node, decode(frame.payload)) for frame in FrameReader().feed(data)]


def test_a_serial_link_sends_full_packets_at_once(node_model):
    config = link_config(NodeSettings(uplink="serial://uart?baud=9600", name="east"))
    link = Link(config, node_model, 0xC0FFEE, now_ms=5000)
    link.set_time(int(NOON), 6000)
    assert (link.step(6000), link.listening, config.baud) == ((b"", 9000), True, 9600)
    link.hear(9 * RATE, 55, clipped=3)
    written = link.event(DetectedEvent(RATE + 1, 2 * RATE + 1, 2, 0.8), 6000, 9000) + link.step(15_000)[0]
    (name, call), (_, beat) = serial_packets(written)
    assert (name, call.model, call.boot, call.epoch) == ("east", node_model.id[:8], 0xC0FFEE, NOON - 1)
    assert call.records == (Detection(2 - 1 / RATE, 2, 0.8, 1),)
    assert (beat.sequence, beat.records) == (1, (Heartbeat(0, Flag(0), -55, 3, 0, 0, 0, 0, 600, None, 9),))


def test_a_node_with_no_model_says_so_and_does_not_listen():
    link = Link(link_config(NodeSettings()), None)
    ((name, packet),) = serial_packets(link.step(10_000)[0])
    assert (name, packet.model, link.listening) == ("", "00000000", False)
    assert packet.records[0].flags == Flag.NO_MODEL | Flag.CLOCK_UNSET
    assert Board(None, WioE5()).run(60).records(Heartbeat)[0][1].flags & Flag.NO_MODEL


def test_a_microcontroller_has_no_mqtt():
    with pytest.raises(PondearError, match="UART"):
        link_config(NodeSettings(uplink="mqtt://gateway"))


def test_a_simulated_day_agrees_with_a_scripted_modem(node_model):
    calls = chorus(1)
    board = Board(node_model, Rak3172(NOON), hours="12:00 to 18:00", duty="1/2").run(DAY, calls)
    board.config.radio.modem = 1  # a Wio-E5
    played = run_link(board.config, node_model, [(*call, 0.8) for call in calls], DAY, int(NOON))
    assert (played.listened_s, played.waiting, played.lost) == (3 * HOUR, 0, 0)
    assert played.heard == pytest.approx(len(board.heard), rel=0.06)
    aired = sum(airtime_s(size, factor) for _, size, factor in board.modem.aired)
    assert sum(frame.airtime_s for frame in played.frames) == pytest.approx(aired, rel=0.03)
    records = [record for frame in played.frames[1:] for record in decode(frame.payload).records]
    assert sum(getattr(r, "detections", 1) for r in records if not isinstance(r, Heartbeat)) == played.heard


@both_modems
@settings(max_examples=100, deadline=None)
@given(
    noise=st.lists(
        st.binary(max_size=80) | st.sampled_from([b"\r\n", b"+RTC: 9", b"No band in "]), max_size=8
    )
)
def test_noise_on_the_line_does_no_lasting_harm(node_model, kind, noise):
    board = Board(node_model, kind(NOON), "region=US915").run(9)
    for junk in noise:
        board.run(1.3).link.receive(junk, board.ms)
    assert board.run(3 * HOUR, [(HOUR, 1)]).counted() == {1: 1}

"""The Pi's side of LoRaWAN: the queue, the disk and the port. ../link/ tests what the core decides."""

import errno
import re
import shutil
from collections import Counter
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from pondear.node_runtime.clock import Clock
from pondear.node_runtime.daemon.check import check
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.link.radio import airtime_s, parse_radio
from pondear.node_runtime.settings import NodeSettings
from pondear.node_runtime.storage.outbox import Outbox
from pondear.node_runtime.storage.segments import list_segments, read_run
from pondear.node_runtime.storage.store import QueueStore
from pondear.node_runtime.storage.table import read_log
from pondear.node_runtime.uplinks import lorawan
from pondear.node_runtime.uplinks.lorawan import Session
from pondear.node_runtime.wire.packets import Heartbeat, decode
from pondear.node_runtime.wire.sender import DetectedEvent, Health

from ..modems import DEV_EUI, MODEMS, Line, WioE5

RATE, HOUR, DAY = 16000, 3600, 86400
KEY = "2B7E151628AED2A6ABF7158809CF4F3C"
both_modems = pytest.mark.parametrize("kind", MODEMS)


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


def connect(modem, outbox, options="region=US915"):
    radio = parse_radio(modem.scheme, f"{modem.scheme}:///none?{options}")
    return Session(radio, outbox, lambda: Line(modem, outbox.clock))


def run(session, modem, clock, seconds, stop=lambda: False):
    end = clock.uptime + seconds
    while clock.uptime < end and not stop():
        wait_s = session.step()
        reply_at = modem.next_at if modem.next_at > clock.uptime else end
        clock.uptime = min(clock.uptime + wait_s, reply_at, end) + 0.001


@pytest.fixture
def queue(put):
    return lambda outbox, records: put(outbox, *records)


@pytest.fixture
def five_calls(open_outbox, queue):
    return queue(open_outbox(), [DetectedEvent(label, label, label, 0.8) for label in range(5)])


def labels_aired(modem):
    records = [record for _, payload in modem.uplinks for record in decode(payload).records]
    calls = [record for record in records if not isinstance(record, Heartbeat)]
    return Counter(call.label for call in calls for _ in range(getattr(call, "detections", 1)))


@both_modems
def test_the_log_names_the_device_once_it_has_answered(kind, open_outbox, set_clock, queue):
    modem, call, devices = MODEMS[kind](), [DetectedEvent(0, 1, 0, 0.8)], []
    modem.in_range = False
    for start, seconds in enumerate((60, 0)):
        clock = set_clock(f"start {start}", 100 * (start + 1), 1.8e9, True)
        outbox = open_outbox(clock)
        with closing(connect(modem, outbox)) as session:
            queue(outbox, call)
            run(session, modem, clock, seconds)
            queue(outbox, call)
        stored = list_segments(outbox.store.folder)
        devices = [item.entry.run.device for _, item in read_log(stored, clock)]
    assert devices == [DEV_EUI] * 4 and read_run(stored[0]).device == "unknown"


@pytest.mark.parametrize(
    ("before", "sent"), [(None, [1]), ("unplugged", [1]), ("0080E11500000099", [1]), (DEV_EUI, [0, 1])]
)
def test_a_modem_sends_only_what_was_heard_while_it_was_the_nodes(
    open_outbox, set_clock, queue, before, sent
):
    """Anything older may have been imported under another name, and could not be told from new detections."""
    old, clock = WioE5(), set_clock()
    old.eui, old.in_range = before, False
    outbox = queue(open_outbox(clock), [DetectedEvent(0, 1, 0, 0.8)])
    if before:
        with closing(connect(old, outbox)) as session:
            run(session, old, clock, 0.0001 if before == "unplugged" else 60)
    modem, outbox = WioE5(), open_outbox(clock)
    with closing(connect(modem, outbox)) as session:
        run(session, modem, clock, 60)
        queue(outbox, [DetectedEvent(0, 1, 1, 0.8)])
        run(session, modem, clock, HOUR)
    assert sorted(labels_aired(modem).elements()) == sent
    assert bool(outbox.store.kept) == (sent == [1])


@pytest.mark.parametrize("full", [False, True])
def test_logged_detections_are_sent_only_if_the_log_names_the_modem(open_outbox, queue, monkeypatch, full):
    modem, outbox = WioE5(), open_outbox()
    session = connect(modem, outbox)
    queue(outbox, [DetectedEvent(0, 1, 0, 0.8)])
    if full:
        monkeypatch.setattr(outbox.store, "append", Mock(side_effect=OSError(errno.ENOSPC, "full")))
    run(session, modem, outbox.clock, 600)
    assert labels_aired(modem).total() == (not full)
    assert read_run(outbox.store.segments[-1]).device == ("unknown" if full else DEV_EUI)


def test_restarts_in_a_chorus_keep_the_totals_the_numbering_the_budget_and_the_effort(
    open_outbox, set_clock, queue
):
    modem, time, heard = WioE5(), 100, Counter()
    for start in range(8):
        clock = set_clock(f"start {start}", time, 1.8e9 + time, True)
        outbox = open_outbox(clock)
        with closing(connect(modem, outbox, "region=EU868&sf=11")) as session:
            for at in range(0, 6 * HOUR, 1200):
                labels = [max(0, n % 20 - 16) for n in range(200 * (start in (0, 4)))]
                heard.update(labels)
                calls = [DetectedEvent(*[(at + n) * RATE] * 2, label, 0.8) for n, label in enumerate(labels)]
                run(session, modem, clock, 1200)
                queue(outbox, [*calls, Health((at + 1200) * RATE, interval_s=1200, listened_s=1200)])
            run(session, modem, clock, 60)
        time = clock.uptime + 10
    assert labels_aired(modem) == heard
    packets = [decode(payload) for _, payload in modem.uplinks]
    assert [packet.sequence for packet in packets[1:]] == [p.sequence + len(p.records) for p in packets[:-1]]
    assert len({(packet.boot, packet.exact) for packet in packets}) == 1
    aired = [(at, airtime_s(size, factor)) for at, size, factor in modem.aired]
    assert max(sum(length for at, length in aired if 0 <= at - start <= DAY) for start, _ in aired) <= 30
    last = max(at for at, payload in modem.uplinks if isinstance(decode(payload).records[0], Heartbeat))
    listened_s = sum(getattr(packet.records[0], "listened_s", 0) for packet in packets)
    assert listened_s == pytest.approx(last, rel=0.02)


def test_a_reboot_with_no_clock_neither_refills_the_budget_nor_claims_exact_times(
    open_outbox, set_clock, queue
):
    modem, outbox = WioE5(None), queue(open_outbox(set_clock("first", 5000)), [DetectedEvent(0, 1, 1, 0.8)])
    with closing(connect(modem, outbox)) as session:
        outbox.send_as(DEV_EUI)  # it has answered before
        session.transmitter.state.allowance.full_ms += 17_280_000
        session.step()
    outbox = open_outbox(set_clock("second", 20))
    run(connect(modem, outbox), modem, outbox.clock, DAY)
    ((time, payload),) = modem.uplinks
    assert time > DAY * (airtime_s(10, 10) + airtime_s(11, 9)) / 25
    assert (decode(payload).exact, decode(payload).records) == (False, ((int(time), 1, 0.8, None),))


def test_a_version_1_queue_keeps_its_numbering_and_backlog(tmp_path, make_model, set_clock):
    folder = shutil.copytree(Path(__file__).parents[2] / "stored/queue-1", tmp_path / "state")
    modem, clock = WioE5(), set_clock("third")
    with (
        closing(QueueStore(folder, 10**6)) as store,
        closing(Outbox(store, clock, "north-pond", make_model(seed=1), 0)) as outbox,
    ):
        run(connect(modem, outbox, "region=EU868"), modem, clock, HOUR)
    beat, first, second = packets = [decode(payload) for _, payload in modem.uplinks]
    assert [(packet.boot, packet.sequence) for packet in packets] == [(67, 1), (67, 2), (67, 4)]
    assert [(r.noise_floor, r.clipped, r.listened_s) for r in beat.records] == [(-58, 7, None)]
    assert (first.model, [record[1:3] for record in first.records]) == ("bac92", [(1, 0.6), (0, 1.0)])
    assert (second.model, [record[1:3] for record in second.records]) == ("1daa8", [(0, 0.8)])


@both_modems
def test_the_network_sets_a_clock_that_nothing_else_has(kind, five_calls):
    modem, clock = MODEMS[kind](1.8e9), five_calls.clock
    run(connect(modem, five_calls), modem, clock, 60)
    assert Clock.wall(clock) == pytest.approx(1.8e9 + clock.uptime, abs=1.1)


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


@both_modems
def test_no_refusal_loses_or_doubles_a_record(kind, five_calls, caplog):
    modem = MODEMS[kind]()
    modem.faults = {"AT+JOIN": [FAILED_JOIN[kind]], "send": list(REFUSALS[kind])}
    run(connect(modem, five_calls), modem, five_calls.clock, HOUR)
    assert not modem.faults["send"] and ("AT+MSG" in modem.commands) == (kind == "wio-e5")
    assert [(len(payload), decode(payload).sequence) for _, payload in modem.uplinks] == [(16, 0), (21, 2)]
    assert labels_aired(modem) == Counter(range(5))
    assert "duty cycle" in caplog.text and "wiring" not in caplog.text


@pytest.mark.parametrize("reply", [["+MSGHEX: Start"], []])
def test_a_send_whose_end_is_never_reported_is_not_repeated(five_calls, reply):
    modem = WioE5()
    modem.faults = {"send": [reply]}
    session = connect(modem, five_calls)
    run(session, modem, five_calls.clock, HOUR)
    assert (session.holding, modem.uplinks) == (0, [])


def test_a_kill_while_the_modem_has_a_frame_does_not_repeat_it(five_calls, open_outbox):
    modem, clock = WioE5(), five_calls.clock
    run(connect(modem, five_calls), modem, clock, HOUR, stop=lambda: modem.uplinks)
    run(connect(modem, open_outbox(clock)), modem, clock, HOUR)
    assert labels_aired(modem) == Counter(range(5))


def test_nothing_goes_on_the_air_that_the_disk_does_not_know_of(five_calls, monkeypatch, caplog):
    def refuse():
        raise OSError(errno.EROFS, "Read-only file system")

    modem, clock = WioE5(), five_calls.clock
    session = connect(modem, five_calls)
    run(session, modem, clock, HOUR, stop=lambda: modem.joined)
    with monkeypatch.context() as patch:
        patch.setattr(five_calls.store, "save_mark", refuse)
        run(session, modem, clock, HOUR)
    assert (modem.uplinks, session.holding, caplog.text.count("Read-only")) == ([], 5, 1)
    run(session, modem, clock, HOUR)
    assert (labels_aired(modem), decode(modem.uplinks[0][1]).sequence) == (Counter(range(5)), 0)


def test_a_modem_that_is_plugged_in_late_gets_everything(five_calls, caplog):
    modem, clock, radio = WioE5(), five_calls.clock, parse_radio("wio-e5", "wio-e5:///none?region=US915")
    session = Session(
        radio, five_calls, lambda: Line(modem, clock) if clock.uptime > HOUR else radio.port.open(0)
    )
    run(session, modem, clock, HOUR + 120)
    assert (labels_aired(modem), caplog.text.count("cannot be opened")) == (Counter(range(5)), 1)


def test_a_modem_with_no_data_rate_command_is_booked_at_the_slowest(five_calls, caplog):
    modem = WioE5()
    modem.faults = {"AT+ADR": [["+ADR: ERROR(-1)"]] * 2}
    run(connect(modem, five_calls), modem, five_calls.clock, HOUR)
    assert [len(payload) for _, payload in modem.uplinks] == [11] * 5
    assert "booked at SF10" in caplog.text


@pytest.fixture
def plug(far_end, tmp_path, monkeypatch):
    monkeypatch.setattr(lorawan, "_POLL_S", 0.002)

    def plug_in(kind, options="region=US915"):
        (tmp_path / "key").write_text(f"{KEY.lower()}\n")
        (tmp_path / "key").chmod(0o600)
        modem = MODEMS[kind](key=KEY)
        keys = f"join_eui=00:00:00:00:00:00:00:01&key_file={tmp_path}/key"
        modem.url = f"{kind}://{far_end(modem)[0]}?{options}&{keys}"
        return modem

    return plug_in


@both_modems
def test_a_node_joins_and_sends_through_a_port(
    kind, plug, start_node, recording, tmp_path, caplog, node_main
):
    modem, state = plug(kind, "region=US915&budget=8000"), tmp_path / "state"
    caplog.set_level("DEBUG")
    start_node(source=recording[0], uplink=modem.url, state=state, linger=90).finish()
    assert labels_aired(modem) == Counter(event.label for event in recording[1])
    assert (
        KEY.encode() not in (caplog.text.encode() + b"".join(map(Path.read_bytes, state.iterdir()))).upper()
    )
    assert len(node_main("log", "--state", state)[1].splitlines()) == 1 + len(recording[1])


def test_a_node_waits_out_the_duty_cycle_before_it_gives_up(plug, start_node, recording, tmp_path, until):
    modem = plug("wio-e5", "region=EU868&sf=12")
    node = start_node(source=recording[0], uplink=modem.url, state=tmp_path / "state", linger=90)
    until(lambda: modem.asleep and node._delivery.worth_waiting_for)
    assert (modem.joins, modem.uplinks) == (1, [])


@both_modems
def test_check_joins_afresh_and_gives_the_device_eui_and_never_the_key(
    kind, plug, model_file, tmp_path, monkeypatch, set_clock
):
    def sleep(seconds):
        clock.uptime += seconds

    clock = set_clock()
    monkeypatch.setattr(lorawan, "_POLL_S", 0.02)
    monkeypatch.setattr(lorawan, "time", SimpleNamespace(monotonic=clock.steady, sleep=sleep))

    def finding(**attributes):
        modem = plug(kind)
        monkeypatch.setattr(lorawan.LoRaWAN, "_open_line", lambda _: Line(modem, clock))
        vars(modem).update(attributes)
        *_, last = check(NodeSettings(model=model_file, source="-", uplink=modem.url, state=tmp_path))
        assert KEY not in last.text.upper() and not modem.uplinks
        return f"{last.passed}: {last.text}"

    def waits(ms):
        lines = (
            [f"+JOIN: No band in {ms}ms"]
            if kind == "wio-e5"
            else [f"Restricted_Wait_{ms}_ms", "AT_BUSY_ERROR"]
        )
        return {"AT+JOIN": [lines]}

    assert re.match(f"True: .*DevEUI {DEV_EUI}; the budget allows 121 ", finding(faults=waits(100)))
    assert re.match(f"False: .*antenna.*DevEUI {DEV_EUI}", finding(joined=True, network_key="00" * 16))
    assert re.match(r"False: .*duty cycle. Try again in 29\d s", finding(faults=waits(293_780)))
    rejections = {"AT+KEY": [[f"+KEY: ERROR {KEY}"]], "AT+APPKEY": [["AT_PARAM_ERROR"]]}
    assert re.match("False: .*rejects AT.(APP)?KEY", finding(faults=rejections))
    assert re.match("False: .*baud rate", finding(faults={"AT": [["\xf8\x80"], []]}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "AS923-4"),
        ("region=US915&sf=11", "7 to 10"),
        ("region=EU868&budget=8", "Choose 9 or more"),
        ("region=US915&budget=10,000", "Choose a number"),
    ],
)
def test_a_radio_outside_the_law_or_the_budget_is_refused(options, message):
    with pytest.raises(PondearError, match=message):
        parse_radio("wio-e5", f"wio-e5:///none?{options}")

import csv
import errno
import io
import os
import threading
from datetime import datetime

import pytest

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.storage import lines, marks, segments
from pondear.node_runtime.storage import outbox as outbox_module
from pondear.node_runtime.storage.store import Store
from pondear.node_runtime.storage.table import write_csv
from pondear.node_runtime.uplinks.acknowledged import pack
from pondear.node_runtime.wire.packets import decode
from pondear.node_runtime.wire.sender import DetectedEvent, Health

RATE = 16000
MAY = 1_746_000_000


def call(second, label=1):
    return DetectedEvent(second * RATE, second * RATE + 800, label, 0.8)


@pytest.fixture
def put(until):
    def add(outbox, *records):
        for record in records:
            outbox.add(record)
        until(lambda: not outbox.unwritten or outbox.failing)

    return add


def drain(outbox):
    entries = []
    while batch := outbox.peek(100):
        entries += batch
        outbox.settle(len(batch))
    return entries


def rows(outbox, **how):
    text = io.StringIO()
    write_csv(outbox.store.folder, text, outbox.clock, **how)
    return list(csv.DictReader(io.StringIO(text.getvalue())))


def test_records_keep_their_boot_number_and_model_across_a_restart_with_another_model(
    open_outbox, put, make_model
):
    first = open_outbox()
    put(first, call(1), call(2), Health(3), call(4))
    assert [entry.record for entry in first.peek(100)] == [call(1), call(2)]
    first.settle(1)
    first.save_mark()
    second = open_outbox(model=make_model(("toad", "=peeper()"), seed=1))
    put(second, call(5))
    assert second.queued == 4
    expected = [(first.run.boot, first.run.model, n) for n in (1, 2, 3)] + [
        (second.run.boot, second.run.model, 0)
    ]
    assert [(entry.run.boot, entry.run.model, entry.sequence) for entry in drain(second)] == expected
    assert second.queued == 0
    assert first.run.boot != second.run.boot
    assert [row["label"] for row in rows(second)] == ["toad"] * 3 + ["'=peeper()"]


def test_a_write_cut_at_any_byte_spares_every_earlier_record(open_outbox, put, monkeypatch):
    outbox, ends = open_outbox(), []
    for second in range(3):
        put(outbox, call(second))
        ends.append(outbox.store.segments[0].path.read_bytes().rindex(b"]]]") + 3)
    path = outbox.store.segments[0].path
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    whole = path.read_bytes()
    for cut in range(len(whole)):
        for litter in (
            b"",
            bytes(len(whole) - cut),
        ):  # a file system may have grown the file but not filled it
            path.write_bytes(whole[:cut] + litter)
            expected = [call(second) for second, end in enumerate(ends) if end <= cut]
            assert [entry.record for entry in drain(open_outbox())] == expected


def test_a_damaged_line_or_mark_costs_only_itself(open_outbox, put):
    outbox = open_outbox()
    for second in range(3):
        put(outbox, call(second))
    drain(outbox)
    outbox.save_mark()
    path = outbox.store.segments[0].path
    path.write_bytes(path.read_bytes().replace(b"16800", b"16801"))
    for name in marks.FILES:
        (outbox.store.folder / name).write_bytes(b"\0" * 50)
    outbox = open_outbox()
    assert [entry.sequence for entry in outbox.peek(100)] == [0]
    assert [entry.sequence for entry in drain(outbox)] == [0, 2]
    assert (outbox.queued, outbox.lost) == (0, 1)


def test_a_chorus_shares_its_writes(open_outbox, put, monkeypatch):
    outbox, syncs, fsync = open_outbox(interval=3600), [], os.fsync
    put(outbox, call(0))
    monkeypatch.setattr(os, "fsync", lambda descriptor: syncs.append(fsync(descriptor)))
    for second in range(1, 400):
        outbox.add(call(second))
    outbox.close()
    assert len(syncs) == 1
    assert len(drain(outbox)) == 400


def test_a_stalled_card_does_not_hold_up_the_listener(open_outbox, monkeypatch):
    outbox, released = open_outbox(), threading.Event()
    monkeypatch.setattr(os, "fsync", lambda descriptor: released.wait(60))
    for second in range(1000):
        outbox.add(call(second))
    assert outbox.unwritten == 1000
    released.set()
    outbox.close()
    assert len(drain(outbox)) == 1000


def test_a_full_disk_keeps_sending_counts_the_lost_and_recovers(open_outbox, put, until, monkeypatch):
    def no_space(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    outbox = open_outbox()
    put(outbox, call(0))
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", no_space)
        patch.setattr(outbox_module, "MEMORY_RECORDS", 10)
        put(outbox, *map(call, range(1, 16)))
        assert (outbox.failing, outbox.lost) == (True, 5)
        assert [entry.sequence for entry in drain(outbox)] == list(range(11))
        outbox.save_mark()
        put(outbox, call(16), call(17))
        assert len(outbox.peek(1)) == 1
    outbox.flush()
    until(lambda: not outbox.failing)
    assert [entry.record for entry in drain(outbox)] == [call(16), call(17)]
    assert [row["sequence"] for row in rows(outbox)] == ["0", "16", "17"]


def test_the_limit_takes_sent_records_and_never_unsent_ones(open_outbox, put, until):
    outbox, count = open_outbox(limit=100_000), 0

    def size():
        return sum(path.stat().st_size for path in outbox.store.folder.glob("*.log"))

    while not outbox.failing:
        put(outbox, *map(call, range(count, count + 100)))
        count += 100
    assert 70_000 < size() <= 100_000
    assert [entry.sequence for entry in drain(outbox)] == list(range(count))
    for _ in range(60):
        outbox.add(call(count))
        outbox.flush()
        until(lambda: not outbox.unwritten)
        put(outbox, *map(call, range(count + 1, count + 100)))
        assert [entry.sequence for entry in drain(outbox)] == list(range(count, count + 100))
        count += 100
    assert size() <= 100_000
    assert (outbox.lost, rows(outbox)[-1]["sequence"]) == (0, str(count - 1))


def test_a_folder_in_use_or_of_a_newer_release_is_refused(open_outbox, put, tmp_path):
    outbox = open_outbox()
    with pytest.raises(PondearError, match="Another node"):
        Store(outbox.store.folder, 10**6)
    segments.segment_path(tmp_path, (1, 0)).write_bytes(lines.encode_line({"version": 3}))
    with pytest.raises(PondearError, match="newer pondear"):
        Store(tmp_path, 10**6)


def test_a_log_of_format_1_still_opens(open_outbox, tmp_path):
    (tmp_path / "state").mkdir()
    run = {
        "version": 1,
        "number": 1,
        "boot": 7,
        "node": "a",
        "model": "ab" * 8,
        "labels": ["x", "y"],
        "rate": RATE,
    }
    stored = run | {"kernel": "k", "queued": True}, [0, 5.0, MAY, True, [[RATE, RATE + 800, 1, 204], [0] * 9]]
    (tmp_path / "state/00000001-0000000000.log").write_bytes(b"".join(map(lines.encode_line, stored)))
    outbox = open_outbox()
    assert [entry.record for entry in drain(outbox)] == [call(1), Health(0, floor_db=0)]
    assert list(rows(outbox)[0].values())[:6] == [
        "2025-04-30T08:00:06.000+00:00",
        "yes",
        "y",
        "0.8",
        "1.0",
        "1.05",
    ]


def dated(outbox, received):
    """The times that a gateway gives the queue's records, and whether it is sure."""
    times = []
    while entries := outbox.peek(100):
        packet = decode(pack(outbox, entries))
        sent, certain = packet.sent_at(received)
        times += [(round(sent - record.age), certain) for record in packet.records]
        outbox.settle(len(entries))
    return times


def logged(outbox):
    return [(datetime.fromisoformat(row["time"]).timestamp(), row["time_certain"]) for row in rows(outbox)]


def test_a_boot_in_1970_and_jumps_both_ways_leave_order_and_times_right(open_outbox, put, set_clock):
    clock = set_clock(uptime=100, date=100)
    outbox = open_outbox(clock)
    for second, jump in [(10, 0), (20, 2 * MAY), (30, -MAY)]:
        clock.uptime, clock.offset = 100 + second, clock.offset + jump
        put(outbox, call(second))
    assert [certain for _, certain in logged(outbox)] == ["no"] * 3
    assert dated(outbox, MAY + 30) == [(MAY + second, True) for second in (10, 20, 30)]
    clock.set_to(MAY + 30)
    put(outbox, Health(30 * RATE))
    assert logged(open_outbox(set_clock("second"))) == [(MAY + second, "yes") for second in (10, 20, 30)]


@pytest.mark.parametrize(
    ("was_set", "kernel", "is_set", "expected"),
    [
        (False, "first", False, (MAY + 10, True)),  # only the daemon restarted
        (True, "second", True, (MAY + 10, True)),
        (True, "second", False, (MAY + 10, True)),  # the packet's epoch dates it
        (False, "second", True, (MAY + 5000 - 40 - 10, False)),  # no later than this
    ],
)
def test_records_from_before_a_restart_are_dated_or_flagged(
    open_outbox, put, set_clock, was_set, kernel, is_set, expected
):
    clock = set_clock("first", 100, MAY if was_set else 0, was_set)
    outbox = open_outbox(clock)
    clock.uptime += 20
    put(outbox, call(10), call(20))
    later = set_clock(kernel, 5100 if kernel == "first" else 40, MAY + 5000 if is_set else 0, is_set)
    assert dated(open_outbox(later), MAY + 5000)[0] == expected


def test_a_pipe_that_stalls_dates_what_came_before_and_after(open_outbox, put, set_clock):
    clock = set_clock(uptime=100)
    outbox = open_outbox(clock)
    for uptime, second in (110, 10), (1120, 20):
        clock.uptime = uptime
        clock.reach(second * RATE)
        put(outbox, call(second), Health(second * RATE))
    assert dated(outbox, MAY)[::2] == [(MAY - 1010, True), (MAY, True)]


def test_the_log_of_a_pipe_that_outruns_real_time_is_in_order(open_outbox, put, set_clock):
    clock = set_clock(date=MAY, synchronised=True)
    outbox = open_outbox(clock)
    for second in (10, 500, 600):
        clock.reach(second * RATE)
        put(outbox, call(second))
    assert logged(outbox) == [(MAY - age, "yes") for age in (590, 100, 0)]


def test_a_flush_writes_all_that_waits(open_outbox, put, until):
    outbox = open_outbox(interval=3600)
    put(outbox, call(0))
    for second in range(1, 1300):
        outbox.add(call(second))
    outbox.flush()
    until(lambda: not outbox.unwritten)
    assert len(drain(outbox)) == 1300

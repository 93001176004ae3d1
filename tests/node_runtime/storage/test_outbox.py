import csv
import errno
import io
import os
import re
import threading
from contextlib import closing
from datetime import datetime
from unittest.mock import Mock

import pytest

from pondear.node_runtime.clock import Clock
from pondear.node_runtime.daemon.delivery import Dispatcher
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.settings import NodeSettings
from pondear.node_runtime.storage import lines, marks, segments
from pondear.node_runtime.storage import outbox as outbox_module
from pondear.node_runtime.storage.outbox import Outbox
from pondear.node_runtime.storage.store import QueueStore, check_folder
from pondear.node_runtime.storage.table import write_csv
from pondear.node_runtime.uplinks.acknowledged import pack
from pondear.node_runtime.uplinks.console import Console
from pondear.node_runtime.wire.packets import decode
from pondear.node_runtime.wire.sender import DetectedEvent, Health

RATE = 16000
MAY = 1_746_000_000


def call(second, label=1):
    return DetectedEvent(second * RATE, second * RATE + 800, label, 0.8)


def drain(outbox):
    entries = []
    while batch := outbox.peek(100):
        entries += batch
        outbox.settle(len(batch))
    return entries


def rewrite(path, content):
    path.unlink()  # some file systems wait for the disk when a file is emptied and written again
    path.write_bytes(content)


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


def test_a_write_cut_at_any_byte_spares_every_earlier_record(open_outbox, put):
    outbox, ends = open_outbox(), []
    for second in range(3):
        put(outbox, call(second))
        ends.append(outbox.store.segments[0].path.read_bytes().rindex(b"]]]") + 3)
    path = outbox.store.segments[0].path
    whole = path.read_bytes()
    for cut in range(len(whole)):
        for litter in (
            b"",
            bytes(len(whole) - cut),
        ):  # a file system may have grown the file but not filled it
            rewrite(path, whole[:cut] + litter)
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


def test_the_limit_takes_sent_records_and_never_unsent_ones(open_outbox, put):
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
        while outbox.unwritten:
            outbox.wait(0.01)
        put(outbox, *map(call, range(count + 1, count + 100)))
        assert [entry.sequence for entry in drain(outbox)] == list(range(count, count + 100))
        count += 100
    assert size() <= 100_000
    assert (outbox.lost, rows(outbox)[-1]["sequence"]) == (0, str(count - 1))


def test_a_folder_in_use_or_of_a_newer_release_is_refused(open_outbox, put, tmp_path):
    outbox = open_outbox()
    with pytest.raises(PondearError, match="Another node"):
        QueueStore(outbox.store.folder, 10**6)
    segments.segment_path(tmp_path, (1, 0)).write_bytes(lines.encode_line({"version": 3}))
    with pytest.raises(PondearError, match="newer pondear"):
        QueueStore(tmp_path, 10**6)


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


def test_one_changed_byte_anywhere_costs_at_most_its_own_line(open_outbox, put):
    outbox = open_outbox()
    for second in range(4):
        put(outbox, call(second))
    path, run = outbox.store.segments[0].path, outbox.run
    whole = path.read_bytes()
    spans = [line.span() for line in re.finditer(rb"[0-9a-f]{8} \[.*\]", whole)]
    for at in range(len(whole)):
        rewrite(path, whole[:at] + (b"\n" if at % 2 and whole[at] != 10 else b"~") + whole[at + 1 :])
        spared = [call(second) for second, (start, end) in enumerate(spans) if not start <= at < end]
        entries = drain(open_outbox())
        assert [entry.record for entry in entries] == spared
        assert {(entry.run.boot, entry.run.model) for entry in entries} == {(run.boot, run.model)}


def test_damage_is_reported_by_check_and_by_the_log(open_outbox, put, node_main, model_file):
    outbox = open_outbox()
    put(outbox, *map(call, range(184)))
    path = outbox.store.segments[0].path
    path.write_bytes(bytes(60) + path.read_bytes()[60:])
    _, output, said = node_main("log", "--state", path.parent)
    assert output.count(",toad,") == 184
    assert f"1 line(s) are damaged in {path}" in said
    with pytest.raises(PondearError, match="damaged"):
        check_folder(path.parent)


def test_a_file_with_no_description_left_is_never_read_with_another_model(open_outbox, put, make_model):
    outbox = open_outbox()
    put(outbox, call(1))
    outbox.use(make_model(("owl", "bat"), seed=1))
    put(outbox, call(2))
    path = outbox.store.segments[1].path
    path.write_bytes(path.read_bytes().replace(b'"labels"', b"????????"))
    assert [(row["label"], int(row["boot"])) for row in rows(outbox)] == [
        ("toad", outbox.run.boot),
        ("unknown: 00000000 class 1", outbox.run.boot),
    ]


def test_a_bad_sector_costs_only_its_own_lines(open_outbox, put, monkeypatch):
    outbox = open_outbox()
    for second in range(300):
        put(outbox, call(second))

    class FailingCard(io.FileIO):
        def readinto(self, buffer):
            if self.tell() < 8192 and self.tell() + len(buffer) > 4096:
                raise OSError(errno.EIO, os.strerror(errno.EIO))
            return super().readinto(buffer)

    monkeypatch.setattr(segments, "_ForgivingFile", type("Card", (segments._ForgivingFile, FailingCard), {}))
    found = [entry.sequence for entry in drain(outbox)]
    assert (found[0], found[-1], len(found) + outbox.lost) == (0, 299, 300)
    assert 30 < outbox.lost < 100


def test_a_node_with_no_uplink_deletes_nothing_and_counts_what_it_loses(
    node_model, tmp_path, monkeypatch, put
):
    monkeypatch.setattr(outbox_module, "MEMORY_RECORDS", 1000)
    monkeypatch.setattr(Console, "add", lambda console, record: None)
    settings = NodeSettings(state=tmp_path, queue_mb=0.1, write_interval=0, name="pond")
    delivery, text = Dispatcher(settings, node_model, Clock(RATE)), io.StringIO()
    for second in range(0, 8000, 100):
        for record in map(call, range(second, second + 100)):
            delivery.add(record)
        put(delivery._outbox)
    delivery.close()
    write_csv(tmp_path, text, Clock(1))
    kept = [int(row["sequence"]) for row in csv.DictReader(io.StringIO(text.getvalue()))]
    assert kept == list(range(8000 - 1000 - delivery.lost)) and delivery.lost > 0
    with (
        closing(QueueStore(tmp_path, 10**5)) as store,
        closing(Outbox(store, Clock(RATE), "pond", node_model, 0)) as linked,
    ):
        assert [entry.sequence for entry in drain(linked)] == kept


def test_deleting_collected_files_makes_room_in_a_running_node(open_outbox, put, until):
    outbox, second = open_outbox(limit=100_000), 0
    while not outbox.failing:
        put(outbox, *map(call, range(second, second := second + 100)))
    for path in outbox.store.folder.glob("*.log"):
        path.unlink()
    until(lambda: outbox.flush() or not outbox.unwritten)
    assert [int(row["sequence"]) for row in rows(outbox)] == list(range(second - 100, second))


def test_records_keep_their_model_across_a_change_within_a_run(open_outbox, put, make_model):
    outbox, other = open_outbox(interval=3600), make_model(("owl", "bat"), seed=1)
    first = outbox.run.model
    put(outbox, call(0))
    outbox.add(call(1))
    outbox.use(other)
    outbox.add(call(2))
    outbox.close()
    assert [row["label"] for row in rows(outbox)] == ["toad", "toad", "bat"]
    assert [entry.run.model for entry in outbox.peek(100)] == [first, first]
    assert [(entry.run.model, entry.sequence) for entry in drain(outbox)][2:] == [(other.id, 2)]


@pytest.fixture
def sent_once(open_outbox, put):
    """The folder of a node that has put two of its three records on the air."""
    outbox = open_outbox(board="first")
    assert outbox.resume_once() is None
    put(outbox, call(0), call(1), call(2))
    outbox.peek(2)
    outbox.settle(2)
    outbox.commit({"frames": 1}, b"frame")
    return outbox.store.folder


@pytest.mark.parametrize("name", marks.FILES)
def test_either_copy_of_the_mark_is_enough(sent_once, open_outbox, name):
    (sent_once / name).write_bytes(b"")
    outbox = open_outbox(board="first")
    assert outbox.resume_once() == {"frames": 1}
    assert [entry.sequence for entry in drain(outbox)] == [2]


@pytest.mark.parametrize("fault", ["emptied", "deleted", "cloned"])
def test_what_may_have_been_on_the_air_is_neither_sent_again_nor_deleted(sent_once, open_outbox, put, fault):
    for path in [sent_once / name for name in marks.FILES if fault != "cloned"]:
        path.write_bytes(b"") if fault == "emptied" else path.unlink()
    board = "second" if fault == "cloned" else "first"
    open_outbox(board=board)  # killed before its uplink began
    outbox = open_outbox(board=board, limit=100_000)
    assert (outbox.resume_once(), outbox.passed_over, outbox.queued, drain(outbox)) == (None, True, 0, [])
    for first in range(0, 8000, 100):
        put(outbox, *map(call, range(first, first + 100)))
        assert len(drain(outbox)) == 100
    assert [row["sequence"] for row in rows(outbox)[:3]] == ["0", "1", "2"] and len(rows(outbox)) < 5000


def test_a_mark_is_saved_without_new_room_and_a_failure_is_raised(sent_once, open_outbox, monkeypatch):
    def files():
        return [
            (status.st_ino, status.st_size) for status in ((sent_once / name).stat() for name in marks.FILES)
        ]

    outbox, before = open_outbox(board="first"), files()
    outbox.commit({"backlog": "x" * 25_000})
    assert files() == before
    monkeypatch.setattr(os, "fsync", Mock(side_effect=OSError(errno.EROFS, "Read-only file system")))
    with pytest.raises(OSError, match="Read-only"):
        outbox.commit({"backlog": ""}, b"frame")

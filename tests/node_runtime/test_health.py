import math

import pytest

from pondear.node_runtime import health
from pondear.node_runtime.health import Monitor, find_battery, read_battery_mv
from pondear.node_runtime.sources.blocks import PAUSED, Block
from pondear.node_runtime.sources.input_stage import BlockLevel
from pondear.node_runtime.wire.packets import Flag


def test_a_heartbeat_tells_a_quiet_night_from_a_deaf_node_and_hurries_when_that_changes():
    monitor, beats = Monitor(100, 600), []
    for second in range(1, 1500):
        level = -20 if second % 3 else -70  # calls, most of the time, over a floor
        monitor.hear(Block(bytes(200), 0, BlockLevel(level if second < 900 else float("-inf"), 0, 1)))
        if monitor.due(100 * second):
            beat = monitor.beat(100 * second, Flag(0), 0, 0)
            beats.append((second, beat.flags, beat.floor_db, beat.clipped))
    assert beats == [(10, 0, 70, 10), (610, 0, 70, 600), (904, Flag.SILENT, 70, 294)]


def block(seconds, level_db=-60, rate=100, **more):
    return Block(bytes(2 * round(rate * seconds)), 0, BlockLevel(level_db, 0, 0), **more)


def test_only_a_signal_that_was_analysed_counts_as_listened():
    monitor = Monitor(100, 600)

    def listened_s(*items):
        for item in items:
            monitor.hear(item) if isinstance(item, Block) else monitor.note(item)
        return monitor.beat(0, Flag(0), 0, 0).listened_s

    zeros = block(1, -math.inf)
    assert listened_s(block(2.5), block(1, dropped_s=9), PAUSED, Flag.RESTING, Flag.STALLED) == 3
    assert listened_s(block(0.5)) == 1  # with the half that was left over
    assert listened_s(*[zeros] * 60, block(1)) == 1
    assert listened_s(*[zeros] * 4, block(1)) == 5  # a microphone that mutes itself between calls


def test_a_heartbeat_marks_each_end_of_the_hours_and_no_pause_of_the_duty_cycle():
    monitor, beats = Monitor(100, 600), []
    for second in range(1, 1100):
        if 100 <= second < 400:
            monitor.note(Flag.RESTING)
        elif second % 100 < 50:
            monitor.hear(block(1))
        else:
            monitor.note(PAUSED)
        if monitor.due(100 * second):
            beat = monitor.beat(100 * second, Flag(0), 0, 0)
            beats.append((second, beat.flags, beat.listened_s))
    assert beats == [(10, 0, 10), (100, Flag.RESTING, 39), (400, Flag.RESTING, 1), (1000, 0, 300)]


@pytest.mark.parametrize(("quiet_share", "floor_db"), [(0.09, 30), (0.11, 70)])
def test_the_floor_of_a_long_interval_is_still_its_quietest_tenth(quiet_share, floor_db):
    monitor = Monitor(48000, 86400)
    loud, quiet = block(0.25, -30, 48000), block(0.25, -70, 48000)
    for number in range(20_000):
        monitor.hear(quiet if number < 20_000 * quiet_share else loud)
    assert monitor.beat(0, Flag(0), 0, 0)[-3::2] == (floor_db, 5000)


@pytest.mark.parametrize(
    ("text", "millivolts"),
    [("3712000\n", 3712), ("3712", 3712), ("12,6", 12600), ("0", None), ("nan", None), ("full", None)],
)
def test_a_voltage_is_read_in_any_unit(tmp_path, text, millivolts):
    (tmp_path / "voltage").write_text(text)
    assert read_battery_mv(tmp_path / "voltage") == millivolts


def test_the_machines_own_battery_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr(health, "_POWER_SUPPLIES", tmp_path)
    for name, described in (
        ("ac", "TYPE=Mains"),
        ("mouse", "TYPE=Battery SCOPE=Device"),
        ("ups", "TYPE=Battery"),
    ):
        assert find_battery() is None
        (tmp_path / name).mkdir()
        (tmp_path / name / "voltage_now").write_text("3712000\n")
        (tmp_path / name / "uevent").write_text(
            "".join(f"POWER_SUPPLY_{line}\n" for line in described.split())
        )
    assert find_battery() == tmp_path / "ups/voltage_now"

"""The exported bytes on pondear's own emulated XIAO, which also has the watchdog, battery, USB and flash chip."""

import math
import time
from datetime import UTC, datetime

import numpy as np
import pytest

from pondear import api
from pondear.firmware_sim.summary import summary
from pondear.firmware_sim.xiao.board import Xiao
from pondear.firmware_sim.xiao.peripherals import PORT_TX
from pondear.firmware_sim.xiao.simulate import logged_run
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.wire.frames import FrameReader
from pondear.node_runtime.wire.packets import Flag, decode
from pondear.recordings.flash_log.reader import read_flash_log

from ...node_runtime.modems import WioE5
from .sounds import FROGS, GAIN, RATE, chime, hiss, looped, played_at, two_frogs

NOON = round(datetime(2027, 4, 30, 12, tzinfo=UTC).timestamp())
HOUR = 3600


@pytest.fixture
def read(tmp_path):
    def read_log(board):
        (tmp_path / "CURRENT.UF2").write_bytes(board.current_uf2())
        return read_flash_log(tmp_path / "CURRENT.UF2")

    return read_log


def plugged_in(board):
    board.peripherals.plug_in()
    board.run_for(0.05)
    return board


def test_between_turns_everything_is_off_and_the_modems_line_is_high(exported):
    board = Xiao(exported(0, duty="1s/100s", uplink="wio-e5://uart?region=US915"), hiss, modem := WioE5())
    board.run_for(0.8)
    assert board.peripherals.on == {"microphone", "pdm", "crystal"}
    board.run_for(90)
    assert board.peripherals.on == set() and board.peripherals.levels[PORT_TX]
    assert modem.asleep and decode(modem.uplinks[0][1]).records[0].battery_mv == 3000
    assert board.peripherals.on_s["uart"] < 14 and board.watchdog_resets == 0


def test_with_no_uplink_the_uart_is_never_on(exported, data):
    board = Xiao(exported(5), looped(two_frogs(data, 4)))
    board.run_for(30)
    assert logged_run(board).clips and "uart" not in board.peripherals.on_s and board.stack_bytes < 2048


def test_it_keeps_to_its_hours_and_minutes_and_follows_a_species_until_it_is_certain(exported, data):
    """One frog calls from dusk, and is certain before there is time to follow it. Another begins at 03:00."""
    first, second = map(looped, two_frogs(data, 4).reshape(2, -1))
    node = exported(5, hours="20:00 to 04:00", timezone="UTC", minutes="2", clips="off")
    board = Xiao(node, played_at(0.4, chime(NOON)))
    board.run_for(6)
    checked_s = board.peripherals.on_s["microphone"]
    board.peripherals.sound = lambda at, count: (first if at < 15 * HOUR * RATE else second)(at, count)
    board.run_for(16.1 * HOUR)
    turns, run = board.peripherals.turns[1:], logged_run(board)
    assert 8 * HOUR < turns[0][0] < 8 * HOUR + 10 and 15.5 * HOUR < turns[-1][0] < 16 * HOUR + 10
    assert [began_s > 15 * HOUR for began_s, blocks in turns if len(blocks) > 100] == [True]
    assert 110 < board.peripherals.on_s["microphone"] - checked_s <= 121

    night = [beat for beat in run.heartbeats if beat.time > HOUR]
    heard_s = sum(len(blocks) - 1 for _, blocks in turns) / 10
    assert sum(beat.listened_s for beat in night) == pytest.approx(heard_s, abs=1.5)
    assert not any(beat.flags & ~Flag.RESTING for beat in night)
    assert run.clock.unix(night[-1].time) == pytest.approx(NOON + 16 * HOUR, abs=1)


def test_a_clip_is_the_call_that_was_heard(exported, us_frogs, data):
    call = two_frogs(data, 2)[: 2 * RATE]
    board = Xiao(exported(12), played_at(6.25, call))
    board.run_for(13)
    (clip,) = (each for each in logged_run(board).clips if us_frogs.labels[each.label] == FROGS[0])
    samples = np.array(clip.samples(), float)
    match = np.correlate(samples, call[: RATE // 4], "valid")
    assert clip.time + match.argmax() / RATE == pytest.approx(6, abs=0.3)
    heard = samples[match.argmax() :][: len(call)]
    assert len(heard) == len(call) and np.corrcoef(heard, call)[0, 1] > 0.95


def test_a_chime_is_not_taken_for_a_species_and_turns_the_light_green(exported, make_model):
    board = Xiao(exported(12, make_model()), played_at(1, np.tile(chime(NOON), 2)))
    board.run_for(4)
    assert board.peripherals.on_s.keys() & {"red", "green"} == {"red"}
    board.run_for(7)
    run = logged_run(plugged_in(board))
    assert board.peripherals.on_s["green"] > 3 and [each.time for each in run.detections] == [
        0
    ]  # the gate's first


def test_after_the_watchdogs_reset_the_time_holds_and_after_a_new_battery_it_is_unknown(exported, read):
    board = Xiao(exported(5, duty="1s/1h"), played_at(0.4, chime(NOON)), serial_number=0xABCDEF012345)
    board.run_for(100)
    board.hang()
    restarted_s = board.now_s
    board.run_for(20)
    board.change_batteries()
    board.run_for(20)
    log = read(board)
    assert [run.clock.source for run in log.runs] == ["chime", "chime", None] and log.name == "xiao-012345"
    assert log.runs[1].clock.unix(0) == pytest.approx(NOON - 4.4 + restarted_s, abs=1)
    assert log.runs[2].heartbeats[0].flags & Flag.CLOCK_UNSET and not log.runs[1].heartbeats[0].flags


def test_with_no_chime_only_the_run_that_began_with_the_copy_has_nights_and_they_are_called_estimates(
    exported, data, read, tmp_path
):
    before, board = time.time(), Xiao(exported(9, clips="on"), looped(two_frogs(data, 4)))
    board.run_for(11)
    board.change_batteries()
    board.run_for(11)
    first, second = (run.clock for run in read(board).runs)
    assert (first.source, first.error_s(0), second.source) == ("export", math.inf, None)
    assert before - 1 <= first.unix(0) <= time.time()

    (tmp_path / "cards/mill").mkdir(parents=True)
    (tmp_path / "CURRENT.UF2").rename(tmp_path / "cards/mill/CURRENT.UF2")
    api.survey("us-frogs", tmp_path / "cards", tmp_path / "out", timezone="UTC", report=print)
    with api.open_survey(tmp_path / "out") as survey:
        assert {row.label for row in survey.presences() if row.detections and survey.evidence(row)} == set(
            FROGS
        )
    assert "only estimates" in (tmp_path / "out/index.html").read_text(encoding="utf-8")


def test_plugging_in_logs_the_effort_so_far_and_lets_a_chime_date_the_whole_run(exported):
    board = Xiao(exported(6, duty="1s/1h"), played_at(5000.5, chime(NOON)))
    board.run_for(5000)
    assert logged_run(plugged_in(board)).seconds == pytest.approx(5000, abs=1)
    board.run_for(7)
    assert logged_run(board).clock.unix(0) == pytest.approx(NOON - 5004.3, abs=1)


def test_a_new_model_keeps_the_log_and_only_its_own_file_erases_it(
    exported, make_model, data, read, tmp_path
):
    board = Xiao(exported(5), looped(two_frogs(data, 4)))
    board.run_for(11)
    folder = api.export(make_model(rate=8000, high_hz=3800), "xiao", tmp_path / "node")
    board.copy_to_drive((folder / "node.uf2").read_bytes())
    board.run_for(11)
    first, second = read(board).runs
    assert first.clips and second.detections and first.model != second.model
    board.copy_to_drive((folder / "erase-log.uf2").read_bytes())
    with pytest.raises(PondearError, match="no log"):
        read(board)


def test_a_flat_battery_or_a_dead_microphone_counts_as_no_effort(exported):
    flat, dead = (Xiao(exported(2, uplink="serial://uart"), hiss) for _ in range(2))
    flat.peripherals.supply_mv, dead.peripherals.microphone_works = 1800, False
    for board in (flat, dead):
        board.run_for(30)
        assert not any(beat.listened_s for beat in logged_run(board).heartbeats)
    assert not flat.peripherals.turns and logged_run(flat).heartbeats[0].battery_mv == 1800
    packet = decode(next(iter(FrameReader().feed(bytes(dead.peripherals.sent)))).payload)
    assert packet.records[0].flags & logged_run(dead).heartbeats[0].flags & Flag.STALLED
    assert packet.boot == logged_run(dead).boot
    assert "microphone" in plugged_in(flat).peripherals.on, "on USB it can hear the chime"


def test_the_noise_floor_is_given_before_any_gain(exported):
    for gain in ("auto", "10.5", "-3"):
        board = Xiao(exported(11, gain=gain), lambda first, count: 20 * hiss(first, count))
        board.run_for(11)
        assert logged_run(board).heartbeats[0].floor_db == pytest.approx(20 * np.log10(32768 / 40), abs=1.5)


def test_simulate_gives_a_year_on_two_aa_cells(us_frogs, data):
    result = api.simulate(us_frogs, (GAIN * two_frogs(data, 4)).astype(np.int16), board="xiao")
    assert result["matches_host"] and [each["label"] for each in result["detections"]] == list(FROGS)
    fewest, most = result["board"]["season"]["battery_days_range"]
    assert 365 <= fewest < most and f"{fewest:,.0f} to {most:,.0f} days" in summary(result)
    assert result["ram_bytes"] < 256 * 1024 and 0 < result["latency_ms"] <= result["worst_latency_ms"] < 2500


def test_simulate_takes_a_nodes_own_settings(make_model, tmp_path):
    (tmp_path / "node.conf").write_text("duty = 1/2\nuplink = rak3172://uart?region=US915\nclips = off")
    result = api.simulate(make_model(), board="xiao", config=tmp_path / "node.conf")
    season = result["board"]["season"]
    assert result["matches_host"] and season["seconds_on_per_day"]["microphone"] == [43200, 43200]
    assert season["mah_per_day"]["modem"][0] > 1 and season["battery_days"] < 60

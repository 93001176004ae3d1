"""A plan's day, as the real link code would spend it, and the current that follows."""

import re

import pytest

from pondear.api import simulate
from pondear.firmware_sim import season
from pondear.firmware_sim.boards import BOARDS, Load
from pondear.firmware_sim.budget import audio_budget, day_budget, fit
from pondear.firmware_sim.link_run import LinkRun, Transmission
from pondear.firmware_sim.season import Day, SeasonPlan, make_plan, simulate_day
from pondear.firmware_sim.summary import summary

CHORUS = [(start, label, 0.9) for start in range(0, 60, 4) for label in (0, 1)]  # in a minute


@pytest.mark.parametrize(
    ("hours", "duty", "minutes"),
    [
        ("19:00 to 02:00", "1/10", 42),
        ("8", "30s/5m", 48),
        ("sunset to sunrise", "1/10", 71),
        (None, "1/60", 24),
    ],
)
def test_a_plan_listens_for_its_share_of_the_day(make_model, hours, duty, minutes):
    day = simulate_day(make_model(), CHORUS, 60, make_plan(hours, duty, None, None))
    assert day.listened_s / 60 == pytest.approx(minutes, abs=1)
    assert day.detections == pytest.approx(len(CHORUS) * day.listened_s / 60, rel=0.1)


@pytest.mark.parametrize(("region", "sf"), [("eu868", 7), ("EU868", 12), ("US915", 10), ("AS923-3", 9)])
def test_a_chorus_stays_within_the_law_and_fair_use(make_model, region, sf):
    day = simulate_day(make_model(), CHORUS, 60, make_plan("20:00 to 02:00", None, region, sf))
    assert day.detections == 6 * 60 * len(CHORUS) > 20 * day.frames
    assert 5 < day.airtime_s <= 30 and day.busiest_hour_s <= 36 and not day.problems


def test_a_silent_night_costs_only_its_heartbeats(make_model):
    day = simulate_day(make_model(), [], 60, SeasonPlan())
    assert day.detections == 0 and day.frames > 3 and day.airtime_s < 6


@pytest.mark.parametrize(
    ("link_run", "problem"),
    [
        (LinkRun([Transmission(60 * n, b"x", 1) for n in range(40)]), "40 s in an hour"),
        (LinkRun([Transmission(2400 * n, b"x", 1) for n in range(72)]), "36 s in a day"),
        (LinkRun(heard=200, lost=20), "lose 10 of 100"),
        (LinkRun(heard=200, waiting=150), "a day behind"),
    ],
)
def test_each_limit_is_checked_against_what_was_sent(make_model, monkeypatch, link_run, problem):
    monkeypatch.setattr(season, "run_link", lambda *_: link_run)
    result = simulate(make_model(), board="nrf52840")
    assert not result["board"]["fits"] and problem in summary(result)


def test_a_spreading_factor_that_the_region_forbids_does_not_fit(make_model):
    board = simulate(make_model(), board="nrf52840", hours=1, region="US915", sf=12)["board"]
    assert not board["fits"] and "400 ms" in board["problems"][0] and board["season"]["sf"] == 10


def test_the_estimate_adds_up():
    load = Load(microphone_rate=16000, cycles_per_second=2e6, lowest_clock_mhz=8)
    day = Day(listened_s=8640, detections=500, frames=50, airtime_s=20, busiest_hour_s=5, problems=[])
    budget = day_budget(BOARDS["stm32l476"], load, SeasonPlan(), day, 2400)
    processor_ma = 0.1 * (2 * 100 + 8 * 37) / 1000 + 0.9 * 0.0014  # at 10 MHz
    radio_ma = (20 * 89 + 50 * 7 * 8.4) / 86400 + 0.05
    assert (budget["processor_ma"], budget["radio_ma"]) == pytest.approx((processor_ma, radio_ma))
    assert budget["battery_days"] == pytest.approx(100 / (0.023 + processor_ma + radio_ma))
    assert day_budget(BOARDS["stm32l476"], load, SeasonPlan(region="US915"), day, 2400)["radio_ma"] > radio_ma
    share = audio_budget(BOARDS["stm32l476"], load, SeasonPlan(), 2400)["airtime_share"]
    assert share == pytest.approx(32000 / 242 * 0.399616)


def test_a_node_that_does_not_fit_is_told_why():
    result = fit(BOARDS["stm32wle5"], 70_000, 20_000, Load(48000, 1e6, 60))
    assert not result["fits"]
    assert "70,000 bytes of RAM" in result["problems"][0]
    assert "60 MHz" in result["problems"][1]


def test_the_block_that_a_slow_board_is_offered_fits():
    (problem,) = simulate("us-frogs", board="stm32wle5", block=16, duty="1/100")["board"]["problems"]
    block = int(re.search(r"Give --block (\d+)", problem)[1])
    assert simulate("us-frogs", board="stm32wle5", block=block, duty="1/100")["board"]["fits"]
    assert "lower --rate" in fit(BOARDS["stm32wle5"], 1, 1, Load(48000, 50e6, 200))["problems"][0]


@pytest.mark.parametrize(
    ("board", "firmware", "said"),
    [
        ("pico", "pico", "firmware is ready"),
        ("stm32l476", None, "only an estimate"),
        ("stm32wle5", None, "No export drives its own radio"),
        ("nrf52840", None, "not an Arduino sketch's"),
    ],
)
def test_a_board_says_whether_it_has_firmware(make_model, board, firmware, said):
    result = simulate(make_model(inputs=22), board=board)
    assert result["board"]["firmware"] == firmware
    assert said in " ".join(summary(result).split())

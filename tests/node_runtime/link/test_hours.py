import math
import time
from collections import namedtuple
from ctypes import byref, c_uint32
from datetime import datetime
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.link.hours import Hours
from pondear.node_runtime.link.structs import Turn
from pondear.node_runtime.model.binding import library

Place = namedtuple("Place", "latitude longitude")
LONDON, SYDNEY, TROMSO = Place(51.507, -0.128), Place(-33.868, 151.209), Place(69.65, 18.96)


@pytest.fixture(autouse=True)
def british_time():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "GMT0BST,M3.5.0/1,M10.5.0")
        time.tzset()
        yield
    time.tzset()


def changes(text, start, place=None):
    """Whether it listens at `start`, and the minutes after it at which that changes within a day."""
    hours, first = Hours(text, place), datetime.fromisoformat(start).timestamp()
    states = [hours.include(first + 60 * minute) for minute in range(1440)]
    return states[0], [minute for minute in range(1, 1440) if states[minute] != states[minute - 1]]


@pytest.mark.parametrize(
    "text", ["19:00 to 02:00", "19:00-2:00", "7pm – 2AM", "19-2", "1900-0200", "19.00 to 02.00"]
)
def test_clock_hours_cross_midnight_however_they_are_written(text):
    assert changes(text, "2025-06-01T00:00") == (True, [120, 1140])


def test_several_windows_and_a_change_of_summer_time():
    assert changes("22:00 to 06:00, 12:00 to 12:30", "2025-03-30T00:00") == (True, [300, 660, 690, 1260])
    assert (
        changes("00:00 to 24:00", "2025-03-30T00:00") == changes("always", "2025-03-30T00:00") == (True, [])
    )


@pytest.mark.parametrize(
    ("place", "midnight", "sunrise", "sunset"),  # the expected times were computed with the astral package
    [
        (LONDON, "2025-06-21T00:00+01:00", 284, 1281),
        (LONDON, "2040-12-21T00:00+00:00", 484, 953),
        (SYDNEY, "2025-06-21T00:00+10:00", 420, 1014),
        (Place(21.31, -157.86), "2025-03-20T00:00-10:00", 395, 1122),
    ],
)
def test_sunset_to_sunrise(place, midnight, sunrise, sunset):
    assert changes("sunset-sunrise", midnight, place) == (True, pytest.approx([sunrise, sunset], abs=2))
    shifted = pytest.approx([sunrise + 60, sunset - 30], abs=2)
    assert changes("Sunset - 30 min to sunrise+1h", midnight, place) == (True, shifted)


def test_polar_days():
    assert changes("sunset to sunrise", "2025-12-21T00:00", TROMSO) == (True, [])
    assert changes("sunset to sunrise", "2025-06-21T00:00", TROMSO) == (False, [])
    listening, (start, end) = changes("sunset-1h to sunrise+1h", "2025-06-21T12:00", TROMSO)
    assert (listening, end - start) == (False, 120)


def test_a_window_that_the_season_closes_is_empty_and_not_a_whole_day():
    assert changes("sunset to 21:00", "2025-06-21T00:00", LONDON) == (False, [])
    assert changes("sunset to 21:00", "2025-12-21T00:00", LONDON) == (
        False,
        pytest.approx([954, 1260], abs=2),
    )
    assert changes("sunset to sunset+2h", "2025-12-21T00:00", LONDON) == (
        False,
        pytest.approx([954, 1074], abs=2),
    )


@pytest.mark.parametrize(
    "text", ["night", "25:00-03:00", "19:70-20:00", "19:00", "sunset+99h to sunrise", "13pm-2am"]
)
def test_unreadable_hours_are_refused_with_examples(text):
    with pytest.raises(PondearError, match="19:00 to 02:00"):
        Hours(text, LONDON)


def test_the_sun_needs_a_place():
    with pytest.raises(PondearError, match="latitude and longitude"):
        Hours("sunset to sunrise", None)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("7pm to 2", "19:00 to 02:00"),
        ("9 to 5pm", "09:00 to 17:00"),
        ("4 to 7am", "04:00 to 07:00"),
        ("11 to noon; 19h30 to 21h00", "11:00 to 12:00, 19:30 to 21:00"),
        ("07:00 to 11pm", "07:00 to 23:00"),
        ("7am to 11pm", "07:00 to 23:00"),
        ("5 to 9", "05:00 to 09:00"),
        ("sunset to 2", "sunset to 02:00"),
        ("sunset to 10:00", "sunset to 10am"),
    ],
)
def test_a_time_with_no_am_or_pm_is_on_the_24_hour_clock(text, meant):
    assert changes(text, "2025-04-01T00:00", LONDON) == changes(meant, "2025-04-01T00:00", LONDON)


@pytest.mark.parametrize(
    "text",
    [
        "9 to 2",
        "sunset to 11",
        "8 to sunrise",
        "10:00 to 2:00",
        "7 to 11pm",
        "8pm to 12",
        "10:30 until midnight",
    ],
)
def test_hours_that_could_mean_either_half_of_the_day_get_a_question(text):
    with pytest.raises(PondearError, match="morning or evening"):
        Hours(text, LONDON)


def sun_times(day, place):
    """The sunrise equation in floating point, `day` days after 1 January 2000."""
    days = day - place.longitude / 360
    anomaly = math.radians(357.5291 + 0.98560028 * days)
    centre = 1.9148 * math.sin(anomaly) + 0.02 * math.sin(2 * anomaly)
    ecliptic = math.radians(280.4665 + 0.98564736 * days + centre)
    noon = 946_728_000 + 86400 * (days + 0.0053 * math.sin(anomaly) - 0.0069 * math.sin(2 * ecliptic))
    declination = math.asin(math.sin(ecliptic) * math.sin(math.radians(23.44)))
    latitude = math.radians(place.latitude)
    above = math.sin(math.radians(-0.833)) - math.sin(latitude) * math.sin(declination)
    half_day = 86400 * math.acos(above / (math.cos(latitude) * math.cos(declination))) / math.tau
    return noon - half_day, noon + half_day


@settings(max_examples=500)
@given(st.integers(9000, 36000), st.builds(Place, st.floats(-60, 60), st.floats(-180, 180)))
def test_the_integer_sun_is_within_20_seconds_of_floating_point(day, place):
    hours = Hours("sunset to sunrise", place)
    for time_s, night_before in zip(sun_times(day, place), (True, False), strict=True):
        assert (hours.include(time_s - 20), hours.include(time_s + 20)) == (night_before, not night_before)


@cache
def on_a_chip(place):
    hours = Hours("sunset-1h to 02:30, sunrise to sunrise+1h", place, "7m/11m", "australia/sydney")
    return hours, hours.config(1_740_000_000)


@settings(max_examples=200)
@given(st.integers(1_740_000_000, 1_770_000_000), st.sampled_from([LONDON, SYDNEY, TROMSO]))
def test_a_chip_follows_summer_time_and_never_sleeps_through_a_change(time_s, place):
    (hours, config), holds_s = on_a_chip(place), c_uint32()
    turn = library().pondear_hours_at(byref(config), time_s, 0, byref(holds_s))
    assert {hours.turn(time_s + on)[0] for on in (0, holds_s.value // 2, holds_s.value - 1)} == {turn}


@pytest.mark.parametrize(
    ("text", "listen_s", "period_s"),
    [
        ("1/10", 60, 600),
        ("1 minute in 10", 60, 600),
        ("30s/5m", 30, 300),
        ("0,5 / 5", 30, 300),
        ("10 min every 1 hour", 600, 3600),
    ],
)
def test_a_duty_cycle_runs_from_the_start_until_the_time_is_known(text, listen_s, period_s):
    hours, noon = Hours("12:00 to 14:00", None, text, "UTC"), 1_746_014_400
    assert hours.turn(None, 1) == hours.turn(noon + 1, 77) == (Turn.LISTEN, listen_s - 1)
    assert hours.turn(None, listen_s) == hours.turn(noon + listen_s) == (Turn.PAUSE, period_s - listen_s)
    assert hours.turn(noon - 5) == (Turn.REST, 5)


@pytest.mark.parametrize("text", ["10%", "0/10", "10/1", "1h/25h", "1", "1/0"])
def test_an_unreadable_duty_cycle_is_refused_with_examples(text):
    with pytest.raises(PondearError, match="one minute in ten"):
        Hours("always", None, text)


@pytest.mark.parametrize("zone", ["Mars/Olympus", "../etc/passwd", "Europe"])
def test_an_unknown_zone_is_refused(zone):
    with pytest.raises(PondearError, match="no time zone"):
        Hours("always", None, zone=zone)


def test_a_node_takes_an_offset_for_its_zone_as_a_site_does():
    assert Hours("always", None, zone="UTC+10").config(0).utc_offset_s == 36_000

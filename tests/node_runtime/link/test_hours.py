import time
from datetime import datetime

import pytest

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.link.hours import Hours, Place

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

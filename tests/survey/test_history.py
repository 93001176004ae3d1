"""Verdicts at a site inform the rule on its other nights, and never count there as checked."""

import pytest

from pondear.database import verdicts
from pondear.database.verdicts import Answer, NewVerdict

DAY = 86_400


@pytest.fixture
def night(pond, model):
    """Gives the pond a night of toads, at one confidence in two separate minutes, and perhaps a verdict on it."""

    def add(number, confidence, answer=None, pond=pond):
        start = number * DAY
        pond.listens(start, start + 360)
        pond.hears("toad", *(start + second for second in (0, 4, 8, 120, 124, 128)), confidence=confidence)
        if not answer:
            return None
        query = "INSERT INTO node_clips (node, time, dated, label, duration) VALUES (?, ?, 1, 'toad', 4)"
        clip = pond.db.execute(query, (pond.node, pond.dusk + start)).lastrowid
        entry = NewVerdict(0, "", "browsed", "toad", None, None, None, None, None, None, clip, False)
        return verdicts.append(pond.db, entry, {"toad": answer})

    return add


def state(pond, number):
    row = pond.presence("toad", number)
    return row.status, row.checked


def test_a_confirmed_species_needs_less_on_other_nights_of_that_site_and_season(pond, make_pond, night):
    elsewhere = make_pond(2)
    for number in (0, 1, 100):
        night(number, 0.78)
    night(1, 0.78, pond=elsewhere)
    night(2, 0.55)
    assert state(pond, 1) == ("to check", False)
    verdict = night(3, 0.78, Answer.HEARD)
    assert [state(pond, number) for number in (1, 2, 3, 100)] == [
        ("present", False),
        ("to check", False),
        ("present", True),
        ("to check", False),
    ]
    assert state(elsewhere, 1) == ("to check", False)
    verdicts.append_undo(pond.db, verdict, 0, "")
    assert state(pond, 1) == ("to check", False)


def test_a_look_alike_is_no_longer_asked_unless_a_night_stands_out_or_the_species_is_confirmed(pond, night):
    night(0, 0.78)
    night(1, 0.995)
    for number in (2, 3):
        night(number, 0.78, Answer.RULED_OUT)
    assert [state(pond, number) for number in (0, 1)] == [("to check", False), ("present", False)]
    night(4, 0.78, Answer.RULED_OUT)
    assert [state(pond, number) for number in (0, 1, 4)] == [
        ("not heard", False),
        ("to check", False),
        ("not heard", True),
    ]
    night(5, 0.78, Answer.HEARD)
    assert [state(pond, number) for number in (0, 1)] == [("to check", False), ("present", False)]

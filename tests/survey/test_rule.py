from dataclasses import replace

import pytest

HOUR = 3600


@pytest.fixture
def judge(make_pond, model):
    """The status of toads that were heard at these seconds, under a model with this rate of false labels."""
    nodes = iter(range(1, 100))

    def status(seconds, listened_s, rate=0.5, threshold=0.5, **detection):
        classes = {} if rate is None else {"toad": {"false_labels_per_hour": rate}}
        tuned = replace(model.with_thresholds({"toad": threshold}), evaluation={"classes": classes})
        pond = make_pond(next(nodes), tuned)
        pond.db.execute("UPDATE nodes SET model = ?", (tuned.id[:8],))
        pond.listens(0, listened_s)
        pond.hears("toad", *seconds, **{"confidence": 0.8} | detection)
        return pond.presence("toad").status

    return status


def bouts(count, apart_s=120):
    return [bout * apart_s + second for bout in range(count) for second in (0, 4, 8)]


def test_one_burst_is_to_check_however_sure_even_across_a_clocks_minute(judge):
    assert judge(range(30, 88, 4), 360, confidence=1.0) == "to check"
    assert judge(bouts(2), 360) == "present"


def test_a_single_minutes_listening_needs_more_confidence(judge):
    assert [judge(bouts(1), 60, confidence=each) for each in (0.7, 0.9)] == ["to check", "present"]


def test_many_weak_labels_do_not_add_up(judge):
    assert judge(range(0, HOUR, 4), HOUR, confidence=0.52) == "to check"


def test_a_whole_night_needs_more_minutes(judge):
    assert [judge(bouts(count), 10 * HOUR) for count in (2, 4, 8)] == ["to check", "to check", "present"]


def test_a_class_with_more_false_labels_needs_more(judge):
    assert [judge(bouts(2), 360, rate=rate) for rate in (0, 30)] == ["present", "to check"]


@pytest.mark.parametrize("rate", [None, "many", float("nan"), -1])
def test_a_model_with_no_measured_rate_is_trusted_less(judge, rate):
    old = {"threshold": 0.75, "rate": rate}
    assert judge(bouts(3), 360, confidence=0.88, threshold=0.75) == "present"
    assert [judge(bouts(3), 360, confidence=each, **old) for each in (0.88, 0.97)] == ["to check", "present"]


def test_lorawan_counts(judge):
    def counted(count, hours, duration=HOUR, **model):
        return judge([0], hours * HOUR, confidence=None, duration=duration, count=count, **model)

    assert [counted(count, 1) for count in (5, 80)] == ["to check", "present"]
    assert [counted(count, 10) for count in (80, 400)] == ["to check", "present"]
    assert counted(80, 1, duration=32) == counted(80, 1, rate=30) == "to check"


def test_a_node_with_no_heartbeats_is_taken_to_have_listened_all_night(judge):
    assert [judge(bouts(count), 0) for count in (2, 20)] == ["to check", "present"]

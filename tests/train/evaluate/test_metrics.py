from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import precision_recall_fscore_support

from pondear import api
from pondear.recordings.labels.records import AudioSet, Recording, Span
from pondear.train.evaluate import advice, metrics, results, scores
from pondear.train.features.corpus import items_of
from pondear.train.options import Options

LABELS = ("a", "b", "background")


def judged(tmp_path, rows):
    """Results with an hour's recording for each row: its labels, and its one event's beliefs. 0.5 is sent."""
    recordings = [
        Recording(tmp_path / str(n), 3600, 8000, str(n), **fields) for n, (fields, _) in enumerate(rows)
    ]
    data, beliefs = AudioSet(tuple(recordings)), np.array([row[1] for row in rows], np.float32)
    items, each = items_of(data, LABELS), np.arange(len(rows))
    levels = np.rint(255 * beliefs).astype(np.uint8)
    events = results.ScoredEvents(
        each, 0 * each, np.tile([0.0, 4.0], (len(rows), 1)), beliefs, levels, beliefs >= 0.5
    )
    tests = results.Tests(np.arange(len(items.label)), 0 * items.label, beliefs[items.recording])
    shared = sparse.csr_array(4.0 * (each[:, None] == items.recording))
    return results.Results(data, Options(), LABELS, items, [None], tests, events, shared)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(-1, 3)), min_size=1))
def test_class_scores_agree_with_scikit_learn(pairs):
    truth, chosen = np.array(pairs).T
    expected = precision_recall_fscore_support(truth, chosen, labels=range(4), zero_division=0)[:3]
    assert np.allclose(metrics.class_scores(metrics.confusion(truth, chosen, 4)), expected)


def test_both_labels_of_a_span_can_be_right(tmp_path):
    summary = scores.summarise(
        judged(tmp_path, [({"spans": (Span(0, 9, "a"), Span(0, 9, "b"))}, [0.9, 0.6])])
    )
    assert [summary[key] for key in ("items", "transmitted", "accuracy", "precision", "recall")] == [
        2,
        2,
        1,
        1,
        1,
    ]


def test_a_file_that_lacks_one_class_says_nothing_of_the_others(tmp_path):
    tested = judged(tmp_path, [({"label": "background", "absent": ("a",)}, [0.9, 0.9])])
    assert metrics.wrong_labels(tested).tolist() == [[True, False]]
    assert scores.summarise(tested)["false_labels_per_hour"] is None


def test_a_classs_false_labels_are_of_wildlife_and_background_together(tmp_path):
    tested = judged(tmp_path, [({"label": "a"}, [0.85, 0]), ({"label": "background"}, [0.65, 0])])
    wildlife = results.WildlifeLabels(
        np.array([2, 0]), np.array([[140, 0], [240, 0]], np.uint8), 3.0, None, None
    )
    summary = scores.summarise(replace(tested, wildlife=wildlife))
    a = summary["classes"]["a"]
    assert (summary["false_labels_per_hour"], a["false_labels_per_hour"], a["false_label_hours"]) == (
        1,
        0.75,
        4,
    )
    assert a["trade_off"]["false_labels_per_hour"] == [0.75, 0.75, 0.75, 0.5, 0.5, 0.25, 0.25, 0.25, 0, 0]
    assert a["trade_off"]["transmitted_recall"] == [1] * 7 + [0] * 3
    assert summary["classes"]["b"]["transmitted_recall"] is None


def test_the_trade_off_at_a_threshold_is_what_the_core_sends_at_it(trained, pond):
    model, data = trained.model, {"data": pond.calls, "background": pond.background}
    with pytest.warns(UserWarning, match="trained on"):
        before, after = (
            api.evaluate(each, **data) for each in (model, model.with_thresholds({"boomer": 0.9}))
        )
    trade_off, sent = before["classes"]["boomer"]["trade_off"], after["classes"]["boomer"]["transmitted"]
    assert trade_off["transmitted"][trade_off["threshold"].index(0.9)] == sent
    assert trade_off["transmitted"][0] > trade_off["transmitted"][-1]


def test_advice_names_the_classes_with_too_few_recordings(tmp_path):
    tested = judged(tmp_path, [({"label": label}, [1, 0]) for label in "aaaaabb"])
    few, no_background = advice.on_data(tested)
    assert few.startswith("b has 2 independent recording(s)")
    assert "--background" in no_background

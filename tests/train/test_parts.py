"""Folds, items, quantising and thresholds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pondear.node_runtime.errors import PondearError
from pondear.recordings.labels.records import Recording, Span
from pondear.train.features.items import event_labels, overlaps
from pondear.train.fit import folds
from pondear.train.fit.calibrate import thresholds


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 20)), min_size=2, max_size=80), st.integers(2, 6))
def test_a_group_stays_whole_and_no_fold_is_empty(items, count):
    labels, groups = np.array(items).T
    if len(set(groups)) < count:
        with pytest.raises(PondearError, match=f"the data has {len(set(groups))}"):
            folds.deal(labels, groups, count, np.random.default_rng(0))
        return
    fold = folds.deal(labels, groups, count, np.random.default_rng(0))
    assert len(set(zip(groups, fold, strict=True))) == len(set(groups))
    assert set(fold) == set(range(count))


@given(st.lists(st.integers(1, 12), min_size=5, max_size=10))
def test_each_class_is_spread_evenly(sizes):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    fold = folds.deal(labels, np.arange(len(labels)), 5, np.random.default_rng(0))
    assert all(np.ptp(np.bincount(fold[labels == label], minlength=5)) <= 1 for label in range(len(sizes)))


def test_given_folds_hold_and_the_rest_join_their_group():
    given_folds, groups = np.array([0, 1, -1, -1, -1]), np.array([0, 1, 1, 2, 3])
    fold = folds.complete(given_folds, np.zeros(5, int), groups, np.random.default_rng(0))
    assert list(fold[:3]) == [0, 1, 1] and set(fold[3:]) == {0, 1}


STRETCHES = st.lists(st.tuples(st.integers(0, 50), st.integers(0, 20)), max_size=12)


@given(STRETCHES, STRETCHES)
def test_overlaps_are_those_of_every_pair(marked, heard):
    spans = [Span(start, start + length, "a") for start, length in marked]
    times = np.array([(start, start + length) for start, length in sorted(heard)], float).reshape(-1, 2)
    expected = [
        [max(0, min(end, span.end) - max(start, span.start)) for span in spans] for start, end in times
    ]
    assert overlaps(spans, times).toarray().tolist() == expected


@pytest.mark.parametrize(("complete", "unmarked"), [(False, None), (True, "background")])
def test_an_event_learns_the_species_that_clearly_covers_it(tmp_path, complete, unmarked):
    spans = (Span(0, 2, "toad"), Span(1.9, 2, "peeper"), Span(3, 4, "toad"), Span(3.2, 4, "peeper"))
    recording = Recording(tmp_path, 10, 16000, "a", spans=spans, complete=complete)
    assert event_labels(recording, np.array([(1, 2.9), (3, 4), (6, 7)])) == ["toad", None, unmarked]


def test_each_class_gets_the_threshold_that_its_precision_needs():
    rng = np.random.default_rng(0)
    label, confidence = rng.integers(3, size=30_000), rng.random(30_000)
    right = confidence > np.array([0.3, 0.8, 2])[label]
    chosen = thresholds(label, confidence, right, np.ones(len(label)), 3, 0.8)
    assert chosen == pytest.approx((0.5, 0.75, 1.0), abs=0.01)
    assert thresholds(label, confidence, right, np.ones(len(label)), 3, 0.99)[1] == pytest.approx(
        0.8, abs=0.01
    )

"""Dealing groups into folds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pondear.node_runtime.errors import PondearError
from pondear.train.fit import folds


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

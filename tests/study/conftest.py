import numpy as np
import pytest

from pondear.recordings.labels.records import FeatureTable
from pondear.study import runner
from pondear.study.fold import Fold, Workload
from pondear.train.evaluate.cross_validation import splits
from pondear.train.features.corpus import Corpus

TINY = Workload(
    steps=30, examples=500, trees=5, subsample=200, evaluations=40, seconds=0.03, left_out=4, repeats=1
)


@pytest.fixture
def tiny(monkeypatch):
    monkeypatch.setattr(runner, "QUICK", TINY)
    return TINY


@pytest.fixture
def blobs():
    """Three classes far apart, in twelve groups of ten rows: values, labels and groups."""
    groups = np.arange(120) // 10
    return np.random.default_rng(0).normal(size=(120, 6)) + 5 * np.eye(3, 6)[groups % 3], groups % 3, groups


@pytest.fixture
def make_fold():
    def make(values, labels, groups, effort=TINY):
        columns = tuple(f"x{index}" for index in range(values.shape[1]))
        corpus = Corpus(FeatureTable(columns, values, tuple(map(str, labels)), tuple(map(str, groups))))
        train, test = splits(corpus, count=4)[0]
        return Fold(corpus.feature_set(), train, test, corpus.options, effort)

    return make

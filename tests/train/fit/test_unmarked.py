"""Classes that call, unmarked, in recordings of others."""

from types import SimpleNamespace

import numpy as np

from pondear.train.fit import unmarked


def test_a_second_caller_is_excused_and_a_look_alike_is_not():
    labels, label = ("peeper", "toad", "upland", "southern", "background"), np.array([0, 1, 1, 2, 3, 4, 1])
    heard = np.eye(5, dtype=bool)[label]
    heard[1, 0] = heard[3, 3] = heard[4, 2] = heard[5, 0] = heard[6, 0] = True
    feature_set = SimpleNamespace(
        labels=labels,
        background=4,
        items=SimpleNamespace(label=label),
        examples=SimpleNamespace(item=np.arange(7), features=np.where(heard, 5.0, -5.0)),
    )
    found = unmarked.suspected(feature_set, np.arange(6), SimpleNamespace(scores=lambda logits: logits))
    assert np.argwhere(found).tolist() == [[1, 0]]  # nor background, nor an item outside the training fold

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pondear.study.methods.sequence import forward, learn_chain, viterbi


@given(st.integers(1, 5), st.integers(0, 1000))
def test_decoding_agrees_with_trying_every_sequence(length, seed):
    rng = np.random.default_rng(seed)
    likelihoods, first, moves = rng.random((length, 3)), rng.dirichlet([1] * 3), rng.dirichlet([1] * 3, 3)
    paths = np.array(list(product(range(3), repeat=length)))
    chance = first[paths[:, 0]] * moves[paths[:, :-1], paths[:, 1:]].prod(axis=1)
    chance *= likelihoods[np.arange(length), paths].prod(axis=1)
    assert viterbi(likelihoods, first, moves).tolist() == paths[chance.argmax()].tolist()
    assert forward(likelihoods, first, moves)[-1] == pytest.approx(
        np.bincount(paths[:, -1], chance) / chance.sum()
    )


def test_a_learned_chain_mends_a_doubtful_event():
    first, moves = learn_chain([np.arange(30) % 3] * 5 + [np.zeros(0, int)], 4)
    assert moves.sum(axis=1) == pytest.approx(1)
    assert moves.min() > 0
    likelihoods = np.eye(4)[[0, 1, 0, 0, 1]] + 0.2
    assert viterbi(likelihoods, first, moves).tolist() == [0, 1, 2, 0, 1]

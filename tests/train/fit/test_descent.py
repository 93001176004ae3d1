"""The network's gradients, against finite differences, and fitting from an earlier model."""

import numpy as np
import pytest

from pondear import api
from pondear.train.features import wildlife
from pondear.train.features.examples import Examples, Source
from pondear.train.fit import judging
from pondear.train.fit.descent import Layers, Schedule, backpropagate, fit_network
from pondear.train.fit.losses import PRESENT_WEIGHT
from pondear.train.fit.quantise import dequantise

PROBABILITY = np.array([[1, 0, 0], [0.3, 0.7, 0], [0, 0, 1], [0, 0, 1]])
WEIGHT = np.array([[1, 3, 1], [1, 1, 1], [1, 1, 1], [0, 1, 0]])


def sigmoid_loss(sums, layers):
    belief = 1 / (1 + np.exp(-np.maximum(sums, 0) @ layers.w2 - layers.b2))
    chance = 0.05 * (1 - PROBABILITY[:, -1:]) * (WEIGHT <= 1)
    missed, false = -np.log(belief), -np.log(chance + (1 - chance) * (1 - belief))
    return (WEIGHT * (PRESENT_WEIGHT * PROBABILITY * missed + (1 - PROBABILITY) * false)).sum()


def softmax_loss(sums, layers):
    normalised = (sums - sums.mean(axis=1)[:, None]) / np.sqrt(sums.var(axis=1) + 1e-5)[:, None]
    odds = np.exp(np.maximum(normalised, 0) @ layers.w2)
    beliefs = odds / odds.sum(axis=1)[:, None]
    return -((0.85 * PROBABILITY[:3] + 0.05) * np.log(beliefs[:3])).sum() - np.log(1 - beliefs[3, 1])


@pytest.mark.parametrize(("independent", "loss"), [(True, sigmoid_loss), (False, softmax_loss)])
def test_the_gradient_is_that_of_the_loss(independent, loss):
    rng = np.random.default_rng(0)
    inputs, (values, direction, gradient) = rng.normal(size=(4, 5)), rng.normal(0, 0.2, (3, 9 * 80 + 3))
    gradient[:] = 0
    schedule = Schedule(1, 0, unmarked=0.05, independent=independent)
    layers, gradients = Layers.within(values, 5, 3), Layers.within(gradient, 5, 3)
    backpropagate(layers, gradients, inputs, PROBABILITY, WEIGHT, np.ones((4, 80)), schedule)
    moved = [Layers.within(values + step * direction, 5, 3) for step in (1e-6, -1e-6)]
    above, below = (loss(inputs @ each.w1 + each.b1, each) for each in moved)
    assert gradient @ direction == pytest.approx((above - below) / 2e-6, rel=1e-4)


def test_a_shipped_model_is_a_start_that_unknown_targets_leave_alone():
    model = api.load_model("us-frogs")
    start, rows = dequantise(model), wildlife.load(model.front_end, [])
    first = np.flatnonzero(np.diff(rows.clip, prepend=-1))[:300]  # no evidence is carried into these
    beliefs = judging.judge(model, judging.wildlife_events(rows), first).beliefs
    features = rows.features[first]
    assert np.quantile(np.abs(1 / (1 + np.exp(-start.scores(features))) - beliefs), 0.99) < 0.02

    unknown = Examples.of(features, np.ones(len(model.labels)), Source.CHECKED, weight=0)
    schedule = Schedule(20, noise=0.2, independent=True)
    network = fit_network(unknown, np.ones(300), schedule, np.random.default_rng(0), start)
    assert network.scores(features) == pytest.approx(start.scores(features), abs=0.01)

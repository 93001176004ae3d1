"""Fits a network by AdamW. It is so small that a framework's overhead would take longer than its arithmetic."""

from contextlib import ContextDecorator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from pondear.node_runtime.model.file import HIDDEN
from pondear.train.features.examples import Examples
from pondear.train.fit import losses
from pondear.train.fit.network import FloatNetwork, Floats, standardise

# Weight decay draws each output weight to minus this. A strange sound drives many neurons, and so gets no label.
_INHIBITION = 0.2
_FIRST_LOGIT = -2.0  # since most classes are absent from most events
_WARM_UP = 0.3  # the share of the steps over which the learning rate rises
_BETAS = 0.9, 0.999
_STANDARDISING_SAMPLE = 8192
_POOL = 1 << 21  # over a batch of the most inputs that a model may have
# The result must not depend on the machine's count of cores.
_on_one_thread: ContextDecorator = threadpool_limits.wrap(limits=1, user_api="blas")


@dataclass(frozen=True)
class Schedule:
    steps: int
    noise: float  # added to the standardised inputs
    batch: int = 128
    learning_rate: float = 0.015
    weight_decay: float = 0.1
    smoothing: float = 0.15  # of a softmax's labels
    dropout: float = 0.0  # of the hidden layer
    input_dropout: float = 0.0
    unmarked: float = 0.0  # the chance that a class is in an event unmarked, beside one that is marked
    independent: bool = False  # a sigmoid for each class, in place of the softmax and its normalisation


class Layers(NamedTuple):
    """Views of one flat array, so that the optimiser updates them all at once."""

    w1: Floats
    b1: Floats
    w2: Floats
    b2: Floats

    @classmethod
    def within(cls, flat: Floats, inputs: int, labels: int) -> "Layers":
        w1, b1, w2, b2 = np.split(flat, np.cumsum([inputs * HIDDEN, HIDDEN, HIDDEN * labels]))
        return cls(w1.reshape(inputs, HIDDEN), b1, w2.reshape(HIDDEN, labels), b2)


@_on_one_thread
def fit_network(
    examples: Examples,
    frequency: Floats,
    schedule: Schedule,
    rng: np.random.Generator,
    start: FloatNetwork | None = None,
) -> FloatNetwork:
    """Fits a network that meets each example as often as `frequency` says.

    Given an earlier network of sigmoids as `start`, it begins there, and weight decay draws it back there.
    """
    inputs, labels = examples.features.shape[1], examples.probability.shape[1]
    drawn = _draw(frequency, schedule.steps * schedule.batch, rng)
    centre, spread = standardise(examples.features[drawn[:_STANDARDISING_SAMPLE]])
    values, prior, gradient = np.zeros((3, (inputs + 1 + labels) * HIDDEN + labels), np.float32)
    layers, gradients = Layers.within(values, inputs, labels), Layers.within(gradient, inputs, labels)
    if start:
        for layer, earlier in zip(layers, start.restandardised(centre, spread)[2:], strict=True):
            layer[...] = earlier
        prior[:] = values
    else:
        Layers.within(prior, inputs, labels).w2[:] = -_INHIBITION * schedule.independent
        values[:] = prior
        layers.w1[:] += rng.normal(0, 0.6 / inputs**0.5, layers.w1.shape)
        layers.w2[:] += rng.normal(0, 0.6 / HIDDEN**0.5, layers.w2.shape)
        layers.b2[:] = _FIRST_LOGIT

    optimiser = _AdamW(values, prior, schedule.weight_decay, undecayed=labels)
    noise = _Pool(_normals() * np.float32(schedule.noise), rng)
    dropout, input_dropout = (
        _Pool(_masks(share), rng) for share in (schedule.dropout, schedule.input_dropout)
    )
    scale = 1 / spread
    for rows, rate in zip(drawn.reshape(schedule.steps, -1), _learning_rates(schedule), strict=True):
        batch: Floats = examples.features.take(rows, axis=0).astype(centre.dtype)
        batch -= centre
        batch *= scale
        batch = batch.astype(np.float32, copy=False)
        probability, weight = examples.probability.take(rows, axis=0), examples.weight.take(rows, axis=0)
        if schedule.input_dropout:
            batch *= input_dropout.take(*batch.shape)
        batch += noise.take(*batch.shape)
        backpropagate(
            layers, gradients, batch, probability, weight, dropout.take(len(rows), HIDDEN), schedule
        )
        optimiser.step(gradient, rate)

    w1, b1, w2, b2 = layers
    if schedule.independent:
        return FloatNetwork(centre, spread, w1, b1, w2, b2)
    # The normalisation folds away: centring moves into the weights, and the deviation scales all logits alike.
    return FloatNetwork(centre, spread, w1 - w1.mean(axis=1, keepdims=True), b1 - b1.mean(), w2)


def backpropagate(
    layers: Layers,
    gradients: Layers,
    inputs: Floats,
    probability: Floats,
    weight: Floats,
    dropout: Floats,
    schedule: Schedule,
) -> None:
    """Fills `gradients` with the gradient of a batch's summed loss."""
    sums = inputs @ layers.w1
    sums += layers.b1
    if not schedule.independent:  # group normalisation, with one group and no shifts
        deviation = np.sqrt(sums.var(axis=1, keepdims=True) + 1e-5)
        sums = (sums - sums.mean(axis=1, keepdims=True)) / deviation
    gain = dropout * (sums > 0)
    hidden = sums * gain
    logits = hidden @ layers.w2
    if schedule.independent:
        by_logit = losses.sigmoid_gradient(logits + layers.b2, probability, weight, schedule.unmarked)
        by_logit.sum(axis=0, out=gradients.b2)
    else:
        by_logit = losses.softmax_gradient(logits, probability, weight, schedule.smoothing)
    by_sum = by_logit @ layers.w2.T
    by_sum *= gain
    if not schedule.independent:
        by_sum -= by_sum.mean(axis=1, keepdims=True) + sums * (by_sum * sums).mean(axis=1, keepdims=True)
        by_sum /= deviation
    np.matmul(hidden.T, by_logit, out=gradients.w2)
    np.matmul(inputs.T, by_sum, out=gradients.w1)
    by_sum.sum(axis=0, out=gradients.b1)


def _draw(frequency: Floats, count: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Draws examples in random order, each as many times as its frequency says, to within one."""
    reached = np.floor(
        np.cumsum(frequency, dtype=float) * (count / frequency.sum(dtype=float)) + rng.random()
    )
    times = np.diff(reached.astype(np.intp), prepend=0)
    return rng.permutation(np.resize(np.repeat(np.arange(len(times)), times), count))


def _learning_rates(schedule: Schedule) -> list[float]:
    """Lists the rates of one cycle: half a cosine up from a 25th of the peak, and half a cosine down to 0."""
    done = np.linspace(0, 1, schedule.steps)
    height = (1 - np.cos(np.pi * np.interp(done, [0, _WARM_UP, 1], [0, 1, 0]))) / 2
    least = np.where(done < _WARM_UP, 1 / 25, 0)
    return list(map(float, schedule.learning_rate * (least + (1 - least) * height)))


class _AdamW:
    """Updates `values` in place. Weight decay draws them towards `prior`, but for the last `undecayed`."""

    def __init__(self, values: Floats, prior: Floats, weight_decay: float, undecayed: int) -> None:
        self._values, self._decayed, self._prior = values, values[:-undecayed], prior[:-undecayed]
        self._weight_decay, self._steps = weight_decay, 0
        self._mean, self._square = np.zeros_like(values), np.zeros_like(values)

    def step(self, gradient: Floats, rate: float) -> None:
        self._steps += 1
        first, second = _BETAS
        # The trace keeps a dead neuron's moments from decaying into denormal numbers, which are slow.
        gradient = gradient + 1e-12
        self._mean += (1 - first) * (gradient - self._mean)
        self._square += (1 - second) * (gradient * gradient - self._square)
        self._decayed -= rate * self._weight_decay * (self._decayed - self._prior)
        unbiased_rate = rate * (1 - second**self._steps) ** 0.5 / (1 - first**self._steps)
        self._values -= unbiased_rate * self._mean / (np.sqrt(self._square) + 1e-6)


class _Pool(NamedTuple):
    """Random numbers made in advance. Each step reads from a random place, since fresh ones would be too slow."""

    values: Floats
    rng: np.random.Generator

    def take(self, rows: int, columns: int) -> Floats:
        place = int(self.rng.integers(len(self.values) - rows * columns + 1))
        return self.values[place : place + rows * columns].reshape(rows, columns)


@cache
def _normals() -> Floats:
    return np.random.default_rng(0).standard_normal(_POOL, np.float32)


@cache
def _masks(dropped: float) -> Floats:
    return (np.random.default_rng(1).random(_POOL, np.float32) >= dropped) / np.float32(1 - dropped)

"""Turns a float network into int8 layers that need only shifts between them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.model.file import GAIN_ONE, HIDDEN, Network, Scaling
from pondear.train.fit.network import USUAL_ACTIVITY, FloatNetwork

_LEAST_RANGE, _MOST_RANGE = 4.0, 12.0  # of an input, in deviations either side of its centre
_LEAST_SHIFT2 = 8  # so that a runtime that rounds a neuron or two another way moves a logit by at most 1
_HEADROOM = 1.25  # over the largest activation in training, for sounds that were not in it


class Quantised(NamedTuple):
    scaling: Scaling
    network: Network
    activity: int  # the int8 hidden layer's usual sum
    score_step: float  # one step of an int8 logit as a float score, at that activity


def scale_inputs(scaling: Scaling, features: NDArray[np.number]) -> NDArray[np.int8]:
    """A feature table's rows as the network takes them. For audio the core does this."""
    scaled = (features - np.array(scaling.centre)) * np.array(scaling.gain)
    return np.asarray(np.floor(scaled + 0.5).clip(-128, 127), np.int8)


def quantise(network: FloatNetwork, sample: NDArray[np.number]) -> Quantised:
    """Fits the ranges to a sample of training features, which are integers if they come from the core."""
    reach = np.quantile(np.abs(sample - network.centre) / network.spread, 0.9995, axis=0)
    centre, gain = network.centre, 127 / (reach.clip(_LEAST_RANGE, _MOST_RANGE) * network.spread)
    if np.issubdtype(sample.dtype, np.integer):
        centre, gain = np.rint(centre), np.rint(gain * GAIN_ONE).clip(1, 32767) / GAIN_ONE
    w1 = network.w1 / (gain * network.spread)[:, None]
    b1 = network.b1 + (centre - network.centre) / network.spread @ network.w1

    # A ReLU neuron can take any scale if the next layer undoes it. Each takes the largest that both its weights
    # and its output allow, under the one shift that suits most of them.
    by_weights = 127 / (np.abs(w1).max(axis=0) + 1e-9)
    hidden = network.hidden(sample)
    highest = hidden.max(axis=0)
    by_output = 255 / (_HEADROOM * np.maximum(highest, highest.max() / 4) + 1e-9)
    shift1 = _shift(float(np.median(by_weights / by_output)), round)
    scale1 = np.minimum(by_weights, by_output * 2**shift1)

    w2 = network.w2 - network.w2.mean(axis=1, keepdims=True)  # softmax ignores what all logits share
    logits = hidden @ w2
    # The few logits outside this range are of settled cases, and would take the bits that close calls need.
    low, high = np.quantile(logits, 0.01), np.quantile(logits.max(axis=1), 0.995)
    w2 = w2 / (scale1 / 2**shift1)[:, None]
    finest_step = (high - low) / 255 + 1e-6
    shift2 = max(_shift(127 * finest_step / (np.abs(w2).max() + 1e-9), math.floor), _LEAST_SHIFT2)
    scale2 = min(127 / (np.abs(w2).max() + 1e-9), 2**shift2 / finest_step)
    return Quantised(
        Scaling(tuple(map(float, centre)), tuple(map(float, gain))),
        Network(
            _weights(w1 * scale1),
            _biases(b1 * scale1),
            shift1,
            _weights(w2 * scale2),
            _biases(np.full(w2.shape[1], -(low + high) / 2 * scale2)),
            shift2,
        ),
        min(max(round(np.median(hidden @ scale1) / 2**shift1), 1), 255 * HIDDEN),
        float(2**shift2 / scale2 * USUAL_ACTIVITY / (np.median(hidden.sum(axis=1)) + 1e-6)),
    )


def _shift(ratio: float, rounding: Callable[[float], int]) -> int:
    return min(max(rounding(math.log2(ratio)), 1), 24)


def _weights(matrix: NDArray[np.floating]) -> bytes:
    return np.asarray(np.rint(matrix.T), np.int8).tobytes()


def _biases(values: NDArray[np.floating]) -> tuple[int, ...]:
    return tuple(int(value) for value in np.rint(values).clip(-(1 << 29), 1 << 29))

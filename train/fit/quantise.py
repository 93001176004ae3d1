"""Turns a float network into int8 layers that need only shifts between them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import GAIN_ONE, HIDDEN, Model, Network, Scaling
from pondear.train.fit.network import USUAL_ACTIVITY, FloatNetwork, Floats

BITS_Q8 = 256 / math.log(2)  # the core's score for a natural logarithm of 1
RANGE_SAMPLE = 20_000  # the most rows that the ranges are fitted to
_LEAST_RANGE, _MOST_RANGE = 4.0, 12.0  # of an input, in deviations either side of its centre
_LEAST_SHIFT2 = 8  # so that a runtime that rounds a neuron or two another way moves a logit by at most 1
_SIGMOID_RANGE = (-10.0, 7.0)  # of a logit; beyond it a belief is 0 or a confidence is full
_HEADROOM = 1.25  # over the largest activation in training, for sounds that were not in it


class Quantised(NamedTuple):
    scaling: Scaling
    network: Network
    activity: int  # the int8 hidden layer's usual sum
    score_step: float  # one step of an int8 logit as a float score, at that activity
    score_offset: float  # the float score of an int8 logit of 0, where classes are independent


def scale_inputs(scaling: Scaling, features: NDArray[np.number]) -> NDArray[np.int8]:
    """Scales a feature table's rows to the network's int8 inputs. For audio the core does this."""
    scaled = (features - np.array(scaling.centre)) * np.array(scaling.gain)
    return np.asarray(np.floor(scaled + 0.5).clip(-128, 127), np.int8)


class _Layer(NamedTuple):
    weights: NDArray[np.floating]  # [inputs, outputs], in the units of int8 weights
    biases: NDArray[np.floating]
    shift: int
    gain: NDArray[np.floating]  # its integer outputs are its float ones times this


def _input_scaling(network: FloatNetwork, sample: NDArray[np.number]) -> tuple[Floats, Floats]:
    """Chooses each input's centre and gain, which must be integers if the core makes the features."""
    reach = np.quantile(np.abs(sample - network.centre) / network.spread, 0.9995, axis=0)
    gain = 127 / (reach.clip(_LEAST_RANGE, _MOST_RANGE) * network.spread)
    if np.issubdtype(sample.dtype, np.integer):
        return np.rint(network.centre), np.rint(gain * GAIN_ONE).clip(1, 32767) / GAIN_ONE
    return network.centre, gain


def _hidden_layer(network: FloatNetwork, centre: Floats, gain: Floats, hidden: Floats) -> _Layer:
    """Quantises the hidden layer. A ReLU neuron can take any scale if the next layer undoes it.

    Each takes the largest that both its weights and its output allow, under the one shift that suits most of them.
    """
    weights = network.w1 / (gain * network.spread)[:, None]
    biases = network.b1 + (centre - network.centre) / network.spread @ network.w1
    highest = hidden.max(axis=0)
    by_weights = 127 / (np.abs(weights).max(axis=0) + 1e-9)
    by_output = 255 / (_HEADROOM * np.maximum(highest, highest.max() / 4) + 1e-9)
    shift = _shift(float(np.median(by_weights / by_output)), round)
    scale = np.minimum(by_weights, by_output * 2**shift)
    return _Layer(weights * scale, biases * scale, shift, scale / 2**shift)


def _output_layer(weights: Floats, biases: Floats, low: float, high: float) -> _Layer:
    """Spreads the logits from `low` to `high` over int8, as far as the weights' own range allows."""
    finest_step = (high - low) / 255 + 1e-6
    largest = np.abs(weights).max() + 1e-9
    shift = max(_shift(127 * finest_step / largest, math.floor), _LEAST_SHIFT2)
    scale = min(127 / largest, 2**shift / finest_step)
    return _Layer(weights * scale, (biases - (low + high) / 2) * scale, shift, np.array(scale / 2**shift))


def quantise(network: FloatNetwork, sample: NDArray[np.number]) -> Quantised:
    """Fits the ranges to a sample of training features, which are integers if they come from the core."""
    centre, gain = _input_scaling(network, sample)
    hidden = network.hidden(sample)
    first = _hidden_layer(network, centre, gain, hidden)

    if network.b2 is None:
        weights = network.w2 - network.w2.mean(axis=1, keepdims=True)  # softmax ignores what all logits share
        biases, logits = np.zeros(weights.shape[1]), hidden @ weights
        # The few logits outside this range are of settled cases, and would take the bits that close calls need.
        low, high = float(np.quantile(logits, 0.01)), float(np.quantile(logits.max(axis=1), 0.995))
        activity = min(max(round(np.median(hidden @ first.gain)), 1), 255 * HIDDEN)
        score_per_logit = USUAL_ACTIVITY / (np.median(hidden.sum(axis=1)) + 1e-6)
    else:
        weights, biases, (low, high) = network.w2, network.b2, _SIGMOID_RANGE
        activity, score_per_logit = 0, 1.0
    second = _output_layer(weights / first.gain[:, None], biases, low, high)

    layers = Network(
        *(_weights(first.weights), _biases(first.biases), first.shift),
        *(_weights(second.weights), _biases(second.biases), second.shift),
    )
    scaling = Scaling(tuple(map(float, centre)), tuple(map(float, gain)))
    return Quantised(scaling, layers, activity, float(score_per_logit / second.gain), (low + high) / 2)


def dequantise(model: Model) -> FloatNetwork:
    """Turns a model of independent classes into a float network, whose scores are its calibrated logits."""
    layers, decision = model.network, model.decision
    if not decision.independent:
        raise PondearError(
            "This model gives each sound one label, so it cannot be taught further. Train anew."
        )
    w1, w2 = (np.frombuffer(each, np.int8).astype(np.float32) for each in (layers.w1, layers.w2))
    first, second = 2.0**-layers.shift1, 2.0**-layers.shift2 * decision.sharpness / 16 / BITS_Q8
    unit = 1 / 32  # of the int8 hidden layer, which brings it near the size that fitting gives it
    return FloatNetwork(
        np.array(model.scaling.centre, np.float32),
        1 / np.array(model.scaling.gain, np.float32),
        w1.reshape(HIDDEN, -1).T * first * unit,
        np.array(layers.b1, np.float32) * first * unit,
        w2.reshape(-1, HIDDEN).T * second / unit,
        np.array(layers.b2, np.float32) * second + np.array(decision.offsets, np.float32) / BITS_Q8,
    )


def _shift(ratio: float, rounding: Callable[[float], int]) -> int:
    return min(max(rounding(math.log2(ratio)), 1), 24)


def _weights(matrix: NDArray[np.floating]) -> bytes:
    return np.asarray(np.rint(matrix.T), np.int8).tobytes()


def _biases(values: NDArray[np.floating]) -> tuple[int, ...]:
    return tuple(int(value) for value in np.rint(values).clip(-(1 << 29), 1 << 29))

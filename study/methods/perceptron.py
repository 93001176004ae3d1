"""A multilayer perceptron as a function of one vector of weights, which is what an optimiser needs."""

from dataclasses import dataclass
from itertools import combinations_with_replacement, pairwise
from typing import Literal

import numpy as np
from scipy.special import expit

from pondear.study.fold import Reals

Unit = Literal["tanh", "logistic"]
_CELLS = 1 << 21  # held at once


@dataclass(frozen=True)
class Perceptron:
    sizes: tuple[int, ...]  # the inputs, each hidden layer, the outputs
    unit: Unit = "tanh"
    bounded: bool = True  # outputs pass through tanh, for targets of ±1; otherwise they are linear

    @property
    def size(self) -> int:
        return sum((inputs + 1) * outputs for inputs, outputs in pairwise(self.sizes))

    def start(self, rng: np.random.Generator) -> Reals:
        layers = [rng.normal(0, 0.5 / (n + 1) ** 0.5, (n + 1) * m) for n, m in pairwise(self.sizes)]
        return np.concatenate(layers)

    def layers(self, weights: Reals) -> list[Reals]:
        """Returns a matrix for each layer, whose last row is its biases."""
        layers, first = [], 0
        for inputs, outputs in pairwise(self.sizes):
            layers.append(weights[first : first + (inputs + 1) * outputs].reshape(-1, outputs))
            first += layers[-1].size
        return layers

    def activities(self, weights: Reals, x: Reals) -> list[Reals]:
        """Returns the inputs, and what each layer puts out."""
        *hidden, last = self.layers(weights)
        values = [x]
        for layer in hidden:
            values.append((np.tanh if self.unit == "tanh" else expit)(values[-1] @ layer[:-1] + layer[-1]))
        sums = values[-1] @ last[:-1] + last[-1]
        return [*values, np.tanh(sums) if self.bounded else sums]

    def backward(self, weights: Reals, values: list[Reals], slope: Reals) -> list[Reals]:
        """Backpropagates gradients by the outputs, [..., examples, outputs], to gradients by each layer's sums."""
        slopes = [slope * (1 - values[-1] ** 2) if self.bounded else slope]
        for layer, value in zip(self.layers(weights)[:0:-1], values[-2:0:-1], strict=True):
            steepness = 1 - value**2 if self.unit == "tanh" else value * (1 - value)
            slopes.insert(0, slopes[0] @ layer[:-1].T * steepness)
        return slopes


@dataclass(frozen=True)
class Fit:
    """Half the mean over examples of the squared error, plus half of `decay` times the squared weights."""

    perceptron: Perceptron
    x: Reals
    targets: Reals
    decay: float = 0.0

    def _error(self, weights: Reals, residuals: Reals) -> float:
        return float(np.vdot(residuals, residuals) / len(residuals) + self.decay * weights @ weights) / 2

    def error(self, weights: Reals) -> float:
        return self._error(weights, self.perceptron.activities(weights, self.x)[-1] - self.targets)

    def error_and_gradient(self, weights: Reals) -> tuple[float, Reals]:
        values = self.perceptron.activities(weights, self.x)
        residuals = values[-1] - self.targets
        slopes = self.perceptron.backward(weights, values, residuals / len(residuals))
        parts = [
            part.ravel()
            for value, slope in zip(values[:-1], slopes, strict=True)
            for part in (value.T @ slope, slope.sum(axis=0))
        ]
        return self._error(weights, residuals), np.concatenate(parts) + self.decay * weights

    def curvature(self, weights: Reals) -> Reals:
        """Returns the Gauss–Newton approximation to the Hessian: the outputs' Jacobian, times itself.

        Its block for two layers is a sum of Kronecker products, so the Jacobian is never formed.
        """
        outputs, layers = self.targets.shape[1], self.perceptron.layers(weights)
        blocks = [[np.zeros((a.size, b.size)) for b in layers] for a in layers]
        chunk = max(_CELLS // max(self.perceptron.sizes) ** 2, 1)
        for first in range(0, len(self.x), chunk):
            values = self.perceptron.activities(weights, self.x[first : first + chunk])
            count = len(values[0])
            slopes = self.perceptron.backward(weights, values, np.eye(outputs)[:, None].repeat(count, axis=1))
            inputs = [np.c_[value, np.ones(count)] for value in values[:-1]]
            for a, b in combinations_with_replacement(range(len(layers)), 2):
                by_input = inputs[a][:, :, None] * inputs[b][:, None]
                by_unit = slopes[a].transpose(1, 2, 0) @ slopes[b].transpose(1, 0, 2)
                block = np.tensordot(by_input, by_unit, (0, 0)).transpose(0, 2, 1, 3)
                blocks[a][b] += block.reshape(blocks[a][b].shape)
                blocks[b][a] = blocks[a][b].T
        return np.asarray(np.block(blocks) / len(self.x) + self.decay * np.eye(len(weights)))

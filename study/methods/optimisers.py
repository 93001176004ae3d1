"""The lecture's five ways to lower a perceptron's error, each run until its budget is spent."""

import math
import time
import warnings
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy import optimize

from pondear.study.fold import Curve, Reals
from pondear.study.methods.perceptron import Fit

_POPULATION, _PARENTS = 40, 10


class _Spent(Exception):
    pass


class Search:
    """Counts an optimiser's evaluations and CPU time, keeps its best weights, and stops it."""

    def __init__(
        self, fit: Fit, start: Reals, evaluations: float = math.inf, seconds: float = math.inf
    ) -> None:
        self.fit, self.weights, self.lowest = fit, start, fit.error(start)
        self.history: Curve = [(0.0, self.lowest)]  # seconds, and the lowest error by then
        self._left, self._seconds, self._began = evaluations, seconds, time.thread_time()
        self._last: tuple[Reals, float, Reals] | None = None

    def error(self, weights: Reals) -> float:
        return self._note(weights, self.fit.error(weights))

    def both(self, weights: Reals) -> tuple[float, Reals]:
        """Returns the error and its gradient. A line search asks for each in turn, which counts once."""
        if self._last is None or not np.array_equal(weights, self._last[0]):
            error, gradient = self.fit.error_and_gradient(weights)
            self._last = (weights.copy(), self._note(weights, error), gradient)
        return self._last[1:]

    def _note(self, weights: Reals, error: float) -> float:
        self._left -= 1
        seconds = time.thread_time() - self._began
        if self._left < 0 or seconds > self._seconds:
            raise _Spent
        if error < self.lowest:
            self.weights, self.lowest = weights.copy(), error
            self.history.append((seconds, error))
        return error

    def run(self, optimiser: str, rng: np.random.Generator) -> "Search":
        with suppress(_Spent), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*line search")  # which fails only at a minimum
            OPTIMISERS[optimiser](self, rng)
        return self


def _along_lines(search: Search, inverse: optimize.BFGS | None) -> None:
    weights = search.weights
    error, gradient = search.both(weights)
    before = error + np.linalg.norm(gradient) / 2
    while gradient.any():
        direction = -inverse.dot(gradient) if inverse else -gradient
        length, *_ = optimize.line_search(
            lambda w: search.both(w)[0],
            lambda w: search.both(w)[1],
            weights,
            direction,
            gradient,
            error,
            before,
        )
        if not length:
            return
        weights, before, old_gradient = weights + length * direction, error, gradient
        error, gradient = search.both(weights)
        if inverse:
            inverse.update(length * direction, gradient - old_gradient)


def _steepest(search: Search, _: np.random.Generator) -> None:
    _along_lines(search, None)


def _bfgs(search: Search, _: np.random.Generator) -> None:
    """Runs BFGS with SciPy's update and line search. SciPy's `minimize` multiplies whole matrices at each step."""
    inverse = optimize.BFGS(init_scale=1.0)
    inverse.initialize(len(search.weights), "inv_hess")
    _along_lines(search, inverse)


def _conjugate(search: Search, _: np.random.Generator) -> None:
    optimize.minimize(
        search.both, search.weights, jac=True, method="CG", options={"gtol": 1e-9, "maxiter": 10**9}
    )


def _marquardt(search: Search, _: np.random.Generator) -> None:
    """Runs Levenberg–Marquardt on the normal equations. SciPy's factorises the whole Jacobian, which is slow."""
    damping = 1.0
    while True:
        weights = search.weights
        (error, gradient), curvature = search.both(weights), search.fit.curvature(weights)
        identity = np.eye(len(weights))
        while not search.error(weights - np.linalg.solve(curvature + damping * identity, gradient)) < error:
            damping *= 4
            if damping > 1e9:
                return
        damping = max(damping / 4, 1e-9)


def _genetic(search: Search, rng: np.random.Generator) -> None:
    """Runs a genetic algorithm. A child takes each weight from one of two fit parents, and a few weights mutate."""
    size, children = len(search.weights), _POPULATION - _PARENTS
    population = search.weights + rng.normal(0, 0.2, (_POPULATION, size))
    errors = np.array([search.error(member) for member in population])
    while True:
        fittest = np.argsort(errors)[:_PARENTS]
        mothers, fathers = population[rng.choice(fittest, (2, children))]
        young = np.where(rng.random((children, size)) < 0.5, mothers, fathers)
        mutated = rng.random(young.shape) < max(0.03, 1 / size)
        young[mutated] += rng.normal(0, 0.3, mutated.sum())
        population = np.concatenate([population[fittest], young])
        errors = np.concatenate([errors[fittest], [search.error(child) for child in young]])


OPTIMISERS: dict[str, Callable[[Search, np.random.Generator], None]] = {
    "conjugate gradients": _conjugate,
    "steepest descent": _steepest,
    "BFGS": _bfgs,
    "Levenberg–Marquardt": _marquardt,
    "genetic algorithm": _genetic,
}

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime

from pondear.study.methods import perceptron as module
from pondear.study.methods.optimisers import OPTIMISERS, Search
from pondear.study.methods.perceptron import Fit, Perceptron

perceptrons = st.builds(
    Perceptron,
    st.lists(st.integers(1, 4), min_size=2, max_size=5).map(tuple),
    st.sampled_from(["tanh", "logistic"]),
    st.booleans(),
)


def problem(perceptron):
    rng = np.random.default_rng(0)
    x, targets = rng.normal(size=(7, perceptron.sizes[0])), rng.choice([-1.0, 1.0], (7, perceptron.sizes[-1]))
    return Fit(perceptron, x, targets, 0.01), 3 * perceptron.start(rng)


@given(perceptrons)
def test_the_gradient_is_the_errors(perceptron):
    fit, weights = problem(perceptron)
    error, gradient = fit.error_and_gradient(weights)
    assert error == fit.error(weights)
    assert gradient == pytest.approx(approx_fprime(weights, fit.error), abs=1e-5)


@given(perceptrons)
def test_the_curvature_is_the_jacobian_times_itself(monkeypatch, perceptron):
    monkeypatch.setattr(module, "_CELLS", 48)  # in several chunks
    fit, weights = problem(perceptron)
    jacobian = approx_fprime(weights, lambda w: perceptron.activities(w, fit.x)[-1].ravel())
    expected = jacobian.T @ jacobian / 7 + 0.01 * np.eye(len(weights))
    np.testing.assert_allclose(fit.curvature(weights), expected, rtol=1e-4, atol=1e-4)


def exclusive_or(optimiser, evaluations):
    x, rng = np.array([[-1.0, -1], [-1, 1], [1, -1], [1, 1]]), np.random.default_rng(1)
    fit = Fit(Perceptron((2, 4, 1)), x, -x.prod(axis=1, keepdims=True), 1e-3)
    return Search(fit, fit.perceptron.start(rng), evaluations).run(optimiser, rng)


@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_each_optimiser_learns_exclusive_or(optimiser):
    search = exclusive_or(optimiser, 2000)
    outputs = search.fit.perceptron.activities(search.weights, search.fit.x)[-1]
    assert np.abs(outputs - search.fit.targets).max() < 0.2
    assert search.history[-1][1] == search.lowest == search.fit.error(search.weights)


@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_a_search_stops_at_its_budget(optimiser, monkeypatch):
    calls, error = [], Fit._error
    monkeypatch.setattr(Fit, "_error", lambda *arguments: calls.append(1) or error(*arguments))
    exclusive_or(optimiser, 10)
    assert len(calls) == 12  # with the start, and the one that was refused

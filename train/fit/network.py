"""Fits the 80 neurons in torch: several networks at once, as one batch, since each is too small to fill a core."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from pondear.node_runtime.model.file import HIDDEN

Floats = NDArray[np.floating]
USUAL_ACTIVITY = 0.4 * HIDDEN  # the sum of the hidden layer after normalising, were it Gaussian


@dataclass(frozen=True)
class Schedule:
    steps: int
    noise: float  # added to the standardised inputs
    batch: int = 128
    learning_rate: float = 0.015
    weight_decay: float = 0.1
    smoothing: float = 0.15  # of the labels


class FloatNetwork(NamedTuple):
    """The deployed form: two dense layers, on inputs standardised as (feature - centre) / spread."""

    centre: Floats
    spread: Floats
    w1: Floats  # [inputs, HIDDEN]
    b1: Floats
    w2: Floats  # [HIDDEN, classes]

    def hidden(self, features: NDArray[np.number]) -> Floats:
        return np.asarray(
            np.maximum((features - self.centre) / self.spread @ self.w1 + self.b1, 0), np.float32
        )

    def scores(self, features: NDArray[np.number]) -> Floats:
        """The logits over the hidden layer's sum, which stands in for its deviation, as in the core."""
        hidden = self.hidden(features)
        return np.asarray(hidden @ self.w2 * USUAL_ACTIVITY / (hidden.sum(axis=1, keepdims=True) + 1e-6))


def standardise(features: NDArray[np.number], weights: NDArray[np.floating]) -> tuple[Floats, Floats]:
    """Each feature's weighted mean and deviation. A constant feature gets a deviation of 1."""
    used = features[weights > 0].astype(np.float64)
    centre = np.average(used, axis=0, weights=weights[weights > 0])
    spread = np.sqrt(np.average((used - centre) ** 2, axis=0, weights=weights[weights > 0]))
    return centre, np.where(np.ptp(used, axis=0) > 0, spread, 1)


def fit_networks(
    features: NDArray[np.number],
    labels: NDArray[np.intp],
    weights: NDArray[np.float64],
    classes: int,
    schedule: Schedule,
    seed: int,
) -> list[FloatNetwork]:
    """Fits a network for each row of `weights`, which says how often it meets each example."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # the result must not depend on the machine's count of cores
    try:
        return _fit(features, labels, weights, classes, schedule, seed)
    finally:
        torch.set_num_threads(threads)


def _fit(
    features: NDArray[np.number],
    labels: NDArray[np.intp],
    weights: NDArray[np.float64],
    classes: int,
    schedule: Schedule,
    seed: int,
) -> list[FloatNetwork]:
    rng, generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
    count, inputs, batch = len(weights), features.shape[1], schedule.batch
    centres, spreads = map(np.array, zip(*(standardise(features, row) for row in weights), strict=True))
    w1 = torch.randn(count, inputs, HIDDEN, generator=generator) * 0.6 / inputs**0.5
    w2 = torch.randn(count, HIDDEN, classes, generator=generator) * 0.6 / HIDDEN**0.5
    b1 = torch.zeros(count, 1, HIDDEN)
    parameters = [part.requires_grad_() for part in (w1, b1, w2)]
    optimiser = torch.optim.AdamW(parameters, weight_decay=schedule.weight_decay, fused=True)
    rates = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, schedule.learning_rate, total_steps=schedule.steps, cycle_momentum=False
    )
    drawn = np.stack([rng.choice(len(row), (schedule.steps, batch), p=row / row.sum()) for row in weights], 1)
    # A large offset would swamp a feature in 32 bits, so it comes off first.
    values = torch.from_numpy((features - centres[0]).astype(np.float32))
    shift, scale = (
        torch.tensor(part[:, None], dtype=torch.float32) for part in (centres - centres[0], 1 / spreads)
    )
    targets = torch.from_numpy(labels)
    # Drawing fresh noise would take as long as the step, so each step reads from a random place in one pool.
    size = count * batch * inputs
    noise = torch.randn(size + (1 << 20), generator=generator) * schedule.noise

    for rows, place in zip(torch.from_numpy(drawn), rng.integers(1 << 20, size=schedule.steps), strict=True):
        noisy = torch.addcmul(
            noise[place : place + size].view(count, batch, inputs), values[rows] - shift, scale
        )
        # Group normalisation, with one group and no shifts, so that it can be folded away below.
        hidden = functional.layer_norm(torch.baddbmm(b1, noisy, w1), (HIDDEN,)).relu()
        logits = (hidden @ w2).flatten(0, 1)
        loss = functional.cross_entropy(logits, targets[rows].flatten(), label_smoothing=schedule.smoothing)
        optimiser.zero_grad()
        (count * loss).backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        rates.step()

    # The normalisation folds away: centring moves into the weights, and the deviation scales all logits alike.
    layers = (w1 - w1.mean(2, keepdim=True), (b1 - b1.mean(2, keepdim=True))[:, 0], w2)
    trained = zip(centres, spreads, *(part.detach().numpy() for part in layers), strict=True)
    return [FloatNetwork(*parts) for parts in trained]

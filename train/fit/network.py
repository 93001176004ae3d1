"""Fits the 80 neurons in torch: several networks at once, as one batch, since each is too small to fill a core."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from pondear.node_runtime.model.file import HIDDEN
from pondear.train.features.items import ABSENT, FIRMLY_ABSENT, PRESENT

Floats = NDArray[np.floating]
USUAL_ACTIVITY = 0.4 * HIDDEN  # the sum of the hidden layer after normalising, were it Gaussian
_PRESENT_WEIGHT = 1.5  # a missed class costs this much more than a false one
# Weight decay draws each output weight to minus this. A strange sound drives many neurons, and so gets no label.
_INHIBITION = 0.2
_FIRM_WEIGHT = 3.0
_POOL = 1 << 20
_FIRST_LOGIT = -2.0  # since most classes are absent from most events


@dataclass(frozen=True)
class Schedule:
    steps: int
    noise: float  # added to the standardised inputs
    batch: int = 128
    learning_rate: float = 0.015
    weight_decay: float = 0.1
    smoothing: float = 0.15  # of a softmax's labels
    dropout: float = 0.0
    unmarked: float = 0.0  # the chance that a class is in an event unmarked, beside one that is marked
    independent: bool = False  # a sigmoid for each class, in place of the softmax and its normalisation


class FloatNetwork(NamedTuple):
    """The deployed form: two dense layers, on inputs standardised as (feature - centre) / spread."""

    centre: Floats
    spread: Floats
    w1: Floats  # [inputs, HIDDEN]
    b1: Floats
    w2: Floats  # [HIDDEN, classes]
    b2: Floats | None = None  # only where classes are independent

    def hidden(self, features: NDArray[np.number]) -> Floats:
        return np.asarray(
            np.maximum((features - self.centre) / self.spread @ self.w1 + self.b1, 0), np.float32
        )

    def scores(self, features: NDArray[np.number]) -> Floats:
        """The logits. A softmax's are over the hidden layer's sum, which stands in for its deviation."""
        hidden = self.hidden(features)
        if self.b2 is not None:
            return hidden @ self.w2 + self.b2
        return np.asarray(hidden @ self.w2 * USUAL_ACTIVITY / (hidden.sum(axis=1, keepdims=True) + 1e-6))


def standardise(features: NDArray[np.number], weights: NDArray[np.floating]) -> tuple[Floats, Floats]:
    """Each feature's weighted mean and deviation. A constant feature gets a deviation of 1."""
    used, share = features[weights > 0], weights[weights > 0] / weights.sum()
    centre = share @ used
    spread = np.sqrt(share @ (used - centre) ** 2)
    return centre, np.where(used.max(axis=0) > used.min(axis=0), spread, 1)


def fit_networks(
    features: NDArray[np.number],
    targets: NDArray[np.int8],
    weights: NDArray[np.float64],
    schedule: Schedule,
    seed: int,
) -> list[FloatNetwork]:
    """Fits a network for each row of `weights`, which says how often it meets each example."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # the result must not depend on the machine's count of cores
    try:
        return _fit(features, targets, weights, schedule, seed)
    finally:
        torch.set_num_threads(threads)


def _fit(
    features: NDArray[np.number],
    targets: NDArray[np.int8],
    weights: NDArray[np.float64],
    schedule: Schedule,
    seed: int,
) -> list[FloatNetwork]:
    rng, generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
    count, inputs, classes, batch = len(weights), features.shape[1], targets.shape[1], schedule.batch
    centres, spreads = map(np.array, zip(*(standardise(features, row) for row in weights), strict=True))
    w1 = torch.randn(count, inputs, HIDDEN, generator=generator) * 0.6 / inputs**0.5
    w2 = torch.randn(count, HIDDEN, classes, generator=generator) * 0.6 / HIDDEN**0.5
    b1, b2 = torch.zeros(count, 1, HIDDEN), torch.full((count, 1, classes), _FIRST_LOGIT)
    for parameter in w1, b1, w2, b2:
        parameter.requires_grad_()
    groups: list[dict[str, Any]] = [{"params": [w1, b1, w2]}, {"params": [b2], "weight_decay": 0.0}]
    optimiser = torch.optim.AdamW(groups, weight_decay=schedule.weight_decay, fused=True)
    rates = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, schedule.learning_rate, total_steps=schedule.steps, cycle_momentum=False
    )
    drawn = np.stack([rng.choice(len(row), (schedule.steps, batch), p=row / row.sum()) for row in weights], 1)
    # A large offset would swamp a feature in 32 bits, so it comes off first.
    values = torch.from_numpy((features - centres[0]).astype(np.float32))
    scale = torch.tensor(1 / spreads[:, None], dtype=torch.float32)
    shift = torch.tensor((centres - centres[0])[:, None], dtype=torch.float32)
    present = torch.from_numpy(targets == PRESENT).float()
    firm = torch.from_numpy(targets == FIRMLY_ABSENT).float()
    absent = torch.from_numpy(targets == ABSENT).float() + _FIRM_WEIGHT * firm
    unmarked = schedule.unmarked * (1 - present[:, -1:]) * (1 - firm) + 1e-7  # the last class is background
    smoothed = (1 - schedule.smoothing) * present + schedule.smoothing / classes * present.amax(1, True)
    ruled_out = absent * (1 - present.amax(1, True))  # in an example that names no class
    noise = _Pool(torch.randn(count * batch * inputs + _POOL, generator=generator) * schedule.noise, rng)
    kept = torch.rand(count * batch * HIDDEN + _POOL, generator=generator) >= schedule.dropout
    dropout = _Pool(kept / (1 - schedule.dropout), rng)

    for rows in torch.from_numpy(drawn):
        clean = values.index_select(0, rows.flatten()).view(count, batch, inputs)
        hidden = torch.baddbmm(b1, torch.addcmul(noise.like(clean), clean.sub_(shift), scale), w1)
        if schedule.independent:
            logits = torch.baddbmm(b2, hidden.relu() * dropout.like(hidden), w2 - _INHIBITION)
            loss = _sigmoid_loss(logits, present[rows], absent[rows], unmarked[rows])
        else:
            # Group normalisation, with one group and no shifts, so that it can be folded away below.
            logits = functional.layer_norm(hidden, (HIDDEN,)).relu() @ w2
            loss = _softmax_loss(logits, smoothed[rows], ruled_out[rows])
        optimiser.zero_grad()
        torch.autograd.backward(loss / batch)
        optimiser.step()
        rates.step()

    if schedule.independent:
        layers = [w1, b1[:, 0], w2 - _INHIBITION, b2[:, 0]]
    else:  # the normalisation folds away: centring moves into the weights, and the deviation scales all logits alike
        layers = [w1 - w1.mean(2, keepdim=True), (b1 - b1.mean(2, keepdim=True))[:, 0], w2]
    trained = zip(centres, spreads, *(part.detach().numpy() for part in layers), strict=True)
    return [FloatNetwork(*parts) for parts in trained]


def _softmax_loss(logits: torch.Tensor, wanted: torch.Tensor, ruled_out: torch.Tensor) -> torch.Tensor:
    """Cross-entropy. An example that only rules some classes out may be any of the others."""
    log_beliefs = logits.log_softmax(-1)
    others = 1 - (ruled_out * log_beliefs.exp()).sum(-1)
    return -(wanted * log_beliefs).sum() - others.clamp(min=1e-6).log().sum()


def _sigmoid_loss(
    logits: torch.Tensor, present: torch.Tensor, absent: torch.Tensor, unmarked: torch.Tensor
) -> torch.Tensor:
    """Cross-entropy, in which hearing an unmarked class costs only so much."""
    missed = _PRESENT_WEIGHT * present * functional.softplus(-logits)
    false = -absent * torch.log(unmarked + (1 - unmarked) * torch.sigmoid(-logits))
    return (missed + false).sum()


class _Pool(NamedTuple):
    """Drawing fresh random numbers would take as long as a step, so each step reads from a random place in these."""

    values: torch.Tensor
    rng: np.random.Generator

    def like(self, other: torch.Tensor) -> torch.Tensor:
        place = int(self.rng.integers(_POOL))
        return self.values[place : place + other.numel()].view(other.shape)

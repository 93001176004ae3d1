"""Recurrent networks over the core's frames, and how far back their gradients reach."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pondear.study.fold import Curve, Fold, FoldResult, Reals
from pondear.study.frames import Runs
from pondear.study.methods.networks import descend, size_of
from pondear.train.fit.folds import Indices

WINDOW = 64  # frames; backpropagation through time goes no further
_BATCH = 32
_AT_ONCE = 512  # windows, when labelling
_LEAST_GRADIENT = 1e-20  # near where 32-bit floats give out


class FrameModel(nn.Module):
    """Gives each frame a score for each class."""

    def __init__(self, cell: nn.RNNBase, classes: int) -> None:
        super().__init__()
        self.cell = cell
        self.scores = nn.Linear(cell.hidden_size * (1 + cell.bidirectional), classes)
        if isinstance(cell, nn.LSTM):  # it starts out remembering
            for name, parameter in cell.named_parameters():
                if name.startswith("bias_hh"):
                    nn.init.ones_(parameter[cell.hidden_size : 2 * cell.hidden_size])

    def forward(self, frames: Tensor) -> Tensor:
        scores: Tensor = self.scores(self.cell(frames)[0])
        return scores

    def logits(self, frames: Tensor, real: Tensor) -> Tensor:
        """Returns the mean score over the frames that are not padding."""
        mean: Tensor = (self(frames) * real[..., None]).sum(1) / real.sum(1, keepdim=True)
        return mean


def windows(runs: Runs, event: Indices, offset: Indices) -> tuple[Tensor, Tensor]:
    """Cuts WINDOW frames from `offset` into each event, padded with silence, and says which of them are real."""
    place = offset[:, None] + np.arange(WINDOW)
    real = place < runs.length[event, None]
    levels = runs.levels[runs.first[event, None] + place * real] * real[..., None]
    return torch.from_numpy(levels).float() / 64 - 1, torch.from_numpy(real)


def gradient_by_distance(model: FrameModel, frames: Tensor, real: Tensor) -> Curve:
    """Measures how the gradient of the last frame's top score shrinks with each frame further back.

    It is relative to that at distance 0, and the median over the windows that are so long.
    """
    last = real.sum(1) - 1
    scores = model(frames.requires_grad_())[torch.arange(len(last)), last]
    (gradient,) = torch.autograd.grad(scores.max(1).values.sum(), frames)
    sizes, ends, curve = gradient.double().norm(dim=2).numpy() + 1e-300, last.numpy(), []
    for distance in range(ends.max() + 1):
        long = np.flatnonzero(ends >= distance)
        ratio = np.median(sizes[long, ends[long] - distance] / sizes[long, ends[long]])
        curve.append((float(distance), max(float(ratio), _LEAST_GRADIENT)))
    return curve


@dataclass(frozen=True)
class Recurrent:
    """Learns from windows cut at random from events. An event's windows then vote, each by its length."""

    cell: Literal["plain", "lstm"]
    bidirectional: bool = False
    width: int = 48
    rate: float = 0.01

    def __call__(self, fold: Fold) -> FoldResult:
        assert fold.frames
        (events, examples), sample, rng, steps = fold.frames, fold.sample, fold.rng(), fold.effort.steps
        kind = nn.LSTM if self.cell == "lstm" else nn.RNN
        cell = kind(events.levels.shape[1], self.width, batch_first=True, bidirectional=self.bidirectional)
        model = FrameModel(cell, fold.classes)
        optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
        for step, rows in enumerate(rng.choice(len(sample.y), (steps, _BATCH), p=sample.weight)):
            event = sample.example[rows]
            offset = rng.integers(np.maximum(examples.length[event] - WINDOW, 0) + 1)
            logits = model.logits(*windows(examples, event, offset))
            loss = functional.cross_entropy(logits, torch.from_numpy(sample.y[rows]), label_smoothing=0.1)
            descend(optimiser, loss, self.rate, step / steps, clip=1.0)

        lengths = events.length[fold.rows]
        longest = fold.rows[np.argsort(-lengths, kind="stable")[:128]]
        gradient = gradient_by_distance(model, *windows(events, longest, np.zeros_like(longest)))
        per_frame = sum(weights.numel() for weights in model.parameters() if weights.dim() == 2)
        beliefs = _beliefs(model, events, fold.rows, fold.classes)
        return fold.result(beliefs, size_of(model), per_frame * lengths.mean(), gradient=gradient)


@torch.no_grad()
def _beliefs(model: FrameModel, runs: Runs, events: Indices, classes: int) -> Reals:
    cuts = [(row, at) for row, length in enumerate(runs.length[events]) for at in range(0, length, WINDOW)]
    beliefs = np.zeros((len(events), classes))
    for first in range(0, len(cuts), _AT_ONCE):
        row, offset = np.array(cuts[first : first + _AT_ONCE]).T
        frames, real = windows(runs, events[row], offset)
        np.add.at(beliefs, row, (model.logits(frames, real).softmax(1) * real.sum(1, keepdim=True)).numpy())
    return beliefs / runs.length[events, None]

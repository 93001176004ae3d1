"""The thesis's network, with each of its choices open: loss, shape, regularisation and schedule."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pondear.node_runtime.model.file import HIDDEN
from pondear.study.fold import Curve, Fold, FoldResult, Reals

BATCH = 128
_MARKS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.7, 1.0)  # the shares of training at which the curves are read
_ACTIVATIONS = {"relu": nn.ReLU, "linear": nn.Identity, "sigmoid": nn.Sigmoid, "tanh": nn.Tanh}


def nllr(logits: Tensor, labels: Tensor) -> Tensor:
    """Returns the negative log-likelihood ratio, -log(p of the true class / sum of the other p). It is unbounded."""
    others = logits.scatter(1, labels[:, None], -torch.inf)
    return (others.logsumexp(1) - logits.gather(1, labels[:, None])[:, 0]).mean()


@dataclass(frozen=True)
class TorchNetwork:
    widths: tuple[int, ...] = (HIDDEN,)
    activation: str = "relu"
    loss: Literal["cross-entropy", "nllr"] = "cross-entropy"
    weight_decay: float = 0.0  # decoupled from the gradient under Adam
    dropout: float = 0.0
    batch_norm: bool = False
    groups: int = 0  # of group normalisation
    optimiser: Literal["adam", "sgd"] = "adam"
    momentum: float = 0.0  # of SGD
    rate: float = 0.01
    decays: bool = True  # the rate, to zero along a cosine
    batch: int = BATCH  # every size meets the same number of examples

    def build(self, inputs: int, classes: int) -> nn.Sequential:
        layers: list[nn.Module] = []
        for width in self.widths:
            layers.append(nn.Linear(inputs, width))
            if self.batch_norm:
                layers.append(nn.BatchNorm1d(width))
            if self.groups:  # with one group, LayerNorm is the same function, and quicker
                layers.append(nn.GroupNorm(self.groups, width) if self.groups > 1 else nn.LayerNorm(width))
            layers.append(_ACTIVATIONS[self.activation]())
            if self.dropout:
                layers.append(nn.Dropout(self.dropout))
            inputs = width
        return nn.Sequential(*layers, nn.Linear(inputs, classes))

    def _optimiser(self, network: nn.Module) -> torch.optim.Optimizer:
        if self.optimiser == "adam":
            return torch.optim.AdamW(network.parameters(), weight_decay=self.weight_decay, fused=True)
        return torch.optim.SGD(network.parameters(), momentum=self.momentum, weight_decay=self.weight_decay)

    def __call__(self, fold: Fold) -> FoldResult:
        sample, rng, steps = fold.sample, fold.rng(), max(fold.effort.steps * BATCH // self.batch, 1)
        x, y = torch.from_numpy(sample.x), torch.from_numpy(sample.y)
        network = self.build(x.shape[1], fold.classes)
        optimiser, loss = self._optimiser(network), nllr if self.loss == "nllr" else functional.cross_entropy
        drawn = torch.from_numpy(rng.choice(len(y), (steps, self.batch), p=sample.weight))
        watched = drawn.flatten()[-1024:]
        marks = {max(round(mark * steps), 1) for mark in _MARKS}
        training: Curve = []
        unseen: Curve = []
        for step, rows in enumerate(drawn):
            descend(optimiser, loss(network(x[rows]), y[rows]), self.rate, step / steps * self.decays)
            if step + 1 in marks:  # the test items are watched, but nothing is chosen by them
                met, beliefs = (step + 1) * self.batch, _beliefs(network, torch.from_numpy(fold.unseen))
                right = _beliefs(network, x[watched]).argmax(axis=1) == sample.y[watched.numpy()]
                training.append((met, float(right.mean())))
                unseen.append((met, float(np.mean(fold.choose(beliefs) == fold.truth))))
        weights = sum(layer.weight.numel() for layer in network if isinstance(layer, nn.Linear))
        return fold.result(beliefs, size_of(network), weights, training=training, unseen=unseen)


def descend(
    optimiser: torch.optim.Optimizer, loss: Tensor, rate: float, done: float, clip: float = 0
) -> None:
    """Takes one step. The rate falls along a cosine as `done` goes from 0 to 1; `clip` bounds the gradient."""
    (group,) = optimiser.param_groups
    group["lr"] = rate * (1 + float(np.cos(np.pi * done))) / 2
    for parameter in group["params"]:
        parameter.grad = None
    loss.backward()  # type: ignore[no-untyped-call]
    if clip:
        nn.utils.clip_grad_norm_(group["params"], clip)
    optimiser.step()


def size_of(network: nn.Module) -> int:
    return sum(parameter.numel() for parameter in network.parameters())


@torch.no_grad()
def _beliefs(network: nn.Module, x: Tensor) -> Reals:
    """Returns the network's softmax. One that has diverged gives zeros, and so is wrong."""
    beliefs: Reals = network.eval()(x).softmax(1).nan_to_num().numpy()
    network.train()
    return beliefs

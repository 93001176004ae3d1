"""A learned model of which label follows which, laid over the default network's beliefs about each event."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from pondear.study.fold import Fold, FoldResult, Reals
from pondear.study.methods.classifiers import default_cost
from pondear.train.fit import judging
from pondear.train.fit.folds import Indices

_BORROWED = 5.0  # a class's transitions lean on those of all classes as if by this many


def learn_chain(sequences: list[Indices], classes: int) -> tuple[Reals, Reals]:
    """Estimates the probability that a recording starts with each label, and that each (a row) leads to each."""
    first, counts = np.ones(classes), np.zeros((classes, classes))
    for labels in filter(len, sequences):
        first[labels[0]] += 1
        np.add.at(counts, (labels[:-1], labels[1:]), 1)
    first /= first.sum()
    stays = (counts.trace() + 1) / (counts.sum() + 2)
    counts += _BORROWED * (stays * np.eye(classes) + (1 - stays) * first)
    return first, counts / counts.sum(axis=1, keepdims=True)


def viterbi(likelihoods: Reals, first: Reals, moves: Reals) -> Indices:
    """Returns the likeliest sequence of labels, given [events, classes] of likelihoods above zero."""
    evidence, log_moves = np.log(likelihoods), np.log(moves)
    best, origins = np.log(first) + evidence[0], []
    for row in evidence[1:]:
        arriving = best[:, None] + log_moves
        origins.append(arriving.argmax(axis=0))
        best = arriving.max(axis=0) + row
    path = [best.argmax()]
    for origin in reversed(origins):
        path.append(origin[path[-1]])
    return np.array(path[::-1])


def forward(likelihoods: Reals, first: Reals, moves: Reals) -> Reals:
    """Returns the beliefs about each event given it and those before it, which is all that a node can know."""
    beliefs, expected = np.empty_like(likelihoods), first
    for index, row in enumerate(likelihoods):
        beliefs[index] = expected * row / (expected @ row)
        expected = beliefs[index] @ moves
    return beliefs


def _by_recording(fold: Fold, rows: Indices) -> list[slice]:
    starts = np.flatnonzero(np.diff(fold.feature_set.events.recording[rows], prepend=-1))
    return [slice(*bounds) for bounds in pairwise([*starts, len(rows)])]


def _training_sequences(fold: Fold) -> list[Indices]:
    """Lists, for each training recording, the labels of its events that have exactly one species."""
    feature_set, items = fold.feature_set, fold.feature_set.items
    rows = judging.rows_for(feature_set.events, items.recording[fold.train])
    marked = judging.truths(feature_set.events, rows, items.label, fold.train, len(feature_set.labels))
    parts = (marked[part, : fold.classes] for part in _by_recording(fold, rows))
    return [part[part.sum(axis=1) == 1].argmax(axis=1) for part in parts]


@dataclass(frozen=True)
class SequenceDecoder:
    rule: Literal["alone", "frequencies", "forward", "viterbi"]

    def __call__(self, fold: Fold) -> FoldResult:
        model, classes, (size, operations) = fold.default, fold.classes, default_cost(fold)
        forgetful = replace(model, decision=replace(model.decision, stickiness=0, carry=0))
        alone = judging.judge(forgetful, fold.feature_set.events, fold.rows).beliefs
        if self.rule == "alone":
            return fold.result(alone, size, operations)
        # The network met every class equally often, so its beliefs serve as likelihoods. Background tells
        # nothing of which species is about, and so must not break a bout.
        unclaimed = (1 - alone[:, :classes].sum(axis=1, keepdims=True)).clip(0)
        likelihoods = alone[:, :classes] + unclaimed / classes + 1e-4
        sequences = _training_sequences(fold)
        if self.rule == "frequencies":
            weighed = likelihoods * np.bincount(np.concatenate([*sequences, np.arange(classes)]))
            return fold.result(weighed / weighed.sum(axis=1)[:, None], size + classes, operations + classes)
        chain = learn_chain(sequences, classes)
        parts = [likelihoods[part] for part in _by_recording(fold, fold.rows)]
        if self.rule == "forward":
            beliefs = np.concatenate([forward(part, *chain) for part in parts])
        else:
            beliefs = np.eye(classes)[np.concatenate([viterbi(part, *chain) for part in parts])]
        return fold.result(beliefs, size + classes**2, operations + classes**2)

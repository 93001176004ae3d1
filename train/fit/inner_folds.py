"""Fits inner networks that each do without some of the training data, and keeps what they say of it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.train.features.corpus import FeatureSet
from pondear.train.features.examples import NONE, Examples, Source
from pondear.train.fit import folds, judging
from pondear.train.fit.folds import Indices
from pondear.train.fit.network import FloatNetwork, Floats
from pondear.train.fit.training_set import TrainingPart

INNER_FOLDS = 4


class HeldOutLogits(NamedTuple):
    """The inner networks' scores for the events of the items that were held out from each."""

    rows: Indices
    logits: Floats
    marked: NDArray[np.bool_]  # [events, labels]: what was labelled in each
    items: Indices


class HeldOut(NamedTuple):
    """The inner networks' logits. Each is by a network that had not heard that recording or subject."""

    events: HeldOutLogits  # of the recordings as they are
    rows: Indices  # of the examples that some network did without, the wildlife's among them
    logits: Floats  # [rows, labels]
    item: NDArray[np.int32]  # of each row, or NONE
    wildlife: Floats | None  # for each of the wildlife's rows

    def shifted(self, offsets: Floats) -> "HeldOut":
        return self._replace(
            events=self.events._replace(logits=self.events.logits + offsets),
            logits=self.logits + offsets,
            wildlife=None if self.wildlife is None else self.wildlife + offsets,
        )


def cross_fit(
    feature_set: FeatureSet,
    examples: Examples,
    train: Indices,
    fit_network: Callable[[TrainingPart], FloatNetwork],
    rng: np.random.Generator,
) -> HeldOut:
    """Fits a network without each inner fold, and scores that fold. `examples` come from `training_set.gather`."""
    events, items, wildlife = feature_set.events, feature_set.items, feature_set.wildlife
    labels = len(feature_set.labels)
    held_out, nothing = _deal(feature_set, train, rng), np.zeros(0, np.intp)
    wildlife_fold = wildlife.fold(len(held_out) or 1) if wildlife else nothing
    is_wildlife = examples.source == Source.WILDLIFE
    logits = np.full(examples.probability.shape, np.nan, np.float32)
    parts = [HeldOutLogits(nothing, logits[:0], np.zeros((0, labels), bool), nothing)]
    for number, fold in enumerate(held_out):
        network = fit_network(TrainingPart(np.setdiff1d(train, fold), wildlife_fold != number))
        unheard = examples.made_from(fold) & (examples.items[:, 0] != NONE)
        if wildlife:
            unheard[is_wildlife] = wildlife_fold[wildlife.clip] == number
        logits[unheard] = network.scores(examples.features[unheard])
        # Rejected clips are the worst of many hours and may hold other classes, so they measure nothing.
        measured = fold[~items.partial[fold]]
        rows = judging.rows_for(events, items.recording[measured])
        marked = judging.truths(events, rows, items.label, measured, labels)
        parts.append(HeldOutLogits(rows, network.scores(events.features[rows]), marked, measured))
    rows = np.flatnonzero(~np.isnan(logits[:, 0]))
    of_events = HeldOutLogits(*map(np.concatenate, zip(*parts, strict=True)))
    of_wildlife = logits[is_wildlife] if wildlife and held_out else None
    return HeldOut(of_events, rows, logits[rows], examples.item[rows], of_wildlife)


def _deal(feature_set: FeatureSet, train: Indices, rng: np.random.Generator) -> list[Indices]:
    """Deals the items that each inner network does without. A class's only group is never among them."""
    label, group = feature_set.items.label[train], feature_set.items.group[train]
    has_one_group = (feature_set.items.groups_by_label(train)[label] == 1) & (label != feature_set.background)
    free = ~np.isin(group, group[has_one_group])
    count = min(INNER_FOLDS, len(set(group[free])))
    if count < 2:
        return [train[:0]] * 2 if feature_set.wildlife else []
    fold = folds.deal(label[free], group[free], count, rng)
    return [train[free][fold == number] for number in range(count)]

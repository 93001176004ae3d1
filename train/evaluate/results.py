"""What models made of held-out data, in one form for cross-validation and for a saved model's test."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pondear.node_runtime.model.file import BACKGROUND, Model
from pondear.node_runtime.model.structs import CERTAIN
from pondear.recordings.labels.records import AudioSet, FeatureTable, Recording
from pondear.train.evaluate.estimates import Rate
from pondear.train.features.corpus import Items
from pondear.train.features.wildlife import Wildlife
from pondear.train.fit import judging
from pondear.train.fit.folds import Indices
from pondear.train.fit.judging import Predictions
from pondear.train.options import Options, Split


class ModelRun(NamedTuple):
    """What one model made of the items that it was tested on, and of every event in their recordings."""

    model: Model
    items: Indices
    recording: Indices  # of each event
    times: NDArray[np.float64]  # [events, 2], in seconds
    predictions: Predictions
    shared: sparse.csr_array  # [events, items]: the seconds that each has in common with each
    float_beliefs: NDArray[np.float64] | None = None  # of each event, before quantising
    wildlife: tuple[Wildlife, Predictions] | None = None  # clips that it did not learn from


class Tests(NamedTuple):
    """A row for each item that was put to a model. With repeats, an item has several."""

    item: Indices
    model: Indices
    beliefs: NDArray[np.floating]  # [tests, classes], averaged over its events; zeros if it has none


class ScoredEvents(NamedTuple):
    """A row for each event that a model judged."""

    recording: Indices
    model: Indices
    times: NDArray[np.float64]  # [events, 2], in seconds
    beliefs: NDArray[np.float32]  # [events, classes]
    confidence: NDArray[np.uint8]  # [events, classes]: what a threshold is compared with, of CERTAIN
    sent: NDArray[np.bool_]  # [events, classes]


class WildlifeLabels(NamedTuple):
    """The built-in wildlife that set neither the models' weights nor their thresholds, over all repeats."""

    labels: NDArray[np.int64]  # sent for each class
    confidence: NDArray[np.uint8]  # [events, classes]
    hours: float
    rate: Rate  # of one repeat, with each subject as a source
    birds: Rate | None  # the same of the birds alone, which fool a model most


@dataclass(frozen=True)
class Results:
    """What models made of labelled data. `labels` holds their classes, background, and any that they lack."""

    data: AudioSet | FeatureTable
    options: Options
    labels: tuple[str, ...]
    items: Items
    models: Sequence[Model]
    tests: Tests
    events: ScoredEvents
    shared: sparse.csr_array
    split: Split | None = None  # None for a saved model
    repeats: int = 1
    float_beliefs: NDArray[np.floating] | None = None  # as those of `tests`, before quantising
    wildlife: WildlifeLabels | None = None

    @property
    def background(self) -> int:
        """The label of background, and so also the count of classes."""
        return self.labels.index(BACKGROUND)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.labels[: self.background]

    @property
    def recordings(self) -> Sequence[Recording]:
        return self.data.recordings if isinstance(self.data, AudioSet) else ()

    @cached_property
    def folds(self) -> list[Indices]:
        """The items that each model was tested on."""
        return [self.tests.item[self.tests.model == number] for number in range(len(self.models))]

    @cached_property
    def truth(self) -> Indices:
        """The label of each test's item."""
        return self.items.label[self.tests.item]

    @cached_property
    def overlaps(self) -> tuple[Indices, Indices]:
        """Each event and test that have some time in common."""
        event, test = self.shared.nonzero()
        return event, test

    @cached_property
    def marked(self) -> NDArray[np.bool_]:
        """[events, labels]: whether an event overlaps a tested item with that label."""
        event, test = self.overlaps
        marked = np.zeros((len(self.events.recording), len(self.labels)), bool)
        marked[event, self.truth[test]] = True
        return marked

    @cached_property
    def checkable(self) -> NDArray[np.bool_]:
        """[events, classes]: whether the data says if that label would be right.

        It does over labelled time, but a recording that is only known to lack some classes says nothing of the rest.
        """
        covers = np.ones((len(self.recording_groups), self.background), bool)
        for number, recording in enumerate(self.recordings):
            if recording.absent:
                covers[number] = [label in recording.absent for label in self.classes]
        return np.asarray(covers[self.events.recording] & self.marked.any(axis=1, keepdims=True))

    @cached_property
    def recording_groups(self) -> Indices:
        """The group of each recording, or of each row."""
        groups = np.zeros(self.items.recording.max() + 1, np.intp)
        groups[self.items.recording] = self.items.group
        return groups

    @cached_property
    def sources(self) -> Indices:
        """Each item's recording. A table knows only its rows' groups."""
        return self.items.recording if self.recordings else self.items.group


def classes_of(labels: Sequence[str]) -> list[int]:
    """Returns the places of the labels that can be transmitted."""
    return [index for index, label in enumerate(labels) if label != BACKGROUND]


def labels_for(labels: Sequence[str]) -> tuple[str, ...]:
    return (*(labels[index] for index in classes_of(labels)), BACKGROUND)


def _confidence_levels(model: Model, beliefs: NDArray[np.float64]) -> NDArray[np.uint8]:
    levels = np.floor(judging.confidences(model, beliefs) * CERTAIN + 0.5).astype(np.uint8)
    return levels[:, classes_of(model.labels)]


def combine(
    runs: Sequence[ModelRun],
    data: AudioSet | FeatureTable,
    options: Options,
    labels: tuple[str, ...],
    items: Items,
    split: Split | None = None,
    repeats: int = 1,
) -> Results:
    """Joins the runs of models that have the same labels: the folds of every repeat, or one saved model."""
    models, numbers = [run.model for run in runs], np.arange(len(runs))
    classes = classes_of(models[0].labels)
    shared = sparse.csr_array(sparse.block_diag([run.shared for run in runs]))
    beliefs, sent = map(np.concatenate, zip(*(run.predictions for run in runs), strict=True))
    tests = Tests(
        np.concatenate([run.items for run in runs]),
        np.repeat(numbers, [len(run.items) for run in runs]),
        judging.item_means(shared, beliefs[:, classes]),
    )
    events = ScoredEvents(
        np.concatenate([run.recording for run in runs]),
        np.repeat(numbers, [len(run.recording) for run in runs]),
        np.concatenate([run.times for run in runs]),
        beliefs[:, classes].astype(np.float32),
        _confidence_levels(models[0], beliefs),
        sent[:, classes],
    )
    in_float = [run.float_beliefs[:, classes] for run in runs if run.float_beliefs is not None]
    float_beliefs = judging.item_means(shared, np.concatenate(in_float)) if in_float else None
    wildlife = _wildlife(models[0], [run.wildlife for run in runs if run.wildlife], repeats)
    return Results(
        data, options, labels, items, models, tests, events, shared, split, repeats, float_beliefs, wildlife
    )


def _wildlife(
    model: Model, tested: Sequence[tuple[Wildlife, Predictions]], repeats: int
) -> WildlifeLabels | None:
    if not tested:
        return None
    birds = tested[0][0].birds
    labels, hours = np.zeros((2, len(birds)))
    for clips, said in tested:
        np.add.at(labels, clips.subject[clips.clip], said.sent.sum(axis=1) / repeats)
        np.add.at(hours, clips.subject, clips.seconds / 3600 / repeats)
    beliefs, sent = map(np.concatenate, zip(*(said for _, said in tested), strict=True))
    return WildlifeLabels(
        sent.sum(axis=0)[classes_of(model.labels)],
        _confidence_levels(model, beliefs),
        float(hours.sum()) * repeats,
        Rate.by_source(labels, hours),
        Rate.by_source(labels[birds], hours[birds]) if hours[birds].any() else None,
    )

"""Recordings and feature tables in the one form that fitting and scoring take."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pondear.node_runtime.errors import PondearError, Reporter
from pondear.node_runtime.model.file import BACKGROUND, MAX_CLASSES
from pondear.node_runtime.model.front_end import FrontEnd
from pondear.recordings.labels.records import AudioSet, FeatureTable, Recording
from pondear.recordings.parallel import progress, run_all
from pondear.recordings.results.events import Events, find_events
from pondear.train.features import extraction, fingerprints, mixtures, wildlife
from pondear.train.features.examples import Examples, Source
from pondear.train.features.items import all_overlaps, spans_of
from pondear.train.features.settings import Settings, choose, describe
from pondear.train.features.wildlife import Wildlife
from pondear.train.fit.folds import Indices
from pondear.train.options import Options, Recipe

_NUISANCES = 1800
_NUISANCES_PER_TASK = 50
_FAULTS_SHOWN = 5


class Items(NamedTuple):
    """What was labelled: each file, span or row."""

    label: Indices
    group: Indices
    fold: Indices  # as the data gives it, or -1
    recording: Indices  # a row is its own
    times: NDArray[np.float64]  # [items, 2], in seconds
    partial: NDArray[np.bool_]  # labelled as background, but known only to lack some of the classes

    def groups_by_label(self, among: Indices | slice = slice(None), labels: int = 0) -> Indices:
        """Counts the independent groups that hold each label, among these items."""
        pairs = np.unique(np.c_[self.label[among], self.group[among]], axis=0)
        return np.bincount(pairs[:, 0], minlength=labels)


class EventTable(NamedTuple):
    """Every event of the recordings as they are, in order; or every row."""

    features: NDArray[np.number]
    recording: Indices
    bounds: NDArray[np.int64]  # [events, 2], in samples
    shared: sparse.csr_array  # [events, items]: the seconds that each has in common with each

    @classmethod
    def of_rows(cls, values: NDArray[np.number]) -> "EventTable":
        """Makes each row of a feature table an event, which is also its own recording and item."""
        count = len(values)
        return cls(
            values, np.arange(count), np.zeros((count, 2), np.int64), sparse.eye_array(count, format="csr")
        )


@dataclass(frozen=True)
class FeatureSet:
    """A corpus as one front end hears it. It is all that a worker needs to fit and score a model."""

    labels: tuple[str, ...]
    items: Items
    settings: Settings | None  # a table has none
    events: EventTable
    examples: Examples
    columns: tuple[str, ...] = ()
    wildlife: Wildlife | None = None

    def with_examples(self, *more: Examples) -> "FeatureSet":
        return replace(self, examples=Examples.joined([self.examples, *more]))

    @property
    def front_end(self) -> FrontEnd | None:
        return self.settings.front_end if self.settings else None

    @property
    def independent(self) -> bool:
        """Whether each class is judged by itself."""
        return self.settings is not None and self.settings.preset.independent

    @property
    def background(self) -> int:
        """The index of the background class, or -1."""
        return self.labels.index(BACKGROUND) if BACKGROUND in self.labels else -1


class Extracted(NamedTuple):
    """All that one pass over the data gives."""

    feature_set: FeatureSet
    fingerprints: fingerprints.Fingerprints
    faults: list[list[str]]  # of each recording


def _numbered(names: Sequence[str | None]) -> Indices:
    number = {name: index for index, name in enumerate(sorted({name for name in names if name is not None}))}
    return np.array([-1 if name is None else number[name] for name in names], np.intp)


def items_of(data: AudioSet | FeatureTable, labels: Sequence[str]) -> Items:
    index = {label: number for number, label in enumerate(labels)}
    if isinstance(data, FeatureTable):
        rows = len(data.labels)
        label = np.array([index[name] for name in data.labels])
        fold = _numbered(data.folds or [None] * rows)
        times = np.tile([0.0, 1.0], (rows, 1))
        return Items(label, _numbered(data.groups), fold, np.arange(rows), times, np.zeros(rows, bool))
    spans = [(number, span) for number, r in enumerate(data.recordings) for span in spans_of(r)]
    recording = np.array([number for number, _ in spans])
    return Items(
        label=np.array([index[span.label] for _, span in spans]),
        group=_numbered([r.group for r in data.recordings])[recording],
        fold=_numbered([r.fold for r in data.recordings])[recording],
        recording=recording,
        times=np.array([(span.start, span.end) for _, span in spans]),
        partial=np.array([span.label == BACKGROUND and bool(data.recordings[n].absent) for n, span in spans]),
    )


@dataclass
class Corpus:
    """Labelled data. Its audio is read once, when its features are first asked for."""

    data: AudioSet | FeatureTable
    options: Options = field(default_factory=Options)
    scheduler: str | None = None
    say: Reporter = lambda _: None

    def __post_init__(self) -> None:
        classes = [label for label in self.data.classes if label != BACKGROUND]
        learns_background = BACKGROUND in self.data.classes or self._synthesises
        self.labels = (*classes, *[BACKGROUND] * learns_background)
        if len(self.labels) < 2 or not classes:
            raise PondearError(
                f"The data holds a single class, {self.data.classes[0]}, so there is nothing to tell it from. "
                "Add another class, or give recordings without it as --background DIR."
            )
        if len(self.labels) > MAX_CLASSES:
            raise PondearError(
                f"With background there are {len(self.labels)} classes; the limit is {MAX_CLASSES}."
            )
        self.items = items_of(self.data, self.labels)

    @property
    def recordings(self) -> Sequence[Recording]:
        return self.data.recordings if isinstance(self.data, AudioSet) else ()

    @property
    def _synthesises(self) -> bool:
        return isinstance(self.data, AudioSet) and self.options.recipe == Recipe.DEFAULT

    @cached_property
    def settings(self) -> Settings | None:
        """The preset and the front end, which every fold shares. A table has none."""
        return choose(self.recordings, self.options) if self.recordings else None

    @cached_property
    def read(self) -> Extracted:
        return self._extract(self.settings) if self.settings else self._tabulate()

    def feature_set(self) -> FeatureSet:
        return self.read.feature_set

    def extractions(
        self, chosen: Settings, title: str, listen: extraction.Listener = find_events
    ) -> list[extraction.Extraction]:
        """Extracts each recording and its augmented copies. The copies are the same for any `listen`."""
        assert isinstance(self.data, AudioSet)
        copies = extraction.copies_for(self.data, self.options)
        extract = partial(
            extraction.extract, chosen.front_end, chosen.preset, self.labels, self.options, listen
        )
        done = run_all(
            extract, enumerate(zip(self.recordings, copies, strict=True)), scheduler=self.scheduler
        )
        return list(progress(done, title, len(self.recordings)))

    def _tabulate(self) -> Extracted:
        assert isinstance(self.data, FeatureTable)
        values, rows = self.data.values, self.items.recording
        source = np.where(
            np.array(self.labels)[self.items.label] == BACKGROUND, Source.BACKGROUND, Source.CALL
        )
        examples = Examples.of(
            values, np.eye(len(self.labels), dtype=bool)[self.items.label], source, items=rows
        )
        feature_set = FeatureSet(
            self.labels, self.items, None, EventTable.of_rows(values), examples, self.data.columns
        )
        return Extracted(feature_set, fingerprints.gather(fingerprints.row_ids(self.data)), [])

    def _extract(self, chosen: Settings) -> Extracted:
        front_end, preset = chosen.front_end, chosen.preset
        self.say(f"Listening at {describe(front_end)}.")
        extractions = self.extractions(chosen, "Listening")
        faults = [each.faults for each in extractions]
        say_faults(self.recordings, faults, self.say)
        firsts = np.searchsorted(self.items.recording, np.arange(len(extractions)))
        parts = [
            self._examples(first, each.examples) for first, each in zip(firsts, extractions, strict=True)
        ]
        if self._synthesises:
            parts.append(nuisances(front_end, len(self.labels), self.options.seed, self.scheduler))
        if self._synthesises and preset.independent:
            parts += mixtures.synthesise(
                self.recordings, self.labels, front_end, preset.windowed, self.options, self.scheduler
            )
        events = _event_table(self.recordings, [each.events for each in extractions], front_end.rate)
        examples = Examples.joined(parts)
        feature_set = FeatureSet(
            self.labels, self.items, chosen, events, examples, (), self._wildlife(front_end)
        )
        ids = set[bytes]().union(*(each.ids for each in extractions))
        return Extracted(feature_set, fingerprints.gather(ids, [each.marks for each in extractions]), faults)

    def _wildlife(self, front_end: FrontEnd) -> Wildlife | None:
        if not (self._synthesises and self.options.wildlife):
            return None
        found = wildlife.load(front_end, self.labels)
        if not found:
            self.say("The built-in wildlife lacks these pooling blocks. Give real sounds as --background.")
        return found

    def _examples(self, first_item: int, examples: Examples) -> Examples:
        """Numbers one recording's examples by the corpus's items, and weights them so that length counts for little."""
        items = examples.items.copy()
        items[:, 0] += first_item
        label, frequency = self.items.label[items[:, 0]], examples.frequency
        total = np.bincount(label, frequency)[label].astype(np.float32)
        return examples._replace(items=items, frequency=frequency / total**0.75)


def _event_table(recordings: Sequence[Recording], events: Sequence[Events], rate: int) -> EventTable:
    bounds, features, _ = map(np.concatenate, zip(*events, strict=True))
    recording = np.repeat(np.arange(len(events)), [len(part.spans) for part in events])
    return EventTable(
        features, recording, bounds, all_overlaps(recordings, [part.spans / rate for part in events])
    )


def say_faults(recordings: Sequence[Recording], faults: Sequence[Sequence[str]], say: Reporter) -> None:
    pairs = zip(recordings, faults, strict=True)
    lines = [f"{recording.path}: {fault}." for recording, of_one in pairs for fault in of_one]
    for line in lines[:_FAULTS_SHOWN]:
        say(line)
    if len(lines) > _FAULTS_SHOWN:
        say("... `pondear inspect` lists the rest.")


def nuisances(front_end: FrontEnd, labels: int, seed: int, scheduler: str | None = None) -> Examples:
    """Makes examples of synthetic sounds that belong to no class."""
    features = _nuisance_features(front_end, _NUISANCES, seed, scheduler)
    return Examples.of_background(features, labels, Source.NUISANCE)


@lru_cache(maxsize=4)
def _nuisance_features(
    front_end: FrontEnd, count: int, seed: int, scheduler: str | None
) -> NDArray[np.int16]:
    tasks = (range(first, first + _NUISANCES_PER_TASK) for first in range(0, count, _NUISANCES_PER_TASK))
    done = run_all(partial(extraction.extract_nuisances, front_end, seed), tasks, scheduler=scheduler)
    return np.concatenate(list(done))

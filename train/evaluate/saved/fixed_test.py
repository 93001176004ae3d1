"""Tests a saved model on a fixed set of labelled data."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.errors import PondearError, some_of
from pondear.node_runtime.model.file import Model
from pondear.recordings.labels.names import column_key, text_key
from pondear.recordings.labels.records import AudioSet, FeatureTable, Recording
from pondear.recordings.parallel import progress, run_all, worth_sharing
from pondear.train.evaluate import field, scores
from pondear.train.evaluate.results import ModelRun, Results, combine, labels_for
from pondear.train.features import extraction, fingerprints
from pondear.train.features.corpus import EventTable, items_of
from pondear.train.features.fingerprints import Fingerprinter, Fingerprints
from pondear.train.features.items import all_overlaps
from pondear.train.fit import judging
from pondear.train.options import Options


class Scored(NamedTuple):
    results: Results
    measured: field.Measured | None
    summary: dict[str, Any]
    faults: list[list[str]]
    warning: str | None  # that the model was trained on some of the data


class _RecordingRun(NamedTuple):
    times: NDArray[np.float64]  # [events, 2], in seconds
    predictions: judging.Predictions
    was_trained_on: bool
    faults: list[str]


def score(
    models: Sequence[Model], data: AudioSet | FeatureTable, options: Options, scheduler: str | None
) -> list[Scored]:
    """Tests each model on all the data, and then on mixtures of the same excerpts."""
    for model in models:
        _check_kind(model, data)
    rate = max(model.front_end.rate if model.front_end else 0 for model in models)
    scored = []
    for model in models:
        results, trained_on, faults = run(model, data, options, scheduler)
        measured = field.measure(results, rate) if results.recordings else None
        summary = scores.summarise(results, measured)
        summary = {"model": model.id, "trained_on": _names(results, trained_on), **summary}
        warning = _warning(model, results, trained_on) if trained_on else None
        if warning:
            summary["notes"].insert(0, warning)
        elif trained_on is None:
            summary["notes"].append(
                f"Model {model.id} does not record what it was trained on. Make sure that DATA holds none of that."
            )
        scored.append(Scored(results, measured, summary, faults, warning))
    return scored


def _check_kind(model: Model, data: AudioSet | FeatureTable) -> None:
    if isinstance(data, AudioSet):
        model.require_front_end()
    elif model.front_end:
        raise PondearError("This model hears audio, and DATA is a table of features. Give it recordings.")


def _names(results: Results, trained_on: list[int] | None) -> list[str] | None:
    """Returns the recordings' paths, or the rows' numbers."""
    if trained_on is None:
        return None
    return [str(results.recordings[n].path if results.recordings else n + 1) for n in trained_on]


def _warning(model: Model, results: Results, trained_on: list[int]) -> str:
    if results.recordings:
        known = f"all or part of {len(trained_on):,} of these {len(results.recordings):,} recordings"
        names = [results.recordings[number].path.name for number in trained_on]
    else:
        known = f"{len(trained_on):,} of these {len(results.truth):,} rows"
        names = [str(number + 1) for number in trained_on]
    return (
        f"Warning: model {model.id} was trained on {known} ({some_of(names, scores.MOST_NAMED)}). "
        "That flatters its scores: test it on other data."
    )


def run(
    model: Model, data: AudioSet | FeatureTable, options: Options, scheduler: str | None
) -> tuple[Results, list[int] | None, list[list[str]]]:
    """Plays all the data to a model.

    It also returns the recordings or rows that the model was trained on, if its file says, and each recording's faults.
    """
    known, data, own = _stored_fingerprints(model), _spelled_as(model, data), labels_for(model.labels)
    labels = (*own, *(label for label in data.classes if label not in own))
    items, faults = items_of(data, labels), list[list[str]]()
    every = np.arange(len(items.label))
    if isinstance(data, FeatureTable):
        table = _model_columns(model, data)
        events = EventTable.of_rows(table.values)
        said = judging.judge(model, events, every)
        tested = ModelRun(model, every, every, np.zeros((len(every), 2)), said, events.shared)
        is_known = [known is not None and row in known.ids for row in fingerprints.row_ids(table)]
    else:
        jobs = None if worth_sharing([recording.path for recording in data.recordings]) else 1
        run_one = partial(_run_recording, model, known, options.channel)
        done = run_all(run_one, data.recordings, scheduler=scheduler, jobs=jobs)
        runs = progress(done, "Listening", len(data.recordings))
        times, parts, is_known, faults = map(list, zip(*runs, strict=True))
        recording = np.repeat(np.arange(len(times)), [len(each) for each in times])
        said = judging.Predictions(*map(np.concatenate, zip(*parts, strict=True)))
        tested = ModelRun(
            model, every, recording, np.concatenate(times), said, all_overlaps(data.recordings, times)
        )
    trained_on = np.flatnonzero(is_known).tolist() if known else None
    return combine([tested], data, options, labels, items), trained_on, faults


def _stored_fingerprints(model: Model) -> Fingerprints | None:
    try:
        return Fingerprints.from_json(model.evaluation["fingerprints"])
    except (LookupError, TypeError, ValueError):
        return None


def _spelled_as(model: Model, data: AudioSet | FeatureTable) -> AudioSet | FeatureTable:
    """Respells each label of the data that differs from the model's only in case, spacing or punctuation."""
    spelling = {label: _closest(label, model.labels) for label in data.classes}
    if isinstance(data, FeatureTable):
        return replace(data, labels=tuple(spelling[label] for label in data.labels))
    recordings = (
        replace(
            recording,
            label=recording.label and spelling[recording.label],
            further_labels=tuple(spelling[label] for label in recording.further_labels),
            absent=tuple(_closest(label, model.labels) for label in recording.absent),
            spans=tuple(span._replace(label=spelling[span.label]) for span in recording.spans),
        )
        for recording in data.recordings
    )
    return replace(data, recordings=tuple(recordings))


def _closest(label: str, known: Sequence[str]) -> str:
    """Finds the one known label that this is a spelling of: `Spring Peeper` is `spring-peeper`."""
    for key in text_key, column_key:
        matches = [name for name in known if key(name) == key(label)]
        if len(matches) == 1 and key(label):
            return matches[0]
    return label


def _run_recording(
    model: Model, known: Fingerprints | None, channel: int | None, recording: Recording
) -> _RecordingRun:
    front_end, faults = model.require_front_end(), list[str]()
    blocks = extraction.read_blocks(recording, front_end, channel, faults)
    if not known or known.ids & fingerprints.recording_ids(recording.path):
        return _RecordingRun(*judging.judge_audio(model, blocks), bool(known), faults)
    fingerprinter = Fingerprinter(front_end.rate, to_keep=False)
    times, said = judging.judge_audio(model, fingerprinter.watch(blocks))
    return _RecordingRun(times, said, known.has_sound(fingerprinter.marks), faults)


def _model_columns(model: Model, table: FeatureTable) -> FeatureTable:
    """Keeps only the model's columns of a table, in the model's order."""
    place = {column_key(name): index for index, name in enumerate(table.columns)}
    place |= {name: index for index, name in enumerate(table.columns)}
    wanted = model.scaling.columns
    found = [place.get(name, place.get(column_key(name))) for name in wanted]
    if not wanted or None in found:
        missing = ", ".join([name for name, index in zip(wanted, found, strict=True) if index is None][:5])
        raise PondearError(
            f"The table lacks columns of plain numbers that the model was trained on: {missing}."
        )
    return replace(table, columns=wanted, values=table.values[:, np.array(found)])

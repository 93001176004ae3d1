"""Tests a saved model on a fixed set of labelled data."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pondear.node_runtime.errors import PondearError, some_of
from pondear.node_runtime.model.binding import Stream
from pondear.node_runtime.model.file import Model
from pondear.recordings.audio import reader
from pondear.recordings.labels.names import column_key, text_key
from pondear.recordings.labels.records import AudioSet, FeatureTable, Recording
from pondear.recordings.parallel import progress, run_all, worth_sharing
from pondear.train.evaluate import field, scores, streaming
from pondear.train.evaluate.results import Results, Tests, judged_events, labels_for
from pondear.train.evaluate.streaming import Judged
from pondear.train.features import fingerprints
from pondear.train.features.corpus import EventTable, items_of
from pondear.train.features.fingerprints import Fingerprints, Marker
from pondear.train.features.items import overlaps, spans_of
from pondear.train.fit import judging
from pondear.train.options import Options


class Pass(NamedTuple):
    """One model's pass over all the data."""

    results: Results
    trained_on: list[int] | None  # the recordings or rows that the model knows; None if its file does not say
    faults: list[list[str]]  # of each recording: damage, clipping, too low a rate


class Scored(NamedTuple):
    results: Results
    measured: field.Measured | None
    summary: dict[str, Any]
    faults: list[list[str]]
    warning: str | None  # that the model was trained on some of the data


class _Run(NamedTuple):
    """What the core made of one recording, or of a whole table."""

    judged: Judged
    shared: sparse.csr_array  # [events, its items]
    was_trained_on: NDArray[np.bool_]  # for the recording, or for each row
    faults: list[str]


def score(
    models: Sequence[Model], data: AudioSet | FeatureTable, options: Options, scheduler: str | None
) -> list[Scored]:
    """Each model hears all the data, and then mixtures of the same excerpts."""
    for model in models:
        _check_kind(model, data)
    rate = max(model.front_end.rate if model.front_end else 0 for model in models)
    scored = []
    for model in models:
        results, trained_on, faults = run(model, data, options, scheduler)
        measured = None
        if results.recordings:
            tests = [(model, results.recordings)]
            measured = field.measure(tests, seed=options.seed, channel=options.channel, rate=rate)
        summary = scores.of_results(results, measured)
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
    else:
        _model_columns(model, data)


def _names(results: Results, trained_on: list[int] | None) -> list[str] | None:
    """The recordings' paths, or the rows' numbers."""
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


def run(model: Model, data: AudioSet | FeatureTable, options: Options, scheduler: str | None) -> Pass:
    known = _stored_fingerprints(model)
    data = _spelled_as(model, data)
    if isinstance(data, FeatureTable):
        runs, recording = [_run_table(model, known, data)], np.arange(len(data.labels))
    else:
        jobs = None if worth_sharing([recording.path for recording in data.recordings]) else 1
        run_one = partial(_run_recording, model, known, options.channel)
        done = run_all(run_one, data.recordings, scheduler=scheduler, jobs=jobs)
        runs = list(progress(done, "Listening", len(data.recordings)))
        recording = np.repeat(np.arange(len(runs)), [len(each.judged.times) for each in runs])

    times, beliefs, sent = map(np.concatenate, zip(*(each.judged for each in runs), strict=True))
    events = judged_events(model, 0, recording, times, beliefs, sent)
    shared = sparse.csr_array(sparse.block_diag([each.shared for each in runs]))
    item_beliefs = shared.T @ events.beliefs / (shared.sum(axis=0)[:, None] + 1e-12)
    own = labels_for(model.labels)
    labels = (*own, *(label for label in data.classes if label not in own))
    items = items_of(data, labels)
    tests = Tests(np.arange(len(items.label)), np.zeros(len(items.label), np.intp), item_beliefs)
    trained_on = np.flatnonzero(np.concatenate([each.was_trained_on for each in runs])).tolist()
    return Pass(
        Results(data, options, labels, items, [model], tests, events, shared),
        trained_on if known else None,
        [each.faults for each in runs] if isinstance(data, AudioSet) else [],
    )


def _stored_fingerprints(model: Model) -> Fingerprints | None:
    try:
        return Fingerprints.from_json(model.evaluation["fingerprints"])
    except (LookupError, TypeError, ValueError):
        return None


def _spelled_as(model: Model, data: AudioSet | FeatureTable) -> AudioSet | FeatureTable:
    """The data with the model's spelling of each label that differs only in case, spacing or punctuation."""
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
    """`Spring Peeper` is the model's `spring-peeper`, unless it could be two of them."""
    for key in text_key, column_key:
        matches = [name for name in known if key(name) == key(label)]
        if len(matches) == 1 and key(label):
            return matches[0]
    return label


def _run_recording(
    model: Model, known: Fingerprints | None, channel: int | None, recording: Recording
) -> _Run:
    front_end, stream, parts, faults = model.require_front_end(), Stream(model), [], list[str]()
    is_known = known is not None and not known.ids.isdisjoint(fingerprints.recording_ids(recording.path))
    marker = Marker(front_end.rate, to_keep=False) if known and not is_known else None
    blocks = reader.stream(
        recording.path,
        front_end.rate,
        channel=channel,
        notes=faults,
        high_hz=front_end.high_hz,
        note_clipping=True,
    )
    for block in blocks:
        if events := stream.push(block):
            parts.append(streaming.tabulate(model, events))
        if marker:
            marker.push(block)
    parts.append(streaming.tabulate(model, stream.flush()))
    judged = Judged(*map(np.concatenate, zip(*parts, strict=True)))
    if known and marker:
        is_known = known.has_sound(marker.finish())
    return _Run(judged, overlaps(spans_of(recording), judged.times), np.array([is_known]), faults)


def _model_columns(model: Model, table: FeatureTable) -> FeatureTable:
    """The table with the model's columns alone, in the model's order."""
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


def _run_table(model: Model, known: Fingerprints | None, table: FeatureTable) -> _Run:

    table, rows = _model_columns(model, table), np.arange(len(table.labels))
    shared = sparse.eye_array(len(rows), format="csr")
    said = judging.judge(
        model, EventTable(table.values, rows, np.zeros((len(rows), 2), np.int64), shared), rows
    )
    judged = Judged(np.zeros((len(rows), 2)), said.beliefs.astype(np.float32), said.sent)
    is_known = np.array([known is not None and row in known.ids for row in fingerprints.row_ids(table)])
    return _Run(judged, shared, is_known, [])

"""What a node would make of stored events: the core's own judgement, and from it one label for each item."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pondear.node_runtime.model.binding import Event, Stream
from pondear.node_runtime.model.file import Model
from pondear.recordings.results import events as core_events
from pondear.train.features.corpus import EventTable
from pondear.train.features.examples import NONE
from pondear.train.features.wildlife import Wildlife
from pondear.train.fit.folds import Indices
from pondear.train.fit.quantise import scale_inputs

_BELIEF_ONE = 32768


class Predictions(NamedTuple):
    """What the core made of some events. Both arrays are [events, labels]."""

    beliefs: NDArray[np.float64]  # under a softmax, each row sums to about 1
    sent: NDArray[np.bool_]  # whether the label would be transmitted


def wildlife_events(wildlife: Wildlife) -> EventTable:
    return EventTable(
        wildlife.features, wildlife.clip, wildlife.bounds, sparse.csr_array((len(wildlife.clip), 0))
    )


def rows_for(table: EventTable, recordings: Indices) -> Indices:
    """Returns all the events of these recordings, since each is judged in the light of those before it."""
    return np.flatnonzero(np.isin(table.recording, recordings))


def judge_audio(model: Model, blocks: Iterable[NDArray[np.int16]]) -> tuple[NDArray[np.float64], Predictions]:
    """Plays unbroken audio to a model. Returns each event's start and end in seconds, and the predictions."""
    front_end = model.require_front_end()
    events = core_events.find_events(front_end, blocks)
    judgement = core_events.judge(model, events)
    sent = np.zeros(judgement.beliefs.shape, bool)
    sent[judgement.event, judgement.label] = True
    return events.spans / front_end.rate, Predictions(judgement.beliefs / _BELIEF_ONE, sent)


def judge(model: Model, table: EventTable, rows: Indices) -> Predictions:
    """Judges stored events with the int8 core, as a node would that heard each recording from its start."""
    if model.front_end:
        return _each(model, table, rows, table.features[rows], Stream.judge)
    return _each(model, table, rows, scale_inputs(model.scaling, table.features[rows]), Stream.judge_inputs)


def judge_logits(model: Model, table: EventTable, rows: Indices, logits: NDArray[np.floating]) -> Predictions:
    """Judges stored events as the core would if its network had given these natural-logarithm logits."""
    if not model.decision.independent:
        logits = logits - logits.max(axis=1, keepdims=True)
    scores_q8 = np.rint(logits * 256 / np.log(2)).clip(-16384, 16384)
    return _each(model, table, rows, scores_q8.astype(np.int16), Stream.judge_scores)


def _each(
    model: Model,
    table: EventTable,
    rows: Indices,
    values: NDArray[np.number],
    judge_one: Callable[..., Event],
) -> Predictions:
    stream, beliefs = Stream(model), []
    fresh = np.diff(table.recording[rows], prepend=-1).astype(bool) & (model.front_end is not None)
    sent = np.zeros((len(rows), len(model.labels)), bool)
    for row, bounds, begins in zip(values, table.bounds[rows].tolist(), fresh.tolist(), strict=True):
        if begins:
            stream.flush()
        beliefs.append(judge_one(stream, row.tobytes(), *bounds).beliefs)
        if stream.accepted:
            sent[len(beliefs) - 1, list(stream.accepted)] = True
    return Predictions(np.frombuffer(b"".join(beliefs), np.uint16).reshape(sent.shape) / _BELIEF_ONE, sent)


def confidences(model: Model, beliefs: NDArray[np.float64]) -> NDArray[np.float64]:
    """Returns the beliefs that thresholds are compared with. A softmax sends only its likeliest, so the rest are 0."""
    is_likeliest = np.arange(beliefs.shape[1]) == beliefs.argmax(axis=1)[:, None]
    return beliefs if model.decision.independent else beliefs * is_likeliest


def item_means(shared: sparse.csr_array, values: NDArray[np.floating]) -> NDArray[np.float64]:
    """Averages the events' values over each item, by the seconds in `shared`. An item with no event gets zeros."""
    return np.asarray(shared.T @ values / (shared.sum(axis=0)[:, None] + 1e-12))


def forced_choice(beliefs: NDArray[np.float64], background: int) -> Indices:
    """Returns each item's likeliest class other than background, or NONE if it has no event."""
    return np.where(
        beliefs.any(axis=1),
        np.where(np.arange(beliefs.shape[1]) == background, -1, beliefs).argmax(axis=1),
        NONE,
    )


def truths(
    table: EventTable, rows: Indices, labels: Indices, items: Indices, classes: int
) -> NDArray[np.bool_]:
    """Marks the labels, [events, classes], of the `items` that each event overlaps. `labels` is of all items."""
    event, item = table.shared[rows][:, items].nonzero()
    marked = np.zeros((len(rows), classes), bool)
    marked[event, labels[items[item]]] = True
    return marked

"""Runs audio through a model's core, and keeps of each event only what scoring needs."""

from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.model.binding import Event, Stream
from pondear.node_runtime.model.file import Model

_BELIEF_ONE = 32768


class Judged(NamedTuple):
    times: NDArray[np.float64]  # [events, 2], in seconds
    beliefs: NDArray[np.float32]  # [events, the model's labels]
    sent: NDArray[np.bool_]  # [events, the model's labels]


def tabulate(model: Model, events: list[Event]) -> Judged:
    """The core gives an event once for each label that it sends. Here it has one row."""
    rows = [list(same) for _, same in groupby(events, lambda event: (event.start, event.end))]
    sent = np.zeros((len(rows), len(model.labels)), bool)
    for number, row in enumerate(rows):
        sent[number, [event.label for event in row if event.accepted]] = True
    bounds = np.array([(row[0].start, row[0].end) for row in rows], float).reshape(-1, 2)
    beliefs = np.frombuffer(b"".join(row[0].beliefs for row in rows), np.uint16).reshape(sent.shape)
    return Judged(
        bounds / model.require_front_end().rate, np.asarray(beliefs / _BELIEF_ONE, np.float32), sent
    )


def judge(model: Model, samples: NDArray[np.int16]) -> Judged:
    stream = Stream(model)
    return tabulate(model, stream.push(samples) + stream.flush())

"""A recording's events with their features: finding them, storing them, and judging them in bulk."""

import struct
import zlib
from collections.abc import Iterable
from ctypes import byref, c_size_t, c_void_p
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model import versions
from pondear.node_runtime.model.binding import Stream, feature_count, library
from pondear.node_runtime.model.file import Model
from pondear.node_runtime.model.front_end import FrontEnd

_VERSION = 1
_HEAD = struct.Struct("<BHI")  # the version, and how many features and events follow


class Events(NamedTuple):
    """The events of one recording, in order, whatever a model makes of them."""

    spans: NDArray[np.int64]  # [event, 2]: its start and end, in samples at the front end's rate
    features: NDArray[np.int16]  # [event, feature]
    audible: NDArray[np.bool_]  # an event that holds only rounding noise gets no label

    def pack(self, level: int = 1) -> bytes:
        """Compresses without loss, or at zlib's level 0 not at all. docs/formats.md gives the layout."""
        count, width = self.features.shape
        planes = np.ascontiguousarray(self.features, "<i2").view(np.uint8).T  # like bytes lie together
        parts = self.spans.astype("<i8").tobytes(), self.audible.tobytes(), planes.tobytes()
        return _HEAD.pack(_VERSION, width, count) + zlib.compress(b"".join(parts), level)

    @classmethod
    def unpack(cls, packed: bytes) -> "Events":
        try:
            version, width, count = _HEAD.unpack_from(packed)
            if version > _VERSION:
                raise PondearError("These features were stored by a newer pondear. Upgrade pondear.")
            data = np.frombuffer(zlib.decompress(packed[_HEAD.size :]), np.uint8)
            spans, audible, planes = data[: 16 * count], data[16 * count : 17 * count], data[17 * count :]
            features = np.ascontiguousarray(planes.reshape(2 * width, count).T)
        except (struct.error, zlib.error, ValueError) as error:
            raise PondearError("Stored features are damaged. Restore the database from a copy.") from error
        return cls(spans.view("<i8").reshape(count, 2), features.view("<i2"), audible.view(np.bool_))


class Judgement(NamedTuple):
    """The accepted labels, in the order in which a node sends them, and what was believed of every event."""

    event: NDArray[np.int32]  # the row of its event
    label: NDArray[np.uint8]  # an index into the model's labels
    confidence: NDArray[np.uint8]  # 255 is certainty
    beliefs: NDArray[np.uint16]  # [event, class], of 32,768


def front_end_key(front_end: FrontEnd) -> str:
    """Names a front end in 16 hex digits. Models whose keys are equal can judge each other's events."""
    return versions.digest(versions.identifying(front_end))


def blank_events(count: int, width: int) -> Events:
    return Events(
        np.empty((count, 2), np.int64), np.empty((count, width), np.int16), np.empty(count, np.bool_)
    )


def find_events(front_end: FrontEnd, blocks: Iterable[NDArray[np.int16]]) -> Events:
    """Runs unbroken audio at the front end's rate through the core."""
    stream, width = Stream(front_end), feature_count(front_end)

    def closed_by(samples: NDArray[np.int16]) -> Events:
        room = blank_events(len(samples) // front_end.hop + 2, width)
        count = library().pondear_list_events(
            byref(stream.node),
            *_addresses(samples),
            c_size_t(len(samples)),
            *_addresses(room.spans, room.features, room.audible),
        )
        return Events(room.spans[:count].copy(), room.features[:count].copy(), room.audible[:count].copy())

    parts = [closed_by(np.ascontiguousarray(block, np.int16)) for block in blocks if len(block)]
    parts.append(closed_by(np.zeros(0, np.int16)))
    return Events(*map(np.concatenate, zip(*parts, strict=True)))


def judge(model: Model, events: Events, stream: Stream | None = None) -> Judgement:
    """Labels a recording's events with the integers of a node that had heard it.

    For many short recordings it is quicker to pass one `stream` of the model, which is left as new.
    """
    count, classes = len(events.spans), len(model.labels)
    if not count:
        events = blank_events(0, model.network.inputs)
    if events.features.shape != (count, model.network.inputs) or len(events.audible) != count:
        raise PondearError("These features are of another front end. Survey the recordings with this model.")
    spans = np.ascontiguousarray(events.spans, np.int64)
    features = np.ascontiguousarray(events.features, np.int16)
    audible = np.ascontiguousarray(events.audible, np.bool_)
    beliefs, labels = np.empty((count, classes), np.uint16), np.empty((count * classes, 3), np.int32)
    stream = stream or Stream(model)
    arrays = _addresses(spans, features, audible, beliefs, labels)
    accepted = library().pondear_judge_events(byref(stream.node), c_size_t(count), *arrays)
    stream.flush()
    event, label, confidence = labels[:accepted].T
    return Judgement(event.copy(), label.astype(np.uint8), confidence.astype(np.uint8), beliefs)


def _addresses(*arrays: NDArray[Any]) -> list[c_void_p]:
    return [c_void_p(array.ctypes.data) for array in arrays]

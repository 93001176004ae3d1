"""Reads the events of a reference recording, or of a clip whose features the survey has not stored."""

from pathlib import Path

import numpy as np

from pondear.node_runtime.clip_tag import clip_tag
from pondear.node_runtime.model.front_end import FrontEnd
from pondear.recordings.audio import reader
from pondear.recordings.results.events import Events, find_events

_LONGEST_S = 300.0  # that is read of a recording


def events_of_file(front_end: FrontEnd, path: Path) -> Events:
    """Finds the events of a recording. Of one of pondear's own clips it keeps only those of the call."""
    events = find_events(front_end, [reader.read(path, front_end.rate, end=_LONGEST_S)])
    kept = events.audible
    if tag := clip_tag(reader.probe(path).comment):
        starts, ends = events.spans.T / front_end.rate
        shared = np.minimum(ends, tag.end) - np.maximum(starts, tag.start)
        kept = kept & (shared >= np.minimum(ends - starts, tag.end - tag.start) / 2)
    return Events._make(part[kept] for part in events)

"""The species of each site and night, as labelled and as a node would have reported them."""

from collections import Counter, defaultdict
from datetime import UTC, date
from typing import NamedTuple

import numpy as np

from pondear.database.nights import night_of
from pondear.recordings.labels.records import Recording
from pondear.train.evaluate.results import Results

_Key = tuple[str, date | None]


class SiteNight(NamedTuple):
    site: str  # or empty
    night: date | None
    recordings: int
    found: list[str]  # labelled, and transmitted at least once
    missed: list[str]
    false: list[str]  # transmitted, and labelled nowhere in these recordings


def site_nights(results: Results) -> list[SiteNight]:
    """Lists each site and night's species, from the first repeat. It is empty if no recording has a site or time."""
    keys = [_key(recording) for recording in results.recordings]
    if not any(site or night for site, night in keys):
        return []
    labelled: dict[_Key, set[int]] = defaultdict(set)
    for recording, label in np.unique(np.c_[results.items.recording, results.items.label], axis=0).tolist():
        if label < results.background:
            labelled[keys[recording]].add(label)

    in_first_repeat = results.events.model < len(results.models) // results.repeats
    event, labels = np.nonzero(results.events.sent & results.checkable & in_first_repeat[:, None])
    sent: dict[_Key, set[int]] = defaultdict(set)
    for recording, label in np.unique(np.c_[results.events.recording[event], labels], axis=0).tolist():
        sent[keys[recording]].add(label)

    def names(labels: set[int]) -> list[str]:
        return [results.labels[label] for label in sorted(labels)]

    rows = []
    for key, count in Counter(keys).items():
        truth, said = labelled[key], sent[key]
        rows.append(SiteNight(*key, count, names(truth & said), names(truth - said), names(said - truth)))
    return sorted(rows, key=lambda row: (not row.site, row.site, row.night or date.max))


def _key(recording: Recording) -> _Key:
    """Returns a recording's site, and its night by the recorder's own clock."""
    if recording.start is None:
        return recording.site or "", None
    on_its_clock = recording.start.replace(tzinfo=UTC).timestamp()
    return recording.site or "", date.fromordinal(night_of(on_its_clock, UTC))

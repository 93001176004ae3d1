"""One pass over the training data, for its fingerprints and for what is wrong with its files."""

from functools import partial
from typing import NamedTuple

from pondear.recordings.audio import reader
from pondear.recordings.labels.records import AudioSet, FeatureTable, Recording
from pondear.recordings.parallel import progress, run_all, worth_sharing
from pondear.train.evaluate.saved import fingerprints
from pondear.train.evaluate.saved.fingerprints import Fingerprints, Marker, Marks


class Scan(NamedTuple):
    fingerprints: Fingerprints
    faults: list[list[str]]  # of each recording: damage, clipping


def scan(data: AudioSet | FeatureTable, channel: int | None, scheduler: str | None) -> Scan:
    if isinstance(data, FeatureTable):
        return Scan(fingerprints.gather(fingerprints.row_ids(data)), [])
    recordings = data.recordings
    jobs = None if worth_sharing([recording.path for recording in recordings]) else 1
    done = run_all(partial(_scan_one, channel), recordings, scheduler=scheduler, jobs=jobs)
    ids, marks, faults = zip(*progress(done, "Fingerprinting", len(recordings)), strict=True)
    return Scan(fingerprints.gather(set().union(*ids), marks), list(faults))


def _scan_one(channel: int | None, recording: Recording) -> tuple[set[bytes], Marks, list[str]]:
    marker, faults = Marker(fingerprints.RATE, to_keep=True), list[str]()
    for block in reader.stream(
        recording.path, fingerprints.RATE, channel=channel, notes=faults, note_clipping=True
    ):
        marker.push(block)
    return fingerprints.recording_ids(recording.path), marker.finish(), faults

"""The built-in wildlife."""

from dataclasses import replace

import numpy as np
import pytest

from pondear.models.wildlife import FREE_LICENCES, clips
from pondear.recordings.audio import reader
from pondear.recordings.results.events import find_events
from pondear.train.features import wildlife
from pondear.train.features.presets import PRESETS, default_front_ends

CHORUS = PRESETS["chorus"].front_end(16000)


@pytest.mark.parametrize("name", default_front_ends())
def test_the_stored_rows_are_what_the_core_makes_of_a_clip_today(data, name):
    front_end = default_front_ends()[name]
    stored = wildlife.load(front_end, [])
    clip = next(clip for clip in clips(data, "train") if clip.subject == stored.subjects[stored.subject[0]])
    fresh = find_events(front_end, [reader.read(clip.path, front_end.rate)]).features
    assert stored.exact
    assert (
        np.median(abs(stored.features[stored.clip == 0] - fresh) / (stored.features.std(axis=0) + 1)) < 0.15
    )


def test_only_free_clips_of_the_training_part_are_in_it(data):
    free = [clip for clip in clips(data, "train") if clip.licence in FREE_LICENCES]
    stored = wildlife.load(CHORUS, [])
    assert set(stored.subjects) == {clip.subject for clip in free} and stored.as_recorded.sum() == len(free)
    credits = (wildlife.FOLDER / "CREDITS.md").read_text(encoding="utf-8")
    assert all(clip.credit in credits for clip in free)


def test_the_rows_of_another_front_end_are_not_taken_as_exact():
    for change in {"bands": 40}, {"hangover_s": 1.0}, {"coefficients": 12}, {"gate_lag": 4}:
        assert not wildlife.load(replace(CHORUS, **change), []).exact
    assert wildlife.load(replace(CHORUS, blocks=("mean",)), []) is None


def test_a_subject_that_is_a_class_is_not_background():
    kept = wildlife.load(CHORUS, ["gryllus-campestris", "American_Robin"])
    left_out = set(kept.subjects) - {kept.subjects[subject] for subject in kept.subject}
    assert left_out == {"Grylluscampestris", "Bird - American Robin"}

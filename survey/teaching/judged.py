"""The clips that people have judged, as rows of a season and answers for a model's species."""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondear.database import verdicts
from pondear.database.models import respelt
from pondear.database.verdicts import Verdict
from pondear.node_runtime.model.file import BACKGROUND, Model
from pondear.survey.findings import Finding, finding_of
from pondear.survey.teaching.season import Rows, SeasonEvents


class JudgedEvents(NamedTuple):
    verdict: Verdict  # the first on it
    finding: Finding
    rows: Rows  # none if its recording has no stored features, as with a node's clip


def judged_in(db: sqlite3.Connection, season: SeasonEvents) -> list[JudgedEvents]:
    """Lists the judged clips whose sound counts at a site, in the order in which they were first judged."""
    by_clip = defaultdict(list)
    for verdict in verdicts.standing(db):
        if verdict.site is not None:
            by_clip[verdict.stretch].append(verdict)
    return [
        JudgedEvents(said[0], finding_of(said), season.rows_in(sound, start or 0, end or 0))
        for (sound, start, end, _), said in by_clip.items()
    ]


def rows_of(clips: Sequence[JudgedEvents]) -> Rows:
    return np.concatenate([np.zeros(0, np.intp), *(clip.rows for clip in clips)])


def species_of(db: sqlite3.Connection, model: Model) -> dict[str, int]:
    """Returns the index of each of a model's species, by its name in the database."""
    return {label: place for place, label in enumerate(respelt(db, model.labels)) if label != BACKGROUND}


def answers_of(
    findings: Sequence[Finding], labels: Sequence[str]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Returns two arrays of [clips, labels]: whether each was heard, and whether it was heard or ruled out."""
    shape = len(findings), len(labels)
    heard = np.array([label in each.heard for each in findings for label in labels], bool)
    ruled_out = np.array([each.rules_out(label) for each in findings for label in labels], bool)
    return heard.reshape(shape), (heard | ruled_out).reshape(shape)

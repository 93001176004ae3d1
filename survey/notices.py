"""Tells the user of recordings that belong to no night, of estimated dates, and of recordings that overlap."""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Iterator

from pondear.database.nodes.clocks import drifting_spans
from pondear.database.recordings import overlapping_sites, undated
from pondear.database.sites import sites
from pondear.node_runtime.errors import some_of
from pondear.recordings.audio.recorders import NEVER_SET, NO_TIME

_WORDINGS = {
    NO_TIME: "have no time in their name or header, so they belong to no night: {}. "
    "If you know when one began, name it as 20260412_213000.wav.",
    NEVER_SET: "are from a recorder whose clock was never set, so they belong to no night: {}. "
    "If you know when one began, give the difference under clock_error in sites.csv.",
}
_ESTIMATED = (
    "has nights that are only estimates. Its node heard no chime, so it is taken to have started when it was "
    "exported. If node.uf2 was copied to it later, give that delay as a negative clock_error in sites.csv."
)


def estimated_sites(db: sqlite3.Connection) -> list[str]:
    """Names the sites at which a node's times have no bound on their error."""
    return [
        site.name for site in sites(db) if any(span[2] == math.inf for span in drifting_spans(db, site.id))
    ]


def notices(db: sqlite3.Connection) -> Iterator[str]:
    by_problem = defaultdict(list)
    for each in undated(db):
        by_problem[each.problem].append(each.file)
    for problem, files in by_problem.items():
        yield f"{len(files):,} file(s) {_WORDINGS[problem].format(some_of(files))} undated.csv lists them."
    for site in estimated_sites(db):
        yield f"{site} {_ESTIMATED}"
    for site in overlapping_sites(db):
        yield (
            f"{site} has different recordings of the same time, which is counted once. "
            "If they are from different places, put each place's in a folder of its own, below CARDS."
        )

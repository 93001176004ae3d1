"""What a user must know of the recordings in a survey: those that belong to no night, and other doubts."""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

NO_TIME, NEVER_SET = "no time", "clock never set"
_MOST_NAMED = 10
_WORDINGS = {
    NO_TIME: "have no time in their name or header",
    NEVER_SET: "are from a recorder whose clock was never set",
}
_SLACK_S = 5  # by which one recorder's files may overlap


class Undated(NamedTuple):
    site: str
    file: str
    problem: str
    minutes: float
    detections: int


def undated(db: sqlite3.Connection) -> list[Undated]:
    rows = db.execute(
        """SELECT nodes.name, path, problem, seconds, (SELECT count(*) FROM detections WHERE boot = -recordings.id)
        FROM recordings JOIN nodes ON nodes.id = node WHERE clock ISNULL ORDER BY nodes.name, path"""
    )
    return [
        Undated(site, os.fsdecode(path), problem, round(seconds / 60, 3), detections)
        for site, path, problem, seconds, detections in rows
    ]


def notices(db: sqlite3.Connection) -> Iterator[str]:
    by_problem = defaultdict(list)
    for each in undated(db):
        by_problem[each.problem].append(each.file)
    for problem, files in by_problem.items():
        more = f" and {len(files) - _MOST_NAMED:,} more, listed in undated.csv" if files[_MOST_NAMED:] else ""
        yield (
            f"{len(files):,} file(s) {_WORDINGS[problem]}, so they belong to no night: "
            f"{', '.join(files[:_MOST_NAMED])}{more}. If you know when one began, name it as 20260412_213000.wav."
        )
    overlapping = f"""SELECT DISTINCT nodes.name FROM nodes JOIN (
            SELECT node, began, lag(began + seconds) OVER (PARTITION BY node ORDER BY began) AS reach
            FROM recordings WHERE clock NOTNULL AND seconds > 0
        ) ON nodes.id = node WHERE began < reach - {_SLACK_S} ORDER BY 1"""
    for (site,) in db.execute(overlapping):
        yield (
            f"{site} has different recordings of the same time, which is counted once. "
            "If they are from different places, put each place's in a folder of its own, below CARDS."
        )
    models = db.execute("SELECT model, count(*) FROM recordings WHERE seconds > 0 GROUP BY model").fetchall()
    if len(models) > 1:
        counts = ", ".join(f"{count:,} by {model}" for model, count in models)
        yield f"The files were classified by different models: {counts}. Give all the cards again to use one."

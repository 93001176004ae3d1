"""Reads single detections, of cards and nodes alike, where and when they count."""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from pondear.database.models import class_labels, classes_of
from pondear.database.sites import id_list

# The view `site_detections` has the same rows, but its times are sums, which no index can find.
_OF_NODES = """SELECT time - clock_error_s, class, duration, confidence, count, NULL, NULL, NULL
    FROM nodes CROSS JOIN detections INDEXED BY detections_by_node ON node = nodes.id
    WHERE site = :site AND class IN ({classes}) AND dated
    AND time >= max(:start, first) + clock_error_s AND time < min(:end, beyond) + clock_error_s"""
_OF_CARDS = """SELECT placings.start + found.start, class, found.end - found.start, confidence, 1,
    recording, found.start, found.end
    FROM placings INDEXED BY placings_by_site CROSS JOIN recording_detections AS found USING (classification)
    WHERE site = :site AND class IN ({classes}) AND placings.start < :end
    AND placings.start >= :start - (SELECT max(seconds) FROM placings WHERE site = :site)
    AND found.start BETWEEN :start - placings.start - 1 AND :end - placings.start + 1
    AND placings.start + found.start >= :start AND placings.start + found.start < :end
    AND found.end <= seconds + 0.001"""


class SiteDetection(NamedTuple):
    time: float
    label: str
    duration: float | None
    confidence: float | None  # None for a LoRaWAN count
    detections: int
    recording: int | None  # None for a node's, as are the fields below
    start: float | None  # seconds into the file
    end: float | None


def detection_rows(
    db: sqlite3.Connection, site: int, start: float, end: float, classes: Iterable[int]
) -> list[sqlite3.Row]:
    """Reads the rows behind `detections_at`, which have a class's id in place of its label."""
    query = f"{_OF_NODES} UNION ALL {_OF_CARDS} ORDER BY 1, 2, 3, 4".format(classes=id_list(classes))
    return db.execute(query, {"site": site, "start": start, "end": end}).fetchall()


def detections_at(
    db: sqlite3.Connection, site: int, start: float, end: float, label: str | None = None
) -> list[SiteDetection]:
    """Lists a site's dated detections that begin from `start` up to `end`, in order of time."""
    labels = class_labels(db) if label is None else classes_of(db, label)
    rows = detection_rows(db, site, start, end, labels)
    return [SiteDetection(time, labels[class_id], *rest) for time, class_id, *rest in rows]

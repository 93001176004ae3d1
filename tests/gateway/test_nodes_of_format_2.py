"""What a gateway of 0.2.0 had imported and ordered goes on counting after its migration."""

import sqlite3
from contextlib import closing
from pathlib import Path

from pondear.database import migrations
from pondear.database.file import opened
from pondear.database.nodes.orders import Credentials, orders
from pondear.database.nodes.packets import Arrival, store
from pondear.node_runtime.wire.packets import decode
from pondear.node_runtime.wire.sender import CallCount, Sender

NOW, MODEL = 1_777_600_000, "a1b2c3d4e5f60718"
ROWS = f"""
INSERT INTO settings VALUES ('timezone', 'UTC');
INSERT INTO models VALUES ('{MODEL}', '["toad"]');
INSERT INTO classes VALUES (1, '{MODEL[:8]}', 0, 'toad');
INSERT INTO nodes (id, address, name, link, model, seen) VALUES (1, 'EUI 01', 'north', 'ChirpStack', 'a1b2c', {NOW});
INSERT INTO boots (id, node, short, number, expected, latest)
    VALUES (1, 1, 1, 9, 1, {NOW}), (2, 1, 0, 7000001, 3, {NOW});
INSERT INTO detections VALUES (2, 0, 1, 1, {NOW - 30}, 1, 1, 0.9, 1), (2, 1, 1, 1, {NOW - 20}, 1, 1, 0.9, 1),
    (2, 2, 1, 1, {NOW - 10}, 1, 1, 0.9, 1);
INSERT INTO imported VALUES (2, 0, 1, 1), (2, 1, 1, 0), (2, 2, 1, 0);
INSERT INTO orders VALUES (1, 5, '{MODEL}', x'abcd', {NOW}, 'waiting', '', 0);
PRAGMA user_version = 2;
"""


def test_a_late_count_takes_only_the_logged_detections_that_none_took_before(path, table):
    scripts = [Path(migrations.__file__).with_name(f"v{version}.sql").read_text() for version in (1, 2)]
    with closing(sqlite3.connect(path)) as db:
        db.executescript("".join([*scripts, ROWS]))
    frame = Sender(MODEL, 1, 9, 1).pack([CallCount(0, 40, 5, 0)], 40, short=True)
    with opened(path, writing=True) as db:
        store(db, [Arrival("EUI 01", "north", "ChirpStack", NOW, frame, decode(frame))])
        assert [order.credentials for order in orders(db)] == [Credentials(b"\xab\xcd")]
    assert sorted(row["count"] for row in table()) == ["1", "1", "1", "3"]
    assert not table("gaps")

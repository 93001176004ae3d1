"""What users stored with a release must open, and mean the same, in every later one. Never regenerate these files."""

import io
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pondear.database import file as database
from pondear.database import models as labels
from pondear.database.nodes.packets import Arrival, store
from pondear.node_runtime.clock import Clock
from pondear.node_runtime.model.binding import Stream
from pondear.node_runtime.model.file import load_model
from pondear.node_runtime.storage.outbox import Outbox
from pondear.node_runtime.storage.store import QueueStore
from pondear.node_runtime.storage.table import write_csv
from pondear.node_runtime.wire.packets import decode
from pondear.node_runtime.wire.sender import DetectedEvent, Health
from pondear.web import downloads
from pondear.web.app import create_app
from pondear.web.dashboard import season
from pondear.web.selection import Selection

HERE = Path(__file__).parent


def test_a_version_1_model_keeps_its_id_and_its_integers():
    model, n = load_model(HERE / "model-1.pondear"), np.arange(48000)
    stream = Stream(model)
    events = (
        stream.push(((n * n // 7 % 251 - 125) * (1 + 40 * (n // 4000 % 4 == 2))).astype(np.int16))
        + stream.flush()
    )
    found = [(*e[:3], round(255 * e.confidence), np.frombuffer(e.logits, np.int8).tolist()) for e in events]
    assert model.id == "bac925c32fae1bb6"
    assert found == [
        (0, 4224, 1, 201, [-16, 26, -11]),
        (7808, 13056, 1, 227, [-19, 29, 15]),
        (23808, 29312, 1, 219, [-29, 25, 22]),
        (39808, 45184, 1, 217, [-13, 24, 17]),
    ]


@pytest.fixture
def outbox(tmp_path, make_model):
    """A node with another model, started on a queue of two runs. The first sent some records over LoRaWAN."""
    folder = shutil.copytree(HERE / "queue-1", tmp_path / "state")
    with (
        closing(QueueStore(folder, 10**6)) as kept,
        closing(Outbox(kept, Clock(16000), "north-pond", make_model(seed=1), 0)) as outbox,
    ):
        yield outbox


def test_a_version_1_queue_gives_what_was_not_sent(outbox):
    assert outbox.queued == 3
    unsent = []
    while entries := outbox.peek(100):
        unsent += [(entry.run.boot, entry.sequence, entry.run.model, entry.record) for entry in entries]
        outbox.settle(len(entries))
    assert unsent == [
        (1828383692, 3, "bac925c32fae1bb6", DetectedEvent(320000, 328000, 0, 1.0)),
        (2859325414, 0, "1daa8d84dcc6eb69", DetectedEvent(80000, 88000, 0, 0.8)),
        (2859325414, 1, "1daa8d84dcc6eb69", Health(160000, 1, 2, 3, 4, 5, 600, flags=16, floor_db=58)),
    ]


def test_a_version_1_log_keeps_its_times_and_labels():
    detections, heartbeats = io.StringIO(), io.StringIO()
    write_csv(HERE / "queue-1", detections, Clock(1))
    write_csv(HERE / "queue-1", heartbeats, Clock(1), heartbeats=True)
    first, second = "north-pond,1828383692,{},bac925c32fae1bb6", "north-pond,2859325414,{},1daa8d84dcc6eb69"
    assert detections.getvalue().splitlines()[1:] == [
        "2026-04-30T23:00:01.000+00:00,yes,peeper,0.8,1.0,1.5," + first.format(0),
        "2026-04-30T23:00:03.000+00:00,yes,toad,0.6,3.0,3.5," + first.format(1),
        "2026-04-30T23:00:20.000+00:00,yes,peeper,1.0,20.0,20.5," + first.format(3),
        "2026-04-30T23:01:05.000+00:00,no,rã,0.8,5.0,5.5," + second.format(0),
    ]
    assert heartbeats.getvalue().splitlines()[1:] == [
        "2026-04-30T23:00:10.000+00:00,yes,,-61,3,0,0,0,0," + first.format(2) + ",10.0,600,,",
        "2026-04-30T23:01:10.000+00:00,no,clock_unset,-58,1,2,3,4,5," + second.format(1) + ",10.0,600,,",
    ]


@pytest.fixture
def db(tmp_path):
    """A gateway's database with a gap, a LoRaWAN count, and an undated detection by an unknown model."""
    with closing(sqlite3.connect(tmp_path / "gateway.sqlite")) as restored:
        restored.executescript((HERE / "gateway-1.sql").read_text(encoding="utf-8"))
    with database.opened(tmp_path / "gateway.sqlite", writing=True) as db:
        yield db


def table(db, name):
    return "".join(downloads.csv_text(name, Selection(db)))


def test_a_version_1_database_gives_the_same_tables(db, tmp_path):
    stored = (HERE / "gateway-1.txt").read_text(encoding="utf-8").split("\n\n")
    for name, text in zip(("detections", "nights", "heartbeats", "gaps"), stored, strict=True):
        expected = [line.split(",") for line in text.splitlines()]
        columns = len(expected[0])  # later ones are added at the end
        assert [line.split(",")[:columns] for line in table(db, name).splitlines()] == expected
    browser = create_app(season(tmp_path / "gateway.sqlite")).test_client()
    assert "south-pond" in browser.get("/nodes").text
    assert "peeper" in browser.get("/").text


def test_a_version_1_database_goes_on_receiving(db):
    def arrive(digits):
        payload = bytes.fromhex(digits)
        return store(db, [Arrival("north-pond", "north-pond", "MQTT", 1777590100, payload, decode(payload))])

    header = "10 bac925c3 00000007 {:08x} 003e80 00000030d400 000000000000"
    assert arrive(header.format(0) + " 00000009c400 001f40 00 cc") == 0  # a repeat
    assert arrive(header.format(2) + " 0000000ea600 001f40 00 cc") == 1
    assert table(db, "gaps").splitlines()[1:] == []
    assert "2026-04-30,north-pond,peeper,2," in table(db, "nights")

    labels.add_models(db, [replace(load_model(HERE / "model-1.pondear"), labels=("rã", "toad", "bullfrog"))])
    assert ",north-pond,rã," in table(db, "detections")

"""A queue and a gateway's database of format 2, and the messages that carry a model. Never regenerate these."""

import hashlib
import hmac
import io
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from pondear.database.file import opened
from pondear.database.nodes.logs import import_logs
from pondear.gateway import pi_logs
from pondear.gateway.updates import OrderDispatcher
from pondear.node_runtime.clock import Clock
from pondear.node_runtime.model.file import load_model
from pondear.node_runtime.settings import NodeSettings
from pondear.node_runtime.storage.models import ModelStore, current_model
from pondear.node_runtime.storage.outbox import Outbox
from pondear.node_runtime.storage.store import QueueStore
from pondear.node_runtime.storage.table import write_csv
from pondear.node_runtime.uplinks.updater import Updater
from pondear.node_runtime.wire.keys import SHARED, Key
from pondear.node_runtime.wire.orders import decode_message, encode_message
from pondear.node_runtime.wire.sender import DetectedEvent, Health
from pondear.web.downloads import csv_text
from pondear.web.selection import Selection

HERE = Path(__file__).parent
OLD, NEW = "bac925c32fae1bb6", "1daa8d84dcc6eb69"
KEY, SERIAL = bytes(range(32)), (1777590000000).to_bytes(8)


def test_a_queue_gives_its_received_model_and_what_was_not_sent(tmp_path):
    folder = shutil.copytree(HERE / "queue-2", tmp_path / "state")
    model = current_model(NodeSettings(state=folder), load_model(HERE / "model-1.pondear"))
    assert (model.id, model.labels[0]) == (NEW, "rã")
    unsent = []
    with (
        closing(QueueStore(folder, 10**6)) as kept,
        closing(Outbox(kept, Clock(16000), "north-pond", model, 0, "board")) as outbox,
    ):
        outbox.resume_once()
        while entries := outbox.peek(100):
            unsent += [(entry.run.boot, entry.sequence, entry.run.model, entry.record) for entry in entries]
            outbox.settle(len(entries))
    assert unsent == [
        (138416378, 1, OLD, Health(160000, 3, interval_s=600, floor_db=61, battery_mv=3700, listened_s=10)),
        (138416378, 2, NEW, DetectedEvent(320000, 328000, 0, 1.0)),
    ]


def test_a_log_keeps_its_times_labels_and_frames():
    text = io.StringIO()
    write_csv(HERE / "queue-2", text, Clock(1), both=True)
    assert text.getvalue().splitlines()[1:] == [
        f"2026-04-30T23:00:01.000+00:00,yes,peeper,0.8,1.0,1.5,north-pond,138416378,0,{OLD},,,,,,,,,,,",
        f"2026-04-30T23:00:10.000+00:00,yes,,,10.0,,north-pond,138416378,1,{OLD},,-61,3,0,0,0,0,600,10,3700,"
        f"{3143773900:08x}@10.0",
        f"2026-04-30T23:00:20.000+00:00,yes,rã,1.0,20.0,20.5,north-pond,138416378,2,{NEW},,,,,,,,,,,",
    ]


@pytest.fixture
def db(tmp_path):
    """A node that corrected the gateway's clock and has an order waiting, and a LoRaWAN node's imported log."""
    with closing(sqlite3.connect(tmp_path / "gateway.sqlite")) as restored:
        restored.executescript((HERE / "gateway-2.sql").read_text(encoding="utf-8"))
    with opened(tmp_path / "gateway.sqlite", writing=True) as db:
        yield db


def table(db, name, columns):
    return [
        ",".join(line.split(",")[:columns])
        for line in "".join(csv_text(name, Selection(db))).splitlines()[1:]
    ]


def test_a_database_gives_the_same_tables_and_doubles_no_import(db):
    assert import_logs(db, pi_logs.read([HERE / "queue-2"]), 1.8e9)[0].new == 0
    assert table(db, "detections", 9) == [
        "2026-04-30T19:00:01.000-04:00,2026-04-30,east-pond,toad,0.600,0.500,1,exact,bac925c3",
        "2026-04-30T19:00:01.000-04:00,2026-04-30,radio-pond,peeper,0.800,0.500,1,exact,bac925c3",
        "2026-04-30T19:00:20.000-04:00,2026-04-30,radio-pond,rã,1.000,0.500,1,exact,1daa8d84",
    ]
    assert table(db, "heartbeats", 13) == [
        "2026-04-30T19:10:00.000-04:00,east-pond,,-58,0,0,0,0,0,600,exact,3700,600",
        "2026-04-30T19:00:10.000-04:00,radio-pond,,-61,3,0,0,0,0,600,exact,3700,10",
    ]
    assert table(db, "gaps", 4) == ["east-pond,2026-04-30T19:00:01.000-04:00,2026-04-30T19:10:00.000-04:00,1"]
    assert "east-pond,2026-04-30,peeper,not heard,FALSE,0,10" in table(db, "presence", 7)


def test_a_waiting_order_is_carried_out_with_the_bytes_that_the_manual_gives(db, tmp_path):
    dispatcher, updater = (
        OrderDispatcher(db),
        Updater(ModelStore(tmp_path, OLD), "east-pond", Key(SHARED, KEY)),
    )
    ((node, message),) = dispatcher.due(0)
    said = []
    while message:
        answer = updater.hear(message, 4000)
        if updater.offered:
            updater.taken()
        answer = answer or updater.news()
        said += [encode_message(message), encode_message(answer)]
        message = dispatcher.answer(node, decode_message(said[-1]), 0)
    (file,) = db.execute("SELECT content FROM model_files").fetchone()
    order, nonce = SERIAL + len(file).to_bytes(4) + hashlib.sha256(file).digest(), said[1][10:]
    secret = hmac.digest(KEY, b"pondear order" + order + b"east-pond", "sha256")
    assert said[:5] + said[-1:] == [
        b"\x13\0" + order + bytes(48),
        b"\x13\1" + SERIAL + nonce,
        b"\x13\0" + order + nonce + hmac.digest(secret, b"proof" + nonce, "sha256"),
        b"\x13\2" + SERIAL + bytes(4) + (4000).to_bytes(2),
        b"\x13\3" + SERIAL + bytes(4) + file[:4000],
        b"\x13\4" + SERIAL + b"\0" + SERIAL + hmac.digest(secret, b"result\0" + SERIAL, "sha256"),
    ]
    assert ModelStore(tmp_path, OLD).latest().model.id == NEW

import csv
import io
import os
import shutil

import pytest

from pondear.database import file as database
from pondear.database import models as labels
from pondear.database.intake import set_nodes_zone
from pondear.database.nodes.packets import Arrival, store
from pondear.node_runtime.wire.packets import decode
from pondear.web.downloads import csv_text
from pondear.web.selection import Query, Selection


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    """No test can see the effect of a real sync. Those that make syncs fail replace this one."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "gateway.sqlite"


@pytest.fixture(scope="session")
def model(make_model):
    return make_model()


@pytest.fixture(scope="session")
def new_database(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("database") / "new.sqlite"
    with database.opened(path, writing=True) as db:
        set_nodes_zone(db, "America/Manaus")
        labels.add_models(db, [model])
    return path


@pytest.fixture
def db(path, new_database):
    """A database that knows `model`, in a zone four hours behind UTC."""
    shutil.copy(new_database, path)
    with database.opened(path, writing=True) as db:
        db.execute("PRAGMA synchronous = OFF")
        yield db


@pytest.fixture
def arrive(db):
    def arrive(payload, received, node="pond"):
        return store(db, [Arrival(node, node, "MQTT", received, payload, decode(payload))])

    return arrive


@pytest.fixture
def table(path):
    """The rows of a CSV download, as dictionaries."""

    def read(name="detections", node="", species="", **nights):
        with database.opened(path) as db:
            text = "".join(csv_text(name, Selection(db, Query([node], [species], **nights))))
        return list(csv.DictReader(io.StringIO(text)))

    return read

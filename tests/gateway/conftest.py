import csv
import io
import time
from contextlib import closing

import pytest

from pondear.gateway import database, labels, nights
from pondear.gateway.downloads import write_csv
from pondear.gateway.selection import Selection
from pondear.gateway.store import Arrival, store
from pondear.node_runtime.wire.packets import decode


@pytest.fixture
def path(tmp_path):
    return tmp_path / "gateway.sqlite"


@pytest.fixture(scope="session")
def model(make_model):
    return make_model()


@pytest.fixture
def db(path, model):
    """A database that knows `model`, in a zone four hours behind UTC."""
    with closing(database.connect(path, writing=True)) as db:
        db.execute("PRAGMA synchronous = OFF")
        nights.choose_zone(db, "America/Manaus")
        labels.add_models(db, [model])
        yield db


@pytest.fixture
def arrive(db):
    def arrive(payload, received, node="pond"):
        return store(db, [Arrival(node, node, "MQTT", received, payload, decode(payload))])

    return arrive


@pytest.fixture
def table(path):
    """The rows of a CSV download, as dictionaries."""

    def read(name="detections", **chosen):
        text = io.StringIO()
        with database.reading(path) as db:
            write_csv(name, Selection(db, **chosen), text)
        return list(csv.DictReader(io.StringIO(text.getvalue())))

    return read


@pytest.fixture(scope="session")
def until():
    def wait(condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, "it did not happen in time"
            time.sleep(0.01)
        return result

    return wait

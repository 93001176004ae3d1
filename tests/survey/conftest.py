import csv
import runpy
from datetime import date, datetime
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from pondear import api
from pondear.database.file import opened
from pondear.database.intake import Intake, set_nodes_zone
from pondear.database.models import add_models, class_id
from pondear.database.totals.listening import Stretch
from pondear.database.totals.writing import Totals
from pondear.survey.presence import presences


class Pond:
    """A node whose records go straight into a database. Times are seconds from 20:00 on 30 April 2026."""

    dusk = datetime.fromisoformat("2026-04-30T20:00-04:00").timestamp()
    night = date(2026, 4, 30).toordinal()

    def __init__(self, db, model, node=1):
        self.db, self.model, self.node, self._sequence = db, model, node, 0
        add_models(db, [model])
        db.execute("INSERT OR IGNORE INTO nodes (id, address, name) VALUES (?1, ?1, 'pond ' || ?1)", (node,))
        (self.site,) = db.execute("SELECT site FROM nodes WHERE id = ?", (node,)).fetchone()

    def _insert(self, table, **values):
        self._sequence += 1
        values = {"boot": self.node, "sequence": self._sequence, "node": self.node, "dated": 1} | values
        query = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
        self.db.execute(query, list(values.values()))
        return values["boot"], values["sequence"]

    def hears(self, label, *seconds, confidence=0.99, duration=4.0, count=1):
        kind, totals = class_id(self.db, self.model.id[:8], self.model.labels.index(label)), Intake(self.db)
        for time in (self.dusk + second for second in seconds):
            row = {"class": kind, "duration": duration, "confidence": confidence, "count": count}
            self._insert("detections", time=time, **row)
            totals.add(self.node, kind, time, True, duration, count, confidence)
        totals.save()

    def beats(self, second, **figures):
        usual = {"flags": 0, "dropped_s": 0, "interval_s": 600, "model": self.model.id[:8]}
        key = self._insert("heartbeats", time=self.dusk + second, **usual | figures)
        totals = Intake(self.db)
        totals.add_heartbeat(self.node, *key)
        totals.save()

    def listens(self, start, end):
        totals = Totals(self.db)
        totals.add_effort(self.site, [Stretch(self.dusk + start, self.dusk + end, 1, self.model.id[:8])])
        totals.save()

    def presence(self, label, nights_later=0):
        night = self.night + nights_later
        (row,) = presences(self.db, [self.site], [label], night, night)
        return row


@pytest.fixture(scope="session")
def model(make_model):
    return make_model()


@pytest.fixture(scope="session")
def benchmark():
    """Loads a script in benchmarks/ by its name."""
    folder = Path(__file__).parents[2] / "benchmarks"
    return cache(lambda name: SimpleNamespace(**runpy.run_path(str(folder / f"{name}.py"))))


@pytest.fixture
def db(tmp_path):
    with opened(tmp_path / "pondear.sqlite", writing=True) as db:
        db.execute("PRAGMA synchronous = OFF")
        set_nodes_zone(db, "America/Manaus")
        yield db


@pytest.fixture
def make_pond(db, model):
    return lambda node=1, model=model: Pond(db, model, node)


@pytest.fixture
def pond(make_pond):
    return make_pond()


@cache
def synthetic_calls(seconds, seed):
    rng, time = np.random.default_rng(seed), np.arange(seconds * 16000) / 16000
    pitch = rng.uniform(500, 5000, 100)[time.astype(int) % 100]
    samples = 8000 * np.sin(2 * np.pi * pitch * time) * (time % 2 > 1.6) + rng.normal(0, 50, len(time))
    return samples.astype(np.int16)


@pytest.fixture
def record(tmp_path, write_pcm16):
    """Writes a recording below `tmp_path`: a synthetic call every other second, or digital silence."""

    def write(name, seconds=12, seed=0, silent_from=None):
        samples = synthetic_calls(seconds, seed).copy()
        if silent_from is not None:
            samples[silent_from * 16000 :] = 0
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        return write_pcm16(tmp_path / name, samples)

    return write


class Surveyor:
    """Runs `survey` on folders below `tmp_path` into `out`, and keeps what the last run said."""

    def __init__(self, root, model):
        self.root, self.model, self.out, self.said = root, model, root / "out", ""

    def __call__(self, *cards, timezone="America/Manaus", **options):
        return self.again([self.root / card for card in cards or ["cards"]], timezone=timezone, **options)

    def again(self, paths=(), model=None, **options):
        messages = []
        done = api.survey(model or self.model, paths, self.out, report=messages.append, **options)
        self.said = "\n".join(messages)
        return done

    def best_clip(self, label, site=None):
        with api.open_survey(self.out) as survey:
            rows = (row for row in survey.presences() if row.label == label and site in (None, row.site))
            return survey.evidence(next(row for row in rows if row.detections))[0]

    def judge(self, label, species, site=None):
        """Says which species are in the best clip of the first presence of `label`."""
        clip = self.best_clip(label, site)
        with api.open_survey(self.out) as survey:
            survey.judge(clip, species)

    def rows(self, name="presence.csv"):
        with (self.out / name).open(encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def edit(self, folder, /, **cells):
        """Changes a folder's row in sites.csv."""
        rows = [row | cells if row["folder"] == folder else row for row in self.rows("sites.csv")]
        with (self.out / "sites.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])

    def confirmed(self):
        rows = (row for row in self.rows() if (row["status"], row["checked"]) == ("present", "TRUE"))
        return [(row["site"], row["night"], row["label"]) for row in rows]

    def detections(self):
        return sum(int(row["detections"]) for row in self.rows())

    def minutes(self):
        listened = (row for row in self.rows() if row["status"] != "not listened")
        return {(row["site"], row["night"]): float(row["minutes_listened"]) for row in listened}


@pytest.fixture
def survey(tmp_path, model):
    return Surveyor(tmp_path, model)

import sqlite3
from contextlib import closing
from datetime import date

import pytest

from pondear.api import PondearError
from pondear.gateway.database.backup import back_up
from pondear.node_runtime.wire.sender import DetectedEvent, Sender


def test_a_backup_holds_what_is_still_in_the_log_and_only_old_backups_go(path, model, arrive, tmp_path):
    arrive(Sender(model.id, 16000, 1).pack([DetectedEvent(0, 1, 0, 0.9)] * 3, 0), 1.8e9)
    folder = tmp_path / "back[up]s"
    folder.mkdir()
    kept = ["gateway-2020-01-03.sqlite", "gateway-before-upgrade-2020-01-01.sqlite", "gateway-mine.sqlite"]
    for name in (
        *kept,
        "gateway-2020-01-01.sqlite",
        "gateway-2020-01-02.sqlite",
        ".7.gateway-2020-01-04.sqlite",
    ):
        (folder / name).touch()
    copy = back_up(path, folder, keep=2)
    assert {file.name for file in folder.iterdir()} == {*kept, f"gateway-{date.today()}.sqlite"}
    with closing(sqlite3.connect(copy)) as db:
        assert db.execute("SELECT count(*) FROM heard").fetchone() == (3,)


def test_a_damaged_database_replaces_no_backup(tmp_path):
    path = tmp_path / "gateway.sqlite"
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE numbers AS SELECT randomblob(20000)")
    sound = back_up(path, tmp_path / "backups").read_bytes()
    path.write_bytes(sound[:4096] + b"\xff" * (len(sound) - 4096))
    with pytest.raises(PondearError, match=r"damaged|Earlier backups are kept"):
        back_up(path, tmp_path / "backups", keep=1)
    assert [file.read_bytes() for file in (tmp_path / "backups").iterdir()] == [sound]

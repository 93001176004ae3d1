"""Only pondear's own, unedited output is replaced."""

import errno
import hashlib
import json
import os
import subprocess
from pathlib import Path
from unittest.mock import Mock

import pytest

from pondear.node_runtime import files
from pondear.node_runtime.errors import PondearError, error_message
from pondear.node_runtime.outputs import LEDGER, OutputFile, Outputs


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, text, kind="results", **options):
    with Outputs(kind, **options).text(path) as file:
        file.write(text)


def export(overwrite=False, **files):
    with Outputs("export", overwrite=overwrite).folder("out", editable=["settings"]) as draft:
        for name, text in files.items():
            (draft / name).write_text(text)


def write_all(**files):
    Outputs("results").write_all([OutputFile(Path("out", n), text.encode(), n) for n, text in files.items()])


def visible(folder):
    return {path.name: path.read_text() for path in Path(folder).glob("[!.]*")}


def test_our_own_output_is_replaced_even_after_its_folder_has_moved():
    write("a/b.csv", "1")
    Path("a").rename("moved")
    Outputs("results").check("moved/b.csv", None)
    write("moved/b.csv", "2")
    assert visible("moved") == {"b.csv": "2"}


@pytest.mark.parametrize("owner", ["the user", "edited", "another kind", "damaged ledger"])
def test_any_other_file_stays_until_overwrite_is_given(owner):
    if owner != "the user":
        write("a.csv", "ours", kind="report" if owner == "another kind" else "results")
    if owner in ("the user", "edited"):
        Path("a.csv").write_text("mine")
    if owner == "damaged ledger":
        Path(LEDGER).write_bytes(b'\xff\n7\n["a.csv", "results"')
    before = visible(".")
    for attempt in (lambda: Outputs("results").check("a.csv"), lambda: write("a.csv", "new")):
        with pytest.raises(PondearError, match=r"a\.csv .*--overwrite"):
            attempt()
    assert visible(".") == before
    write("a.csv", "new", overwrite=True)
    write("a.csv", "newer")
    assert visible(".") == {"a.csv": "newer"}


def test_an_edit_during_the_work_is_kept():
    write("a.csv", "1")
    with pytest.raises(PondearError), Outputs("results").text("a.csv") as file:
        file.write("2")
        Path("a.csv").write_text("mine")
    assert visible(".") == {"a.csv": "mine"}


def test_nothing_is_lost_with_an_empty_file_an_equal_one_or_a_device():
    Path("empty").touch()
    Path("equal").write_text("1")
    for path in ("empty", "equal", os.devnull):
        write(path, "1")
    assert visible(".") == {"empty": "1", "equal": "1"}


def test_a_format_that_proves_itself_needs_no_ledger():
    options = {"is_intact": lambda path: path.read_text().isdigit()}
    Path("model").write_text("1")
    write("model", "2", **options)
    assert list(Path().iterdir()) == [Path("model")]
    Path("model").write_text("edited")
    with pytest.raises(PondearError):
        write("model", "3", **options)


def test_a_place_that_cannot_be_written_fails_the_check():
    Path("file").touch()
    with pytest.raises(NotADirectoryError):
        Outputs("results").check("file/deeper/a.csv")
    with pytest.raises(IsADirectoryError):
        Outputs("results", overwrite=True).check(".")


@pytest.mark.parametrize("is_first_run", [True, False])
@pytest.mark.parametrize("step", range(5))
@pytest.mark.parametrize("file_is_moved", [True, False])
def test_a_run_that_dies_at_any_step_can_be_repeated(monkeypatch, is_first_run, step, file_is_moved):
    def run(text):
        write("out/single", text)
        export(a=text, b=text)
        write_all(c=text, d=text)

    steps, real = iter(range(100)), Path.replace

    def replace(partial, path):
        dies = next(steps) == step
        if file_is_moved or not dies:
            real(partial, path)
        if dies:
            raise KeyboardInterrupt

    if not is_first_run:
        run("1")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", replace)
        run("2")
    run("3")
    assert visible("out") == dict.fromkeys(["single", "a", "b", "c", "d"], "3")


def test_many_files_wait_for_the_disk_once_and_for_old_content_that_is_given_up(monkeypatch):
    monkeypatch.setattr(os, "fsync", waits := Mock())
    for b, expected in (("1", 1), ("1", 0), ("2", 2)):
        waits.reset_mock()
        write_all(a="1", b=b, c="1")
        assert (visible("out"), waits.call_count) == ({"a": "1", "b": b, "c": "1"}, expected)


def test_an_edit_before_or_while_many_files_are_written_is_kept(monkeypatch):
    write_all(a="1", b="1")
    with monkeypatch.context() as patch, pytest.raises(PondearError, match="b would be replaced"):
        patch.setattr(os, "fsync", lambda _: Path("out/b").write_text("mine"))
        write_all(a="2", b="2")
    with pytest.raises(PondearError, match="b would be replaced"):
        write_all(a="3", b="3")
    assert visible("out") == {"a": "2", "b": "mine"}


def test_a_folder_loses_only_stale_files_of_its_own():
    write("out/single", "1", kind="export")
    export(model="1", settings="1", stale="1", adopted="1")
    for name in ("settings", "adopted", "notes"):
        Path("out", name).write_text("mine")
    export(model="2", settings="2")
    expected = {"single": "1", "model": "2", "settings": "mine", "adopted": "mine", "notes": "mine"}
    assert visible("out") == expected
    with pytest.raises(PondearError, match=r"notes .*--overwrite"):
        export(model="3", settings="3", notes="3")
    assert visible("out") == expected
    export(overwrite=True, model="3", settings="3", notes="3")
    assert visible("out") == expected | {"model": "3", "notes": "3"}


def test_an_export_of_the_first_release_is_ours_and_its_list_cannot_reach_outside():
    Path("out").mkdir()
    names = ("model", "stale", "../outside")
    for name in names:
        Path("out", name).write_text("1")
    digest = hashlib.sha256(b"1").hexdigest()
    Path("out/.pondear-export.json").write_text(json.dumps(dict.fromkeys(names, digest)))
    export(model="2")
    assert visible("out") == {"model": "2"} and Path("outside").exists()


def test_a_full_disk_is_named_by_its_file():
    with pytest.raises(OSError) as full, Outputs("results").text("out/a.csv"):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))  # as a write does, with no name
    assert error_message(full.value).startswith(f"{Path('out/a.csv').resolve()}: the disk is full.")
    assert not list(Path("out").iterdir())


def test_what_a_killed_run_left_is_cleared_and_a_running_ones_is_not():
    with subprocess.Popen(["true"]) as dead:
        kept = {f".{os.getppid()}.a.csv", f".{dead.pid}.notes.txt"}
    for name in (*kept, f".{dead.pid}.a.csv"):
        Path(name).write_text("half")
    write("a.csv", "whole")
    assert {path.name for path in Path().iterdir()} == {*kept, "a.csv", LEDGER}


def test_a_file_that_windows_holds_open_is_named_and_kept(monkeypatch):
    write("a.csv", "old")
    monkeypatch.setattr(files, "_WINDOWS", True)
    monkeypatch.setattr(files, "_SCAN_WAITS_S", (0,))
    monkeypatch.setattr(os, "replace", Mock(side_effect=PermissionError(errno.EACCES, "Access is denied")))
    with pytest.raises(OSError) as held:
        write("a.csv", "new")
    assert "a.csv: it is open in another program" in error_message(held.value)
    assert Path("a.csv").read_text() == "old" and len(list(Path().iterdir())) == 2


@pytest.mark.parametrize("path", ["aux.pondear", "CON.csv", "out/com1", "nul/a.csv"])
def test_a_name_that_windows_takes_for_a_device_is_refused_there(monkeypatch, path):
    monkeypatch.setattr(files, "_WINDOWS", True)
    Path("aux.pondear").symlink_to(os.devnull)  # as Windows has it
    for attempt in (Outputs("results").check, lambda path: write(path, "1")):
        with pytest.raises(PondearError, match="Windows reserves the name"):
            attempt(path)
    with pytest.raises(PondearError, match="Windows reserves the name"), Outputs("export").folder(path):
        pass
    Outputs("results").check("auxiliary.csv", "NUL")

"""Which model is exported, where to, and what happens to the files that are there."""

import subprocess
import sys
from pathlib import Path

import pytest

from pondear.api import PondearError, export


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_only_model_is_taken_and_none_is_guessed(make_model):
    with pytest.raises(PondearError, match=r"no \.pondear file"):
        export(None, "c")
    make_model().save("frogs.pondear")
    assert export(None, "onnx") == Path("frogs.onnx")
    assert make_model().id in (export(None, "c") / "pondear_model.h").read_text()
    make_model(seed=1).save("toads.pondear")
    with pytest.raises(PondearError, match=r"frogs\.pondear, toads\.pondear"):
        export(None, "c")


def test_the_command_prints_the_path_or_the_cause(make_model):
    make_model(inputs=22).save("table.pondear")

    def pondear(*arguments):
        return subprocess.run(
            [sys.executable, "-m", "pondear", "export", *arguments], capture_output=True, text=True
        )

    assert pondear("--target", "C", "-o", "node").stdout == "node\n"
    for arguments, cause in (
        (["--target", "rpi"], "no front end"),
        (["--target", "arduino"], "no front end"),
        (["--target", "c", "--host", "pi@pond"], "--target rpi"),
    ):
        done = pondear(*arguments)
        assert done.returncode == 1 and cause in done.stderr and "Traceback" not in done.stderr
    assert sorted(path.name for path in Path().iterdir()) == ["node", "table.pondear"]


@pytest.mark.parametrize("target", ["c", "onnx", "tflite"])
def test_the_model_file_is_never_overwritten(make_model, target):
    make_model(["pondear export", "toad"]).save("frogs.pondear")
    before = Path("frogs.pondear").read_bytes()
    with pytest.raises(PondearError, match="-o"):
        export("frogs.pondear", target, "frogs.pondear")
    assert Path("frogs.pondear").read_bytes() == before


def test_a_users_file_in_the_way_stops_the_export(make_model):
    Path("README.md").write_text("my thesis")
    with pytest.raises(PondearError, match=r"README\.md"):
        export(make_model(), "c", ".")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"README.md": "my thesis"}


def test_exporting_again_keeps_the_users_example(make_model):
    folder = export(make_model(), "c")
    (folder / "example.c").write_text("mine")
    export(make_model(seed=1), "c")
    assert (folder / "example.c").read_text() == "mine"
    assert make_model(seed=1).id in (folder / "pondear_model.h").read_text()


@pytest.mark.parametrize("target", ["c", "arduino", "onnx", "tflite"])
def test_an_edited_file_is_replaced_only_on_request(make_model, target):
    export(make_model(seed=1), target)
    path = export(make_model(), target)
    file = path / "README.md" if path.is_dir() else path
    exported = file.read_bytes()
    file.write_bytes(exported + b"mine")
    with pytest.raises(PondearError, match="--overwrite"):
        export(make_model(), target)
    assert file.read_bytes().endswith(b"mine")
    export(make_model(), target, overwrite=True)
    assert file.read_bytes() == exported

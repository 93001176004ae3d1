import json

import numpy as np
import pytest

from pondear import api


@pytest.fixture
def marked(tmp_path, save, calls):
    save(tmp_path / "a.wav", calls(6))
    save(tmp_path / "b.wav", np.clip(4 * calls(6, 44100, seed=1), -1, 1), 44100)
    (tmp_path / "c.wav").touch()
    rows = [f"a.wav,{second + 0.5},{second + 0.8},toad,north" for second in (1, 3, 5)]
    rows += ["a.wav,1.5,1.7,toad,north", "b.wav,,,[red]frog,north", "c.wav,,,toad,south"]
    (tmp_path / "labels.csv").write_text("\n".join(["file,start,end,label,group", *rows]))
    return tmp_path


def test_it_counts_what_training_would_get(marked):
    found = api.inspect(marked)
    assert (found["recordings"], found["groups"], found["minutes"]) == (2, 1, 0.2)
    assert found["rates"] == {"16000": 1, "44100": 1}
    assert found["classes"]["toad"] == {"recordings": 1, "groups": 1, "minutes": 0.015, "events": 3}
    assert found["classes"]["[red]frog"]["events"] >= 6
    assert list(found["clipped"]) == [str(marked / "b.wav")]
    assert [(item["file"], item["why"][:11]) for item in found["skipped"]] == [
        (str(marked / "c.wav"), "it is empty")
    ]
    assert api.inspect(marked, complete=True)["classes"]["background"]["minutes"] == 0.085


def test_the_command_prints_it(run, marked):
    assert json.loads(run("inspect", marked, "--json").stdout) == api.inspect(marked)
    text = run("inspect", marked).stdout
    assert ["toad", "1", "1", "0.01", "3"] in map(str.split, text.splitlines())
    for part in ("[red]frog", "44,100 Hz (1)", "c.wav: it is empty", "of its samples", "fewer than 5 groups"):
        assert part in text


def test_a_real_table(run, data):
    text = run("inspect", data / "anuran", "--label", "Species", "--group", "RecordID").stdout
    assert text.startswith("7,195 rows in 60 groups.")
    assert ["AdenomeraAndre", "672", "8"] in map(str.split, text.splitlines())


def test_it_shows_several_labels_and_absences(tmp_path, save, calls, run):
    for seed, folder in enumerate(["toad", "toad,frog", "-frog", "noise"]):
        save(tmp_path / folder / "a.wav", calls(seed=seed))
    classes = api.inspect(tmp_path)["classes"]
    assert {name: (c["recordings"], c["with_others"], c["absent_from"]) for name, c in classes.items()} == {
        "frog": (1, 1, 1),
        "noise": (1, 0, 0),
        "toad": (2, 1, 0),
    }
    text = run("inspect", tmp_path).stdout
    assert "with others absent from" in text and 'call it "background"' in text

"""A stored model keeps its id while the format gains fields, and the id covers every field."""

import json
from dataclasses import dataclass, field, fields, replace
from pathlib import Path

import numpy as np
import pytest

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model import file, versions
from pondear.node_runtime.model.binding import Stream
from pondear.node_runtime.model.file import Decision, load_model, parse_model
from pondear.node_runtime.model.front_end import FrontEnd

VERSION_1 = Path(__file__).parents[2] / "stored" / "model-1.pondear"


def heard(model):
    time = np.arange(6 * 16000) / 16000
    noise = np.random.default_rng(0).normal(0, 30, len(time)) * (1.5 + np.sin(5 * time))
    sound = noise + 3000 * np.sin(2 * np.pi * 2000 * time) * np.exp(-6 * (time % 1.5))
    stream = Stream(model)
    return stream.push(np.r_[sound / 100, sound, noise].astype(np.int16)) + stream.flush()


def test_a_version_1_model_saved_again_is_the_same_model_with_every_field(tmp_path):
    old = load_model(VERSION_1)
    old.save(tmp_path / "again.pondear")
    document, again = (
        json.loads((tmp_path / "again.pondear").read_text()),
        load_model(tmp_path / "again.pondear"),
    )
    assert (document["version"], document["id"]) == (2, json.loads(VERSION_1.read_text())["id"])
    assert list(document["front_end"]) == [member.name for member in fields(FrontEnd)]
    assert again == old and heard(again) == heard(old)


@pytest.mark.parametrize(("name", "value"), versions.implied_values(FrontEnd).items())
def test_each_constant_of_the_front_end_reaches_the_core_and_the_id(name, value):
    old = load_model(VERSION_1)
    new = replace(old, front_end=replace(old.front_end, **{name: 4 * value}))
    assert new.id != old.id and heard(new) != heard(old)


def test_the_half_life_reaches_the_core_and_the_id():
    old = load_model(VERSION_1)
    new = replace(old, decision=replace(old.decision, half_life_s=0.2))
    assert new.id != old.id and heard(new) != heard(old)


def test_a_field_added_later_leaves_stored_models_alone(monkeypatch):
    @dataclass(frozen=True)
    class Later(Decision):
        added: int = 7
        retuned: int = field(default=2, metadata={versions.IMPLIED: 1})

    Later.__name__ = "Decision"
    monkeypatch.setattr(file, "Decision", Later)
    model = load_model(VERSION_1)
    assert (model.id, model.decision.added, model.decision.retuned) == ("bac925c32fae1bb6", 7, 1)


def test_a_field_of_a_later_release_is_passed_over_unless_the_id_depends_on_it():
    document = json.loads(VERSION_1.read_text()) | {"version": 2}
    document["decision"]["added"] = 7
    assert parse_model(json.dumps(document).encode()) == load_model(VERSION_1)
    with pytest.raises(PondearError, match=r"sets 'decision\.added'.*Upgrade pondear"):
        parse_model(json.dumps(document | {"id": "0" * 16}).encode())

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from pondear.commands import build_app
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.binding import Stream
from pondear.node_runtime.model.file import Decision, load_model, parse_model
from pondear.node_runtime.model.front_end import FrontEnd
from pondear.node_runtime.model.versions import digest, implied_values

VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**40), 2**40)
    | st.integers(-2, 70)
    | st.floats()
    | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def stored(make_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "a.pondear"
    make_model().save(path)
    return path.read_bytes()


@given(st.lists(st.text(min_size=1), min_size=2, max_size=4, unique=True))
def test_any_labels_come_back(make_model, tmp_path_factory, labels):
    model, path = make_model(labels, inputs=3), tmp_path_factory.getbasetemp() / "labels.pondear"
    model.save(path)
    assert load_model(path) == model and load_model(path).id == model.id


def test_the_id_follows_what_a_node_transmits(make_model):
    model = make_model()
    others = (
        replace(model, labels=model.labels[::-1]),
        model.with_thresholds({"toad": 0.5}),
        make_model(seed=1),
    )
    assert len({model.id, *(other.id for other in others)}) == 4
    assert replace(model, evaluation={"accuracy": 1}).id == model.id


@given(st.data())
def test_a_cut_or_flipped_file_is_refused_or_the_same(stored, data):
    place = data.draw(st.integers(0, len(stored) - 1))
    for damaged in (
        stored[:place],
        stored[:place] + bytes([data.draw(st.integers(0, 255))]) + stored[place + 1 :],
    ):
        try:
            assert parse_model(damaged) == parse_model(stored)
        except PondearError as error:
            assert "The file" in str(error)


@settings(max_examples=400)
@given(st.data())
def test_any_member_with_any_value_is_refused_or_runs(stored, data):
    document = json.loads(stored)
    part = data.draw(
        st.sampled_from([document, *(v for v in document.values() if isinstance(v, dict) and v)])
    )
    part[data.draw(st.sampled_from(sorted(part)))] = data.draw(VALUES)
    content = {key: document[key] for key in ("labels", "front_end", "scaling", "network", "decision")}
    for name, kind in (("front_end", FrontEnd), ("decision", Decision)):
        if isinstance(content[name], dict):
            implied = json.loads(json.dumps(implied_values(kind))).items()
            content[name] = dict(item for item in content[name].items() if item not in list(implied))
    document["id"] = digest(content)
    try:
        model = parse_model(json.dumps(document).encode())
        stream = Stream(model)
        found = stream.push(np.random.default_rng(0).integers(-3000, 3000, 5000, np.int16)) + stream.flush()
    except PondearError:
        return
    assert found and all(event.label < len(model.labels) for event in found)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"", "not a pondear model"),
        (b"[" * 100_000, "not a pondear model"),
        (b'{"format": "pondear model", "version": 3}', "Upgrade pondear"),
        (b'{"format": "pondear model", "version": 1}', "damaged"),
    ],
    ids=["empty", "nested", "newer", "hollow"],
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(PondearError, match=cause):
        parse_model(text)


def test_an_interrupted_save_leaves_the_old_file(make_model, tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    make_model().save(tmp_path / "a.pondear")
    monkeypatch.setattr("os.fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        make_model(seed=1).save(tmp_path / "a.pondear")
    assert load_model(tmp_path / "a.pondear") == make_model()
    assert [path.name for path in tmp_path.iterdir()] == ["a.pondear"]


def test_saving_replaces_a_model_and_nothing_else(make_model, tmp_path):
    path = tmp_path / "a.pondear"
    path.write_text("field notes")
    with pytest.raises(PondearError, match="--overwrite"):
        make_model().save(path)
    assert path.read_text() == "field notes"
    make_model().save(path, overwrite=True)
    make_model(seed=1).save(path)
    assert load_model(path) == make_model(seed=1)


@pytest.mark.parametrize(("threshold", "expected"), [(0, 7), (0.2, None), (0.5, 3), (0.89, 3), (1, 1)])
def test_the_stored_false_labels_follow_a_new_threshold(make_model, threshold, expected):
    table = {"threshold": [0.3, 0.5, 0.9], "false_labels_per_hour": [5, 3, 1]}
    figures = {"false_labels_per_hour": 7, "trade_off": table}
    model = replace(make_model(), evaluation={"classes": {"toad": figures}})
    changed = model.with_thresholds({"toad": threshold, "peeper": 0.5})
    assert changed.evaluation["classes"]["toad"]["false_labels_per_hour"] == expected
    assert figures["false_labels_per_hour"] == 7


def test_a_threshold_is_set_in_the_file_without_training(make_model, tmp_path):
    make_model().save(tmp_path / "a.pondear")
    done = CliRunner().invoke(
        build_app(["thresholds"]), ["thresholds", str(tmp_path / "a.pondear"), "Toad=0.75"]
    )
    assert "0.75  toad" in done.stdout
    assert load_model(tmp_path / "a.pondear") == make_model().with_thresholds({"toad": 0.75})

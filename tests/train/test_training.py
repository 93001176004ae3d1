"""Training and evaluation from end to end, on synthetic data."""

import json
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from scipy.signal import chirp
from typer.testing import CliRunner

from pondear import api
from pondear.commands import build_app
from pondear.node_runtime.model.binding import Stream
from pondear.recordings.audio import reader
from pondear.recordings.labels.records import FeatureTable
from pondear.train import demo_pond
from pondear.train.evaluate import cross_validation, scores
from pondear.train.features import corpus as corpus_module
from pondear.train.features.corpus import Corpus
from pondear.train.features.examples import Source
from pondear.train.fit import fitting, inner_folds, judging, mislabelled
from pondear.train.fit.descent import Schedule
from pondear.train.trainer import open_corpus

RATE = 16000
STEPS = None
BRIEF = Schedule(20, noise=0.2, dropout=0.25, input_dropout=0.15, unmarked=0.05, independent=True)


@pytest.fixture(scope="module")
def pond(tmp_path_factory):
    return open_corpus(demo_pond.write_pond(tmp_path_factory.mktemp("pond"), recordings=5), rate=RATE)


@pytest.fixture(scope="module")
def feature_set(pond):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(corpus_module, "_NUISANCES", 900)  # this model must ignore every kind
        return pond.feature_set()


@pytest.fixture(scope="module")
def model(pond, feature_set):
    return fitting.fit(feature_set, np.arange(20), pond.options).model


def transmitted(model, sound):
    stream = Stream(model)
    found = stream.push(np.rint(sound).clip(-32768, 32767).astype(np.int16)) + stream.flush()
    return {model.labels[event.label] for event in found if event.accepted}


def table(values, labels, groups):
    columns = tuple(f"x{i}" for i in range(values.shape[1]))
    return Corpus(FeatureTable(columns, values, tuple(map(str, labels)), tuple(map(str, groups))))


def command(*arguments):
    return CliRunner().invoke(build_app([arguments[0]]), list(map(str, arguments)))


@pytest.mark.parametrize("name", ["peeper", "triller", "boomer", "rattler"])
def test_another_microphone_gives_the_same_label(model, name):
    call = demo_pond.pond_call(name, np.random.default_rng(99)).astype(float)
    call *= 4000 / np.abs(call).max()
    hiss = np.random.default_rng(0).normal(0, call.std() / 6, len(call))
    heard = {
        "as it is": call,
        "louder": 4 * call,
        "clipped": 12 * call,
        "at -60 dBFS": call / 120,
        "duller": np.convolve(call, [1, 0.5]),
        "brighter": np.convolve(call, [1, -0.5]),
        "in hiss": call + hiss,
        "off centre": call + 9000,
        "inverted": -call,
        "after a long quiet": np.r_[np.tile(hiss, 3) / 4, call],
    }
    assert {how: transmitted(model, sound) for how, sound in heard.items()} == {how: {name} for how in heard}


def nuisances():
    rng, time = np.random.default_rng(5), np.arange(20 * RATE) / RATE
    white = rng.standard_normal(len(time))
    pink = np.fft.irfft(np.fft.rfft(white) / np.sqrt(np.arange(1, len(time) // 2 + 2)))
    return {
        "silence": 0 * time,
        "dither": white,
        "white noise": 3000 * white,
        "pink noise": 3000 * pink / pink.std(),
        "gusts": 2000 * pink / pink.std() * (1.1 + np.sin(time)),
        "mains hum": 8000 * np.sin(2 * np.pi * 50 * time) + 2000 * np.sin(2 * np.pi * 150 * time),
        **{
            f"{hz} Hz hum over hiss of {hiss}": 3000 * np.sin(2 * np.pi * hz * time) + hiss * white
            for hz in (50, 60, 100, 120)
            for hiss in (1, 10, 100)
        },
        "clicks": 20000 * (rng.random(len(time)) < 3 / RATE) + white,
        "siren": 9000 * np.sin(2 * np.pi * np.cumsum(900 + 300 * np.sin(3 * time)) / RATE),
        "sweep": 9000 * chirp(time, 100, 20, 7000),
    }


@pytest.mark.parametrize("which", ["pond", "us-frogs"])
def test_nothing_is_transmitted_for_nuisances(model, which):
    model = model if which == "pond" else api.load_model(which)
    assert {name: sent for name, sound in nuisances().items() if (sent := transmitted(model, sound))} == {}


def test_two_callers_at_once_are_both_named_from_one_event(model):
    rng = np.random.default_rng(7)
    calls = [demo_pond.pond_call(name, rng).astype(float) for name in ("peeper", "triller")]
    stream = Stream(model)
    first, second, *_ = stream.push(sum(2000 * call / call.std() for call in calls).astype(np.int16))
    assert (first.start, first.end, first.accepted, second.accepted) == (second.start, second.end, True, True)
    assert {model.labels[first.label], model.labels[second.label]} == {"peeper", "triller"}


def test_train_and_evaluate_give_the_same_scores(monkeypatch):
    monkeypatch.setattr(fitting, "schedule", lambda *_: Schedule(40, noise=0.2))
    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    corpus = table(rng.normal(size=(90, 4)) + np.eye(3, 4)[labels], labels, np.arange(90))
    _, in_training = cross_validation.train_and_validate(corpus)
    assert scores.summarise(in_training) == scores.summarise(cross_validation.cross_validate(corpus))


@pytest.mark.parametrize(("independent", "most"), [(False, 2), (True, 20)])
def test_features_far_from_every_class_are_rejected(pond, feature_set, model, independent, most):
    """Sigmoids let more through. Weighing outliers until they pass 2 of 200 costs 2 points of average precision."""
    if not independent:
        preset = replace(feature_set.settings.preset, independent=False)
        exclusive = replace(feature_set, settings=feature_set.settings._replace(preset=preset))
        exclusive = replace(
            exclusive, examples=exclusive.examples.where(exclusive.examples.source < Source.TOGETHER)
        )
        model = fitting.fit(exclusive, np.arange(20), pond.options).model
    features = feature_set.events.features
    directions = np.random.default_rng(0).normal(size=(200, features.shape[1]))
    far = (features.mean(axis=0) + 6 * features.std(axis=0) * directions).clip(-32767, 32767)
    stream = Stream(model)
    assert sum(stream.judge(row.tobytes(), 0, 0).accepted for row in far.astype(np.int16)) <= most


def test_what_is_scored_is_what_a_node_does(pond, feature_set, model):
    assert model.decision.carry
    said = judging.judge(model, feature_set.events, np.arange(len(feature_set.events.features)))
    stream, streamed = Stream(model), []
    for recording in pond.recordings:
        streamed += stream.push(reader.read(recording.path, RATE)) + stream.flush()
    assert [event.label for event in streamed if event.accepted] == [
        label
        for sent, beliefs in zip(said.sent, said.beliefs, strict=True)
        for label in np.argsort(-beliefs)
        if sent[label]
    ]
    assert {event.beliefs for event in streamed} == {
        row.tobytes() for row in (32768 * said.beliefs).astype("u2")
    }


def brief_model(feature_set, train, options):
    with mock.patch.object(fitting, "schedule", lambda *_: BRIEF):
        return fitting.fit(feature_set, train, options).model


def test_the_seed_alone_decides_the_model(pond, feature_set):
    first, again, other = (
        brief_model(feature_set, np.arange(20), replace(pond.options, seed=seed)).id for seed in (0, 0, 1)
    )
    assert first == again != other


def test_nothing_of_a_test_fold_reaches_its_model(pond, feature_set):
    train, test = cross_validation.splits(pond)[0]
    examples, heard, label = feature_set.examples, feature_set.events, feature_set.items.label.copy()
    label[test] = 0
    spoiled = replace(
        feature_set,
        items=feature_set.items._replace(label=label),
        examples=examples._replace(features=examples.features * examples.made_from(train)[:, None]),
        events=heard._replace(features=heard.features * ~np.isin(heard.recording, test)[:, None]),
    )
    assert brief_model(spoiled, train, pond.options).id == brief_model(feature_set, train, pond.options).id


def test_quantising_survives_a_wide_and_off_centre_feature():
    rng, labels = np.random.default_rng(0), np.arange(1200) % 4
    values = (rng.normal(size=(1200, 6)) + 2 * np.eye(4, 6)[labels]) * [100, 1, 1, 1e-4, 1, 0] + [
        1e7,
        0,
        0,
        0,
        0,
        5,
    ]
    result = scores.summarise(cross_validation.cross_validate(table(values, labels, range(1200)), count=2))
    assert result["accuracy"] > 0.75 and abs(result["accuracy"] - result["float_accuracy"]) < 0.01


def test_random_folds_flatter_and_say_so(tmp_path):
    rng, groups = np.random.default_rng(0), np.arange(400) // 10
    values = rng.normal(size=(40, 12))[groups] + rng.normal(0, 0.05, (400, 12))
    rows = [
        ",".join([*map(str, row), "ab"[group % 2], f"pond {group}"])
        for row, group in zip(values, groups, strict=True)
    ]
    (tmp_path / "t.csv").write_text(
        "\n".join([",".join([*(f"x{i}" for i in range(12)), "species", "site"]), *rows])
    )
    arguments = (
        "evaluate",
        tmp_path / "t.csv",
        "--label",
        "species",
        "--group",
        "site",
        "--folds",
        2,
        "--json",
    )
    honest, random = command(*arguments), command(*arguments, "--split", "random")
    assert json.loads(honest.stdout)["accuracy"] < 0.75 < 0.95 < json.loads(random.stdout)["accuracy"]
    assert "flatters" in random.stderr and "flatters" not in honest.stderr


def test_one_recording_a_class_trains_a_model_that_speaks(tmp_path):
    folder = demo_pond.write_pond(tmp_path, recordings=1)
    corpus = open_corpus(folder, rate=RATE)
    model = fitting.fit(corpus.feature_set(), np.arange(4), corpus.options).model
    assert transmitted(model, reader.read(folder / "triller" / "triller-1.wav", RATE)) == {"triller"}


@pytest.mark.parametrize(
    ("option", "value", "cause"), [("--frame", 255, "odd"), ("--precision", 80, "fraction")]
)
def test_a_failed_run_leaves_the_old_model(pond, model, tmp_path, option, value, cause):
    model.save(tmp_path / "old.pondear")
    done = command(
        "train", pond.recordings[0].path.parent.parent, "-o", tmp_path / "old.pondear", option, value
    )
    assert isinstance(done.exception, api.PondearError) and cause in str(done.exception)
    assert api.load_model(tmp_path / "old.pondear") == model


def test_a_wrong_label_is_found_and_does_not_teach(pond, feature_set, monkeypatch):
    monkeypatch.setattr(mislabelled, "_LEAST_GROUPS", 4)
    monkeypatch.setattr(inner_folds, "INNER_FOLDS", 4)
    label, examples = feature_set.items.label.copy(), feature_set.examples
    label[0] = 1
    examples = examples.where((examples.item == 0) | examples.made_from(np.arange(1, 20)))
    examples.probability[examples.item == 0] = np.eye(5)[1]
    misfiled = replace(feature_set, items=feature_set.items._replace(label=label), examples=examples)
    model = fitting.fit(misfiled, np.arange(20), pond.options).model
    assert transmitted(model, reader.read(pond.recordings[0].path, RATE)) == {pond.labels[0]}


def test_one_class_is_told_from_background(pond):
    peepers = replace(pond.data, recordings=tuple(r for r in pond.recordings if r.label == "peeper"))
    corpus = Corpus(peepers, pond.options)
    model = fitting.fit(corpus.feature_set(), np.arange(5), pond.options).model
    rng = np.random.default_rng(99)
    said = {
        name: transmitted(model, demo_pond.pond_call(name, rng)) for name in ("peeper", "triller", "boomer")
    }
    assert said == {"peeper": {"peeper"}, "triller": set(), "boomer": set()}


def test_too_little_to_learn_from_is_refused_with_the_fix(pond):
    with pytest.raises(api.PondearError, match=r"single class, a.*another class"):
        table(np.eye(3), "aaa", range(3))
    with pytest.raises(api.PondearError, match=r"the data has 20\. Use --folds 20"):
        cross_validation.splits(pond, count=30)

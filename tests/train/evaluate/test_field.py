from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from pondear.recordings.labels.records import Recording, Span
from pondear.train.evaluate import excerpts, field, left_out, mixtures
from pondear.train.options import Options

RATE = 16000
TONES = {"peeper": 500, "toad": 1000, "bullfrog": 2000, "stranger": 3000, "background": 4000}


def levels(samples):
    """Of each tone, give or take the pitches of a chorus."""
    power = np.abs(np.fft.rfft(samples.astype(float))) ** 2
    hz = np.fft.rfftfreq(len(samples), 1 / RATE)
    return {name: power[np.abs(hz / tone - 1) < 0.06].sum() ** 0.5 for name, tone in TONES.items()}


@pytest.fixture
def tones(tmp_path, write_pcm16):
    """A recording of each, of very different levels and lengths."""
    recordings = []
    for number, (name, hz) in enumerate(TONES.items()):
        seconds = 2 + number
        tone = 30000 / 4**number * np.sin(2 * np.pi * hz * np.arange(seconds * RATE) / RATE)
        recordings.append(
            Recording(write_pcm16(tmp_path / f"{name}.wav", tone), seconds, RATE, name, label=name)
        )
    return recordings


def figures_of(model, recordings):
    each = np.arange(len(recordings))
    results = SimpleNamespace(
        models=[model],
        classes=model.labels,
        options=Options(),
        repeats=1,
        recordings=recordings,
        items=SimpleNamespace(recording=each),
        folds=[each],
    )
    return field.figures(field.measure(results))


def measured_with(listener, recordings, make_model, monkeypatch):
    monkeypatch.setattr(mixtures, "transmitted", lambda _, samples: listener(levels(samples)))
    return figures_of(make_model(), recordings)


def test_the_sounds_of_a_mixture_are_equally_loud_and_unclipped(tones, make_model, monkeypatch):
    heard = []

    def within_1_db(level):
        heard.append({name for name in level if level[name] > 0.89 * max(level.values())})
        assert all(level[name] < 0.02 * max(level.values()) for name in level.keys() - heard[-1])
        return heard[-1]

    figures = measured_with(within_1_db, tones, make_model, monkeypatch)
    assert [figures[scene]["share"] for scene in field.FOUND_SCENES] == [1] * 5
    assert [figures[scene]["cases"] for scene in field.FOUND_SCENES] == [3, 6, 6, 3, 3]
    assert (figures["noise"], figures["left_out"]["share"]) == ("background", 0)
    assert heard.count({"peeper", "toad", "bullfrog"}) == 6
    assert {"toad", "background"} in heard
    assert [names for names in heard if "stranger" in names] == [{"stranger"}]


def test_a_model_that_names_everything_is_found_out(tones, make_model, monkeypatch):
    figures = measured_with(lambda _: set(TONES) - {"background"}, tones[:-1], make_model, monkeypatch)
    assert figures["noise"] == "pink noise"
    assert figures["left_out"]["share"] == 1
    # A trio holds all three classes, so its names cannot be wrong and do not count.
    assert (figures["named_right"]["share"], figures["named_right"]["cases"]) == (pytest.approx(2 / 3), 18)


def test_one_class_has_no_pairs(tones, make_model):
    figures = figures_of(make_model(["peeper"]), tones[:1])
    assert [key for key, figure in figures.items() if not figure] == [
        "pairs",
        "trios",
        "named_right",
        "left_out",
    ]


def test_excerpts_avoid_other_classes_and_are_bounded():
    spans = [Span(start, start + 1, "common") for start in range(0, 36000, 2)]
    spans += [Span(100, 101, "masked"), Span(50_000, 50_001, "rare")]
    night = Recording(Path("night.wav"), 86400, RATE, "night", spans=tuple(sorted(spans)))
    drawn = mixtures.sample([night], RATE)
    assert sum(excerpt.seconds for excerpt in drawn) * RATE <= mixtures.MOST_SAMPLES
    assert {excerpt.label: excerpt.marked for excerpt in drawn} == {
        "common": {"common"},
        "rare": {"rare"},
        "masked": {"masked", "common"},
    }
    rare = next(excerpt for excerpt in drawn if excerpt.label == "rare")
    assert rare.start < 50_000 < rare.end == rare.start + excerpts.EXCERPT_S


def test_a_left_out_class_is_not_in_its_models_training(thesis_corpus, held_out, monkeypatch):
    trained_on, corpus, fit = [], thesis_corpus, left_out.fit

    def spy(feature_set, train, options):
        trained_on.append({corpus.labels[label] for label in corpus.items.label[train]})
        return fit(feature_set, train, options)

    monkeypatch.setattr(left_out, "fit", spy)
    monkeypatch.setattr(left_out, "_FITS", 1)
    playbacks = left_out.play(corpus, held_out)
    assert len(trained_on[0]) == 3
    assert {playback.excerpt.label for playback in playbacks} == set(corpus.labels) - trained_on[0]


def test_training_prints_the_field_before_forced_choice(trained):
    order = [
        "found alone",
        "found in pairs",
        "dense chorus",
        "unknown sounds misnamed",
        "false labels",
        "forced-choice",
    ]
    assert sorted(order, key=trained.said.index) == order
    assert trained.model.evaluation["field"]["alone"]["share"] > 0.5
    assert trained.model.evaluation["classes"]["peeper"]["false_label_hours"] >= 0.01

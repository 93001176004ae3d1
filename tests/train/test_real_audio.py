"""Floors under the scores on real recordings that the model did not learn from. They leave room for another seed."""

from dataclasses import replace

import numpy as np

from pondear import api
from pondear.models.wildlife import clips
from pondear.recordings.audio import reader
from pondear.train.evaluate import cross_validation, field, ranking
from pondear.train.evaluate.mixtures import transmitted
from pondear.train.features.corpus import Corpus
from pondear.train.trainer import open_corpus

CLEAR_CALLERS = ("american-toad", "eastern-cricket-frog", "green-frog", "upland-chorus-frog")
STEPS = None


def test_a_model_of_four_frogs_finds_unheard_ones_alone_and_in_company(data):
    frogs = open_corpus(data / "frogs").data
    corpus = Corpus(replace(frogs, recordings=tuple(r for r in frogs.recordings if r.label in CLEAR_CALLERS)))
    results = cross_validation.cross_validate(corpus, count=2)
    found = field.figures(field.measure(results))
    assert ranking.average_precision(results.tests.beliefs, np.eye(4, dtype=bool)[results.truth]) > 0.8
    assert found["alone"]["share"] > 0.5 and found["pairs"]["share"] > 0.35
    assert found["named_right"]["share"] > 0.8


def test_us_frogs_finds_the_frogs_of_a_park_that_it_never_heard(data):
    model, paths = api.load_model("us-frogs"), sorted((data / "steele-creek").glob("*/*"))
    found = [path.parent.name in transmitted(model, reader.read(path, 16000)) for path in paths]
    assert len(found) == 7 and sum(found) >= 4


def test_us_frogs_seldom_names_unheard_wildlife(data):
    model, labels, samples = api.load_model("us-frogs"), 0, 0
    for clip in clips(data, "test"):
        stream, sound = api.Stream(model), reader.read(clip.path, 16000)
        labels += sum(event.accepted for event in stream.push(sound) + stream.flush())
        samples += len(sound)
    assert labels / (samples / 16000 / 3600) < 15

"""A synthetic mixture of two real recordings, for tests of what a chip does with several labels."""

from collections import defaultdict
from itertools import combinations

import numpy as np

from pondear.api import Stream
from pondear.recordings.audio import reader


def named_together(model, events):
    """The sets of names that each event was given."""
    names = defaultdict(set)
    for event in events:
        if event.accepted:
            names[event.start].add(model.labels[event.label])
    return list(names.values())


def mixed_chorus(data, model, seconds):
    """The first equally loud pair of species that the host names in two events, and those species.

    It is chosen so, because these tests are about the firmware and not about how often the model is right.
    """
    calls = {}
    for folder in sorted((data / "frogs").iterdir()):
        call = np.resize(reader.read(min(folder.iterdir()), 16000, end=seconds), seconds * 16000)
        calls[folder.name] = 1500 * (call / call.std())
    for pair in combinations(calls, 2):
        mixed = (calls[pair[0]] + calls[pair[1]]).clip(-32000, 32000).astype(np.int16)
        if named_together(model, Stream(model).push(mixed)).count(set(pair)) >= 2:
            return mixed, set(pair)
    raise AssertionError("The model names both species in no pair.")

"""Deals real recordings into references, a synthetic season of cards and a test, for benchmarks/teaching.py."""

import csv
import shutil
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from scipy import signal

from pondear.models.wildlife import FREE_LICENCES, clips
from pondear.recordings.audio import reader

RATES = {"frogs": 16000, "insects": 24000}
FEWEST_RECORDINGS = {"frogs": 5, "insects": 12}  # of a species that takes part
REFERENCES = 2  # of each species
SITES, NIGHTS, FILES_PER_NIGHT, FILE_S = 4, 10, 6, 24
TEST_S, TEST_FILES_PER_SCENE = 12, 60
DUSK = datetime(2026, 4, 30, 20)
AMBIENCE_RMS = 100
MARKS_PER_SECOND = 4
AUDIBLE = 0.05  # a caller's power, against that of its loudest tenth

Recordings = dict[str, list[Path]]  # by species


class Scene(NamedTuple):
    """A synthetic recording, and when each species can be heard in it."""

    samples: np.ndarray
    marks: np.ndarray  # [quarters of a second, species]


class Deal(NamedTuple):
    references: Recordings
    cards: Recordings
    test: Recordings
    birds_on_cards: list[Path]
    birds_in_test: list[Path]


def recordings_of(data: Path, name: str) -> dict[str, list[list[Path]]]:
    """Each species' recordings, in a list for each recordist. Insects are from the training part of `wild`."""
    found: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    if name == "frogs":
        with (data / "credits" / "frogs.csv").open(encoding="utf-8") as file:
            for row in csv.DictReader(file):
                found[Path(row["file"]).parent.name][row["credit"]].append(data / "frogs" / row["file"])
    else:
        for clip in clips(data, "train"):
            if clip.path.parent.name == name:
                found[clip.subject][clip.path.name].append(clip.path)  # their recordists are not known
    return {
        label: list(groups.values())
        for label, groups in sorted(found.items())
        if sum(map(len, groups.values())) >= FEWEST_RECORDINGS[name]
    }


def deal(data: Path, name: str, seed: int) -> Deal:
    """After the references, three recordings in five go on the cards. A recordist's lie next to each other.

    The birds are those that no model has as built-in wildlife, and a bird species is on one side only.
    """
    rng, references, cards, test = np.random.default_rng(seed), {}, {}, {}
    for label, groups in recordings_of(data, name).items():
        paths = [path for number in rng.permutation(len(groups)) for path in groups[number]]
        cut = REFERENCES + round(0.6 * (len(paths) - REFERENCES))
        references[label], cards[label], test[label] = paths[:REFERENCES], paths[REFERENCES:cut], paths[cut:]
    birds = [
        c for c in clips(data, "train") if c.path.parent.name == "birds" and c.licence not in FREE_LICENCES
    ]
    subjects = rng.permutation(sorted({clip.subject for clip in birds})).tolist()
    sides = (
        [clip.path for clip in birds if clip.subject in side] for side in (subjects[:60], subjects[60:160])
    )
    return Deal(references, cards, test, *sides)


def copy_references(references: Recordings, folder: Path) -> None:
    for label, paths in references.items():
        (folder / label).mkdir(parents=True, exist_ok=True)
        for path in paths:
            shutil.copyfile(path, folder / label / path.name)


def power(samples: np.ndarray, rate: int) -> np.ndarray:
    """Of each quarter of a second."""
    step = rate // MARKS_PER_SECOND
    return np.square(samples[: len(samples) // step * step]).reshape(-1, step).mean(axis=1)


@cache
def sound(path: Path, rate: int) -> np.ndarray:
    """Without rumble, and scaled so that its loudest tenth has a root mean square of 1."""
    samples = signal.lfilter(*signal.butter(2, 200, "high", fs=rate), reader.read(path, rate, end=40))
    samples = np.resize(samples, max(len(samples), rate))
    return (samples / (np.sqrt(np.quantile(power(samples, rate), 0.9)) + 1)).astype(np.float32)


class Mixer:
    def __init__(self, data: Path, name: str, labels: list[str], rng: np.random.Generator) -> None:
        self.rate, self.labels, self.rng = RATES[name], labels, rng
        # The loops of birds and of a summer night hold callers that nobody has named.
        loops = sorted((data / "noise").iterdir())
        self.loops = [path for path in loops if path.stem not in ("birds", "summer-night")]

    def any_of(self, choices: list[Path]) -> Path:
        return choices[self.rng.integers(len(choices))]

    def scene(self, seconds: int, loop: Path, callers: list[tuple[str | None, Path, float]]) -> Scene:
        """Each caller is a species or None, a recording, and decibels over the loop. It calls for 8 to 16 s."""
        rng, rate, step = self.rng, self.rate, self.rate // MARKS_PER_SECOND
        ambience = sound(loop, rate)
        first = rng.integers(len(ambience))
        mix = ambience.take(np.arange(first, first + seconds * rate), mode="wrap")
        marks = np.zeros((seconds * MARKS_PER_SECOND, len(self.labels)), bool)
        for label, path, decibels in callers:
            whole, length = sound(path, rate), int(min(rng.uniform(8, 16), seconds - 1) * rate)
            start = rng.integers(max(len(whole) - length, 0) + 1)
            call = soxr.resample(whole[start : start + length], rate * rng.uniform(0.97, 1.03), rate, "LQ")
            at = rng.integers((len(mix) - len(call)) // step + 1)
            mix[at * step : at * step + len(call)] += call * 10 ** ((decibels + rng.normal(0, 2)) / 20)
            if label:
                audible = power(call, rate) > AUDIBLE
                marks[at : at + len(audible), self.labels.index(label)] |= audible
        return Scene((AMBIENCE_RMS * mix).clip(-32767, 32767).astype(np.int16), marks)


def season(mixer: Mixer, dealt: Deal) -> Iterator[tuple[Path, Scene]]:
    """Each species lives at two sites, and each site has birds of its own. A night has up to three species."""
    rng = mixer.rng
    homes = {label: rng.choice(SITES, 2, replace=False) for label in mixer.labels}
    for site, night in product(range(SITES), range(NIGHTS)):
        living = rng.permutation([label for label in mixer.labels if site in homes[label]]).tolist()
        callers = [
            (label, mixer.any_of(dealt.cards[label]), rng.uniform(0, 25))
            for label in living[: rng.choice([0, 1, 1, 2, 2, 2, 3, 3])]
        ]
        # A species calls in one file, in all, or in between.
        files = [
            rng.permutation(FILES_PER_NIGHT)[: round((FILES_PER_NIGHT + 0.4) ** rng.random() ** 0.5)]
            for _ in callers
        ]
        loop = mixer.any_of(mixer.loops)
        for file in range(FILES_PER_NIGHT):
            birds = dealt.birds_on_cards[site::SITES]
            others = [(None, mixer.any_of(birds), rng.uniform(0, 25)) for _ in range(rng.poisson(0.7))]
            calling = [caller for caller, its in zip(callers, files, strict=True) if file in its]
            began = DUSK + timedelta(days=night, hours=file)
            path = Path(f"site-{site}", f"{began:%Y%m%d_%H%M%S}.wav")
            yield path, mixer.scene(FILE_S, loop, [*calling, *others])


def evening_of(path: Path) -> date:
    return (datetime.strptime(path.stem, "%Y%m%d_%H%M%S") - timedelta(hours=12)).date()


def write_season(mixer: Mixer, dealt: Deal, folder: Path) -> dict[Path, np.ndarray]:
    """Returns the marks of each file, by its path below `folder`."""
    marks = {}
    for path, scene in season(mixer, dealt):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / path, scene.samples, mixer.rate)
        marks[path] = scene.marks
    return marks


def test_scenes(mixer: Mixer, dealt: Deal) -> Iterator[Scene]:
    """The test's recordings alone, in pairs, in trios and faint, and then each of its birds."""
    rng, every = mixer.rng, [(label, path) for label, paths in dealt.test.items() for path in paths]
    scenes = [(1, 20), (2, 20), (3, 20), (1, 0)]
    for (count, decibels), number in product(scenes, range(TEST_FILES_PER_SCENE)):
        label, path = every[number % len(every)]
        others = rng.permutation([each for each in mixer.labels if each != label])[: count - 1].tolist()
        callers = [(label, path), *((other, mixer.any_of(dealt.test[other])) for other in others)]
        yield mixer.scene(TEST_S, mixer.any_of(mixer.loops), [(*caller, decibels) for caller in callers])
    for path in dealt.birds_in_test:
        yield mixer.scene(TEST_S, mixer.any_of(mixer.loops), [(None, path, 20)])

"""How often `present` is right, and how many presences are found, on synthetic nights of real recordings.

    python benchmarks/nights.py DATA --cache DIR [--part test]

The frogs of a night are from recordings that its model has not heard, and so is its wildlife. `--part
development` takes that wildlife from sounds withheld from training. `--part test` takes it from the test part
of `wild`, and is not for tuning. DIR keeps the fold models and their detections: empty it when training changes.
"""

import argparse
import csv
import json
import sqlite3
import tempfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr

from pondear.database.file import opened
from pondear.database.models import add_models, class_id
from pondear.database.settings import transaction
from pondear.database.totals.listening import Stretch
from pondear.database.totals.writing import Totals
from pondear.models.wildlife import clips
from pondear.node_runtime.model.binding import Stream
from pondear.node_runtime.model.file import Model, load_model
from pondear.recordings.audio import reader
from pondear.survey.presence import Status, presences

FOLDS = 5
DUSK = datetime(2026, 4, 30, 20, tzinfo=UTC).timestamp()
NO_FROG = "present on a night with no frog"
AMBIENCE_RMS = 100
SINGERS_AT_ONCE = 1.0  # of wildlife, on average
TAUGHT_LOOP = 0.6  # of each outdoor loop, which us-frogs learns as background


class Plan(NamedTuple):
    minutes: int  # listened to
    every: int  # minutes, from the start of one to the next
    nights: int  # for each fold


PLANS = {"6 minutes": Plan(6, 1, 60), "1 minute in 10": Plan(48, 10, 16), "8 hours": Plan(480, 1, 6)}


class Night(NamedTuple):
    species: list[str]
    detections: list[tuple[float, float, int, float]]  # seconds from dusk, duration, class and confidence


@cache
def frog_folds(data: Path) -> dict[Path, int]:
    """Each recordist's recordings of a species lie in one fold, and each species is spread over the folds."""
    with (data / "credits" / "frogs.csv").open(encoding="utf-8") as file:
        rows = sorted(
            (Path(row["file"]).parent.name, row["credit"], row["file"]) for row in csv.DictReader(file)
        )
    groups = groupby(rows, lambda row: row[:2])
    return {
        data / "frogs" / row[2]: number % FOLDS for number, (_, group) in enumerate(groups) for row in group
    }


def wild_part(data: Path, part: str) -> list[Path]:
    """For development, a quarter of the training part's subjects."""
    if part == "test":
        return [clip.path for clip in clips(data, "test")]
    return [clip.path for clip in clips(data, "train") if zlib.crc32(clip.subject.encode()) % 4 == 0]


@cache
def wildlife(data: Path, part: str) -> list[Path]:
    if part == "test":
        return wild_part(data, part)
    with (data / "esc10" / "labels.csv").open(encoding="utf-8") as file:
        everyday = [data / "esc10" / row["file"] for row in csv.DictReader(file) if row["fold"] in "45"]
    return [*wild_part(data, part), *everyday[::4], *sorted((data / "birds" / "audio").iterdir())[::8]]


def train_folds(data: Path) -> list[Model]:
    """Cross-validates us-frogs' recipe, less the wildlife for development. All get the pooled false labels."""
    from pondear.models.recipes import RECIPES
    from pondear.train.evaluate import scores
    from pondear.train.evaluate.cross_validation import cross_validate
    from pondear.train.features.corpus import Corpus

    recipe, folds, withheld = RECIPES["us-frogs"], frog_folds(data), set(wild_part(data, "development"))
    whole = recipe.load(data)
    kept = [each for each in whole.recordings if each.path not in withheld]
    dealt = [replace(each, fold=str(folds[each.path]) if each.path in folds else None) for each in kept]
    corpus = Corpus(replace(whole, recordings=tuple(dealt)), recipe.options)
    results = cross_validate(corpus)
    for fold, test in enumerate(results.folds):
        tested = {corpus.recordings[index].path for index in corpus.items.recording[test]}
        assert tested >= {path for path, number in folds.items() if number == fold}
    figures = scores.summarise(results)
    return [replace(model, evaluation=figures) for model in results.models]


def fold_models(data: Path, folder: Path) -> list[Model]:
    paths = [folder / f"fold-{fold}.pondear" for fold in range(FOLDS)]
    if not all(path.exists() for path in paths):
        for path, model in zip(paths, train_folds(data), strict=True):
            model.save(path)
    return [load_model(path) for path in paths]


@cache
def sound(path: Path, rate: int, speed: float = 1.0) -> np.ndarray:
    """Scaled so that its loudest tenth has a root mean square of 1."""
    samples = reader.read(path, rate, end=60).astype(np.float32)
    samples = soxr.resample(samples - samples.mean(), rate * speed, rate)
    power = np.square(samples[: len(samples) // 1024 * 1024]).reshape(-1, 1024).mean(axis=1)
    return samples / np.float32(np.sqrt(np.quantile(power, 0.9)) + 1)


def gain(decibels: float) -> np.float32:
    return np.float32(AMBIENCE_RMS * 10 ** (decibels / 20))


def sing(minute: np.ndarray, call: np.ndarray, decibels: float, rng: np.random.Generator) -> None:
    """Adds 10 to 40 s of a recording, or all of a shorter one, somewhere in the minute."""
    length = min(len(call), int(len(minute) * rng.uniform(1 / 6, 2 / 3)))
    start, at = rng.integers(len(call) - length + 1), rng.integers(len(minute) - length + 1)
    minute[at : at + length] += call[start : start + length] * gain(decibels + rng.normal(0, 2))


def minutes_of(
    plan: Plan, frogs: list[Path], others: list[Path], loop: np.ndarray, rate: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """A frog calls in one minute, in all, or in between. Another animal stays for two minutes on average."""
    calling = [
        set(rng.choice(plan.minutes, round((plan.minutes + 0.4) ** rng.random() ** 0.5), replace=False))
        for _ in frogs
    ]
    levels = rng.uniform(0, 25, len(frogs))
    singers: list[tuple[Path, float]] = []
    for number in range(plan.minutes):
        stay = 0.5**plan.every if number else 0
        singers = [singer for singer in singers if rng.random() < stay]
        for _ in range(rng.poisson(SINGERS_AT_ONCE * (1 - stay))):
            singers.append((others[rng.integers(len(others))], rng.uniform(0, 25)))
        minute = np.resize(np.roll(loop, rng.integers(len(loop))), 60 * rate) * gain(0)
        for path, level in singers:
            sing(minute, sound(path, rate), level, rng)
        for path, when, level in zip(frogs, calling, levels, strict=True):
            if number in when:
                sing(minute, sound(path, rate, rng.choice([0.97, 1.0, 1.03])), level, rng)
        yield minute.clip(-32767, 32767).astype(np.int16)


def make_night(
    data: Path, fold: int, part: str, plan: Plan, rate: int, number: int
) -> tuple[list[str], Iterator[np.ndarray]]:
    """Returns a night's species and its minutes. It has up to three species of frog, and one in eight has none."""
    held_out = defaultdict(list)
    for path, own in frog_folds(data).items():
        if own == fold:
            held_out[path.parent.name].append(path)
    loops = [sound(path, rate) for path in sorted((data / "noise").iterdir())]
    rng = np.random.default_rng([fold, part == "test", plan.minutes, number])
    species = list(rng.choice(sorted(held_out), rng.choice([0, 1, 1, 2, 2, 2, 3, 3]), replace=False))
    frogs = [held_out[name][rng.integers(len(held_out[name]))] for name in species]
    loop = loops[rng.integers(len(loops))]
    unheard = loop[int(TAUGHT_LOOP * len(loop)) :]
    return species, minutes_of(plan, frogs, wildlife(data, part), unheard, rate, rng)


def listen(model: Model, data: Path, fold: int, part: str, plan: Plan) -> list[Night]:
    rate, stream = model.require_front_end().rate, Stream(model)
    nights = []
    for number in range(plan.nights):
        species, minutes = make_night(data, fold, part, plan, rate, number)
        found = []
        for index, minute in enumerate(minutes):
            began = 60 * index * plan.every
            found += [
                (began + event.start / rate, (event.end - event.start) / rate, event.label, event.confidence)
                for event in stream.push(minute) + stream.flush()
                if event.accepted
            ]
        nights.append(Night(species, found))
    return nights


def cached_nights(model: Model, data: Path, folder: Path, fold: int, part: str, plan: Plan) -> list[Night]:
    path = folder / f"{model.id}-{part}-{'-'.join(map(str, plan))}.json"
    if not path.exists():
        path.write_text(json.dumps(listen(model, data, fold, part, plan)))
    return [Night(*night) for night in json.loads(path.read_text())]


def as_counts(night: Night) -> Iterator[tuple[int, float, float, int, float | None]]:
    """As a LoRaWAN node in a chorus sends it: a count for each class and hour, and a lone detection singly."""
    hours = defaultdict(list)
    for start, _, label, confidence in night.detections:
        hours[label, start // 3600].append((start, confidence))
    for (label, _), calls in hours.items():
        yield label, calls[0][0], calls[-1][0] - calls[0][0], len(calls), None if calls[1:] else calls[0][1]


def store(db: sqlite3.Connection, model: Model, plan: Plan, nights: list[Night], counts: bool) -> None:
    """Each night is a site of its own."""
    add_models(db, [model])
    totals = Totals(db)
    for node, night in enumerate(nights, 1):
        db.execute("INSERT INTO nodes (id, address, name) VALUES (?1, ?1, ?1)", (node,))
        totals.add_effort(
            node, [Stretch(DUSK, DUSK + 60 * plan.minutes * plan.every, 1 / plan.every, model.id)]
        )
        singles = (
            (label, start, length, 1, confidence) for start, length, label, confidence in night.detections
        )
        for label, start, length, count, confidence in as_counts(night) if counts else singles:
            totals.add(node, class_id(db, model.id, label), DUSK + start, True, length, count, confidence)
        totals.save()


def score(model: Model, plan: Plan, nights: list[Night], counts: bool) -> Counter[tuple[str, bool]]:
    """The rows of the presence table, by their status and whether the species was there."""
    with tempfile.TemporaryDirectory() as folder, opened(Path(folder, "nights.sqlite"), writing=True) as db:
        with transaction(db):
            store(db, model, plan, nights, counts)
        rows = [(row, nights[row.site_id - 1].species) for row in presences(db)]
    tally = Counter[tuple[str, bool]]((row.status, row.label in species) for row, species in rows)
    tally[NO_FROG, False] = sum(row.status == Status.PRESENT and not species for row, species in rows)
    return tally


def table_row(title: str, rows: Counter[tuple[str, bool]], nights: int) -> str:
    right, wrong = rows[Status.PRESENT, True], rows[Status.PRESENT, False]
    doubtful, doubtful_right = rows[Status.TO_CHECK, False], rows[Status.TO_CHECK, True]
    true = sum(count for (_, is_there), count in rows.items() if is_there)
    cells = [
        title,
        f"{nights} / {true}",
        f"{right / max(right + wrong, 1):.0%}",
        f"{right / true:.0%}",
        f"{(right + doubtful_right) / true:.0%}",
        f"{(doubtful + doubtful_right) / nights:.1f}",
        f"{(right + doubtful_right) / max(right + wrong + doubtful + doubtful_right, 1):.0%}",
        str(rows[NO_FROG, False]),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--part", choices=["development", "test"], default="development")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    data = options.data.resolve()
    models = fold_models(data, options.cache)
    print(
        "| Listening | Nights / presences | `present` right | Found | With `to check` "
        "| To check a night | Any label right | `present` with no frog |"
    )
    print("|---" * 8 + "|")
    for counts in (False, True):
        for title, plan in PLANS.items():
            rows = Counter[tuple[str, bool]]()
            for fold, model in enumerate(models):
                nights = cached_nights(model, data, options.cache, fold, options.part, plan)
                rows += score(model, plan, nights, counts)
            print(table_row(title + ", as LoRaWAN counts" * counts, rows, FOLDS * plan.nights), flush=True)


if __name__ == "__main__":
    main()

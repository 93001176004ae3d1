"""What each shipped model is trained on, and the card that says so."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pondear.models.cards import render
from pondear.models.us_frogs_names import frog_credits, us_frogs_about, wild_credits
from pondear.models.wildlife import clips
from pondear.node_runtime.errors import Reporter
from pondear.node_runtime.model.binding import Stream
from pondear.node_runtime.model.file import BACKGROUND, SUFFIX, Model
from pondear.recordings.audio import reader
from pondear.recordings.labels import dataset
from pondear.recordings.labels.records import AudioSet, FeatureTable, Recording, Span
from pondear.train.evaluate import summary
from pondear.train.features import settings
from pondear.train.features.corpus import Corpus
from pondear.train.options import Options
from pondear.train.trainer import train_on

TAUGHT_FOLDS = ("1", "2", "3")  # of ESC-10, as us-frogs' background
TAUGHT_SHARE = 0.6  # of each outdoor loop, from its start


def _recordings(*folders: Path, background: tuple[Path, ...] = ()) -> tuple[Recording, ...]:
    loaded = dataset.load(folders, background=background)
    assert isinstance(loaded, AudioSet)
    return loaded.recordings


def _frogs_and_background(data: Path) -> AudioSet:
    """Gathers what us-frogs learns. It leaves out the digits and the birds, whose licences cannot be joined."""
    indoors = [
        replace(r, label=BACKGROUND, fold=None) for r in _recordings(data / "esc10") if r.fold in TAUGHT_FOLDS
    ]
    outdoors = [
        replace(r, label=None, spans=(Span(0, TAUGHT_SHARE * r.seconds, BACKGROUND),))
        for r in _recordings(background=(data / "noise",))
    ]
    subjects = {clip.path: clip.subject for clip in clips(data, "train")}
    wild = [
        Recording(path, (info := reader.probe(path)).seconds, info.rate, f"wild {subject}", label=BACKGROUND)
        for path, subject in subjects.items()
    ]
    return AudioSet((*_recordings(data / "frogs"), *indoors, *outdoors, *wild), about=us_frogs_about(data))


def unheard_background(data: Path) -> Iterator[tuple[str, list[tuple[Path, float]]]]:
    """Yields each source of frogless audio that us-frogs was not taught: its files, and where to start in each."""
    for kind, title in ("birds", "close birdsong"), ("insects", "insects"), ("park", "a national park"):
        yield title, [(clip.path, 0) for clip in clips(data, "test") if clip.path.parent.name == kind]
    yield (
        "outdoor loops",
        [(r.path, TAUGHT_SHARE * r.seconds) for r in _recordings(background=(data / "noise",))],
    )
    yield "ESC-10", [(r.path, 0) for r in _recordings(data / "esc10") if r.fold not in TAUGHT_FOLDS]
    yield "spoken digits", [(path, 0) for path in sorted((data / "digits" / "audio").iterdir())]
    yield (
        "field clips with no bird",
        [(path, 0) for path in sorted((data / "birds" / "background").iterdir())],
    )


def false_labels(model: Model, data: Path) -> dict[str, tuple[int, float]]:
    """Counts the labels that a node would transmit for each source of unheard background, and its minutes."""
    rate, stream, found = model.require_front_end().rate, Stream(model), {}
    for source, files in unheard_background(data):
        labels = samples = 0
        for path, start in files:
            sound = reader.read(path, rate, start=start)
            labels += sum(event.accepted for event in stream.push(sound) + stream.flush())
            samples += len(sound)
        found[source] = labels, samples / rate / 60
    return found


def _us_frogs_facts(model: Model, data: Path) -> dict[str, Any]:
    recordists = sorted({name for name, _ in frog_credits(data)})
    return {"credits": recordists, "wild_credits": wild_credits(data), "unheard": false_labels(model, data)}


class Shipped(NamedTuple):
    load: Callable[[Path], AudioSet | FeatureTable]
    facts: Callable[[Model, Path], dict[str, Any]] = lambda model, data: {}  # for its card
    options: Options = Options()
    further_pages: tuple[str, ...] = ()


RECIPES = {
    "us-frogs": Shipped(
        _frogs_and_background,
        _us_frogs_facts,
        # It has the built-in wildlife's clips themselves, and more. Its rate leaves room for louder birds than those.
        Options(wildlife=False, false_labels=6),
        ("us-frogs-wildlife.md",),
    ),
    "anuran": Shipped(lambda data: dataset.load([data / "anuran"], label="Species", group="RecordID")),
    "esc10": Shipped(lambda data: dataset.load([data / "esc10"])),
}


def rebuild(name: str, data: Path, folder: Path, say: Reporter) -> None:
    model = train_on(Corpus(RECIPES[name].load(data), RECIPES[name].options, say=say))
    model.save(folder / f"{name}{SUFFIX}", overwrite=True)
    values = RECIPES[name].facts(model, data) | {
        "name": name,
        "model": model,
        "front_end": model.front_end and settings.describe(model.front_end),
        "headline": summary.headline(model.evaluation),
    }
    for page in (f"{name}.md", *RECIPES[name].further_pages):
        (folder / page).write_text(render(page, **values), encoding="utf-8")

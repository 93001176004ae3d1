"""What was understood of labelled data: the work of `pondear inspect`."""

from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

from pondear.node_runtime.model.file import BACKGROUND
from pondear.node_runtime.model.front_end import FrontEnd
from pondear.recordings.audio import reader
from pondear.recordings.audio.decoder import Decoder
from pondear.recordings.audio.discovery import Paths, as_paths
from pondear.recordings.audio.levels import Clipping
from pondear.recordings.labels import dataset
from pondear.recordings.labels.records import AudioSet, FeatureTable, Recording
from pondear.recordings.parallel import progress, run_all, worth_sharing
from pondear.recordings.results.events import find_events
from pondear.train.features.items import event_labels
from pondear.train.features.settings import choose
from pondear.train.fit.folds import FOLDS
from pondear.train.options import Options


@dataclass
class _Findings:
    """From one recording's audio."""

    events: Counter[str] = field(default_factory=Counter)
    clipped: float = 0.0  # the share of its samples
    notes: list[str] = field(default_factory=list)
    error: str | None = None


def inspect(data: Paths, *, channel: int | None = None, **choices: Any) -> dict[str, Any]:
    """Reads DATA as `train` would, and returns what `pondear inspect --json` prints.

    `choices` are the keywords of `dataset.load`: label, group, background, complete and min_confidence.
    """
    loaded = dataset.load(as_paths(data), channel=channel, **choices)
    found = _of_table(loaded) if isinstance(loaded, FeatureTable) else _of_audio(loaded, channel)
    found["notes"] += _warnings(found["classes"])
    return found


def _of_table(table: FeatureTable) -> dict[str, Any]:
    rows = Counter(table.labels)
    groups = Counter(label for label, _ in set(zip(table.labels, table.groups, strict=True)))
    return {
        "rows": len(table.labels),
        "features": list(table.columns),
        "groups": len(set(table.groups)),
        "folds": sorted(set(table.folds or ())),
        "classes": {label: {"rows": rows[label], "groups": groups[label]} for label in table.classes},
        "notes": list(table.notes),
    }


def _of_audio(data: AudioSet, channel: int | None) -> dict[str, Any]:
    front_end = choose(data.recordings, Options(channel=channel)).front_end
    jobs = None if worth_sharing([recording.path for recording in data.recordings]) else 1
    results = run_all(partial(_listen, front_end, channel), data.recordings, jobs=jobs)
    everything = list(zip(data.recordings, progress(results, "Listening", len(data.recordings)), strict=True))
    heard = [(recording, result) for recording, result in everything if not result.error]
    recordings = [recording for recording, _ in heard]
    skipped = [
        *data.skipped,
        *((recording.path, result.error) for recording, result in everything if result.error),
    ]
    return {
        "recordings": len(recordings),
        "minutes": round(sum(recording.seconds for recording in recordings) / 60, 3),
        "groups": len({recording.group for recording in recordings}),
        "folds": sorted({recording.fold for recording in recordings if recording.fold}),
        "model_labelled": sum(recording.model_labelled for recording in recordings),
        "rates": dict(
            sorted(Counter(str(r.rate) for r in recordings).items(), key=lambda item: int(item[0]))
        ),
        "front_end": {"rate": front_end.rate, "low_hz": front_end.low_hz, "high_hz": front_end.high_hz},
        "classes": _classes(heard),
        "species": {label: asdict(species) for label, species in data.about.species.items()},
        "licence": data.about.licence,
        "clipped": {
            str(recording.path): round(result.clipped, 4) for recording, result in heard if result.clipped
        },
        "skipped": [{"file": str(path), "why": why} for path, why in skipped],
        "notes": [
            *data.notes,
            *(f"{recording.path}: {note}." for recording, result in heard for note in result.notes),
        ],
    }


def _listen(front_end: FrontEnd, channel: int | None, recording: Recording) -> _Findings:
    clipping = Clipping()
    try:
        decoder = Decoder(recording.path)
        events = find_events(
            front_end, reader.convert(clipping.watch(decoder.blocks(channel)), front_end.rate)
        )
    except reader.UnreadableAudio as error:
        return _Findings(error=error.why)
    labels = event_labels(recording, events.spans / front_end.rate)
    notes = [*decoder.notes(), reader.missing_band(recording.rate, front_end.high_hz)]
    return _Findings(
        Counter(label for each in labels for label in each), clipping.share, list(filter(None, notes))
    )


def _classes(heard: list[tuple[Recording, _Findings]]) -> dict[str, dict[str, float]]:
    members: dict[str, list[Recording]] = defaultdict(list)
    seconds: dict[str, float] = defaultdict(float)
    events: Counter[str] = Counter()
    # Recordings in which a class is marked together with another, or as absent.
    further: dict[str, Counter[str]] = {"with_others": Counter(), "absent_from": Counter()}
    for recording, result in heard:
        further["with_others"].update(recording.overlapping_labels())
        further["absent_from"].update(recording.absent)
        if recording.absent:  # it may hold any other class, so it is no background
            continue
        events.update(result.events)
        for label, length in recording.seconds_by_label().items():
            members[label].append(recording)
            seconds[label] += length
    return {
        label: {
            "recordings": len(members[label]),
            "groups": len({recording.group for recording in members[label]}),
            "minutes": round(seconds[label] / 60, 3),
            "events": events[label],
            **{name: counts[label] for name, counts in further.items() if counts},
        }
        for label in sorted(members)
    }


def _warnings(classes: dict[str, dict[str, float]]) -> list[str]:
    notes = []
    if len(classes) < 2:
        notes.append("There is only one class. Add another, or sound without calls with --background DIR.")
    if few := [
        label for label, counts in classes.items() if counts["groups"] < FOLDS and label != BACKGROUND
    ]:
        notes.append(f"With fewer than {FOLDS} groups, these cannot be scored well: {', '.join(few)}.")
    if silent := [label for label, counts in classes.items() if counts.get("events") == 0]:
        notes.append(f"The gate finds no event that is of these alone: {', '.join(silent)}.")
    return notes


def as_text(found: dict[str, Any]) -> str:
    if "features" in found:
        lines = [
            f"{found['rows']:,} rows in {found['groups']:,} groups.",
            f"Features: {_some(found['features'])}",
        ]
    else:
        lines = [
            f"{found['recordings']:,} recording(s) in {found['groups']:,} group(s), "
            f"{found['minutes']:,.1f} min.",
            "Rates: " + ", ".join(f"{int(rate):,} Hz ({count:,})" for rate, count in found["rates"].items()),
            "Training would use {low_hz:,} to {high_hz:,} Hz, at {rate:,} Hz.".format(**found["front_end"]),
            f"Clipped: {len(found['clipped']):,}. Skipped: {len(found['skipped']):,}.",
        ]
    if found["folds"]:
        lines.append(f"Folds: {_some(found['folds'])}")
    width = max(map(len, ["class", *found["classes"]]))
    columns: dict[str, float] = next(iter(found["classes"].values()), {})
    lines += ["", "class".ljust(width) + "".join(f"{name.replace('_', ' '):>12}" for name in columns)]
    for label, counts in found["classes"].items():
        cells = (
            f"{value:>12,.2f}" if name == "minutes" else f"{value:>12,}" for name, value in counts.items()
        )
        scientific = found.get("species", {}).get(label, {}).get("scientific", "")
        lines.append(f"{label.ljust(width)}{''.join(cells)}  {scientific}".rstrip())
    if found.get("licence"):
        lines += ["", f"Together, the recordings' licences come to {found['licence']}."]
    sections = {
        "Clipped": [
            f"{file}: {share:.1%} of its samples" for file, share in found.get("clipped", {}).items()
        ],
        "Skipped": [f"{item['file']}: {item['why']}" for item in found.get("skipped", [])],
        "Notes": found["notes"],
    }
    for title, items in sections.items():
        lines += ["", f"{title}:", *(f"  {item}" for item in items)] if items else []
    return "\n".join(lines)


def _some(names: list[str]) -> str:
    shown = names if len(names) <= 30 else [*names[:5], "...", *names[-5:]]
    return f"{', '.join(shown)} ({len(names):,})"

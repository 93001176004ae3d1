"""Chooses the front end from the training recordings, by rules whose steps are coarse, so that folds agree."""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, fields
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed

from pondear.node_runtime.model.file import BACKGROUND
from pondear.node_runtime.model.front_end import DEEP_CALL_BLOCKS, HIGH_CALL_BLOCKS, WINDOW_BLOCKS, FrontEnd
from pondear.recordings.audio import reader
from pondear.recordings.labels.records import Recording, Span
from pondear.train.features.items import spans_of
from pondear.train.options import Options, Recipe

RATES = (8000, 16000, 24000, 48000)
_SURVEYED = 24  # items of each class
_EXCERPT_S = 8.0
_CONTEXT_S = 1.0


class _Survey(NamedTuple):
    middle_hz: float  # half of the power that comes and goes lies above here
    high_hz: float  # and a twentieth above here
    rise_db: float  # of a span over the quiet around it


@lru_cache(maxsize=8192)
def _survey(recording_key: tuple[Any, ...], span: Span, channel: int | None) -> _Survey:
    path, source_rate, _modified = recording_key
    rate = min(source_rate, RATES[-1])
    start = max(span.start, (span.start + span.end - _EXCERPT_S) / 2)
    end, begin = min(span.end, start + _EXCERPT_S), max(start - _CONTEXT_S, 0)
    samples = reader.read(path, rate, channel=channel, start=begin, end=end + _CONTEXT_S).astype(np.float32)
    size = rate // 64
    frames = np.pad(samples, (0, size - len(samples) % size)).reshape(-1, size)
    power = np.abs(np.fft.rfft((frames - frames.mean(axis=1, keepdims=True)) * np.hanning(size))) ** 2
    first = min(int((start - begin) * 64), len(power) - 1)
    inside = power[first : max(int((end - begin) * 64), first) + 1]
    mean = inside.mean(axis=0)
    varying = np.maximum(mean - 4 * np.quantile(power, 0.3, axis=0), 0) + 0.01 * mean + 1e-9
    hz = np.fft.rfftfreq(size, 1 / rate)
    middle, high = np.interp([0.5, 0.95], varying.cumsum() / varying.sum(), hz)
    heard = np.sin(np.pi * np.minimum(hz / 12000, 1)) ** 2  # roughly as the gate hears
    rise = ((inside @ heard).max() + 1e-9) / (np.quantile(power @ heard, 0.2) + 1e-9)
    return _Survey(middle, high, 10 * np.log10(rise))


def _surveys(items: list[tuple[Recording, Span]], channel: int | None) -> dict[str, list[_Survey]]:
    """Surveys of a sample of each class. It is picked by hash, so that the folds' samples mostly coincide."""
    picked: dict[str, list[tuple[tuple[Any, ...], Span]]] = defaultdict(list)
    for recording, span in sorted(
        items, key=lambda item: zlib.crc32(f"{item[0].seconds:.3f} {item[1].start:.2f}".encode())
    ):
        if len(picked[span.label]) < _SURVEYED:
            picked[span.label].append(
                ((recording.path, recording.rate, recording.path.stat().st_mtime_ns), span)
            )
    tasks = (delayed(_survey)(key, span, channel) for chosen in picked.values() for key, span in chosen)
    done = iter(Parallel(n_jobs=-1, backend="threading")(tasks))
    return {label: [next(done) for _ in chosen] for label, chosen in picked.items()}


def _at_least(value: float, steps: Sequence[Any]) -> Any:
    return next((step for step in steps if step >= value), steps[-1])


def _at_most(value: float, steps: Sequence[Any]) -> Any:
    return next((step for step in reversed(steps) if step <= value), steps[0])


def choose(recordings: Sequence[Recording], options: Options | None = None) -> FrontEnd:
    """The front end for these recordings. docs/training.md gives the rules; `options` overrides any of them."""
    return choose_for_items([(r, span) for r in recordings for span in spans_of(r)], options or Options())


def choose_for_items(items: list[tuple[Recording, Span]], options: Options) -> FrontEnd:
    items = [item for item in items if item[1].label != BACKGROUND] or items
    by_class = list(_surveys(items, options.channel).values())
    middle, high, _ = np.array([np.median(surveys, axis=0) for surveys in by_class]).T
    settings = {member.name for member in fields(FrontEnd)}
    given = {name: value for name, value in asdict(options).items() if name in settings and value is not None}

    usual_source = np.quantile([recording.rate for recording, _ in items], 0.25, method="lower")
    needed = 2 * (options.high_hz or max(np.quantile(high, 0.9), 1.1 * middle.max()))
    rate = options.rate or min(_at_least(needed, RATES), _at_least(usual_source / 1.1, RATES))
    corner = _at_most(1.5 * np.median(middle), (700, 2000, 4000))
    frame = options.frame or _at_least(10 * rate / corner, (256, 512))
    # Wind and handling rumble in many recordings, so a class counts as deep only if three in four of its items are.
    deepest = min(
        np.quantile([survey.high_hz for survey in surveys], 0.75, method="higher") for surveys in by_class
    )
    length = float(np.median([span.end - span.start for _, span in items]))
    longest = _at_least(3 * length, (0.5, 2.0, 4.0))
    faintest = np.quantile([survey.rise_db for surveys in by_class for survey in surveys], 0.1)
    call_blocks = DEEP_CALL_BLOCKS if corner == 700 else HIGH_CALL_BLOCKS
    chosen = {
        "rate": rate,
        "frame": frame,
        "hop": max(16, min(frame // 2, _at_most(rate / 90, (80, 128, 256)))),
        "low_hz": _at_most(min(0.15 * corner, deepest / 4), (20, 70, 150, 300, 400)),
        "high_hz": int(min(rate, usual_source) * 19 // 40),  # above here, resamplers and recorders differ
        "corner_hz": corner,
        "gate_lag": 4 if middle.max() < rate / 24 else 2,
        "gate_db": _at_most(faintest / 2, (0.6, 2.0)) if any(r.spans for r, _ in items) else 2.0,
        "hangover_s": 0.25 if length < 1 else longest / 2,
        "longest_s": longest,
        "blocks": call_blocks if length < 1 else WINDOW_BLOCKS,
    }
    if options.recipe == Recipe.THESIS:
        frame = options.frame or 2 * round(rate * 0.0125)
        chosen |= {"frame": frame, "hop": min(round(rate * 0.01), frame), "bands": 44, "coefficients": 23}
        chosen |= {"corner_hz": 700, "blocks": ("mean",)}
    if options.blocks:
        given["blocks"] = tuple(options.blocks)
    if options.bands:
        chosen["coefficients"] = min(chosen.get("coefficients", FrontEnd.coefficients), options.bands)
    return FrontEnd(**chosen | given)


def describe(front_end: FrontEnd) -> str:
    return (
        f"{front_end.rate:,} Hz; frames of {front_end.frame} every {front_end.hop}; {front_end.bands} bands from "
        f"{front_end.low_hz:,} to {front_end.high_hz:,} Hz; the gate opens {front_end.gate_db:g} dB over the noise, "
        f"and closes after {front_end.hangover_s:g} s of quiet or at {front_end.longest_s:g} s"
    )

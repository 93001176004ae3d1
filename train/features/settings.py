"""Chooses the preset and the front end from the recordings."""

from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from typing import Any, NamedTuple

import numpy as np

from pondear.node_runtime.model.file import BACKGROUND
from pondear.node_runtime.model.front_end import FrontEnd
from pondear.recordings.labels.records import Recording, Span
from pondear.train.features import spectra
from pondear.train.features.items import spans_of
from pondear.train.features.presets import BANDS, PRESETS, Band, Preset, highest_hz
from pondear.train.options import Options, PresetName, Recipe

_LONGEST_CALL_S = 1.5  # a longer item is a stretch of calling
_DEEP_HZ = 1333
_FAINT_DB = 4.0


class Settings(NamedTuple):
    preset: Preset
    reason: str  # for the preset
    front_end: FrontEnd


class _Sounds(NamedTuple):
    """What the labelled items are like."""

    seconds: float  # the median item
    usual_hz: float  # the median class's middle
    highest_middle_hz: float  # of any class
    top_hz: float  # nine classes in ten lie under here
    deepest_top_hz: float  # the deepest class lies under here
    faintest_db: float  # nine calls in ten rise this far over the noise
    together: bool  # some recording holds two classes
    source_rate: float  # three recordings in four have this


def _measure(items: list[tuple[Recording, Span]], channel: int | None) -> _Sounds:
    by_class = [np.array(each) for each in spectra.by_class(items, channel)]
    middles, tops = np.array([np.median(each[:, :2], axis=0) for each in by_class]).T
    recordings = {recording.path: recording for recording, _ in items}.values()
    return _Sounds(
        seconds=float(np.median([span.end - span.start for _, span in items])),
        usual_hz=float(np.median(middles)),
        highest_middle_hz=middles.max(),
        top_hz=float(np.quantile(tops, 0.9)),
        # Wind and handling rumble in many recordings, so a class is deep only if three in four of its items are.
        deepest_top_hz=min(np.quantile(each[:, 1], 0.75, method="higher") for each in by_class),
        faintest_db=float(np.quantile(np.concatenate(by_class)[:, 2].clip(max=100), 0.1)),
        together=any(len(set(recording.labels) - {BACKGROUND}) > 1 for recording in recordings),
        source_rate=float(np.quantile([recording.rate for recording, _ in items], 0.25, method="lower")),
    )


def _suited(sounds: _Sounds) -> tuple[PresetName, str]:
    reason = f"the usual item lasts {sounds.seconds:.1f} s and centres on {sounds.usual_hz / 1000:.1f} kHz"
    deep = sounds.usual_hz < _DEEP_HZ
    if sounds.seconds > _LONGEST_CALL_S:
        return PresetName.DEEP_CHORUS if deep else PresetName.CHORUS, reason
    if deep and sounds.together:
        return PresetName.DEEP_CALLS, f"{reason}, and some recordings hold two classes"
    if deep:
        return PresetName.WORDS, f"{reason}, and no recording holds two classes"
    if sounds.faintest_db < _FAINT_DB:
        return PresetName.FAINT_CALLS, f"{reason}, and one in ten is under {_FAINT_DB:g} dB above the noise"
    return PresetName.CALLS, reason


def _band(preset: Preset, sounds: _Sounds, options: Options) -> Band:
    """Chooses the narrowest band that holds the calls, or else the widest that the recordings have."""
    if options.rate:
        return Band(options.rate, highest_hz(min(options.rate, sounds.source_rate)), 0)
    needed = 2 * (options.high_hz or max(sounds.top_hz, 1.1 * sounds.highest_middle_hz))
    offered = [band for band in BANDS if band.least_source_rate <= sounds.source_rate]
    whole = [band for band in offered if band.high_hz == highest_hz(band.rate)]
    return next((band for band in whole if band.rate >= max(needed, preset.least_rate)), offered[-1])


def _front_end(preset: Preset, sounds: _Sounds, options: Options) -> FrontEnd:
    rate, high_hz, _ = _band(preset, sounds, options)
    usual = preset.front_end(rate, high_hz)
    is_deeper = sounds.deepest_top_hz < 4 * usual.low_hz
    chosen: dict[str, Any] = asdict(preset.deeper(usual) if is_deeper else usual)
    if options.frame:
        chosen["hop"] = max(16, min(usual.hop, options.frame // 2))
    if options.recipe == Recipe.THESIS:
        frame = options.frame or 2 * round(rate * 0.0125)
        chosen |= {"frame": frame, "hop": min(round(rate * 0.01), frame), "bands": 44, "coefficients": 23}
        chosen |= {"corner_hz": 700, "blocks": ("mean",)}
    if options.bands:
        chosen["coefficients"] = min(chosen["coefficients"], options.bands)

    given = {member.name: getattr(options, member.name, None) for member in fields(FrontEnd)}
    given["blocks"] = tuple(options.blocks) if options.blocks else None
    chosen |= {name: value for name, value in given.items() if value is not None}
    return FrontEnd(**chosen)


def of_front_end(front_end: FrontEnd, name: PresetName | None = None) -> Settings:
    """Makes settings that keep a front end as it is, with the preset most like it unless one is named."""

    def likeness(preset: Preset) -> tuple[bool, ...]:
        return (
            preset.windowed == (front_end.hangover_s >= 1),
            preset.deep == (front_end.corner_hz < 1000),
            preset.gate_db == front_end.gate_db,
        )

    preset = PRESETS[name] if name else max(PRESETS.values(), key=likeness)
    return Settings(preset, "the front end was given", front_end)


def choose(recordings: Sequence[Recording], options: Options | None = None) -> Settings:
    """Chooses the preset and the front end by the rules in the manual. `options` overrides any of them."""
    options, items = options or Options(), [(r, span) for r in recordings for span in spans_of(r)]
    if options.front_end:
        return of_front_end(options.front_end, options.preset)
    sounds = _measure([item for item in items if item[1].label != BACKGROUND] or items, options.channel)
    name, reason = (PresetName(options.preset), "it was asked for") if options.preset else _suited(sounds)
    preset = PRESETS[name]
    if options.recipe == Recipe.THESIS:
        preset = replace(preset, independent=False)
    return Settings(preset, reason, _front_end(preset, sounds, options))


def describe_preset(settings: Settings) -> str:
    return f"Preset {settings.preset.name}, since {settings.reason}. It suits {settings.preset.suits}."


def describe(front_end: FrontEnd) -> str:
    return (
        f"{front_end.rate:,} Hz; frames of {front_end.frame} every {front_end.hop}; {front_end.bands} bands from "
        f"{front_end.low_hz:,} to {front_end.high_hz:,} Hz; the gate opens {front_end.gate_db:g} dB over the noise, "
        f"and closes after {front_end.hangover_s:g} s of quiet or at {front_end.longest_s:g} s"
    )

"""The options that `train`, `evaluate` and `study` share, written once and added to each."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

from pondear.commands import options
from pondear.commands.options import option
from pondear.node_runtime.model.front_end import BLOCKS
from pondear.recordings.labels.records import MIN_CONFIDENCE
from pondear.train.options import PRECISION, PresetName, Recipe


def _training(metavar: str, help: str) -> Any:
    return option(metavar, help, rich_help_panel="Training")


def _front_end(metavar: str, help: str, *names: str) -> Any:
    return option(
        metavar, help, *names, rich_help_panel="Measuring sound (chosen from the data unless given)"
    )


def _shared(
    *,
    scheduler: options.Scheduler = None,
    label: options.Label = None,
    group: options.Group = None,
    background: options.Background = None,
    complete: options.Complete = False,
    min_confidence: options.MinConfidence = MIN_CONFIDENCE,
    channel: options.Channel = None,
    seed: Annotated[int, _training("N", "The same seed gives the same model.")] = 0,
    precision: Annotated[
        float | None,
        _training(
            "X",
            f"The share of a class's labels that must be right (default: {PRECISION}; none for a chorus).",
        ),
    ] = None,
    false_labels: Annotated[
        float | None,
        _training("N", "The most labels an hour on background and wildlife (default: the preset's)."),
    ] = None,
    preset: Annotated[
        PresetName | None,
        _training("NAME", f"The kind of sound: {', '.join(PresetName)} (default: chosen from the data)."),
    ] = None,
    wildlife: Annotated[
        bool, _training("", "Do not learn the built-in birds and insects as background.")
    ] = True,
    recipe: Annotated[
        Recipe, _training("NAME", "`thesis` takes the mean of 22 MFCCs, with no augmentation or background.")
    ] = Recipe.DEFAULT,
    rate: Annotated[int | None, _front_end("HZ", "The sample rate.")] = None,
    frame: Annotated[int | None, _front_end("N", "Samples in a frame of the spectrogram.")] = None,
    hop: Annotated[int | None, _front_end("N", "Samples from one frame to the next.")] = None,
    bands: Annotated[int | None, _front_end("N", "How many frequency bands.")] = None,
    coefficients: Annotated[int | None, _front_end("N", "MFCCs of each frame, with the zeroth.")] = None,
    low_hz: Annotated[int | None, _front_end("HZ", "The lowest frequency that is heard.")] = None,
    high_hz: Annotated[int | None, _front_end("HZ", "The highest frequency that is heard.")] = None,
    gate_db: Annotated[
        float | None, _front_end("DB", "The rise over the noise that starts an event.")
    ] = None,
    hangover_s: Annotated[
        float | None, _front_end("SECONDS", "The quiet that ends one.", "--hangover")
    ] = None,
    longest_s: Annotated[
        float | None, _front_end("SECONDS", "The length at which one is cut.", "--longest")
    ] = None,
    blocks: Annotated[
        list[str] | None,
        _front_end("NAME", f"Use only these kinds of feature: {', '.join(BLOCKS)}.", "--block"),
    ] = None,
) -> None:
    """Declares the shared options. It is never called: only its signature is used."""


def with_training_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the shared options in place of the command's `**choices`, which then receives them."""
    *own, _ = inspect.signature(command).parameters.values()
    signature = inspect.Signature([*own, *inspect.signature(_shared).parameters.values()])
    command.__signature__ = signature  # type: ignore[attr-defined]
    command.__annotations__ = {name: parameter.annotation for name, parameter in signature.parameters.items()}
    return command

"""`pondear demo`: each step of the product, by the commands that a user would type."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from pondear.commands import build_app, say
from pondear.commands.options import Group, Label, Overwrite, argument, output_option
from pondear.node_runtime.errors import PondearError, as_typed
from pondear.node_runtime.model.file import BACKGROUND, SUFFIX, load_model, model_outputs
from pondear.node_runtime.outputs import Outputs
from pondear.recordings.labels.records import AudioSet, Recording

BOARD = "nrf52840"
PLAN = ("--hours", "sunset to sunrise", "--duty", "1/10")
SYNTHETIC = (
    "These are synthetic calls of invented species. They are far easier than real ones, "
    "so the scores say nothing about a real site."
)
POND, DETECTIONS = "synthetic-pond", "detections.csv"
EXPORTS = {"c": "-c", "tflite": ".tflite", "onnx": ".onnx"}
_FOLDER = Path("pondear-demo")
_SHOWN_DETECTIONS = 8
_LONGEST_S = 60  # of a recording to emulate, if there is a choice


def command(
    data: Annotated[
        Path | None, argument("[DATA]", "Labelled data, as for train (default: synthetic calls).")
    ] = None,
    output: Annotated[Path, output_option("DIR", "The folder for all that is written.")] = _FOLDER,
    label: Label = None,
    group: Group = None,
    overwrite: Overwrite = False,
) -> None:
    """Train, report, classify, export and simulate, and show the command for each step."""
    from pondear.recordings.labels.layouts import check_data

    if data:
        check_data(data)
    stem = "model" if data else POND
    model, report = output / f"{stem}{SUFFIX}", output / f"{stem}.html"
    _check_outputs(output, stem, overwrite)
    notice, force = "" if data else SYNTHETIC, ["--overwrite"] * overwrite
    if data is None:
        from pondear.train.demo_pond import write_pond

        data = output / POND
        with Outputs("demo", overwrite=overwrite).folder(data) as draft:
            write_pond(draft)
        print(f"No DATA was given, so the demo wrote {data}.\n{notice}")
    unheard = _train(data, model, report, label, group, notice, overwrite)
    if unheard:
        _classify(model, unheard, output / DETECTIONS, force)
    _heading("Export")
    for target, ending in EXPORTS.items():
        _run("export", model, "--target", target, "-o", output / f"{stem}{ending}", *force)
    _heading("Run it on an emulated Cortex-M4")
    audio, plan = [_short(unheard.path)] if unheard else [], PLAN if load_model(model).front_end else ()
    _run("simulate", model, *audio, "--board", BOARD, *plan)
    _heading("Next")
    if report.exists():
        print(f"Open {report} in a browser: it says what to record next.")
    print("For your own region, start with `pondear collect --near LAT,LON -o recordings`.")
    print("`pondear gateway demo` shows nodes sending labels to a dashboard.")


def _check_outputs(folder: Path, stem: str, overwrite: bool) -> None:
    """Checks every step's files first, so that a refusal comes before the training."""
    from pondear.recordings.results.formats import KIND
    from pondear.train.trainer import report_outputs

    if folder.exists() and not folder.is_dir():
        raise PondearError(f"{folder} is a file, and the demo writes a folder. Choose another with -o.")
    model_outputs(overwrite).check(folder / f"{stem}{SUFFIX}")
    report_outputs(overwrite).check(folder / f"{stem}.html")
    Outputs(KIND, overwrite=overwrite).check(folder / DETECTIONS)
    for target in ("tflite", "onnx"):
        Outputs(target, overwrite=overwrite).check(folder / f"{stem}{EXPORTS[target]}")


def _short(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _heading(text: str) -> None:
    print(f"\n== {text}", flush=True)


def _show(*arguments: Path | str) -> list[str]:
    words = [
        f"./{word}" if isinstance(word, Path) and str(word)[0] == "-" else str(word) for word in arguments
    ]
    print(f"$ pondear {as_typed(*words)}", flush=True)
    return words


def _run(*arguments: Path | str) -> None:
    words = _show(*arguments)
    if status := build_app(words[:1])(words, prog_name="pondear", standalone_mode=False):
        raise typer.Exit(status)
    sys.stdout.flush()


def _train(
    data: Path, output: Path, report: Path, label: str | None, group: str | None, notice: str, overwrite: bool
) -> Recording | None:
    """Trains a model, and returns the recording that was kept out, if one could be spared."""
    _heading("Train")
    columns = (["--label", label] if label else []) + (["--group", group] if group else [])
    _show("train", data, "-o", output, *columns, *["--overwrite"] * overwrite)
    from pondear.train import trainer
    from pondear.train.evaluate import summary

    corpus = trainer.open_corpus(data, label=label, group=group, say=say)
    unheard = None
    if not isinstance(corpus.data, AudioSet):
        print("This is a table of features, so there is no recording to classify.")
    elif unheard := _spare(corpus.data):
        kept = tuple(recording for recording in corpus.recordings if recording.group != unheard.group)
        others = len(corpus.recordings) - len(kept) - 1
        more = f" and {others} more of its group" if others else ""
        print(f"Left out, for the next step: {_short(unheard.path)}{more}")
        corpus = replace(corpus, data=replace(corpus.data, recordings=kept))
    else:
        print("Every recording is needed for training, so none is left to classify.")
    sys.stdout.flush()
    model = trainer.train_on(corpus, report, overwrite=overwrite, model_name=str(output), notice=notice)
    model.save(output, overwrite=overwrite)
    print(*summary.headline(model.evaluation), *summary.remarks(model.evaluation), sep="\n")
    return unheard


def _spare(data: AudioSet) -> Recording | None:
    """Chooses a long recording of the best-recorded class, from a group that no class depends on."""
    groups: dict[str, set[str]] = {}
    for recording in data.recordings:
        for label in recording.labels:
            groups.setdefault(label, set()).add(recording.group)
    needed = {group for found in groups.values() if len(found) == 1 for group in found}

    def merit(recording: Recording) -> tuple[bool, int, float]:
        most = max(len(groups[name]) for name in {*recording.labels} - {BACKGROUND})
        return recording.seconds <= _LONGEST_S, most, recording.seconds

    spare = (each for each in data.recordings if each.group not in needed and {*each.labels} - {BACKGROUND})
    return max(spare, key=merit, default=None)


def _classify(model: Path, recording: Recording, detections: Path, force: list[str]) -> None:
    _heading(f"Classify a recording that it has not heard, labelled {', '.join(sorted({*recording.labels}))}")
    _run("classify", model, _short(recording.path), "-o", detections, *force)
    header, *rows = detections.read_text(encoding="utf-8-sig").splitlines()
    if not rows:
        print("No label was sure enough, so a node would stay silent.")
        return
    print(header, *rows[:_SHOWN_DETECTIONS], sep="\n")
    if rows[_SHOWN_DETECTIONS:]:
        print(f"... {detections} has all {len(rows):,}.")

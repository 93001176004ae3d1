"""Chooses the model, the output path and the writer."""

from importlib import import_module
from pathlib import Path

from pondear.export.options import ExportOptions
from pondear.export.remote import check_host, install
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import SUFFIX, Model, load_model, shipped_models

# A target's module is imported only when it is asked for. Each has write(model, options).
FOLDER_TARGETS = {
    "rpi": "rpi",
    "gateway": "gateway",
    "xiao": "xiao.project",
    "pico": "pico.project",
    "arduino": "arduino",
    "c": "c_library",
}
FILE_TARGETS = ("tflite", "onnx")
_BOARDS = ("pico", "arduino", "c")
# The options that only some targets take.
OPTIONS = {"host": ("rpi", "gateway"), "config": ("xiao", *_BOARDS), "microphone_rate": _BOARDS}


def _only_model(*, needed: bool) -> Path | None:
    """Returns the one model file in the current folder."""
    found = sorted(path for path in Path().glob(f"[!.]*{SUFFIX}") if path.is_file())
    if len(found) == 1:
        return found[0]
    if not needed:
        return None
    if found:
        raise PondearError(
            f"This folder has several models: {', '.join(map(str, found))}. Name the one to export."
        )
    shipped = ", ".join(shipped_models()) or "none"
    raise PondearError(
        f"This folder has no {SUFFIX} file. Give the path of one, or a shipped model: {shipped}."
    )


def _check_options(target: str, **given: object) -> None:
    if target not in (targets := [*FOLDER_TARGETS, *FILE_TARGETS]):
        raise PondearError(f"There is no target {target!r}. Choose from {', '.join(targets)}.")
    for name, value in given.items():
        if value is not None and target not in OPTIONS[name]:
            option = name.replace("_", "-")
            raise PondearError(f"--{option} is only for --target {', '.join(OPTIONS[name])}. Leave it out.")


def export(
    model: Model | Path | str | None,
    target: str,
    output: Path | str | None = None,
    *,
    host: str | None = None,
    config: Path | str | None = None,
    microphone_rate: int | None = None,
    overwrite: bool = False,
) -> Path:
    """Writes a model for `target`: rpi, gateway, xiao, pico, arduino, c, tflite or onnx. Returns the path.

    With no model it takes the only one in the current folder; a gateway needs none. The default output is
    named after the model. With `host`, as USER@PI, a Pi's bundle is also installed there over ssh.
    A microcontroller samples at `microphone_rate`, and takes its settings from `config`, or else from the
    node.conf in `output`. `overwrite` also replaces files that an export did not write, or that were edited.
    """
    _check_options(target, host=host, config=config, microphone_rate=microphone_rate)
    if host is not None:
        check_host(host)
    source = _only_model(needed=target != "gateway") if model is None else model
    name = "model" if isinstance(source, Model) else Path(source or "pondear").stem
    model = None if source is None else load_model(source)
    if model and target in FILE_TARGETS:
        from pondear.export import network_file

        path = Path(output or ".")
        if path.is_dir() or str(output).endswith("/"):
            path /= f"{name}.{target}"
        network_file.write(model, target, path, overwrite=overwrite)
        return path
    path = Path(output or f"{name}-{target}")
    options = ExportOptions(path, Path(config) if config else None, microphone_rate, overwrite)
    import_module(f"pondear.export.{FOLDER_TARGETS[target]}").write(model, options)
    if host is not None:
        install(path, host)
    return path

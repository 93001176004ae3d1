"""Chooses the model, the output path and the writer."""

from importlib import import_module
from pathlib import Path

from pondear.export.metadata import PRODUCER
from pondear.export.remote import check_host, install
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.files import replacing
from pondear.node_runtime.model.file import MAX_FILE_BYTES, SUFFIX, Model, load_model, shipped_models

# A target's module is imported only when it is asked for.
FOLDER_TARGETS = {"rpi": "rpi", "c": "c_library", "arduino": "arduino"}  # each has write(model, folder)
FILE_TARGETS = {"tflite": "tflite_file", "onnx": "onnx_file"}  # each has encode(model)


def only_model() -> Path:
    """The one model file in the current folder."""
    found = sorted(path for path in Path().glob(f"[!.]*{SUFFIX}") if path.is_file())
    if len(found) > 1:
        raise PondearError(
            f"This folder has several models: {', '.join(map(str, found))}. Name the one to export."
        )
    if not found:
        shipped = ", ".join(shipped_models()) or "none"
        raise PondearError(
            f"This folder has no {SUFFIX} file. Give the path of one, or a shipped model: {shipped}."
        )
    return found[0]


def export(
    model: Model | Path | str | None,
    target: str,
    output: Path | str | None = None,
    *,
    host: str | None = None,
    microphone_rate: int | None = None,
) -> Path:
    """Writes a model for `target`: rpi, c, arduino, tflite or onnx. Returns the folder or file written.

    With no model it takes the only one in the current folder. The default output is named after the model.
    With `host`, as USER@PI, an rpi bundle is also installed there over ssh. `microphone_rate` is the
    rate in hertz that an arduino library takes.
    """
    modules = FOLDER_TARGETS | FILE_TARGETS
    if target not in modules:
        raise PondearError(f"There is no target {target!r}. Choose from {', '.join(modules)}.")
    if microphone_rate is not None and target != "arduino":
        raise PondearError("--microphone-rate is for --target arduino. Leave it out.")
    if host is not None:
        if target != "rpi":
            raise PondearError("--host installs on a Raspberry Pi. Use it with --target rpi.")
        check_host(host)
    source = only_model() if model is None else model
    name = "model" if isinstance(source, Model) else Path(source).stem
    model = load_model(source)
    writer = import_module(f"pondear.export.{modules[target]}")
    if target in FOLDER_TARGETS:
        path = Path(output or f"{name}-{target}")
        writer.write(model, path, *([] if microphone_rate is None else [microphone_rate]))
        if host is not None:
            install(path, host)
        return path
    path = Path(output or ".")
    if path.is_dir() or str(output).endswith("/"):
        path /= f"{name}.{target}"
    if path.is_file() and not _replaceable(path):
        raise PondearError(
            f"{path} exists, and is not an earlier export. Move it away, or choose another with -o."
        )
    with replacing(path) as partial:
        partial.write_bytes(writer.encode(model))
    return path


def _replaceable(path: Path) -> bool:
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES)
    return not content or (PRODUCER.encode() in content and b"\0" in content)

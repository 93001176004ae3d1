"""Renders an export's templates, and writes its text files."""

from collections.abc import Mapping
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from pondear.export.c_source import c_string

TEMPLATES = Path(__file__).with_name("templates")
_SUFFIX = ".jinja"

_ENVIRONMENT = Environment(
    loader=FileSystemLoader(TEMPLATES),
    undefined=StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
_ENVIRONMENT.filters["c_string"] = c_string


def render(file: Path, **values: object) -> str:
    """Returns the text of a file in TEMPLATES. Only one that ends in .jinja is filled in with the values."""
    if file.suffix != _SUFFIX:
        return file.read_text("utf-8")
    return _ENVIRONMENT.get_template(file.relative_to(TEMPLATES).as_posix()).render(values)


def render_folder(name: str, **values: object) -> dict[str, str]:
    """Returns the text of each file in a folder of TEMPLATES, by its path there without .jinja."""
    folder = TEMPLATES / name
    return {
        file.relative_to(folder).as_posix().removesuffix(_SUFFIX): render(file, **values)
        for file in sorted(folder.rglob("*"))
        if file.is_file()
    }


def write_texts(folder: Path, texts: Mapping[str, str]) -> None:
    """Writes each text to its path below a folder, with Unix line endings."""
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode(errors="backslashreplace"))

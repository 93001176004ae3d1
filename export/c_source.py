"""Prints a model as C: the same structure that the host runs, with its tables as constant arrays."""

import ctypes
import textwrap
from typing import Any

from pondear.export.toolchain import CORE
from pondear.node_runtime.model.binding import arena_words, configure
from pondear.node_runtime.model.file import Model
from pondear.node_runtime.model.structs import arrays_of

_PLAIN = frozenset(b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 -_.,()'")


def c_string(text: str) -> str:
    """Quotes a text as a C literal of UTF-8 bytes. Octal escapes leave no trigraph or comment mark."""
    return '"' + "".join(chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in text.encode()) + '"'


def _array(name: str, values: Any) -> str:
    kind = values._type_
    c_type = f"{'' if kind(-1).value < 0 else 'u'}int{8 * ctypes.sizeof(kind)}_t"
    body = textwrap.fill(", ".join(map(str, values)), 110, initial_indent="    ", subsequent_indent="    ")
    return f"static const {c_type} {name}[{len(values)}] = {{\n{body}\n}};\n"


def _initialiser(struct: Any, path: list[str], owned: dict[int, Any], arrays: list[str]) -> str:
    """Prints a struct as a designated initialiser. The arrays that it points to are added to `arrays`."""
    lines = []
    for name, _ in struct._fields_:
        value = getattr(struct, name)
        if isinstance(value, ctypes.Structure):
            value = _initialiser(value, [*path, name], owned, arrays)
        elif value and not isinstance(value, int):
            array, value = owned[ctypes.addressof(value.contents)], f"{path[-1]}_{name}"
            arrays.append(_array(value, array))
        if value:
            lines.append(textwrap.indent(f".{name} = {value},\n", "    "))
    return "{\n" + "".join(lines) + "}" if lines else ""


def model_header(model: Model) -> str:
    rate = f"#define PONDEAR_RATE {model.front_end.rate}  // samples a second\n" if model.front_end else ""
    return f"""\
// Model {model.id}, written by `pondear export`.
#ifndef PONDEAR_MODEL_H
#define PONDEAR_MODEL_H

#include "pondear.h"

{rate}#define PONDEAR_INPUTS {model.network.inputs}
#define PONDEAR_CLASSES {len(model.labels)}
#define PONDEAR_ARENA_WORDS {arena_words(model)}

#ifdef __cplusplus
extern "C" {{
#endif

extern const pondear_model pondear_trained_model;
extern const char *const pondear_labels[PONDEAR_CLASSES];  // UTF-8

#ifdef __cplusplus
}}
#endif
#endif
"""


def model_source(model: Model) -> str:
    config = configure(model)
    arrays: list[str] = []
    initialiser = _initialiser(config, [], arrays_of(config), arrays)
    labels = "".join(f"    {c_string(label)},\n" for label in model.labels)
    return "\n".join(
        [
            f'// Model {model.id}, written by `pondear export`.\n#include "pondear_model.h"\n',
            *arrays,
            f"const pondear_model pondear_trained_model = {initialiser};\n",
            f"const char *const pondear_labels[PONDEAR_CLASSES] = {{\n{labels}}};\n",
        ]
    )


def model_files(model: Model) -> dict[str, str]:
    return {"pondear_model.h": model_header(model), "pondear_model.c": model_source(model)}


def core_files() -> dict[str, str]:
    """Returns the text of each of the core's files, by its name. An export lays them side by side."""
    return {path.name: path.read_text("utf-8") for path in sorted(CORE.rglob("*.[ch]"))}

"""Puts an export into a folder that may hold the user's own files, and destroys none of them."""

import hashlib
import json
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from pondear.node_runtime.files import replacing
from pondear.node_runtime.outputs import Outputs
from pondear.node_runtime.outputs import digests as digests

TEMPLATES = Path(__file__).with_name("templates")
MANIFEST = ".pondear-export.json"  # the SHA-256 of each file as it was exported


def file_digest(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


def exported_files(folder: Path, manifest: str = MANIFEST) -> dict[str, str]:
    """What the last export wrote into a folder. A damaged list counts as empty, which protects every file."""
    if manifest == MANIFEST:
        return dict.fromkeys(Outputs("export").files_in(folder), "")
    try:
        listed = dict(json.loads((folder / manifest).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
    return {
        name: digest
        for name, digest in listed.items()
        if (folder / name).resolve().is_relative_to(folder.resolve())
    }


def list_exported(folder: Path, files: Mapping[str, str | None], manifest: str = MANIFEST) -> None:
    with replacing(folder / manifest) as partial:
        partial.write_text(json.dumps(files, indent=0, sort_keys=True), encoding="ascii")


def exporting(folder: Path, editable: Collection[str] = ()) -> AbstractContextManager[Path]:
    return Outputs("export").folder(folder, editable)

"""Puts an export into a folder that may hold the user's own files, and destroys none of them."""

import hashlib
import json
import shutil
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.files import replacing

TEMPLATES = Path(__file__).with_name("templates")
MANIFEST = ".pondear-export.json"  # the SHA-256 of each file as it was exported


def file_digest(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


def digests(folder: Path) -> dict[str, str | None]:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in files}


def exported_files(folder: Path, manifest: str = MANIFEST) -> dict[str, str]:
    """What the last export wrote into a folder. A damaged list counts as empty, which protects every file."""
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


@contextmanager
def exporting(folder: Path, editable: Collection[str] = ()) -> Iterator[Path]:
    """Yields an empty folder to fill, whose files then move into `folder`.

    Only files that an export wrote, and that are unchanged since, are replaced or removed. An `editable` file
    that the user has changed stays as it is. Any other file in the way stops the export before it writes.
    """
    if folder.exists() and not folder.is_dir():
        raise PondearError(f"{folder} is a file, and this target writes a folder. Choose another with -o.")
    with TemporaryDirectory(prefix="pondear-") as scratch:
        draft = Path(scratch)
        yield draft
        new = digests(draft)
        old = exported_files(folder)
        present = {name: file_digest(folder / name) for name in {*new, *old} if (folder / name).exists()}
        theirs = {
            name for name, digest in present.items() if digest not in {old.get(name, ""), new.get(name, "")}
        }
        kept = theirs & set(editable) & set(old) & set(new)
        if blocking := sorted((theirs & set(new)) - kept):
            raise PondearError(
                f"{folder} holds your own {', '.join(blocking[:5])}, which the export would overwrite. "
                "Move them away, or choose another folder with -o."
            )
        for name in set(new) - kept:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(draft / name, folder / name)
        for name in set(present) - set(new) - theirs:
            (folder / name).unlink()
        for name in sorted(kept):
            print(f"Kept your changes to {folder / name}.", file=sys.stderr)
        list_exported(folder, new)

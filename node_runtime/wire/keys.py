"""The key by which a node knows that a model comes from its owner."""

import os
import re
from pathlib import Path

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.wire.urls import read_secret

KEY_FILE = "update.key"
_KEY_BYTES = 32


def own_key_path() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "pondear" / KEY_FILE


def make_key(path: Path) -> Path:
    """Draws a key, unless the file is there. A key is never replaced: nodes in the field depend on it."""
    from tempfile import NamedTemporaryFile  # the daemon has no memory to spare for it

    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile("w", dir=path.parent, prefix=".") as draft:  # only its owner can read it
            draft.write(f"{os.urandom(_KEY_BYTES).hex()}\n")
            draft.flush()
            os.fsync(draft.fileno())
            try:
                os.link(draft.name, path)
            except FileExistsError:  # another command was quicker
                return path
    return path


def own_key() -> Path:
    """This user's key, which goes into every bundle that they export."""
    return make_key(own_key_path())


def read_key(path: Path) -> bytes:
    if not path.expanduser().is_file():
        raise PondearError(f"There is no key {path}. Copy {KEY_FILE} there from the nodes' bundle.")
    digits = read_secret(str(path), "key").strip()
    if not re.fullmatch(f"[0-9A-Fa-f]{{{2 * _KEY_BYTES}}}", digits):
        raise PondearError(f"{path} is no key of {2 * _KEY_BYTES} hex digits. Copy {KEY_FILE} again.")
    return bytes.fromhex(digits)

"""The owner's keys, with which `gateway send` orders nodes to take a model."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.wire.keys import KEY_FILE, PUBLIC, SHARED, SIGNING, Key, read_key

SIGNING_FILE = "signing.key"
_KEY_BYTES = 32


class OwnerKeys(NamedTuple):
    signing: Key | None
    shared: Key | None = None  # for nodes that still have the key of pondear 0.2.0


def own_folder() -> Path:
    """Returns the folder of this user's keys."""
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "pondear"


def write_key(path: Path, key: Key) -> None:
    """Writes a new file that only this user can read. If there is one, it raises FileExistsError."""
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(key.line())
        file.flush()
        os.fsync(file.fileno())


def signing_key(folder: Path | None = None) -> Key:
    """Returns the signing key in a folder, or this user's. It is drawn once, and never replaced.

    It owes nothing to the shared key of 0.2.0, which anyone with one of that release's cards may have.
    """
    path = (folder or own_folder()) / SIGNING_FILE
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        write_key(path, Key(SIGNING, os.urandom(_KEY_BYTES)))
    return read_key(path)


@cache
def public_key(signing: Key) -> Key:
    from ecdsa import Ed25519, SigningKey

    return Key(PUBLIC, bytes(SigningKey.from_string(signing.content, Ed25519).verifying_key.to_string()))


def sign(signing: Key, text: bytes) -> bytes:
    from ecdsa import Ed25519, SigningKey

    return bytes(SigningKey.from_string(signing.content, Ed25519).sign(text))


def owner_keys(folder: Path, given: Path | None = None) -> OwnerKeys:
    """Reads the keys in a folder. One that is `given` takes the place of the one of its kind."""
    found = [read_key(folder / name) for name in (SIGNING_FILE, KEY_FILE) if (folder / name).exists()]
    if given:
        found.append(read_key(given))
        if found[-1].kind == PUBLIC:
            raise PondearError(
                f"{given} is a node's key, which checks orders and cannot give them. "
                f"Give the {SIGNING_FILE} of the user who exported the node's bundle."
            )
    by_kind = {key.kind: key for key in found}
    keys = OwnerKeys(by_kind.get(SIGNING), by_kind.get(SHARED))
    if not any(keys):
        raise PondearError(
            f"There is no key {folder / SIGNING_FILE}. Copy it there from the machine that exported the nodes' "
            "bundles, or name it with --key."
        )
    return keys

"""Reads the keys by which a node knows that a model comes from its owner. gateway/keys.py makes them."""

import re
from pathlib import Path
from typing import NamedTuple

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.wire.urls import read_secret

KEY_FILE = "update.key"
SIGNING = "signing"  # the owner's Ed25519 key, which no node has
PUBLIC = "public"  # a node's: it checks the owner's signature, and cannot make one
SHARED = ""  # of pondear 0.2.0: the owner and the node have the same
_LINE = re.compile(rf"({SIGNING}|{PUBLIC}|) ?([0-9a-f]{{64}})")


class Key(NamedTuple):
    kind: str
    content: bytes

    def line(self) -> bytes:
        """Returns the content of its file."""
        return f"{self.kind} {self.content.hex()}\n".lstrip().encode()


def read_key(path: Path) -> Key:
    if not path.expanduser().is_file():
        raise PondearError(
            f"There is no key {path}. Copy it there from the machine that exported the bundles."
        )
    if not (line := _LINE.fullmatch(read_secret(str(path), "key").strip().lower())):
        raise PondearError(f"{path} is not one of pondear's keys, or is damaged. Copy it again.")
    return Key(line[1], bytes.fromhex(line[2]))


def read_node_key(path: Path) -> Key:
    key = read_key(path)
    if key.kind == SIGNING:
        raise PondearError(
            f"{path} is the owner's signing key, with which a thief could order every node. "
            f"Delete it here, and use the {KEY_FILE} of a node's bundle."
        )
    return key


def is_signed(key: Key, text: bytes, signature: bytes) -> bool:
    """Whether the owner of a public key has signed the text."""
    import ecdsa  # seldom needed, and large

    try:
        return bool(ecdsa.VerifyingKey.from_string(key.content, ecdsa.Ed25519).verify(signature, text))
    except (ecdsa.BadSignatureError, ecdsa.MalformedPointError):
        return False

"""The messages that carry a model to a node. They travel as packets do.

A message is FIRST_BYTE, its kind's place in _KINDS, and its fields. The gateway sends Offer and ModelPart, and the
node the rest. The parts make up the model's file, compressed by zlib. An offer's signature is Ed25519, of Offer.text.
A node draws a new nonce for each order, and refuses a serial number below its model's.
"""

import hmac
import struct
from enum import IntEnum
from typing import Any, NamedTuple

from pondear.node_runtime.wire.packets import PacketError

FIRST_BYTE = b"\x13"  # a kind that no packet has
NONCE_BYTES = 16
LARGEST_PART = 4000
NEEDS_SIGNATURE = b"\x01"


class OrderOutcome(IntEnum):
    INSTALLED = 0
    DOES_NOT_LOAD = 1
    OLDER = 2  # than an order that the node has taken
    REPLACED = 3  # by a model that somebody configured on the node
    NO_ROOM = 4
    NO_KEY = 5
    WRONG_KEY = 6


class Offer(NamedTuple):
    """An order to take a model. Once the node has named a nonce, it has a proof, and a signature if asked for."""

    serial: int
    size: int
    sha256: bytes
    nonce: bytes = bytes(NONCE_BYTES)
    proof: bytes = bytes(32)
    signature: bytes = b""

    def text(self, node: str) -> bytes:
        """Returns what the owner signs: this order, to this node."""
        return b"pondear order" + struct.pack(">QI32s", self.serial, self.size, self.sha256) + node.encode()

    def secret(self, key: bytes, node: str) -> bytes:
        """Derives the proofs' key. It is for this order alone, so the gateway need not keep the node's key."""
        return hmac.digest(key, self.text(node), "sha256")

    def proved(self, secret: bytes, nonce: bytes) -> "Offer":
        return self._replace(nonce=nonce, proof=hmac.digest(secret, b"proof" + nonce, "sha256"))


class Challenge(NamedTuple):
    serial: int
    nonce: bytes
    needs: bytes = b""  # NEEDS_SIGNATURE, from a node that has a public key


class Want(NamedTuple):
    serial: int
    offset: int
    most: int


class ModelPart(NamedTuple):
    serial: int
    offset: int
    content: bytes


class OrderResult(NamedTuple):
    serial: int
    outcome: int
    newest: int  # the highest serial number that the node has taken
    proof: bytes = bytes(32)
    detail: bytes = b""

    def proved(self, secret: bytes) -> "OrderResult":
        said = struct.pack(">BQ", self.outcome, self.newest) + self.detail
        return self._replace(proof=hmac.digest(secret, b"result" + said, "sha256"))


Message = Offer | Challenge | Want | ModelPart | OrderResult

# By the second byte. A last field that the layout lacks takes the rest of the message.
_KINDS: list[tuple[Any, struct.Struct]] = [
    (Offer, struct.Struct(">QI32s16s32s")),
    (Challenge, struct.Struct(">Q16s")),
    (Want, struct.Struct(">QIH")),
    (ModelPart, struct.Struct(">QI")),
    (OrderResult, struct.Struct(">QBQ32s")),
]
_OPEN_ENDED = (Offer, Challenge, ModelPart, OrderResult)


def is_message(payload: bytes) -> bool:
    return payload.startswith(FIRST_BYTE)


def encode_message(message: Message) -> bytes:
    number, layout = next((n, layout) for n, (kind, layout) in enumerate(_KINDS) if type(message) is kind)
    fields: list[Any] = list(message)
    rest: bytes = fields.pop() if isinstance(message, _OPEN_ENDED) else b""
    return FIRST_BYTE + bytes([number]) + layout.pack(*fields) + rest


def decode_message(payload: bytes) -> Message:
    """Reads a message about a model. Any other bytes raise PacketError."""
    if is_message(payload) and len(payload) > 1 and payload[1] < len(_KINDS):
        kind, layout = _KINDS[payload[1]]
        fixed, rest = payload[2 : 2 + layout.size], payload[2 + layout.size :]
        if len(fixed) == layout.size and len(rest) <= (LARGEST_PART if kind in _OPEN_ENDED else 0):
            message: Message = kind(*layout.unpack(fixed), *([rest] if kind in _OPEN_ENDED else []))
            return message
    raise PacketError("The bytes are no message about a model.")

"""Takes a model from the gateway. It only ever answers, so the gateway does all the trying again.

The uplink's thread calls `hear` and `news`. The listener sees `offered`, and calls `taken` or `refuse`.
"""

import hashlib
import hmac
import logging
import os
from dataclasses import dataclass, field

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import MAX_FILE_BYTES, Model
from pondear.node_runtime.storage.models import ModelStore, unpacked
from pondear.node_runtime.wire.keys import PUBLIC, Key, is_signed
from pondear.node_runtime.wire.orders import (
    NEEDS_SIGNATURE,
    NONCE_BYTES,
    Challenge,
    Message,
    ModelPart,
    Offer,
    OrderOutcome,
    OrderResult,
    Want,
)

_LONGEST_DETAIL = 300
log = logging.getLogger("pondear")


@dataclass
class _Order:
    """An offer whose proof has been checked, and how far it has got."""

    offer: Offer
    secret: bytes
    content: bytearray = field(default_factory=bytearray)
    staged: bool = False
    running: bool = False
    result: OrderResult | None = None


class Updater:
    def __init__(self, models: ModelStore, node: str, key: Key | None) -> None:
        self.offered: Model | None = None  # checked and staged, for the listener to change to
        self._models, self._node, self._key = models, node, key
        self._nonce = os.urandom(NONCE_BYTES)  # so that nothing recorded earlier proves anything
        self._order: _Order | None = None
        self._newest = 0
        self._unreported = False

    def taken(self) -> None:
        assert self._order
        self._order.running, self._unreported, self.offered = True, True, None

    def refuse(self, reason: str) -> None:
        assert self._order
        log.warning(f"The model from the gateway is refused, and the old one stays. {reason}")
        self._order.result = self._result(self._order, OrderOutcome.DOES_NOT_LOAD, reason)
        self._unreported, self.offered = True, None

    def news(self) -> OrderResult | None:
        """Returns the outcome of an offer, once. If the listener took the model, this installs it first."""
        if not self._unreported or not self._order:
            return None
        self._unreported = False
        return self._order.result or self._install(self._order)

    def hear(self, message: Message, part_bytes: int) -> Message | None:
        if isinstance(message, Offer):
            return self._hear_offer(message, part_bytes)
        order = self._order
        if not isinstance(message, ModelPart) or not order or order.result or not message.content:
            return None
        is_next = (message.serial, message.offset) == (order.offer.serial, len(order.content))
        if order.staged or not is_next:  # to answer a repeat would double the traffic
            return None
        order.content += message.content
        return self._next_step(order, part_bytes)

    def _hear_offer(self, offer: Offer, part_bytes: int) -> Message | None:
        if self._key is None:
            return OrderResult(offer.serial, OrderOutcome.NO_KEY, 0)
        secret, needs_signature = offer.secret(self._key.content, self._node), self._key.kind == PUBLIC
        if self._order and hmac.compare_digest(secret, self._order.secret):
            return self._next_step(self._order, part_bytes)
        if self.offered or self._unreported:
            return None
        if offer.nonce != self._nonce:
            return Challenge(offer.serial, self._nonce, NEEDS_SIGNATURE if needs_signature else b"")
        if not hmac.compare_digest(offer.proof, offer.proved(secret, self._nonce).proof):
            return OrderResult(offer.serial, OrderOutcome.WRONG_KEY, 0)
        if needs_signature and not is_signed(self._key, offer.text(self._node), offer.signature):
            return OrderResult(offer.serial, OrderOutcome.WRONG_KEY, 0)
        self._nonce = os.urandom(NONCE_BYTES)
        return self._begin(_Order(offer, secret), part_bytes)

    def _begin(self, order: _Order, part_bytes: int) -> Message | None:
        serial, latest = order.offer.serial, self._models.latest()
        self._newest = max(self._newest, latest.serial if latest else 0)
        if serial < self._newest:
            return self._result(order, OrderOutcome.OLDER)
        self._order, self._newest = order, serial
        if latest and serial == latest.serial:
            outcome = OrderOutcome.INSTALLED if self._models.in_force(latest) else OrderOutcome.REPLACED
            order.result = self._result(order, outcome)
        elif order.offer.size > MAX_FILE_BYTES:
            order.result = self._result(order, OrderOutcome.DOES_NOT_LOAD, "The model is too large.")
        return self._next_step(order, part_bytes)

    def _next_step(self, order: _Order, part_bytes: int) -> Message | None:
        if order.result:
            return order.result
        if order.running:
            return self._install(order)
        if order.staged:
            return None
        if len(order.content) >= order.offer.size:
            if hashlib.sha256(order.content).digest() == order.offer.sha256:
                return self._stage(order)
            order.content.clear()
        return Want(order.offer.serial, len(order.content), part_bytes)

    def _stage(self, order: _Order) -> OrderResult | None:
        try:
            model = unpacked(bytes(order.content))
            self._models.stage(order.offer.serial, bytes(order.content))
        except PondearError as error:
            self.refuse(str(error))
            return self.news()
        except OSError as error:
            return self._result(order, OrderOutcome.NO_ROOM, f"{error.strerror}.")
        order.content, order.staged, self.offered = bytearray(), True, model
        return None

    def _install(self, order: _Order) -> OrderResult:
        try:
            self._models.install()
        except OSError as error:
            return self._result(order, OrderOutcome.NO_ROOM, f"{error.strerror}.")
        order.result = self._result(order, OrderOutcome.INSTALLED)
        return order.result

    def _result(self, order: _Order, outcome: OrderOutcome, detail: str = "") -> OrderResult:
        text = detail[:_LONGEST_DETAIL].encode(errors="backslashreplace")
        return OrderResult(order.offer.serial, outcome, self._newest, detail=text).proved(order.secret)

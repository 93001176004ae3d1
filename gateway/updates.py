"""Sends models to nodes. An order waits in the database, and the running gateway offers it until it is settled."""

import hashlib
import hmac
import math
import sqlite3
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pondear.database.models import add_models
from pondear.database.nodes import orders
from pondear.database.nodes.orders import INSTALLED, REFUSED, WAITING, Credentials, NodeLink, Order
from pondear.database.settings import transaction
from pondear.gateway.keys import OwnerKeys, public_key, sign
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.file import Model
from pondear.node_runtime.storage.models import unpacked
from pondear.node_runtime.wire.orders import (
    LARGEST_PART,
    NEEDS_SIGNATURE,
    Challenge,
    Message,
    ModelPart,
    Offer,
    OrderOutcome,
    OrderResult,
    Want,
)
from pondear.node_runtime.workers import Backoff

TWO_WAY = ("MQTT", "serial")
RETRY_S = 3.0  # of silence, after which an order is offered again
_LONGEST_WAIT_S = 60.0
_IGNORED_OFFERS = 3

# The state of the order, and what the dashboard says. The node's own words take the place of the braces.
_OUTCOMES: dict[int, tuple[str, str]] = {
    OrderOutcome.INSTALLED: (INSTALLED, ""),
    OrderOutcome.DOES_NOT_LOAD: (REFUSED, "The node keeps its old model. {}"),
    OrderOutcome.OLDER: (REFUSED, "The node has taken a later order. Send the model again."),
    OrderOutcome.REPLACED: (
        REFUSED,
        "Another model has been configured on the node since. Send this one again.",
    ),
    OrderOutcome.NO_ROOM: (WAITING, "The node cannot store the model. {} Free some space on its card."),
    OrderOutcome.NO_KEY: (WAITING, "The node has no key, so it takes no model. Install its bundle again."),
    OrderOutcome.WRONG_KEY: (
        WAITING,
        "The node has another key. Send the model again, with --key naming the one that its bundle was exported with.",
    ),
}
_UNPROVED = (OrderOutcome.NO_KEY, OrderOutcome.WRONG_KEY)  # a node cannot sign these, so they settle nothing
_UNANSWERED = "The node sends, but ignores the offer. A microcontroller or pondear 0.1.0 needs a visit."


def _packed(model: Model) -> bytes:
    """Compresses a model without its evaluation and credits, for which a node has no use."""
    bare = replace(model, evaluation={}).with_about(credits=())
    return zlib.compress(bare.text().encode("ascii"), 9)


def choose_nodes(db: sqlite3.Connection, names: Sequence[str]) -> list[NodeLink]:
    """Finds the named nodes, or else all that a model can reach."""
    nodes = orders.node_links(db)
    reachable = [node for node in nodes if node.link in TWO_WAY]
    if not reachable:
        raise PondearError(
            "No node has reached this gateway over MQTT or a serial link. Start one, and the gateway."
        )
    chosen = {}
    for name in names:
        alike = [node for node in nodes if node.name.casefold() == name.strip().casefold()]
        found = [node for node in alike if node.name == name.strip()] or alike
        if len(found) != 1:
            known = ", ".join(node.name for node in reachable[:50])
            raise PondearError(f"The gateway has never heard from a node {name!r}. Choose from: {known}.")
        if found[0].link not in TWO_WAY:
            raise PondearError(
                f"{name} has no MQTT or serial link to carry a model. Install its bundle on site."
            )
        chosen[found[0].id] = found[0]
    return list(chosen.values()) or reachable


def place_orders(
    db: sqlite3.Connection, model: Model, nodes: Sequence[NodeLink], keys: OwnerKeys, now: float
) -> None:
    """Stores an order for each node, in place of its earlier one. Serial numbers rise even if the clock goes back."""
    model.require_front_end()
    packed = _packed(model)
    unpacked(packed)  # what no node could load is refused here
    with transaction(db):
        add_models(db, [model])
        orders.add_model_file(db, model.id, packed)
        content = orders.model_file(db, model.id)
        for node in nodes:
            offer = _offer(max(round(now * 1000), orders.next_serial(db, node.id)), content)
            orders.add_order(
                db, node.id, offer.serial, model.id, _credentials(offer, node.address, keys), now
            )


def _credentials(offer: Offer, node: str, keys: OwnerKeys) -> Credentials:
    secret = offer.secret(keys.shared.content, node) if keys.shared else b""
    if not keys.signing:
        return Credentials(secret)
    signed_secret = offer.secret(public_key(keys.signing).content, node)
    return Credentials(secret, signed_secret, sign(keys.signing, offer.text(node)))


def _proved(offer: Offer, credentials: Credentials, challenge: Challenge) -> Offer:
    """Answers a challenge with the kind of key that the node has. Without one, the node says that it is wrong."""
    if challenge.needs == NEEDS_SIGNATURE:
        signed = offer._replace(signature=credentials.signature)
        return signed.proved(credentials.signed_secret, challenge.nonce)
    return offer.proved(credentials.secret, challenge.nonce)


def _offer(serial: int, content: bytes) -> Offer:
    return Offer(serial, len(content), hashlib.sha256(content).digest())


@dataclass
class _Attempts:
    """How the offering of one order is going."""

    offer: Offer
    offered_at: float = -math.inf
    due_at: float = -math.inf
    backoff: Backoff = field(default_factory=lambda: Backoff(RETRY_S, _LONGEST_WAIT_S))
    strayed: bool = False  # it has sent under another model since it last said that it has this one
    prompted: bool = False  # the node has sent a packet since the last offer
    ignored: int = 0  # offers that followed a packet, since the node last answered


class OrderDispatcher:
    """Offers the waiting orders and answers the nodes, by any steady clock. Only `due` and `answer` write."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._attempts: dict[str, _Attempts] = {}

    def heard(self, node: str, model: str) -> bool:
        """Notes a node's packet, so that it need not wait for its next offer. Returns whether it lacks its model."""
        order = self._order(node)
        if not order or (order.state != WAITING and order.model.startswith(model)):
            return False
        attempts = self._attempts_at(order)
        attempts.strayed = attempts.prompted = True
        if not order.detail:
            attempts.due_at = min(attempts.due_at, attempts.offered_at + RETRY_S)
        return True

    def due(self, now: float) -> list[tuple[str, Offer]]:
        offers = []
        for order in orders.orders(self._db):
            if order.state == REFUSED:
                continue
            attempts = self._attempts_at(order)
            if now < attempts.due_at or (order.state == INSTALLED and not attempts.strayed):
                continue
            if attempts.ignored >= _IGNORED_OFFERS and order.state == WAITING and not order.detail:
                orders.set_state(self._db, order, WAITING, _UNANSWERED)
            attempts.ignored += attempts.prompted
            attempts.offered_at, attempts.due_at = now, now + attempts.backoff.next_wait_s()
            attempts.prompted = False
            offers.append((order.address, attempts.offer))
        return offers

    def answer(self, node: str, message: Message, now: float) -> Message | None:
        order = self._order(node)
        if not order or order.serial != message.serial or isinstance(message, Offer | ModelPart):
            return None
        attempts = self._attempts_at(order)
        attempts.backoff.succeeded()
        attempts.offered_at, attempts.due_at, attempts.ignored = now, now + RETRY_S, 0
        if isinstance(message, Challenge):
            return _proved(attempts.offer, order.credentials, message)
        if isinstance(message, Want):
            if order.state == WAITING:
                orders.set_state(self._db, order, WAITING, "")
            end = message.offset + min(message.most, LARGEST_PART)
            return ModelPart(
                message.serial, message.offset, orders.model_file(self._db, order.model)[message.offset : end]
            )
        if self._settle(order, message):
            attempts.due_at, attempts.strayed = now + _LONGEST_WAIT_S, False
        return None

    def _settle(self, order: Order, result: OrderResult) -> bool:
        secrets = filter(None, (order.credentials.secret, order.credentials.signed_secret))
        proved = any(hmac.compare_digest(result.proof, result.proved(secret).proof) for secret in secrets)
        if not proved and not (result.outcome in _UNPROVED and order.state == WAITING):
            return False
        state, text = _OUTCOMES.get(result.outcome, _OUTCOMES[OrderOutcome.DOES_NOT_LOAD])
        detail = text.format(result.detail.decode(errors="replace"))
        orders.set_state(self._db, order, state, detail, result.newest if proved else 0)
        return True

    def _order(self, node: str) -> Order | None:
        return next(iter(orders.orders(self._db, node)), None)

    def _attempts_at(self, order: Order) -> _Attempts:
        attempts = self._attempts.get(order.address)
        if not attempts or attempts.offer.serial != order.serial:
            attempts = _Attempts(_offer(order.serial, orders.model_file(self._db, order.model)))
            self._attempts[order.address] = attempts
        return attempts

"""`pondear gateway send`: the gateway's dispatcher and the node's updater, message by message."""

import errno
import os
import zlib
from contextlib import suppress
from dataclasses import replace
from itertools import count
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pondear.database.nodes.packets import Arrival, store
from pondear.gateway import commands, updates
from pondear.gateway.keys import SIGNING_FILE, OwnerKeys, public_key, signing_key, write_key
from pondear.gateway.updates import OrderDispatcher, choose_nodes, place_orders
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.settings import NodeSettings
from pondear.node_runtime.storage.models import ModelStore, current_model
from pondear.node_runtime.uplinks.updater import Updater
from pondear.node_runtime.wire.keys import PUBLIC, SHARED, SIGNING, Key, read_node_key
from pondear.node_runtime.wire.orders import (
    Challenge,
    ModelPart,
    Offer,
    OrderOutcome,
    OrderResult,
    decode_message,
    encode_message,
)
from pondear.node_runtime.wire.packets import PacketError, decode
from pondear.node_runtime.wire.sender import Health, Sender

OWNER = OwnerKeys(Key(SIGNING, bytes(range(32))), Key(SHARED, bytes(range(1, 33))))
KEY, NOW = public_key(OWNER.signing), 1.8e9


@pytest.fixture(scope="module")
def newer(make_model):
    return [make_model(("owl", "bat"), seed=1), make_model(("bat", "cricket"), seed=2)]


class Site:
    """A gateway that has heard from two nodes, and the one called pond."""

    def __init__(self, db, folder, model):
        self.db, self.folder, self.configured, self.dispatcher = db, folder, model, OrderDispatcher(db)
        self.heard, self._seconds = [], count(0, 100)
        folder.mkdir()
        for name in ("pond", "marsh"):
            payload = Sender(model.id, 16000, 1).pack([Health(0)], 0)
            store(db, [Arrival(name, name, "MQTT", NOW, payload, decode(payload))])
        self.restart()

    def restart(self, key=KEY, name="pond"):
        self.running = current_model(NodeSettings(state=self.folder), self.configured)
        self.updater = Updater(ModelStore(self.folder, self.configured.id), name, key)

    def order(self, model, key=OWNER, now=NOW, names=("pond",)):
        place_orders(self.db, model, choose_nodes(self.db, names), key, now)

    def hear(self, message):
        """The node's answer. Its listener takes any model that it is offered."""
        self.heard.append(message)
        answer = self.updater.hear(decode_message(encode_message(message)), 4000)
        if self.updater.offered:
            self.running = self.updater.offered
            self.updater.taken()
        return answer or self.updater.news()

    def talk(self, tamper=lambda message: message, turns=30):
        now = next(self._seconds)
        for name, message in self.dispatcher.due(now):
            for _ in range(turns):
                answer = message and self.hear(tamper(message))
                message = answer and self.dispatcher.answer(name, decode_message(encode_message(answer)), now)
        return tuple(self.db.execute("SELECT state, detail FROM orders").fetchone())


@pytest.fixture
def site(db, tmp_path, model):
    return Site(db, tmp_path / "state", model)


def test_a_model_is_installed_once_and_outlasts_a_restart(site, newer, path):
    site.order(newer[0])
    assert (site.talk(), site.running) == (("installed", ""), newer[0])
    site.heard.clear()
    site.restart()
    assert (site.talk(), site.running, site.heard) == (("installed", ""), newer[0], [])
    stored = b"".join(file.read_bytes() for file in path.parent.glob("gateway.sqlite*"))
    assert not any(key.content in stored for key in (KEY, *OWNER))


@pytest.mark.parametrize("stolen", [KEY, OWNER.shared], ids=["from a new card", "from one of 0.2.0"])
def test_what_a_node_holds_cannot_order_another(site, newer, monkeypatch, stolen):
    """The thief knows the key of the proofs, and signs with what is on the card."""
    monkeypatch.setattr(updates, "public_key", lambda signing: KEY)
    site.order(newer[0], OwnerKeys(Key(SIGNING, stolen.content), Key(SHARED, stolen.content)))
    state, detail = site.talk()
    assert (state, "another key" in detail, site.running) == ("waiting", True, site.configured)


def test_a_node_with_the_shared_key_of_0_2_0_is_sent_only_messages_of_that_release(site, newer):
    site.restart(OWNER.shared)
    site.order(newer[0])
    assert (site.talk(), site.running) == (("installed", ""), newer[0])
    assert {len(encode_message(message)) for message in site.heard if isinstance(message, Offer)} == {94}


@pytest.mark.parametrize(
    ("key", "said"),
    [
        (None, "has no key"),
        (Key(SHARED, bytes(32)), "has another key"),
        (Key(PUBLIC, bytes(32)), "has another key"),
    ],
)
def test_a_node_takes_nothing_without_the_same_key_and_waits_for_it(site, newer, key, said):
    site.restart(key)
    site.order(newer[0])
    state, detail = site.talk()
    assert (state, said in detail, site.running, list(site.folder.iterdir())) == (
        "waiting",
        True,
        site.configured,
        [],
    )
    site.restart(KEY)
    assert site.talk() == ("installed", "")


def test_an_order_for_another_node_is_not_taken(site, newer):
    site.order(newer[0], names=["marsh"])
    assert site.talk()[0] == "waiting" and site.running == site.configured


@pytest.mark.parametrize("then", ["running", "restarted", "wiped"])
def test_a_recorded_order_cannot_be_played_again(site, newer, then):
    for model in newer:
        recorded, site.heard = site.heard, []
        site.order(model)
        site.talk()
    for file in site.folder.iterdir() if then == "wiped" else ():
        file.unlink()
    if then != "running":
        site.restart()
    before = site.running
    answers = [site.hear(message) for message in list(recorded)]
    assert site.running is before and {type(answer) for answer in answers} == {Challenge, type(None)}


def test_a_gateway_from_a_backup_cannot_bring_back_an_older_model(site, newer):
    site.order(newer[0], now=NOW + 500)
    site.talk()
    site.restart()
    site.db.execute("DELETE FROM orders")
    site.order(newer[1])
    assert site.talk() == ("refused", "The node has taken a later order. Send the model again.")
    assert site.running == newer[0]
    site.order(newer[1])
    assert (site.talk()[0], site.running) == ("installed", newer[1])


@pytest.mark.parametrize("field", ["size", "sha256", "nonce", "proof", "signature", "content"])
def test_whatever_is_changed_on_the_way_no_model_is_taken(site, newer, field):
    def tamper(message):
        if not (value := getattr(message, field, None)):
            return message
        return message._replace(
            **{field: value - 1 if field == "size" else bytes([value[0] ^ 1]) + value[1:]}
        )

    site.order(newer[0])
    assert site.talk(tamper)[0] == "waiting" and site.running == site.configured
    assert [site.talk(), site.running] == [("installed", ""), newer[0]]


def test_only_the_node_can_say_that_it_has_the_model(site, newer):
    site.order(newer[0])
    ((_, offer),) = site.dispatcher.due(-100)
    for outcome in OrderOutcome:
        site.dispatcher.answer("pond", OrderResult(offer.serial, outcome, 1 << 63).proved(bytes(32)), -100)
        assert tuple(site.db.execute("SELECT state, node_serial FROM orders").fetchone()) == ("waiting", 0)


def test_a_model_that_does_not_load_leaves_the_old_one(site, newer, monkeypatch):
    site.order(newer[0])
    site.talk()
    monkeypatch.setattr(
        updates, "_packed", lambda model: zlib.compress(b'{"format": "pondear model", "version": 99}')
    )
    monkeypatch.setattr(updates, "unpacked", lambda content: None)
    site.order(newer[1])
    state, detail = site.talk()
    assert state == "refused" and "keeps its old model" in detail and "format 99" in detail
    site.restart()
    assert site.running == newer[0]


def test_a_model_that_is_damaged_later_gives_way_to_the_one_before_and_is_sent_again(site, newer):
    for model in newer:
        site.order(model)
        site.talk()
    (site.folder / "model").write_bytes((site.folder / "model").read_bytes()[:-500])
    site.restart()
    assert site.running == newer[0]
    site.dispatcher.heard("pond", newer[0].id[:8])
    assert (site.talk(), site.running) == (("installed", ""), newer[1])


def test_a_model_that_is_configured_later_outranks_one_that_was_sent(site, newer):
    site.order(newer[0])
    site.talk()
    site.configured = newer[1]
    site.restart()
    site.dispatcher.heard("pond", newer[1].id[:8])
    state, detail = site.talk()
    assert (site.running, state) == (newer[1], "refused") and "configured on the node" in detail


class PowerCut(BaseException):
    pass


@pytest.mark.parametrize("moment", range(5))
def test_a_power_cut_at_any_step_leaves_one_whole_model(site, newer, monkeypatch, moment):
    def cutting(function):
        def step(*arguments):
            if next(steps) == moment:
                raise PowerCut
            return function(*arguments)

        return step

    site.order(newer[0])
    site.talk()
    site.order(newer[1])
    steps = count()
    with monkeypatch.context() as patch, pytest.raises(PowerCut):
        for name in ("fsync", "replace"):
            patch.setattr(os, name, cutting(getattr(os, name)))
        site.talk()
    site.restart()
    assert site.running == newer[moment == 4]
    assert (site.talk(), site.running) == (("installed", ""), newer[1])


def test_a_full_card_keeps_the_order_waiting(site, newer, monkeypatch):
    site.order(newer[0])
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")))
        state, detail = site.talk()
    assert (state, site.running) == ("waiting", site.configured) and "No space left" in detail
    assert site.talk() == ("installed", "")


def test_a_node_that_sends_but_never_answers_is_named(site, newer):
    site.order(newer[0])
    for now in range(0, 400, 100):
        site.dispatcher.heard("pond", site.configured.id[:8])
        assert len(site.dispatcher.due(now)) == 1
    assert "microcontroller or pondear 0.1.0" in site.db.execute("SELECT detail FROM orders").fetchone()[0]


@given(
    kind=st.integers(0, 5),
    rest=st.binary(min_size=6, max_size=90),
    size=st.sampled_from([4, 6, 16, 41, 84, 90]),
)
def test_any_bytes_are_answered_or_refused(site, newer, kind, rest, size):
    if not site.db.execute("SELECT 1 FROM orders").fetchone():
        site.order(newer[0])
    with suppress(PacketError):
        message = decode_message(bytes([0x13, kind]) + round(NOW * 1000).to_bytes(8) + (rest * 20)[:size])
        assert isinstance(site.dispatcher.answer("pond", message, 0), Offer | ModelPart | None)
        assert isinstance(site.hear(message), Challenge | None)
    assert site.running == site.configured


def test_the_command_names_what_waits_and_what_it_cannot_reach(
    site, db, path, newer, tmp_path, capsys, make_model
):
    frame = Sender(site.configured.id, 16000, 1).pack([Health(0)], 0, short=True)
    store(db, [Arrival("EUI 01", "far-pond", "ChirpStack", NOW, frame, decode(frame))])
    file, key = tmp_path / "new.pondear", tmp_path / "keys" / SIGNING_FILE
    replace(newer[0], evaluation={"bulk": os.urandom(50_000).hex()}).save(file)
    with pytest.raises(PondearError, match="There is no key"):
        commands.send(path, str(file), key=key)
    secret = public_key(signing_key(key.parent))
    assert (public_key(signing_key(key.parent)), key.stat().st_mode & 0o777) == (secret, 0o600)
    write_key(tmp_path / "update.key", secret)
    with pytest.raises(PondearError, match="is a node's key"):
        commands.send(path, str(file), key=tmp_path / "update.key")
    with pytest.raises(PondearError, match="could order every node"):
        read_node_key(key)
    for nodes, message in (["pnod"], "Choose from: marsh, pond"), (["far-pond"], "no MQTT or serial link"):
        with pytest.raises(PondearError, match=message):
            commands.send(path, str(file), nodes, key=key)
    make_model(inputs=4).save(tmp_path / "table.pondear")
    with pytest.raises(PondearError, match="cannot hear audio"):
        commands.send(path, str(tmp_path / "table.pondear"), key=key)
    commands.send(path, str(file), ["POND"], key=key)
    assert capsys.readouterr().out == "pond\n"
    site.restart(secret)
    assert site.talk() == ("installed", "") and (site.folder / "model").stat().st_size < 30_000
    commands.send(path, str(file), key=key)
    output, said = capsys.readouterr()
    assert output == "marsh\npond\n" and "reaches far-pond" in said

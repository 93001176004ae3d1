"""One seeded history: faults in any order, then fair weather, then a comparison with what was really heard."""

import random
import shutil
import sqlite3
from collections import Counter
from functools import cache
from itertools import count, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import verdict
from card import Card, intercepted
from pi import Pi
from world import MachineClock, World

from pondear.database.file import opened
from pondear.database.intake import set_nodes_zone
from pondear.database.models import add_models
from pondear.database.nodes.orders import NodeLink, node_links, orders
from pondear.gateway.keys import OwnerKeys, public_key
from pondear.gateway.updates import TWO_WAY, place_orders
from pondear.node_runtime.model.binding import feature_count
from pondear.node_runtime.model.file import HIDDEN, Decision, Model, Network, Scaling
from pondear.node_runtime.model.front_end import FrontEnd
from pondear.node_runtime.storage import marks, segments
from pondear.node_runtime.storage.lines import intact_values
from pondear.node_runtime.wire.keys import SHARED, SIGNING, Key

OWNER = OwnerKeys(Key(SIGNING, bytes(range(32))), Key(SHARED, bytes(32)))
KEYS = {public_key(OWNER.signing): 6, OWNER.shared: 3, None: 1}  # that nodes have, and how often
DAY_S = 86_400
MOST_NODES = 3


def _model(labels: tuple[str, ...]) -> Model:
    """Most of its weights are zero, so that it takes a few messages to send."""
    front_end, classes = FrontEnd(), len(labels)
    inputs = feature_count(front_end)
    weights = random.Random(0).randbytes(300).replace(b"\x80", b"\0").ljust(HIDDEN * inputs, b"\0")
    network = Network(weights, (0,) * HIDDEN, 9, bytes(HIDDEN * classes), (0,) * classes, 9)
    scaling = Scaling((0.0,) * inputs, (1 / 16,) * inputs)
    return Model(labels, front_end, network, scaling, Decision(400, (0.0,) * classes))


# In other orders, so that a record which is read with the wrong model gets a wrong label.
MODELS = [
    _model(("peeper", "toad", "bullfrog")),
    _model(("toad", "bullfrog", "peeper")),
    _model(("bullfrog", "peeper")),
]


def _devices(stored: list[segments.Segment]) -> set[int]:
    """The boots whose modem a log names."""
    runs = (segments.read_run(each) for each in stored if each.size)
    return {run.boot for run in runs if run.device not in ("", segments.UNKNOWN_DEVICE)}


class History:
    def __init__(self, db: sqlite3.Connection, folder: Path, kind: str, rng: random.Random) -> None:
        self.rng, self.kind, self._folder, self._numbers = rng, kind, folder, count(1)
        self.world = World(db, rng)
        self.cards: dict[Path, Card] = {}
        self.owed: set[tuple[int, int]] = (
            set()
        )  # the detections that were on a card, and that no damage touched
        (key,) = rng.choices(list(KEYS), list(KEYS.values()))
        self.pis = [Pi(self.world, self._card(), "pond-0", kind, MODELS[0], key)]
        self.pis[0].rtc_error_s = rng.choice([None, None, 0, *([] if kind == "none" else [-3 * DAY_S, 3600])])
        if kind == "lorawan" and not self.pis[0].rtc_error_s and rng.random() < 0.25:
            self.pis[0].kind = "none"  # it gets its modem later
        self.pis[0].cut_power()

    def _card(self, original: Path | None = None) -> Card:
        folder = self._folder / f"card-{len(self.cards)}"
        if original:
            shutil.copytree(original, folder)
        self.cards[folder] = Card(folder, self.rng)
        return self.cards[folder]

    def run(self, faults: int) -> Counter[str]:
        done: Counter[str] = Counter()
        for name in self.rng.choices(list(FAULTS), list(FAULTS.values()), k=faults):
            pi = self.rng.choice(self.pis)
            getattr(self, name)(pi)
            done[name] += 1
            self._pass_time(self.rng.choice([0, 1, 2, 8]))
            if self.rng.random() < 0.35:
                self._mend()
        self._finish()
        return done

    def _pass_time(self, steps: int, calls: int = 12) -> None:
        for pi in self.pis:
            if self.rng.random() < 0.85 or not calls:
                pi.live(self.rng, self.rng.randint(0, calls), steps)
                self.owed |= pi.take_written()
        self.world.now += self.rng.choice([5, 120, 700])
        self.world.run_gateway()

    def _mend(self) -> None:
        self.world.loss, self.world.running = 0, True
        self.world.db.execute("PRAGMA max_page_count = 1000000")
        for card in self.cards.values():
            card.capacity, card.read_only = None, False

    def _finish(self) -> None:
        self._mend()
        for card in self.cards.values():
            card.writes_left = None
        for pi in self.pis:
            if pi.kind != self.kind:
                self.change_modem(pi)
        self._pass_time(0, calls=0)
        self.set_gateway_clock(self.pis[0])
        for _ in range(4):
            self._pass_time(500, calls=0)
            self._send_again_if_refused()
        for _ in range(2):
            self._pass_time(500, calls=0)

    def _send_again_if_refused(self) -> None:
        """As the dashboard asks: an order is older than a clone's if the gateway's clock was slow."""
        for order in orders(self.world.db):
            if order.state == "refused" and "later order" in order.detail:
                model = next(model for model in MODELS if model.id == order.model)
                self._order(model, [node for node in node_links(self.world.db) if node.id == order.node])

    def _order(self, model: Model, nodes: list[NodeLink]) -> None:
        place_orders(self.world.db, model, nodes, OWNER, self.world.clock.wall())
        for (serial,) in self.world.db.execute("SELECT serial FROM orders"):
            self.world.ordered.setdefault(serial, self.world.now)

    # The faults. Each is given a node, which some do not need.

    def kill_node(self, pi: Pi) -> None:
        pi.kill()

    def cut_power(self, pi: Pi) -> None:
        pi.cut_power()

    def cut_power_in_a_write(self, pi: Pi) -> None:
        pi.card.writes_left = self.rng.randrange(6)

    def fill_disk(self, pi: Pi) -> None:
        pi.card.capacity = pi.card.used() - self.rng.choice([0, 1000])

    def make_card_read_only(self, pi: Pi) -> None:
        pi.card.read_only = True

    def damage_bytes(self, pi: Pi) -> None:
        """Only the lines that are hit are forgiven, or the file if no description of its run is left."""
        stored = segments.list_segments(pi.card.folder)
        before = {each.path: list(segments.read_batches(each, segments.read_run(each))) for each in stored}
        devices = _devices(stored)
        path, hit = pi.card.damage() or (pi.card.folder, range(0))
        self.world.of_no_device |= devices - _devices(segments.list_segments(pi.card.folder))
        batches = before.get(path, [])
        described = batches and any(
            isinstance(value, dict) for _, value in intact_values(path.read_bytes(), path)
        )
        for (start, end), batch in zip(
            pairwise([0, *(batch.following for batch in batches)]), batches, strict=True
        ):
            if not described or (hit.start < end and start < hit.stop):
                self.owed -= {(entry.run.boot, entry.sequence) for entry in batch.entries}
        if batches and not described:
            pi.kill()  # or what it adds to that file would have to be forgiven too
        if path.name.startswith("model"):
            pi.installed.clear()

    def lose_marks(self, pi: Pi) -> None:
        pi.kill()
        for name in self.rng.choice([marks.FILES[:1], marks.FILES[1:], marks.FILES]):
            path = pi.card.folder / name
            path.write_bytes(b"") if self.rng.random() < 0.5 else path.unlink(missing_ok=True)
        pi.card.settle()

    def rename(self, pi: Pi) -> None:
        pi.kill()
        pi.name = f"pond-{next(self._numbers)}"

    def clone(self, pi: Pi) -> None:
        """A quarter of the clones keep their original's name."""
        if len(self.pis) == MOST_NODES:
            return self.rename(pi)
        pi.cut_power()
        name = pi.name if self.rng.random() < 0.25 else f"pond-{next(self._numbers)}"
        clone = Pi(self.world, self._card(pi.card.folder), name, pi.kind, pi.configured, pi.key)
        clone.rtc_error_s = pi.rtc_error_s
        clone.cut_power()
        return self.pis.append(clone)

    def change_modem(self, pi: Pi) -> None:
        """Swaps a LoRaWAN node's modem, or gives it its first."""
        pi.cut_power()
        if self.kind == "lorawan":
            pi.kind, pi.modem.eui = self.kind, f"{self.rng.getrandbits(64):016X}"

    def change_node_clock(self, pi: Pi) -> None:
        """One that is not set jumps, or is set."""
        if not pi.clock.is_set:
            pi.clock.is_set = self.rng.random() < 0.5
            pi.clock.error_s = 0 if pi.clock.is_set else self.rng.uniform(-1.7e9, 1e8)

    def start_gateway_with_a_wrong_clock(self, pi: Pi) -> None:
        """Its clock is set some time before it next goes off."""
        if not self.world.clock.is_set:
            return self.set_gateway_clock(pi)
        self.world.clock = MachineClock(self.world, self.rng.choice([-3 * DAY_S, -900, DAY_S]), False)
        return self.world.restart_gateway()

    def set_gateway_clock(self, pi: Pi) -> None:
        self._mend()
        self.world.clock.error_s, self.world.clock.is_set = 0, True
        self.world.now += 1
        self.world.run_gateway()

    def kill_gateway(self, pi: Pi) -> None:
        self.world.restart_gateway()
        self.world.running = self.rng.random() < 0.5

    def fill_gateway_disk(self, pi: Pi) -> None:
        self.world.db.execute("PRAGMA max_page_count = 1")

    def lose_messages(self, pi: Pi) -> None:
        self.world.loss = self.rng.choice([0.2, 0.5, 1])

    def send_model(self, pi: Pi) -> None:
        self.world.db.execute("PRAGMA max_page_count = 1000000")
        if nodes := [node for node in node_links(self.world.db) if node.link in TWO_WAY]:
            self._order(self.rng.choice(MODELS), nodes)

    def replay_orders(self, pi: Pi) -> None:
        receiver = pi.cable[0] if pi.cable else self.world.mqtt
        for node, payload in self.world.recorded[:100]:
            self.world.tell(receiver, node, payload)

    def import_log(self, pi: Pi) -> None:
        self.world.db.execute("PRAGMA max_page_count = 1000000")
        if not pi.rtc_error_s:  # a gateway that has not heard from it can only believe its clock
            verdict.collect(self.world, pi)


FAULTS = {
    "kill_node": 2,
    "cut_power": 2,
    "cut_power_in_a_write": 4,
    "fill_disk": 2,
    "make_card_read_only": 1,
    "damage_bytes": 4,
    "lose_marks": 1,
    "rename": 1,
    "clone": 1,
    "change_modem": 1,
    "change_node_clock": 2,
    "start_gateway_with_a_wrong_clock": 1,
    "kill_gateway": 2,
    "fill_gateway_disk": 1,
    "lose_messages": 2,
    "send_model": 2,
    "replay_orders": 1,
    "import_log": 1,
}


@cache
def _new_database() -> bytes:
    with TemporaryDirectory(prefix="pondear-") as folder:
        with opened(path := Path(folder, "new.sqlite"), writing=True) as db:
            set_nodes_zone(db, "UTC")
            add_models(db, MODELS)
        return path.read_bytes()


def play(folder: Path, kind: str, seed: int, faults: int) -> tuple[Counter[str], Counter[str]]:
    """Returns the faults that were made, and the verdict's tally. What went wrong raises AssertionError."""
    rng = random.Random(f"{kind} {seed}")
    folder.mkdir(exist_ok=True)
    (folder / "gateway.sqlite").write_bytes(_new_database())
    with opened(folder / "gateway.sqlite", writing=True) as db, patch("os.urandom", rng.randbytes):
        db.execute("PRAGMA synchronous = OFF")
        history = History(db, folder, kind, rng)
        with intercepted(history.cards):
            try:
                done = history.run(faults)
                return done, verdict.judge(history.world, history.pis, history.owed)
            finally:
                for pi in history.pis:
                    pi.kill()

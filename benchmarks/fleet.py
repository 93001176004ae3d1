"""Updating a fleet, and importing a season's log.

    python benchmarks/fleet.py send OLD NEW AUDIO   20 real daemons play a 16-bit mono WAV, and are sent a model
    python benchmarks/fleet.py import               a made-up log of a LoRaWAN node, at three lengths

A quarter of the daemons have serial links, and the others share a Mosquitto. Two are off when the model is sent.
"""

import argparse
import os
import random
import resource
import select
import shutil
import socket
import sqlite3
import subprocess
import sys
import threading
import time
import tty
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from pondear.database.file import opened
from pondear.database.intake import set_nodes_zone
from pondear.database.models import add_models
from pondear.database.nodes.logs import import_logs
from pondear.database.nodes.packets import Arrival, store
from pondear.gateway.keys import SIGNING_FILE, public_key, signing_key, write_key
from pondear.gateway.pi_logs import read
from pondear.gateway.service import GatewayService
from pondear.node_runtime.clock import Clock
from pondear.node_runtime.model.file import Model, load_model
from pondear.node_runtime.storage.outbox import Outbox
from pondear.node_runtime.storage.store import QueueStore
from pondear.node_runtime.storage.table import write_csv
from pondear.node_runtime.wire.packets import decode
from pondear.node_runtime.wire.sender import CallCount, DetectedEvent, Health, Sender

AWAY = 2
MAY, HOUR_S, RATE = 1_777_600_000, 3600, 1000
PONDEAR = [sys.executable, "-m", "pondear"]


def wait_until(condition: Callable[[], object]) -> float:
    """Returns the seconds that it took."""
    began = time.monotonic()
    while not condition():
        assert time.monotonic() < began + 300, "it never came true"
        time.sleep(0.05)
    return time.monotonic() - began


@contextmanager
def cable() -> Iterator[tuple[str, str]]:
    """The URLs of two serial ports that are wired to each other."""
    (left, left_port), (right, right_port) = os.openpty(), os.openpty()
    cut = threading.Event()

    def carry() -> None:
        while not cut.is_set():
            for end in select.select([left, right], [], [], 0.1)[0]:
                with suppress(BlockingIOError):  # as on a wire, what nobody reads is lost
                    os.write(right if end == left else left, os.read(end, 4096))

    for end, port in ((left, left_port), (right, right_port)):
        os.set_blocking(end, False)
        tty.setraw(port)
    carrier = threading.Thread(target=carry, daemon=True)
    carrier.start()
    try:
        yield f"serial://{os.ttyname(left_port)}", f"serial://{os.ttyname(right_port)}"
    finally:
        cut.set()
        carrier.join()
        for descriptor in (left, left_port, right, right_port):
            os.close(descriptor)


def start(stack: ExitStack, *command: object) -> subprocess.Popen[bytes]:
    process = stack.enter_context(subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL))
    stack.callback(process.terminate)
    return process


def start_broker(stack: ExitStack, folder: Path) -> str:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    (folder / "conf").write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\nlog_type none\n")
    start(stack, shutil.which("mosquitto") or "/usr/sbin/mosquitto", "-c", folder / "conf")
    return f"mqtt://127.0.0.1:{port}"


def send(folder: Path, old: str, new: str, audio: Path, count: int, speed: float) -> None:
    path, key = folder / "gateway.sqlite", folder / "update.key"
    models = load_model(old), load_model(new)
    write_key(key, public_key(signing_key(folder)))

    def one(query: str, *values: object) -> int:
        with opened(path) as db:
            return int(db.execute(query, values).fetchone()[0])

    def nodes_heard_with(model: Model) -> int:
        query = "SELECT count(DISTINCT node) FROM detections JOIN classes ON id = class WHERE model = ?"
        return one(query, model.id[:8])

    def installed() -> int:
        return one("SELECT count(*) FROM orders WHERE state = 'installed'")

    with ExitStack() as stack:
        broker = start_broker(stack, folder)
        cables = [stack.enter_context(cable()) for _ in range(count // 4)]
        uplinks = [far for _, far in cables] + [broker] * (count - len(cables))
        stack.enter_context(
            GatewayService(path, [broker, *(near for near, _ in cables)], [old], timezone="UTC")
        )

        def start_node(number: int) -> subprocess.Popen[bytes]:
            settings = {
                "name": f"pond-{number}",
                "state": folder / f"pond-{number}",
                "uplink": uplinks[number],
            }
            settings |= {"source": audio, "speed": speed, "update-key": key, "write-interval": 1 / speed}
            options = (f"--{name}={value}" for name, value in settings.items())
            return start(stack, sys.executable, "-m", "pondear.node_runtime", "run", old, *options)

        nodes = [start_node(number) for number in range(count)]
        wait_until(lambda: nodes_heard_with(models[0]) == count)
        away = [0, count - 1]
        for number in away:
            nodes[number].kill()
        ordering = [*PONDEAR, "gateway", "send", new, "--database", path, "--key", folder / SIGNING_FILE]
        subprocess.run(list(map(str, ordering)), check=True, stdout=subprocess.DEVNULL)
        print(
            f"{count - AWAY} nodes had the model after {wait_until(lambda: installed() == count - AWAY):.1f} s"
        )
        for number in away:
            nodes[number] = start_node(number)
        print(
            f"the {AWAY} that were away had it {wait_until(lambda: installed() == count):.1f} s after their start"
        )
        wait_until(lambda: nodes_heard_with(models[1]) == count)
        assert all(node.poll() is None for node in nodes), "a node has stopped"
        assert one("SELECT count(*) FROM boots") == count + AWAY, "a node has restarted"
        print(f"the model took {one('SELECT length(content) FROM model_files'):,} bytes")
    with opened(path, writing=True) as db:
        compare(db, folder)


def compare(db: sqlite3.Connection, folder: Path) -> None:
    """Every record that came is in its node's log, with the same model and label."""
    sent = """SELECT number, sequence, model, label FROM detections
        JOIN (SELECT id AS boot, number FROM boots) USING (boot)
        JOIN (SELECT id AS class, model, label FROM classes) USING (class)"""
    came = set(map(tuple, db.execute(sent)))
    db.execute("DELETE FROM detections")
    import_logs(db, read(sorted(folder.glob("pond-*"))), time.time())
    assert came <= set(map(tuple, db.execute(sent))), "the database and the logs disagree"
    print(f"{len(came):,} detections came, each with the model and label that its log has")


class SeasonClock(Clock):
    second = 0

    def steady(self) -> float:
        return self.second

    def wall(self) -> float:
        return self.second

    def _disciplined(self) -> bool:
        return False


def season(folder: Path, model: Model, days: int) -> Iterator[Arrival]:
    """Logs 400 detections an hour under a clock that was never set. Yields the frames, of which a tenth are lost."""
    rng, clock, sender = random.Random(0), SeasonClock(RATE), Sender(model.id, RATE, 1)
    with closing(QueueStore(folder, 10**9)) as kept, closing(Outbox(kept, clock, "pond", model, 0)) as outbox:
        for end in range(HOUR_S, days * 24 * HOUR_S + 1, HOUR_S):
            starts = sorted(rng.sample(range((end - HOUR_S) * RATE, end * RATE), 400))
            calls = [
                DetectedEvent(at, at + 500, n % 4 + 1, rng.randint(150, 255) / 255)
                for n, at in enumerate(starts)
            ]
            counts = [CallCount(starts[n], starts[n - 4], 100, n + 1) for n in range(4)]
            beat, clock.second = Health(end * RATE, interval_s=HOUR_S, listened_s=HOUR_S), end
            for frame in (sender.pack(records, end * RATE, short=True) for records in (counts, [beat])):
                outbox.commit(None, frame)
                if rng.random() > 0.1:
                    yield Arrival("EUI 01", "north-pond", "ChirpStack", MAY + end, frame, decode(frame))
            for record in (*calls, beat):
                outbox.add(record)
            while outbox.unwritten > 2000:
                time.sleep(0.001)


def time_import(folder: Path, days: int) -> None:
    model, state = load_model("us-frogs"), folder / f"state-{days}"
    frames = list(season(state, model, days))
    with (folder / "log.csv").open("w", encoding="utf-8") as file:
        write_csv(state, file, Clock(1), both=True)
    for form, log in (("folder", state), ("CSV", folder / "log.csv")):
        path = folder / f"{days}-{form}.sqlite"
        with opened(path, writing=True) as db:
            set_nodes_zone(db, "UTC")
            add_models(db, [model])
            store(db, frames)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        said = subprocess.check_output([*PONDEAR, "gateway", "import", log, "--database", path], text=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        with opened(path) as db:
            assert (
                db.execute("SELECT sum(count) FROM detections WHERE dated").fetchone()[0] == days * 24 * 400
            )
        cpu_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        print(
            f"{days} days, {form}: {cpu_s:.1f} s of CPU, {after.ru_maxrss / 1000:.0f} MB at most. {said.strip()}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    jobs = parser.add_subparsers(dest="job", required=True)
    sending = jobs.add_parser("send")
    for argument in ("old", "new", "audio"):
        sending.add_argument(argument)
    sending.add_argument("--nodes", type=int, default=20)
    sending.add_argument("--speed", type=float, default=1)
    jobs.add_parser("import").add_argument("--days", type=int, nargs="+", default=[1, 12, 120])
    given = parser.parse_args()
    with TemporaryDirectory(prefix="pondear-") as scratch:
        if given.job == "send":
            send(Path(scratch), given.old, given.new, Path(given.audio), given.nodes, given.speed)
        else:
            for length in given.days:
                time_import(Path(scratch), length)

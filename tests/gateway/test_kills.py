"""Node, broker and gateway are killed at seeded moments, and no queued detection is lost or doubled.

test_histories.py makes far more kills, in one process. For a long run of this one, set PONDEAR_KILLS to 200.
"""

import csv
import io
import os
import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack

import numpy as np

from pondear.node_runtime.clock import Clock
from pondear.node_runtime.storage.table import write_csv

KILLS = int(os.environ.get("PONDEAR_KILLS", 18))
RECORDS = 5 * KILLS  # by the last kill; on a fast machine, the kills wait for them
# The real node, but quicker to send again, or the test would spend its time waiting. It is also quicker to
# save its mark, or after each kill it would send everything again, and so hide what the gateway had lost.
IMPATIENT_NODE = """
import sys
from pondear.node_runtime.daemon import command_line
from pondear.node_runtime.uplinks import acknowledged
acknowledged.ANSWER_S, acknowledged._RECONNECT_S, acknowledged._LONGEST_WAIT_S = 0.05, 0.05, 0.25
acknowledged._SAVE_S = 0.02
sys.exit(command_line.main(sys.argv[1:]))
"""
GATEWAY = """
import sys
from pondear.gateway.service import GatewayService
with GatewayService(sys.argv[1], sys.argv[2:3], sys.argv[3:]) as gateway:
    gateway.wait()
"""


class Program:
    def __init__(self, log, *arguments):
        self.command, self.log, self.process = [sys.executable, *map(str, arguments)], log, None

    def start(self, *more):
        self.process = subprocess.Popen(
            [*self.command, *more], stdin=subprocess.DEVNULL, stdout=self.log, stderr=self.log
        )

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


def bursts():
    """Five minutes of synthetic noise bursts."""
    rng = np.random.default_rng(0)
    loudness = np.repeat(rng.choice([10, 3000], 300), 1600)
    return np.tile(rng.normal(0, loudness).astype("<i2"), 10)


def queued(state):
    text = io.StringIO()
    if state.is_dir():
        write_csv(state, text, Clock(1))
    rows = csv.DictReader(io.StringIO(text.getvalue()))
    return [
        (int(r["boot"]), int(r["sequence"]), r["label"], float(r["confidence"]), r["start"]) for r in rows
    ]


def test_no_queued_detection_is_lost_or_doubled(
    mosquitto, make_model, db, path, table, until, write_pcm16, tmp_path
):
    model, sound, state = tmp_path / "model.pondear", tmp_path / "bursts.wav", tmp_path / "state"
    make_model(hangover_s=0.05, longest_s=0.2).save(model)
    write_pcm16(sound, bursts())

    def stored():
        return db.execute("SELECT (SELECT count(*) FROM detections) + count(*) FROM heartbeats").fetchone()[0]

    with (tmp_path / "log").open("w") as log, ExitStack() as stack:
        node = Program(
            log, "-c", IMPATIENT_NODE, "run", model, "--source", sound, "--state", state, "--name", "pond"
        )
        node.command += [f"--uplink={mosquitto.url}", "--speed=20", "--write-interval=0", "--heartbeat=5"]
        gateway = Program(log, "-c", GATEWAY, path, mosquitto.url, model)
        parts = {"node": node, "broker": mosquitto, "gateway": gateway}
        for part in parts.values():
            stack.callback(part.kill)
            part.start()

        rng, ever_queued, kills = random.Random(0), set(), Counter()
        for number in range(1, KILLS + 1):
            victim = list(parts)[number % 3] if number % 2 else rng.choice(list(parts))
            if rng.random() < 0.4:  # while records flow, however slow this machine is
                due = max(stored() + 1, RECORDS * number // KILLS)
                until(lambda due=due: stored() >= due or node.process.poll() is not None, 120)
                time.sleep(rng.uniform(0, 0.05))
            else:  # or while something starts, recovers or reconnects
                time.sleep(rng.uniform(0, 0.25))
            assert gateway.process.poll() is None and node.process.poll() in (None, 0)
            parts[victim].kill()
            kills[victim] += 1
            if victim == "node":
                ever_queued.update(queued(state))
            parts[victim].start()

        node.kill()
        node.start("--source", "-", "--linger", "120")  # hears nothing, and sends what is left
        assert node.process.wait(180) == 0
    assert "Traceback" not in (tmp_path / "log").read_text()

    logged = queued(state)
    assert min(kills.values()) >= KILLS // 6 and len(logged) > 2.5 * KILLS
    assert len({boot for boot, *_ in logged}) > KILLS // 10
    assert ever_queued <= set(logged)
    assert len({(boot, start) for boot, *_, start in logged}) == len(logged)
    received = db.execute(
        """SELECT boots.number, sequence, label, round(confidence, 4)
        FROM detections JOIN boots ON boots.id = boot JOIN classes ON classes.id = class"""
    )
    assert sorted(map(tuple, received)) == sorted(row[:4] for row in logged)
    assert sum(int(night["detections"]) for night in table("nights")) == len(logged)
    assert not table("gaps")

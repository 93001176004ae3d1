import os
import runpy
import select
import subprocess
import sys
import threading
import time
import tty
from contextlib import ExitStack
from functools import cache
from itertools import count
from unittest.mock import Mock

import numpy as np
import pytest

from pondear.node_runtime.clock import Clock
from pondear.node_runtime.daemon import command_line
from pondear.node_runtime.daemon.node import Node
from pondear.node_runtime.model.binding import Stream
from pondear.node_runtime.settings import NodeSettings
from pondear.node_runtime.storage.outbox import Outbox
from pondear.node_runtime.storage.store import QueueStore
from pondear.node_runtime.workers import Worker


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    """No test can see the effect of a real sync. Those that count syncs, or make them fail, replace this one."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture(scope="session")
def chirps():
    """Synthetic calls over faint noise, one a second from 0.5 s on. Full scale is 1."""

    @cache
    def loudest(seconds, rate):
        within = np.clip(np.arange(rate) / rate - 0.5, 0, 0.1)
        call = np.sin(np.pi * within / 0.1) ** 2 * np.sin(2 * np.pi * (2000 + 5000 * within) * within)
        count = round(seconds * rate)
        return np.resize(call, count) + 0.003 * np.random.default_rng(0).standard_normal(count)

    def make(seconds, rate=16000, level=0.1):
        return level * loudest(seconds, rate)

    return make


@pytest.fixture(scope="session")
def node_model(make_model):
    return make_model()


@pytest.fixture(scope="session")
def model_file(node_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("node") / "model.pondear"
    node_model.save(path)
    return str(path)


@pytest.fixture(scope="session")
def recording(chirps, node_model, write_pcm16, tmp_path_factory):
    """Thirty seconds of calls in a WAV file, and the detections that the core finds in them."""
    samples, path = (chirps(30) * 32767).astype("<i2"), tmp_path_factory.mktemp("node") / "calls.wav"
    write_pcm16(path, samples)
    stream = Stream(node_model)
    events = [event for event in stream.push(samples) + stream.flush() if event.accepted]
    assert len(events) >= 10
    return str(path), events


class SetClock(Clock):
    """A machine whose uptime, date and synchronisation the test decides."""

    def __init__(self, kernel="first", uptime=100.0, date=0.0, synchronised=False):
        self.uptime, self.offset, self.is_set = uptime, date - uptime, synchronised
        super().__init__(16000)
        self.kernel = kernel

    def steady(self):
        return self.uptime

    def _system_time(self):
        return self.uptime + self.offset

    def _disciplined(self):
        return self.is_set

    def set_to(self, date):
        self.offset, self.is_set = date - self.uptime, True


@pytest.fixture
def set_clock():
    return SetClock


@pytest.fixture
def open_outbox(tmp_path, node_model):
    """Each call is a restart: it closes the outbox before."""
    opened = []

    def close():
        while opened:
            opened[-1].close()
            opened.pop().store.close()

    def make(clock=None, *, model=node_model, limit=10**8, interval=0, **more):
        close()
        opened.append(
            Outbox(
                QueueStore(tmp_path / "state", limit), clock or SetClock(), "pond", model, interval, **more
            )
        )
        return opened[-1]

    yield make
    close()


@pytest.fixture
def put():
    """Adds records to an outbox, and waits until its thread has written them or failed to."""

    def add(outbox, *records):
        for record in records:
            outbox.add(record)
        deadline = time.monotonic() + 90
        while outbox.unwritten and not outbox.failing:
            assert time.monotonic() < deadline
            outbox.wait(0.01)
        return outbox

    return add


@pytest.fixture
def start_node(model_file):
    """Runs nodes in threads. `node.finish()` waits for the end, and raises what the node raised."""
    with ExitStack() as stack:

        def start(clock=None, **settings):
            node = Node(
                NodeSettings(**{"model": model_file, "name": "pond", "write_interval": 0} | settings),
                None,
                clock,
            )
            worker = Worker(node.run)

            def finish(stop=False):
                node.stopping |= stop
                worker.wait(120)
                worker.check()

            node.finish = finish
            stack.callback(worker.wait, 30)
            stack.callback(setattr, node, "stopping", True)
            return node

        yield start


@pytest.fixture(scope="session")
def node_command():
    """Runs the entry that a Pi uses."""

    def run(*arguments, input=b"", **more):
        command = [sys.executable, "-m", "pondear.node_runtime", *map(str, arguments)]
        done = subprocess.run(command, input=input, capture_output=True, timeout=120, **more)
        return done.returncode, done.stdout.decode(), done.stderr.decode()

    return run


@pytest.fixture
def node_main(capfd, caplog, monkeypatch):
    """The same in this process, for tests that do not need one of their own."""
    for name in ("share_one_heap", "import_on_first_use"):
        monkeypatch.setattr(command_line, name, lambda *_: None)
    monkeypatch.setattr(command_line, "signal", Mock())
    caplog.set_level("INFO", "pondear")

    def run(*arguments):
        caplog.clear()
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as end:
            patch.setattr(sys, "argv", ["node", *map(str, arguments)])
            runpy.run_module("pondear.node_runtime")
        output, said = capfd.readouterr()
        said += "".join(f"{message}\n" for message in caplog.messages)
        status = end.value.code
        return (1, output, said + status) if isinstance(status, str) else (status, output, said)

    return run


@pytest.fixture
def far_end(tmp_path):
    """Puts a function on the far end of a pseudo-terminal: it takes the bytes sent, and answers."""
    numbers = count()
    with ExitStack() as stack:

        def plug(answer, path=None):
            path = path or tmp_path / f"tty{next(numbers)}"
            ours, theirs = os.openpty()
            tty.setraw(theirs)
            path.symlink_to(os.ttyname(theirs))
            unplugged = threading.Event()

            def serve():
                while not unplugged.is_set():
                    if select.select([ours], [], [], 0.02)[0]:
                        os.write(ours, answer(os.read(ours, 4096)))

            def unplug():
                if not unplugged.is_set():
                    unplugged.set()
                    worker.wait(None)
                    path.unlink()
                    os.close(ours)
                    os.close(theirs)
                    worker.check()

            worker = Worker(serve)
            stack.callback(unplug)
            return path, unplug

        yield plug

"""The Pico SDK, and a Pico in rp2040js."""

import json
import os
import struct
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def tools(run):
    return Path(run(HERE.parents[2] / ".ci/pico").decode().strip())


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def sdk(tools, cache, monkeypatch):
    """The first export builds the firmware, and the others find it in the cache."""
    monkeypatch.setenv("PICO_SDK_PATH", str(tools / "pico-sdk"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))


@pytest.fixture(scope="session")
def flash_of():
    """The flash after these UF2 files were copied to a new Pico, by the rules of its boot ROM."""

    def drop(*files):
        flash = bytearray(b"\xff" * (2 << 20))
        for file in files:
            blocks = list(struct.iter_unpack("<8I256s220xI", Path(file).read_bytes()))
            for number, (*head, address, size, index, count, family, page, end) in enumerate(blocks):
                assert (head, end, family) == ([0x0A324655, 0x9E5D5157, 0x2000], 0x0AB16F30, 0xE48BFF56)
                assert (size, index, count) == (256, number, len(blocks))
                at = address - 0x1000_0000
                assert at // 256 % 16 == number % 16  # the ROM finds a sector to erase by the block's number
                if number % 16 == 0:
                    flash[at : at + 4096] = b"\xff" * 4096
                flash[at : at + 256] = page
        return flash

    return drop


class Pico:
    """`seen` holds what board.cjs has noted, and `port` all that the firmware wrote to its UART."""

    def __init__(self, process, modem):
        self._process, self._modem = process, modem
        self.port, self.console, self.seen = b"", b"", SimpleNamespace(time=0.0)

    def run(self, until, mishap=None):
        """Runs to so many seconds after the power came on. It begins with the `mishap`, "hang" or "brown-out"."""
        modem = self._modem
        while (now := self.seen.time) < until - 1e-6:
            feed = modem.read(now) if modem else b""
            stop = min(until, max(modem.next_at, now + 1e-3)) if modem else until
            print(
                json.dumps({"until": stop, "feed": feed.hex(), "mishap": mishap}),
                file=self._process.stdin,
                flush=True,
            )
            self.seen, mishap = SimpleNamespace(**json.loads(self._process.stdout.readline())), None
            written = bytes.fromhex(self.seen.port)
            self.port += written
            self.console += bytes.fromhex(self.seen.console)
            if modem and written:
                modem.feed(written, self.seen.time)
        assert self.seen.faults == []
        return self

    @property
    def lines(self):
        return self.console.decode().splitlines()

    @property
    def labels(self):
        return [line for line in self.lines if "\t" in line]

    @property
    def turns(self):
        """How many samples it analysed in each turn of listening."""
        return [int(line.split()[2]) for line in self.lines if line.startswith("Resting")]


@pytest.fixture(scope="module")
def emulator(tools):
    """Returns the process of board.cjs. The tests share it, since it is slow until Node.js has compiled it."""
    processes = []

    def running():
        if not processes or processes[-1].poll() is not None:
            environment = os.environ | {"NODE_PATH": str(tools / "node_modules")}
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            processes.append(subprocess.Popen(["node", HERE / "board.cjs"], env=environment, **pipes))
        return processes[-1]

    yield running
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def pico(emulator, tmp_path):
    """Powers a Pico with this flash. Its microphone plays 32-bit `words` while it is on, and then zeros."""

    def power(flash, words=(), modem=None):
        files, process = {name: str(tmp_path / name) for name in ("flash", "words")}, emulator()
        Path(files["flash"]).write_bytes(flash)
        np.asarray(words, "<i4").tofile(files["words"])
        print(json.dumps(files), file=process.stdin, flush=True)
        return Pico(process, modem)

    return power

"""Simulated nodes: the real daemon, with recordings for a microphone and pseudo-terminals for a cable."""

import os
import select
import subprocess
import sys
import threading
import tty
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from pondear.gateway.service import Gateway
from pondear.node_runtime.model.file import Model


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


def _play(sound: Iterable[Any], microphone: IO[bytes]) -> None:
    with suppress(BrokenPipeError), microphone:
        for block in sound:
            microphone.write(block)


@contextmanager
def _node(name: str, model: Path, sound: Iterable[Any], uplink: str, speed: float) -> Iterator[None]:
    """Runs a node on blocks of mono int16, at `speed` times real time. Its queue goes beside the model."""
    settings = {
        "name": name,
        "source": "-",
        "speed": speed,
        "uplink": uplink,
        "state": model.with_name(name),
        "heartbeat": 20 * speed,
        "write-interval": 1,
    }
    command = [sys.executable, "-m", "pondear.node_runtime", "run", str(model)]
    options = [f"--{key}={value}" for key, value in settings.items()]
    node = subprocess.Popen([*command, *options], stdin=subprocess.PIPE)
    player = threading.Thread(target=_play, args=(sound, node.stdin), daemon=True)
    player.start()
    try:
        yield
    finally:
        node.terminate()
        node.wait()
        player.join()


@contextmanager
def demonstration(
    model: Model, sounds: Sequence[Iterable[Any]], *, port: int, speed: float, notice: str
) -> Iterator[Gateway]:
    """A gateway, and a node for each sound. Nothing is left on the disk afterwards."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="pondear-")))
        model.save(folder / "model.pondear")
        near, far = zip(*(stack.enter_context(cable()) for _ in sounds), strict=True)
        gateway = stack.enter_context(
            Gateway(folder / "demo.sqlite", near, [model], port=port, notice=notice)
        )
        for number, (sound, uplink) in enumerate(zip(sounds, far, strict=True), 1):
            stack.enter_context(_node(f"pond-{number}", folder / "model.pondear", sound, uplink, speed))
        yield gateway

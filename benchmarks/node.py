"""Measures a node's resident memory over a week of audio, and its share of a core in real time.

    python benchmarks/node.py MODEL AUDIO_FOLDER [--days 7] [--seconds 120]

The folder's recordings are played end to end, over and over. Packets go through Mosquitto on loopback to a
stand-in gateway that acknowledges them. It needs Linux, mosquitto, openssl and arecord.
"""

import argparse
import getpass
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pondear.node_runtime.model.file import load_model
from pondear.node_runtime.wire.mqtt import parse_broker
from pondear.node_runtime.wire.packets import acknowledge, decode
from pondear.recordings.audio import reader

ENTRIES = {"Pi": ["-m", "pondear.node_runtime"], "workstation": ["-m", "pondear", "node"]}
DEVICES = {"I2S": ("S32_LE", 48000, 2), "USB": ("S16_LE", 44100, 1)}
SETTLE_S = 5


def recordings(folder: Path, rate: int, seconds: float, each_s: float | None = None) -> NDArray[np.int16]:
    clips: list[NDArray[np.int16]] = []
    for path in sorted(folder.rglob("*.*"), key=lambda path: path.name):
        if sum(map(len, clips)) < seconds * rate:
            clips.append(reader.read(path, rate, end=each_s))
    return np.concatenate(clips)


@contextmanager
def running(*command: str | Path, env: dict[str, str] | None = None) -> Iterator["subprocess.Popen[bytes]"]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env=env) as process:
        try:
            yield process
        finally:
            if process.poll():
                print(
                    f"This failed, so run it alone to see why: {' '.join(map(str, command))}", file=sys.stderr
                )
            process.terminate()


@contextmanager
def gateway(folder: Path) -> Iterator[tuple[str, list[int]]]:
    """Yields the URL of a broker with TLS, and a count of the records acknowledged."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    certify = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=broker -addext"
    subprocess.run(
        [*certify.split(), "subjectAltName=IP:127.0.0.1"], cwd=folder, check=True, capture_output=True
    )
    (folder / "broker.conf").write_text(
        f"user {getpass.getuser()}\nlistener {port} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\n"
        f"certfile {folder}/cert\nkeyfile {folder}/key\n"
    )
    url, stored = f"mqtts://127.0.0.1:{port}?ca_file={folder}/cert", [0]
    broker = parse_broker(url)

    def answer(topic: str, payload: bytes) -> None:
        packet = decode(payload)
        stored[0] += len(packet.records)
        client.publish(broker.ack_topic(broker.node_of(topic) or ""), acknowledge(packet))

    with running(shutil.which("mosquitto") or "/usr/sbin/mosquitto", "-c", folder / "broker.conf"):
        client = broker.client()
        client.on_connect = lambda *_: client.subscribe(broker.up_topic())
        client.on_message = lambda _, __, message: answer(message.topic, bytes(message.payload))
        client.connect_async(broker.host, broker.port)
        client.loop_start()
        yield url, stored
        client.disconnect()
        client.loop_stop()


def megabytes(pid: int, field: str = "VmRSS") -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0]) * 1024 / 1e6


def cpu_seconds(pid: int) -> float:
    return (
        sum(int((task / "schedstat").read_text().split()[0]) for task in Path(f"/proc/{pid}/task").iterdir())
        / 1e9
    )


def children(pid: int) -> list[int]:
    return [
        int(child)
        for task in Path(f"/proc/{pid}/task").iterdir()
        for child in (task / "children").read_text().split()
    ]


def week(node: list[str], sound: NDArray[np.int16], rate: int, days: float) -> None:
    with running(*node, "--source", "-") as process:
        assert process.stdin
        fed, resident = 0.0, []
        while fed < days:
            process.stdin.write(sound.data)
            fed += len(sound) / rate / 86400
            if fed >= days * (len(resident) + 1) / 7:
                resident.append(f"{megabytes(process.pid):.1f}")
        peak, spent = megabytes(process.pid, "VmHWM"), cpu_seconds(process.pid)
        process.stdin.close()
        process.wait()
    print(f"{fed:.1f} days at full speed: {' '.join(resident)} MB along the way, peak {peak:.1f} MB")
    print(f"  {spent:.0f} s of CPU, {fed * 86400 / spent:.0f} times real time")


def live(node: list[str], name: str, source: Path, folder: Path, seconds: float) -> None:
    """The node paces ALSA's file device to real time."""
    encoding, rate, channels = DEVICES[name]
    sound = recordings(source, rate, seconds + 10 * SETTLE_S, each_s=10)
    words = sound if encoding == "S16_LE" else np.stack([sound.astype("<i4") << 12, 0 * sound], 1)
    words.tofile(folder / "sound.raw")
    (folder / "alsa.conf").write_text(
        f'pcm.pond {{ type file slave.pcm {{ type null }} file "/dev/null" infile "{folder}/sound.raw" }}'
    )
    device = f"--source pond --device-format {encoding} --device-rate {rate} --device-channels {channels}"
    with running(
        *node, *device.split(), env=os.environ | {"ALSA_CONFIG_PATH": f"{folder}/alsa.conf"}
    ) as process:
        time.sleep(SETTLE_S)
        pids = [process.pid, *children(process.pid)]
        before = [cpu_seconds(pid) for pid in pids]
        time.sleep(seconds)
        own, arecord = ((cpu_seconds(pid) - start) / seconds for pid, start in zip(pids, before, strict=True))
        peak = megabytes(process.pid, "VmHWM")
        print(f"{name} in real time: node {own:.2%} of a core and {peak:.1f} MB at most;", end=" ")
        print(f"arecord {arecord:.2%} and {megabytes(pids[1]):.1f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model")
    parser.add_argument("audio", type=Path)
    parser.add_argument("--days", type=float, default=7, help="of audio at full speed; 0 skips it")
    parser.add_argument(
        "--seconds", type=float, default=120, help="of each device in real time; 0 skips them"
    )
    parser.add_argument("--entry", choices=ENTRIES, default="Pi")
    given = parser.parse_args()
    rate = load_model(given.model).require_front_end().rate
    with tempfile.TemporaryDirectory() as name, gateway(folder := Path(name)) as (url, stored):
        node = [
            sys.executable,
            *ENTRIES[given.entry],
            "run",
            given.model,
            "--uplink",
            url,
            "--state",
            f"{name}/state",
        ]
        if given.days:
            week(node, recordings(given.audio, rate, 3600), rate, given.days)
            on_disk = sum(path.stat().st_size for path in (folder / "state").iterdir())
            print(f"  {stored[0]:,} records acknowledged, {on_disk / 1e6:.1f} MB of log")
        for device in DEVICES if given.seconds else ():
            live(node, device, given.audio, folder, given.seconds)


if __name__ == "__main__":
    main()

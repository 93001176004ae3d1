"""Finds an ALSA device's format and captures from it, through arecord."""

import contextlib
import fcntl
import os
import re
import select
import subprocess
import sys
import termios
import time
from pathlib import Path

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.settings import NodeSettings
from pondear.node_runtime.sources.blocks import PATIENCE_S
from pondear.node_runtime.sources.input_stage import ENCODINGS, Format
from pondear.node_runtime.wire.packets import Flag

BLOCK_S = 0.25
_USUAL_RATE = 48000
_PIPE_BYTES = 1 << 20
_CONVERTERS = re.compile("plug|default|sysdefault|pulse|pipewire")
_PLUG_CHANNELS = "[1 10000]"  # what ALSA's converter offers, under any name
_FIXES = {
    "busy": "Another program has it: if that is the node, run `sudo systemctl stop pondear-node` first.",
    "Permission denied": "Add this user to the group audio.",
    "non available": "Remove device_format and device_channels, or choose what the device offers.",
}


class DeviceError(PondearError):
    """The microphone gives no usable audio just now."""

    def __init__(self, message: str, flag: Flag = Flag.NO_MICROPHONE) -> None:
        super().__init__(message)
        self.flag = flag


def is_device(source: str) -> bool:
    """Whether a source is an ALSA device: it is no file, and does not look like a file's name."""
    return not (source == "-" or Path(source).is_file() or re.search(r"^[^:]*/|\.\w{2,4}$", source))


def _start(*arguments: str) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(
            ["arecord", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | {"LC_ALL": "C"},
            start_new_session=True,  # Ctrl-C is for the node, which then stops arecord
        )
    except FileNotFoundError:
        raise DeviceError("The program arecord is missing. Install it: sudo apt install alsa-utils") from None


def _ask(*arguments: str) -> str:
    with _start(*arguments) as process:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(PATIENCE_S)
        process.kill()
        return b"".join(process.communicate()).decode(errors="replace")


def capture_devices() -> list[str]:
    """Lists the capture devices by name, since card numbers can change between boots."""
    cards = re.findall(r"^card \d+: (\S+) .*, device (\d+):", _ask("--list-devices"), re.MULTILINE)
    return [f"hw:CARD={card},DEV={device}" for card, device in cards]


def _failure(device: str, said: str) -> DeviceError:
    errors = re.findall(r"^arecord: \w+:\d+: (.*)", said, re.MULTILINE) or ["arecord ended"]
    fix = next((fix for sign, fix in _FIXES.items() if sign in errors[-1]), None)
    fix = fix or f"Check its plug. The capture devices here: {', '.join(capture_devices()) or 'none'}."
    return DeviceError(f"The microphone {device} gives no audio ({errors[-1]}). {fix}")


def find_device(source: str) -> str:
    if source != "auto":
        return source
    if not (devices := capture_devices()):
        raise DeviceError(
            "No microphone was found. Plug one in, or enable an I2S one's overlay, and see that this user is "
            "in the group audio. `arecord -l` lists what is found."
        )
    return devices[0]


def choose_format(device: str, settings: NodeSettings, rate: int) -> Format:
    """Chooses the device's own format, so that ALSA converts nothing. Settings override what it offers."""
    if settings.device_format and settings.device_rate and settings.device_channels:
        return Format(settings.device_format, settings.device_rate, settings.device_channels)
    said = _ask(f"--device={device}", "--dump-hw-params", "--file-type=raw", "--samples=1", os.devnull)
    # The first dump is the offer. From 1.2.15 on, arecord prints a second, of what it then chose.
    offered = dict(reversed(re.findall(r"^(FORMAT|CHANNELS|RATE): +(.+)", said, re.MULTILINE)))
    if len(offered) < 3:
        raise _failure(device, said)

    def nearest(name: str, wanted: int) -> int:
        bounds = [int(number) for number in re.findall(r"\d+", offered[name])] or [wanted]
        return max(bounds[0], min(wanted, bounds[-1]))

    encodings = [name for name in ENCODINGS if name in offered["FORMAT"].split()]
    if not (encoding := settings.device_format or next(iter(encodings), None)):
        raise DeviceError(f"The microphone {device} offers only {offered['FORMAT']}. Write plughw: for hw:.")
    # Asked for one channel of two, a converter averages them, which cancels a call at spaced microphones.
    converts = _CONVERTERS.match(device) or offered["CHANNELS"] == _PLUG_CHANNELS
    channels = max(settings.channel or 1, 2 if converts else 1)
    return Format(
        encoding,
        settings.device_rate or nearest("RATE", max(rate, _USUAL_RATE)),
        settings.device_channels or nearest("CHANNELS", channels),
    )


class Capture:
    """One run of arecord. `format` is final once a block has been read."""

    def __init__(self, device: str, format: Format) -> None:
        self.device, self.format = device, format
        self.overran = False  # set when ALSA lost audio; the reader clears it
        self._said = ""
        self._process = _start(
            f"--device={device}",
            "--file-type=raw",
            f"--format={format.encoding}",
            f"--rate={format.rate}",
            f"--channels={format.channels}",
            f"--period-time={round(BLOCK_S * 1e6)}",
            "--buffer-time=2000000",
        )
        assert self._process.stdout
        assert self._process.stderr
        self._audio, self._messages = self._process.stdout.fileno(), self._process.stderr.fileno()
        with contextlib.suppress(OSError):  # the usual 64 KiB hold a sixth of a second of I2S audio
            fcntl.fcntl(self._audio, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def read(self) -> bytes:
        """Reads the next BLOCK_S of audio."""
        data, size = b"", self._block_bytes()
        deadline, pipes = time.monotonic() + PATIENCE_S, [self._messages, self._audio]
        while len(data) < size:
            ready = select.select(pipes, [], [], max(0, deadline - time.monotonic()))[0]
            if not ready:
                raise DeviceError(
                    f"The microphone {self.device} is open but gives no samples. Check its wiring and power.",
                    Flag.STALLED,
                )
            if self._messages in ready:
                if not self._hear_messages():
                    pipes.remove(self._messages)
            elif more := os.read(self._audio, size - len(data)):
                data += more
            else:
                self._hear_messages()
                raise _failure(self.device, self._said)
        return data

    def drained(self) -> bool:
        """Whether the last block read was the newest. Part of the next may have come with it."""
        waiting = int.from_bytes(fcntl.ioctl(self._audio, termios.FIONREAD, bytes(4)), sys.byteorder)
        return waiting < self._block_bytes()

    def interrupt(self) -> None:
        """Makes `read` fail at once. Any thread may call it."""
        self._process.kill()

    def close(self) -> None:
        with self._process:
            self._process.kill()

    def _block_bytes(self) -> int:
        return round(self.format.rate * BLOCK_S) * self.format.stride

    def _hear_messages(self) -> bool:
        text = os.read(self._messages, 4096).decode(errors="replace")
        self._said = (self._said + text)[-4096:]
        self.overran |= "overrun" in text
        if other := re.search(r"got = (\d+)Hz", self._said):  # arecord settles for the nearest rate
            self.format = self.format._replace(rate=int(other[1]))
        return bool(text)

"""A node's settings: defined once, for the command line and the configuration file."""

import hashlib
import os
import re
import socket
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.link.hours import Hours
from pondear.node_runtime.sources.input_stage import ENCODINGS, MAX_CHANNELS, MAX_GAIN_DB, MAX_RATE, MIN_RATE
from pondear.node_runtime.wire.frames import NODE_NAME
from pondear.node_runtime.wire.keys import KEY_FILE
from pondear.node_runtime.wire.urls import read_number

_SERIAL_NUMBERS = ("/sys/firmware/devicetree/base/serial-number", "/etc/machine-id")
_QUOTED = re.compile(r"""^(["'])(.*)\1$""")
_COMMENT = re.compile(r"^\s*[#;].*|\s#.*")
_MAX_FILE_BYTES = 1 << 20


def _number(low: float, high: float, whole: bool = False) -> Callable[[str], float]:
    return lambda text: read_number(text.replace(",", "."), low, high, whole)


def _choice(*choices: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        for choice in choices:
            if choice.lower() == text.lower():
                return choice
        raise ValueError(f"Choose from {', '.join(choices)}.")

    return read


def _name(text: str) -> str:
    if not NODE_NAME.fullmatch(text):
        raise ValueError(
            "Use up to 32 letters, digits, dots, hyphens and underscores, and start with no mark."
        )
    return text


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _path_or_none(text: str) -> Path | None:
    return None if text.lower() == "none" else _path(text)


def _setting(default: Any, read: Callable[[str], Any], value: str, help: str) -> Any:
    return field(default=default, metadata={"read": read, "value": value, "help": help})


@dataclass(frozen=True)
class NodeSettings:
    model: str | None = _setting(None, str, "MODEL", "a model file, or a shipped model's name")
    source: str = _setting(
        "auto", str, "SOURCE", "an ALSA device, an audio file, or - for raw mono int16 at the model's rate"
    )
    uplink: str = _setting(
        "stdout", str, "URL", "stdout, or a URL of mqtt://, mqtts://, serial://, wio-e5:// or rak3172://"
    )
    state: Path | None = _setting(None, _path, "DIR", "the folder of the queue and the log")  # noqa: RUF009
    name: str | None = _setting(None, _name, "NAME", "the node's name at the gateway")
    hours: str = _setting("always", str, "HOURS", 'when to listen: "19:00 to 02:00", "sunset to sunrise"')
    duty: str = _setting("always", str, "SHARE", 'how much of that time: "1/10" is one minute in ten')
    timezone: str | None = _setting(None, str, "ZONE", "of the hours, if not the machine's: Europe/Lisbon")
    latitude: float | None = _setting(None, _number(-90, 90), "DEGREES", "for sunset; north is positive")
    longitude: float | None = _setting(None, _number(-180, 180), "DEGREES", "for sunset; east is positive")
    clock: str = _setting(
        "auto", _choice("auto", "trusted"), "auto|trusted", "trusted: the clock has a battery and is right"
    )
    channel: int | None = _setting(None, _number(1, MAX_CHANNELS, True), "N", "the channel to hear, from 1")
    gain: float | None = _setting(None, _number(-20, MAX_GAIN_DB), "DB", "a fixed gain for the input stage")
    device_format: str | None = _setting(None, _choice(*ENCODINGS), "FORMAT", "such as S16_LE or S32_LE")
    device_rate: int | None = _setting(
        None, _number(MIN_RATE, MAX_RATE, True), "HZ", "the rate to capture at"
    )
    device_channels: int | None = _setting(None, _number(1, MAX_CHANNELS, True), "N", "channels to capture")
    heartbeat: float = _setting(600, _number(0.1, 86400), "SECONDS", "the time between heartbeats")
    battery: Path | None = _setting(None, _path, "FILE", "a file that gives the battery's voltage")  # noqa: RUF009
    queue_mb: float = _setting(100, _number(0.1, 4000), "MB", "the size limit of the queue and log")
    write_interval: float = _setting(15, _number(0, 3600), "SECONDS", "the least time between disk writes")
    clips_mb: float = _setting(0, _number(0, 1e6), "MB", "keep the best clips on the card, within this size")
    update_key: Path | None = _setting(  # noqa: RUF009
        None, _path_or_none, "FILE", "the key of `pondear gateway send`; without one, no model is taken"
    )
    speed: float | None = _setting(None, _number(0.01, 1e6), "TIMES", "play a file at this times real time")
    linger: float = _setting(
        30, _number(0, 1e6), "SECONDS", "at a file's end, how long to wait for an uplink that takes nothing"
    )

    def node_name(self) -> str:
        """Returns the name, or else the host's with a hash of the board's serial number, as many Pis share one."""
        if self.name:
            return self.name
        host = re.sub("[^A-Za-z0-9-]", "", socket.gethostname().partition(".")[0]).strip("-")[:25] or "node"
        serial = next((Path(name).read_bytes() for name in _SERIAL_NUMBERS if os.access(name, os.R_OK)), b"")
        return f"{host}-{hashlib.sha256(serial).hexdigest()[:6]}"

    def keeps_state(self) -> bool:
        """Whether the node writes to disk. One that only prints does not, unless it has a folder for its log."""
        has_folder = bool(self.state or os.environ.get("STATE_DIRECTORY"))
        return has_folder or self.uplink.strip().lower() != "stdout"

    def state_folder(self) -> Path:
        if self.state:
            return self.state
        if given := os.environ.get("STATE_DIRECTORY"):  # by systemd
            return Path(given.partition(":")[0])
        home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
        return home / "pondear" / (self.name or "node")

    def listening_hours(self) -> Hours:
        place = None if self.latitude is None or self.longitude is None else (self.latitude, self.longitude)
        return Hours(self.hours, place, self.duty, self.timezone)


SETTINGS = {member.name: member for member in fields(NodeSettings)}


def _value(name: str, text: str, where: str) -> Any:
    default = SETTINGS[name].default
    if not text or (default is None and text.lower() == "auto"):
        return default
    try:
        return SETTINGS[name].metadata["read"](text)
    except ValueError as error:
        raise PondearError(f"{where}{name} is {text!r}. {error}") from None


def read_conf(path: Path, names: Collection[str]) -> dict[str, tuple[str, str]]:
    """Reads `name = value` lines. Returns each value, and its place as the start of a message.

    No message quotes a line, in case a secret was put in it. Bytes that are not UTF-8 stay as they are.
    """
    found = {}
    for number, line in enumerate(path.read_text("utf-8-sig", "surrogateescape").splitlines(), 1):
        place = f"{path}, line {number}: "
        if "\0" in line:
            raise PondearError(f"{place}this is not plain text. Save the file as UTF-8.")
        if not (line := _COMMENT.sub("", line).strip()):
            continue
        name, equals, text = line.partition("=")
        name = re.sub(r"[-\s]+", "_", name.strip().lower())
        if not equals or name not in names:
            raise PondearError(
                f"{place}this is no setting. Write NAME = VALUE, with one of: {', '.join(names)}."
            )
        if name in found:
            raise PondearError(f"{place}{name} is set a second time. Remove one of the lines.")
        found[name] = _QUOTED.sub(r"\2", text.strip()), place
    return found


def _files_beside(url: str, folder: Path) -> str:
    """Finds the files that a URL's options name, if they lie in this folder."""

    def found(option: re.Match[str]) -> str:
        name = unquote(option[0])
        beside = not Path(name).is_absolute() and os.access(folder / name, os.F_OK)
        return quote(str(folder / name), errors="surrogateescape") if beside else option[0]

    return re.sub(r"(?i)(?<=[-_]file=)[^&]+", found, url)


def _read_file(path: Path, others: Collection[str]) -> dict[str, Any]:
    if not path.is_file() or path.stat().st_size > _MAX_FILE_BYTES:
        raise PondearError(
            f"{path} is not a configuration file. `pondear node config` prints one to start from."
        )
    texts = read_conf(path, [*SETTINGS, *others])
    values = {name: _value(name, *given) for name, given in texts.items() if name in SETTINGS}
    if "uplink" in values:
        values["uplink"] = _files_beside(values["uplink"], path.parent)
    for name in ("model", "source"):
        if values.get(name) and (beside := path.parent / values[name]).is_file():
            values[name] = str(beside)
    if "update_key" not in values and (path.parent / KEY_FILE).is_file():
        values["update_key"] = KEY_FILE
    for name in ("state", "battery", "update_key"):
        if values.get(name):
            values[name] = path.parent / values[name]
    return values


def load_settings(
    options: Mapping[str, str], config: Path | None = None, others: Collection[str] = ()
) -> NodeSettings:
    """Reads the settings from a file and from options, which override it.

    Relative paths in the file start from its folder. It may also hold the `others`, which the caller reads.
    """
    stored = _read_file(config, others) if config else {}
    given = {name: _value(name, text, "The setting ") for name, text in options.items()}
    return NodeSettings(**stored | given)

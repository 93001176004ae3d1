"""What every microcontroller's export shares: its microphone, its settings, and the listener that runs both."""

import struct
from pathlib import Path
from typing import NamedTuple

from pondear.export.options import ExportOptions
from pondear.export.templating import TEMPLATES, render, render_folder
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.link.config import link_config
from pondear.node_runtime.link.radio import MODEM_BAUDS, REGIONS
from pondear.node_runtime.link.structs import LinkConfig
from pondear.node_runtime.model.front_end import FrontEnd
from pondear.node_runtime.outputs import Outputs
from pondear.node_runtime.settings import NodeSettings, load_settings
from pondear.node_runtime.sources.input_stage import Resampler, design_resampler, integer_gain

SETTINGS = "node.conf"
I2S_GAIN_DB = 24  # an I2S microphone's own noise then lies 14 steps up an int16, and 96 dB SPL just clips
PDM_RATE = 16000  # the one rate that every board's PDM microphone offers
I2S_RATES = (range(7800, 18_751), range(23_000, 50_001))  # that both an ICS-43434 and an INMP441 take
_MAX_RATIO = 8  # of the microphone's rate to the model's: the filter's length and RAM grow with it
_CHUNK = 128  # PONDEAR_LISTENER_CHUNK


class MicrophoneConfig(NamedTuple):
    """A microphone's rate and its conversion to the model's, as in `pondear_microphone`."""

    rate: int
    resampler: Resampler
    chunk: int


def _rates(front_end: FrontEnd) -> range:
    return range(2 * front_end.high_hz, _MAX_RATIO * front_end.rate + 1)


def pdm_rate(front_end: FrontEnd) -> int:
    return PDM_RATE if PDM_RATE in _rates(front_end) else front_end.rate


def i2s_rate(front_end: FrontEnd) -> int:
    """Chooses an I2S microphone's rate: the model's own, which needs no filter, or a multiple or a usual rate."""
    for rate in (*(front_end.rate * times for times in (1, 2, 3)), 16000, 24000, 48000):
        if rate in _rates(front_end) and any(rate in rates for rates in I2S_RATES):
            return rate
    raise PondearError(
        f"This model listens up to {front_end.high_hz} Hz, and common I2S microphones reach 24000. "
        "Train with --rate 48000 or less, or give the --microphone-rate of one that reaches higher."
    )


def design_microphone(front_end: FrontEnd, rate: int) -> MicrophoneConfig:
    if rate not in (rates := _rates(front_end)):
        raise PondearError(
            f"This model listens up to {front_end.high_hz} Hz, so it takes a microphone rate from {rates[0]} "
            f"to {rates[-1]}, not {rate}. Choose another, or train with a --rate that suits the microphone."
        )
    resampler = design_resampler(rate, front_end.rate, for_chip=True)
    inputs = resampler.whole * resampler.phases + resampler.part
    outputs = _CHUNK if resampler.length == 1 else _CHUNK - 1  # a filter can give one more than its share
    return MicrophoneConfig(rate, resampler, max(1, outputs * inputs // resampler.phases))


class BoardSettings(NamedTuple):
    given: NodeSettings
    link: LinkConfig

    @property
    def has_modem(self) -> bool:
        return bool(self.link.radio.modem)

    def describe_uplink(self) -> str:
        radio = self.link.radio
        if self.has_modem:
            return f"through a {list(MODEM_BAUDS)[radio.modem - 1]} modem in {REGIONS[radio.region]}"
        return f"on a serial link at {self.link.baud} baud"

    def describe(self) -> str:
        uplink = self.describe_uplink()
        return (
            f"The node sends {uplink}. Its hours are {self.given.hours}, and its duty is {self.given.duty}."
        )

    def gain_db(self, sample_bytes: int) -> float:
        if self.given.gain is not None:
            return self.given.gain
        return I2S_GAIN_DB if sample_bytes == 4 else 0

    def packed(self) -> bytes:
        """Returns the bytes of a `pondear_settings`."""
        gains = [step for sample_bytes in (2, 4) for step in integer_gain(self.gain_db(sample_bytes))]
        return bytes(self.link) + struct.pack("<4h", *gains)


def board_settings(given: NodeSettings) -> BoardSettings:
    if given.channel not in (None, 1):
        raise PondearError(
            "A board hears one channel. Remove the setting, and wire the microphone for the left."
        )
    return BoardSettings(given, link_config(given))


def settings_file(options: ExportOptions) -> Path | None:
    """Returns the file that --config names, or else the export's own node.conf if it has one."""
    own = options.output / SETTINGS
    return options.config or (own if own.is_file() else None)


def read_settings(options: ExportOptions) -> BoardSettings:
    return board_settings(load_settings({}, settings_file(options)))


def settings_template(options: ExportOptions, *, takes_key: bool, daily_minutes: int = 0) -> dict[str, str]:
    """Returns a node.conf to edit, unless the user has brought their own. Only a XIAO has `daily_minutes`."""
    output, template = options.output, TEMPLATES / "board" / "node.conf.jinja"
    if options.config or (
        (output / SETTINGS).exists() and SETTINGS not in Outputs("export").files_in(output)
    ):
        return {}
    return {SETTINGS: render(template, takes_key=takes_key, daily_minutes=daily_minutes)}


def listener_files(microphone: MicrophoneConfig, settings: BoardSettings) -> dict[str, str]:
    """Returns the listener's C files, with the microphone and the settings built in."""
    if any(settings.link.radio.key):
        raise PondearError(
            "These settings become source code, which must not hold a key. Remove key_file from the uplink, "
            "and set the AppKey in the modem itself, which keeps it: the export's README.md says how."
        )
    return render_folder("board/listener") | built_in_files(microphone, settings)


def built_in_files(microphone: MicrophoneConfig, settings: BoardSettings) -> dict[str, str]:
    """Prints a microphone and the settings as C."""
    return render_folder("board/built_in", microphone=microphone, settings=settings)

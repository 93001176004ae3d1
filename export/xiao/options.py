"""A XIAO's settings: those of every board, and its own."""

import struct
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pondear.export import board, flash_records
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.settings import SETTINGS, load_settings, read_conf

DAILY_MINUTES = 84  # so that two alkaline AA cells last a year
CHECK_S = 120
_OWN = ("clips", "minutes")
_SWITCH = {"on": True, "yes": True, "true": True, "off": False, "no": False, "false": False}
_MOST_PDM_GAIN_DB = 20
# The UARTE's BAUDRATE register, from Nordic's product specification.
_BAUD_SETTINGS = {
    1200: 0x0004F000,
    2400: 0x0009D000,
    4800: 0x0013B000,
    9600: 0x00275000,
    19200: 0x004EA000,
    38400: 0x009D0000,
    57600: 0x00EB0000,
    115200: 0x01D60000,
    230400: 0x03B00000,
}


class XiaoSettings(NamedTuple):
    shared: board.BoardSettings  # its gain is what the PDM filter leaves to the listener
    pdm_gain_db: int
    daily_minutes: int  # 0 with a fixed duty cycle
    clips: bool
    check_s: int = CHECK_S

    @property
    def has_uplink(self) -> bool:
        return self.shared.given.uplink != "stdout"

    @property
    def gain_db(self) -> float:
        return self.pdm_gain_db + self.shared.gain_db(2)

    def packed(self) -> bytes:
        """Packs the records that main.c reads."""
        baud_setting = _BAUD_SETTINGS[self.shared.link.baud] if self.has_uplink else 0
        own = (
            int(time.time()),
            baud_setting,
            60 * self.daily_minutes,
            self.check_s,
            self.pdm_gain_db,
            self.clips,
        )
        options = flash_records.record(b"PNDX", struct.pack("<3IHb?", *own))
        return flash_records.settings_part(self.shared) + options

    def describe(self) -> str:
        given = self.shared.given
        share = (
            f"for up to {self.daily_minutes} minutes a day"
            if self.daily_minutes
            else f"at a duty of {given.duty}"
        )
        hours = "around the clock" if given.hours == "always" else f"within {given.hours}"
        sending = f"sends {self.shared.describe_uplink()}" if self.has_uplink else "has no uplink"
        return f"The node listens {hours}, {share}. It keeps a log{' and clips' * self.clips}, and {sending}."


def _daily_minutes(texts: Mapping[str, tuple[str, str]], has_duty: bool) -> int:
    text, place = texts.get("minutes", ("", ""))
    if text and has_duty:
        raise PondearError(f"{place}minutes and duty both say how much to listen. Remove one of them.")
    if text and not (text.isascii() and text.isdigit() and 1 <= float(text) <= 1440):
        raise PondearError(f"{place}minutes is {text!r}. Choose a whole number from 1 to 1440.")
    return 0 if has_duty else int(text or DAILY_MINUTES)


def _clips(texts: Mapping[str, tuple[str, str]]) -> bool:
    text, place = texts.get("clips", ("", ""))
    if text and text.lower() not in _SWITCH:
        raise PondearError(f"{place}clips is {text!r}. Choose on or off.")
    return _SWITCH.get(text.lower(), True)


def xiao_settings(config: Path | None, **options: str) -> XiaoSettings:
    """Reads a node.conf, if there is one. `options` override it."""
    given = load_settings({name: options[name] for name in options.keys() - _OWN}, config, others=_OWN)
    texts = read_conf(config, [*SETTINGS, *_OWN]) if config else {}
    texts |= {name: (text, "") for name, text in options.items()}
    has_duty = texts.get("duty", ("",))[0].lower() not in ("", "auto")
    # The XIAO's microphone is as sensitive as an I2S one: both give -26 dBFS at 94 dB.
    gain_db = board.I2S_GAIN_DB if given.gain is None else given.gain
    pdm_gain_db = min(int(gain_db // 1), _MOST_PDM_GAIN_DB)
    given = replace(given, gain=gain_db - pdm_gain_db, duty=given.duty if has_duty else "always")
    settings = XiaoSettings(
        board.board_settings(given), pdm_gain_db, _daily_minutes(texts, has_duty), _clips(texts)
    )
    if settings.shared.link.baud not in _BAUD_SETTINGS:
        raise PondearError(
            f"A XIAO has no speed of {settings.shared.link.baud} baud. "
            f"Choose from {', '.join(map(str, _BAUD_SETTINGS))}."
        )
    return settings

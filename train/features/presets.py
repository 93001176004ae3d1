"""The kinds of sound that the trainer knows, each with the front end, decision and augmentation that suit it."""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

from pondear.node_runtime.model.front_end import FrontEnd
from pondear.train.options import PresetName

DEEP_HZ, DEEPEST_HZ = 70, 20  # the foot of the band where a class is deep, and where all are very deep


class Band(NamedTuple):
    rate: int
    high_hz: int
    least_source_rate: int  # recordings at a lower rate lack over a tenth of it


# The second is for recordings at 11 kHz.
BANDS = (
    Band(8000, 3800, 0),
    Band(16000, 5236, 9600),
    Band(16000, 7600, 14000),
    Band(24000, 11400, 21000),
    Band(48000, 22800, 42000),
)

# In a deep call the buzz is the voice's pitch, which tells callers apart rather than their kinds.
_WINDOW_BLOCKS = ("peaks", "texture", "spread", "pitch", "envelope", "buzz", "rhythm", "modulation", "beats")
_HIGH_CALL_BLOCKS = ("peaks", "crest", "texture", "course", "pulse", "pitch", "envelope", "buzz")
_DEEP_CALL_BLOCKS = ("peaks", "crest", "profile", "texture", "course", "pulse", "pitch", "envelope")


@dataclass(frozen=True)
class Preset:
    name: PresetName
    suits: str
    blocks: tuple[str, ...]
    deep: bool = False  # its filters crowd under 1 kHz, and reach down to 70 Hz
    windowed: bool = False  # an event is a stretch of many calls, and not one call
    independent: bool = True  # classes can sound together, so each is judged by itself
    gate_db: float = 2.0
    longest_s: float = 2.0  # an event is cut here
    least_rate: int = 8000  # unless the recordings have less

    @property
    def false_labels(self) -> float:
        """The most an hour on background, by default. An hour holds several times as many calls as windows."""
        return 8.0 if self.windowed else 40.0

    def front_end(self, rate: int, high_hz: int | None = None) -> FrontEnd:
        low_hz, corner_hz = 300, 2000
        if self.deep:
            low_hz, corner_hz = DEEP_HZ, 700
        elif rate >= (48000 if self.windowed else 24000):
            low_hz, corner_hz = 400, 4000
        frame = 256 if 10 * rate / corner_hz <= 256 and rate < 48000 else 512
        front_end = FrontEnd(
            rate=rate,
            frame=frame,
            hop=80 if rate < 11520 else frame // 2,
            low_hz=low_hz,
            high_hz=high_hz or highest_hz(rate),
            corner_hz=corner_hz,
            gate_db=self.gate_db,
            longest_s=self.longest_s,
            blocks=self.blocks,
        )
        if not self.windowed:
            return front_end
        # A window costs more than a call, so steady noise is judged less often.
        return replace(front_end, hangover_s=2.0, longest_s=4.0, idle_hops=63, patience_s=120.0)

    def deeper(self, front_end: FrontEnd) -> FrontEnd:
        """Lowers one of this preset's front ends for classes that are deeper than usual, if that is possible."""
        if not self.deep:
            return replace(front_end, low_hz=DEEP_HZ) if self.windowed else front_end
        # Above the least rate, the lowest filters would be narrower than a frame can resolve.
        if front_end.rate > self.least_rate:
            return front_end
        return replace(front_end, low_hz=DEEPEST_HZ, gate_lag=4)


def highest_hz(rate: float) -> int:
    """Returns the highest frequency to use at this rate. Above it, resamplers and recorders differ."""
    return int(rate * 19 // 40)


PRESETS = {
    preset.name: preset
    for preset in (
        Preset(
            PresetName.CHORUS,
            "animals that call for seconds on end and together, as frogs, insects and songbirds do",
            _WINDOW_BLOCKS,
            windowed=True,
            least_rate=16000,
        ),
        Preset(
            PresetName.DEEP_CHORUS,
            "long sounds that lie mostly under 1.3 kHz, such as bullfrogs, owls, engines and weather",
            _WINDOW_BLOCKS,
            deep=True,
            windowed=True,
            least_rate=16000,
        ),
        Preset(PresetName.CALLS, "short, high calls, such as a bird's", _HIGH_CALL_BLOCKS, least_rate=16000),
        Preset(
            PresetName.FAINT_CALLS,
            "short, high calls barely above the noise; its gate is open most of the time, which costs battery",
            _HIGH_CALL_BLOCKS,
            gate_db=0.6,
            longest_s=0.5,
            least_rate=16000,
        ),
        Preset(
            PresetName.DEEP_CALLS, "short, deep calls, such as barks and hoots", _DEEP_CALL_BLOCKS, deep=True
        ),
        Preset(
            PresetName.WORDS,
            "short, deep sounds that come one at a time, such as spoken words",
            _DEEP_CALL_BLOCKS,
            deep=True,
            independent=False,
        ),
    )
}


def default_front_ends() -> dict[str, FrontEnd]:
    """Lists every front end that the defaults can choose, by the name of its built-in wildlife."""
    names: dict[FrontEnd, str] = {}
    for preset, (rate, high_hz, _) in product(PRESETS.values(), BANDS):
        usual = preset.front_end(rate, high_hz)
        name = f"{preset.name}-{rate}" + (f"-to-{high_hz}" if high_hz < highest_hz(rate) else "")
        names.setdefault(usual, name)
        names.setdefault(preset.deeper(usual), f"{name}-from-{preset.deeper(usual).low_hz}")
    return {name: front_end for front_end, name in names.items()}

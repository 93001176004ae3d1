"""The kinds of sound that the trainer knows, each with the front end, decision and augmentation that suit it."""

from dataclasses import dataclass, replace

from pondear.node_runtime.model.front_end import FrontEnd
from pondear.train.options import PresetName

RATES = (8000, 16000, 24000, 48000)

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
    least_rate: int = 8000  # unless the recordings have less

    @property
    def false_labels(self) -> float:
        """The most an hour on background, by default. An hour holds several times as many calls as windows."""
        return 8.0 if self.windowed else 40.0

    def front_end(self, rate: int) -> FrontEnd:
        low_hz, corner_hz = 300, 2000
        if self.deep:
            low_hz, corner_hz = 70, 700
        elif rate >= (48000 if self.windowed else 24000):
            low_hz, corner_hz = 400, 4000
        frame = 256 if 10 * rate / corner_hz <= 256 and rate < 48000 else 512
        front_end = FrontEnd(
            rate=rate,
            frame=frame,
            hop=80 if rate < 11520 else frame // 2,
            low_hz=low_hz,
            high_hz=highest_hz(rate),
            corner_hz=corner_hz,
            gate_db=self.gate_db,
            blocks=self.blocks,
        )
        if not self.windowed:
            return front_end
        # A window costs more than a call, so steady noise is judged less often.
        return replace(front_end, hangover_s=2.0, longest_s=4.0, idle_hops=63, patience_s=120.0)


def highest_hz(rate: float) -> int:
    """Above here, resamplers and recorders differ."""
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

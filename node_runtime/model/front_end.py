"""The settings of the signal path from samples to an event's features."""

from dataclasses import dataclass

from pondear.node_runtime.errors import PondearError

# The pooling blocks, in the order of the table in core/pool/pool.c.
BLOCKS = (
    *("mean", "peaks", "crest", "profile", "texture", "spread", "course"),
    *("pulse", "pitch", "envelope", "buzz", "rhythm", "modulation", "beats"),
)
# The trainer takes its blocks from a preset. These serve a front end that names none.
DEFAULT_BLOCKS = ("mean", "peaks", "texture", "spread", "pulse", "pitch", "envelope", "buzz", "rhythm")
MAX_EVENT_HOPS = 2047  # the pooling sums stay within 32 bits up to here


@dataclass(frozen=True)
class FrontEnd:
    rate: int = 16000
    frame: int = 512  # samples
    hop: int = 256  # samples
    bands: int = 32
    coefficients: int = 10
    low_hz: int = 100
    high_hz: int = 8000
    corner_hz: int = 700  # bands are even in hertz below here and in octaves above; the mel scale has 700
    gate_lag: int = 2  # the gate is keenest at rate / (2 gate_lag)
    gate_db: float = 2.0  # the rise above the noise floor that opens an event
    hangover_s: float = 0.25  # the quiet that closes it
    longest_s: float = 2.0
    patience_s: float = 60.0  # after this much quiet an event opens anyway
    blocks: tuple[str, ...] = DEFAULT_BLOCKS
    # Version 1 files lack the rest. Before you change a default here, read versions.py.
    gate_rise_db_per_s: float = 2.0  # how fast the gate's floor climbs
    gate_smoothing_hops: int = 4  # the time constant of the gate's level
    gate_fall_hops: int = 8  # and of its floor, when the level lies under it
    idle_hops: int = 23  # while the gate is closed, frames skipped for each that updates the noise floors
    noise_smoothing_s: float = 0.06  # a band's floor is the minimum of its level, smoothed over this long
    noise_rise_db_per_s: float = 5.0
    noise_start_db: float = 6.02  # the floors start this far under the first frame, which may be a call
    noise_multiple: float = 4.0  # denoised power is max(power - noise_multiple floor, 0) + noise_kept power
    noise_kept: float = 0.1
    peak_decay_db_per_s: float = 4.0  # of the running peak, against which levels are measured
    active_db: float = 6.0  # a frame this near the peak is part of the sound, even if the gate finds it quiet
    blank_steps: int = 8  # an event gets no label unless a sample lies further than this from the mean

    def __post_init__(self) -> None:
        for name, low, high in (
            ("rate", 2000, 384_000),
            ("frame", 64, 2048),
            ("hop", 16, self.frame),
            ("bands", 8, 64),
            ("coefficients", 2, self.bands),
            ("high_hz", 1, self.rate // 2),
            ("low_hz", 0, self.high_hz - 1),
            ("corner_hz", 1, 1_000_000),
            ("gate_db", 0, 60),
            ("hangover_s", 0, 60),
            ("longest_s", 0, 60),
            ("patience_s", 0, 3600),
            ("gate_rise_db_per_s", 0, 60),
            ("idle_hops", 0, 254),
            ("noise_smoothing_s", 0.001, 60),
            ("noise_rise_db_per_s", 0, 60),
            ("noise_start_db", 0, 48),
            ("noise_multiple", 0, 100),
            ("noise_kept", 0.001, 1),
            ("peak_decay_db_per_s", 0, 60),
            ("active_db", 0, 48),
            ("blank_steps", 1, 255),
        ):
            value = getattr(self, name)
            if not low <= value <= high:
                raise PondearError(f"The front end's {name} is {value}. Choose a value from {low} to {high}.")
        if self.frame % 2:
            raise PondearError(f"A frame of {self.frame} samples is odd. Choose {self.frame + 1}.")
        if self.gate_lag not in (1, 2, 4, 8):
            raise PondearError(f"The gate's lag is {self.gate_lag}. Choose 1, 2, 4 or 8.")
        for name in ("gate_smoothing_hops", "gate_fall_hops"):
            if (value := getattr(self, name)) not in (1, 2, 4, 8, 16, 32, 64):
                raise PondearError(f"The front end's {name} is {value}. Choose a power of two up to 64.")
        if not self.blocks or not set(self.blocks) <= set(BLOCKS):
            raise PondearError(
                f"The pooling blocks are {list(self.blocks)}. Choose from {', '.join(BLOCKS)}."
            )

    def hops(self, seconds: float, most: int = 65535) -> int:
        """Turns a duration into a count of hops, from 1 to `most`."""
        return max(1, min(round(seconds * self.rate / self.hop), most))


def missing_band(source_rate: int, high_hz: float) -> str | None:
    """Says so if audio at this rate lacks over a tenth of a model's band; 44.1 kHz does for 48."""
    if source_rate / 2 >= 0.9 * high_hz:
        return None
    return (
        f"at {source_rate:,} Hz it holds no sound above {source_rate // 2:,} Hz, but the model listens up to "
        f"{high_hz:,.0f} Hz, so calls may be missed or mistaken. Record at {2 * high_hz:,.0f} Hz or more"
    )

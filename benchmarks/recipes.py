"""Sets each contender the same job: 40 mel bands and 20 coefficients at 16 kHz, or one network."""

from typing import Any

import numpy as np
from contenders import BUILD, Contender, c_struct, c_tables, fetch
from numpy.typing import NDArray

from pondear.export.toolchain import core_file
from pondear.node_runtime.model import tables
from pondear.node_runtime.model.file import Network
from pondear.node_runtime.sources.input_stage import design_resampler

RATE, BANDS, COEFFICIENTS = 16000, 40, 20
MEL = (20, 8000, 700)  # the lowest, highest and corner frequencies
KERNELS = [core_file(f"{name}.c") for name in ("window", "fft", "spectrum", "log2", "dct", "dense")]
CMSIS_OUTPUT_ONE = {"q15": 2**7, "q31": 2**23, "f32": 1}
CMSIS_FUNCTIONS = """
    mfcc_* mfcc_init_* rfft_* rfft_init_* rfft_fast_* rfft_fast_init_* cfft_* cfft_init_* cfft_radix4_*
    cfft_radix8_* bitreversal bitreversal2 absmax_* absmax_no_idx_* divide_* scale_* mult_* offset_*
    shift_* abs_* dot_prod_* cmplx_mag_* vlog_* sqrt_* mat_vec_mult_* common_tables const_structs
"""


def our_front_end(frames: NDArray[np.int16]) -> Contender:
    frame = frames.shape[1]
    text = (
        c_tables(
            FRAME=frame, BANDS=BANDS, COEFFICIENTS=COEFFICIENTS, WORK_WORDS=tables.spectrum_work_words(frame)
        )
        + c_struct("pondear_spectrum_config", "spectrum", tables.spectrum_config(RATE, frame, BANDS, *MEL))
        + c_struct("pondear_dct_config", "dct", tables.dct_config(BANDS, COEFFICIENTS))
    )
    return Contender("ours.c", text, frames, library=KERNELS)


def our_input_stage(samples: NDArray[Any], source: int, target: int) -> Contender:
    """`samples` are int16 or int32, in rows of one block."""
    design = design_resampler(source, target, for_chip=True)
    text = c_tables(
        arrays={"taps": np.array(design.taps_q14 or [0], np.int16)},
        SAMPLE=f"{samples.dtype}_t",
        BLOCK=samples.shape[1],
        HISTORY=design.history_length,
        LENGTH=design.length,
        PHASES=design.phases,
        WHOLE=design.whole,
        PART=design.part,
    )
    return Contender("input.c", text, samples, library=[core_file("input.c")])


def _cmsis_recipe(frame: int) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Its window, padded to a power of two, its filters and its DCT."""
    points = 1 << (frame - 1).bit_length()
    window = np.pad(np.hanning(frame + 1)[:-1], (0, points - frame))
    edges, hz = tables.band_edges_hz(BANDS, *MEL), np.fft.rfftfreq(points, 1 / RATE)
    filters = np.array([np.interp(hz, edges[band : band + 3], [0, 1, 0]) for band in range(BANDS)])
    angles = np.pi * np.outer(np.arange(COEFFICIENTS), np.arange(BANDS) + 0.5) / BANDS
    return window, filters, np.sqrt(2 / BANDS) * np.cos(angles)


def cmsis_in_float64(frames: NDArray[np.int16]) -> NDArray[Any]:
    window, filters, dct = _cmsis_recipe(frames.shape[1])
    magnitudes = abs(np.fft.rfft(frames / 32768 * window[: frames.shape[1]], len(window)))
    return np.log(magnitudes @ filters.T + 1e-6) @ dct.T


def cmsis(kind: str, frames: NDArray[np.int16]) -> Contender:
    number = {"q15": np.int16, "q31": np.int32, "f32": np.float32}[kind]

    def converted(values: NDArray[Any]) -> NDArray[Any]:
        one = 2 ** int(kind[1:])
        return (values if kind == "f32" else np.minimum(np.round(values * one), one - 1)).astype(number)

    root = fetch("cmsisdsp", "1.10.3")
    window, filters, dct = _cmsis_recipe(frames.shape[1])
    points, taps = len(window), filters > 0
    sample = "float32_t" if kind == "f32" else f"{kind}_t"
    arrays = {
        "window": converted(window),
        "dct": converted(dct),
        "weights": converted(filters[taps]),
        "starts": taps.argmax(axis=1).astype(np.uint32),
        "lengths": taps.sum(axis=1).astype(np.uint32),
    }
    text = c_tables(
        arrays=arrays,
        POINTS=points,
        BANDS=BANDS,
        COEFFICIENTS=COEFFICIENTS,
        SAMPLE=sample,
        SCRATCH="q31_t" if kind == "q15" else sample,
        SCRATCH_LENGTH={"q15": points, "q31": 2 * points, "f32": points + 2}[kind],
        INSTANCE=f"arm_mfcc_instance_{kind}",
        INIT=f"arm_mfcc_init_{points}_{kind}",
        MFCC=f"arm_mfcc_{kind}",
    )
    # One translation unit, so that the compiler can inline across the library.
    suffixes = ("q15", "q31", "f32")
    names = {name.replace("*", suffix) for name in CMSIS_FUNCTIONS.split() for suffix in suffixes}
    files = sorted(path for path in root.glob("Source/*/arm_*.c") if path.stem.removeprefix("arm_") in names)
    unity = BUILD / "cmsis_unity.c"
    unity.write_text("".join(f'#include "{path}"\n' for path in files))
    flags = [f"-I{root}/Include", f"-I{root}/PrivateInclude", "-DARM_MATH_LOOPUNROLL", "-ffast-math"]
    inputs = converted(np.pad(frames / 32768, ((0, 0), (0, points - frames.shape[1]))))
    return Contender("cmsis.c", text, inputs, number, [unity], flags)


def microfrontend(frames: NDArray[np.int16], hop: int) -> Contender:
    root = fetch("pymicro-features", "2.0.2")
    files = sorted((root / "tensorflow/lite/experimental/microfrontend/lib").glob("*.cc"))
    files = [path for path in files if not path.stem.endswith(("_test", "_io", "_main", "_generator"))]
    flags = [f"-I{root}", f"-I{root}/kissfft", "-DFIXED_POINT=16", "-DNDEBUG", "-fno-exceptions"]
    text = c_tables(FRAME=frames.shape[1], HOP=hop, BANDS=BANDS)
    return Contender("microfrontend.cc", text, frames[:, -hop:], library=files, flags=flags)


def networks(net: Network, rows: NDArray[np.int8]) -> dict[str, Contender]:
    """Ours first."""
    sizes = {"INPUTS": net.inputs, "HIDDEN": len(net.b1), "CLASSES": len(net.b2)}
    integers = {"w1": np.frombuffer(net.w1, np.int8), "w2": np.frombuffer(net.w2, np.int8)}
    integers |= {"b1": np.array(net.b1, np.int32), "b2": np.array(net.b2, np.int32)}
    shifts = {"1": net.shift1, "2": net.shift2}
    floats = {name: (values / 2 ** shifts[name[1]]).astype(np.float32) for name, values in integers.items()}
    config = tables.network_config(net.inputs, net.w1, net.b1, net.shift1, net.w2, net.b2, net.shift2)
    ours = c_tables(**sizes, WORK_WORDS=tables.network_work_words(net.inputs))
    plain = c_tables(arrays=integers, **sizes, SHIFT1=net.shift1, SHIFT2=net.shift2)
    emlearn = [f"-I{fetch('emlearn', '0.23.2', source=False)}", "-ffast-math"]
    return {
        "pondear": Contender(
            "ours.c", ours + c_struct("pondear_network", "network", config), rows, np.int8, KERNELS
        ),
        "A plain int8 loop": Contender("plain.c", plain, rows, np.int8),
        "emlearn (float)": Contender(
            "emlearn.c", c_tables(arrays=floats, **sizes), rows.astype(np.float32), np.float32, flags=emlearn
        ),
    }

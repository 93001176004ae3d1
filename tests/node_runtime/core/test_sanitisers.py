"""The loader and the whole signal path, built with the address and undefined-behaviour sanitisers."""

import subprocess
from pathlib import Path

import pytest

from pondear.export.toolchain import INCLUDES, WARNINGS, core_file, core_sources
from pondear.node_runtime.model.binary import pack_model
from pondear.node_runtime.model.binding import library
from pondear.node_runtime.model.front_end import BLOCKS

from .released import varied_front_ends
from .test_loader import STATUS, several_labels

BUILDS = {
    "as on this computer": ["-mavx2"] if "avx2" in library()._name else [],
    "as on a chip": ["-U__SSE2__", "-U__ARM_NEON"],
}


@pytest.fixture(scope="module", params=BUILDS)
def fuzz(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sanitised")
    flags = ["-Og", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", *BUILDS[request.param]]

    def gcc(*arguments):
        subprocess.run(["gcc", *WARNINGS, *INCLUDES, *flags, *arguments], check=True, cwd=folder)

    # Its checksum would take most of the time. test_edges.py runs that file under both sanitisers.
    gcc("-O2", "-fno-sanitize=undefined", "-c", core_file("packet.c"))
    if "-mavx2" in flags:  # so that gcc reads this huge header once, and not for each file
        (folder / "avx2.h").write_text("#include <immintrin.h>\n")
        gcc("avx2.h")
        flags += ["-include", "avx2.h"]
    sources = [path for path in core_sources() if path.parent.name != "link"]
    gcc(*sources, "packet.o", Path(__file__).with_name("fuzz_loader.c"), "-o", "fuzzer")

    def run(model, seed, rounds, pieces):
        """How often each status came."""
        (folder / "model").write_bytes(pack_model(model))
        command = [folder / "fuzzer", folder / "model", str(seed), str(rounds), str(pieces)]
        done = subprocess.run(command, capture_output=True, text=True, env={"ASAN_OPTIONS": "detect_leaks=0"})
        assert (done.returncode, done.stderr) == (0, "")
        return {STATUS[-place]: int(count) for place, count in enumerate(done.stdout.split())}

    return run


def test_extreme_sound_causes_no_undefined_behaviour(make_model, fuzz):
    for seed, settings in enumerate(varied_front_ends(20)):
        assert fuzz(make_model(**settings), seed, rounds=0, pieces=40)["LOADED"] == 1
    longest = make_model(blocks=BLOCKS, frame=128, hop=64, hangover_s=60.0, longest_s=60.0)
    assert fuzz(longest, 0, rounds=0, pieces=300)["LOADED"] == 1


def test_no_damage_gets_past_the_loader_to_harm_the_core(make_model, fuzz):
    models = [
        make_model(frame=64, hop=32, bands=9, coefficients=3, blocks=("mean", "buzz"), longest_s=0.05),
        several_labels(make_model(frame=200, hop=100, bands=64, blocks=BLOCKS, longest_s=0.05)),
    ]
    for seed, (model, rounds) in enumerate(zip(models, (6000, 2000), strict=True)):
        counts = fuzz(model, seed, rounds, pieces=4)
        assert counts.pop("MISALIGNED") == 0 and all(counts.values()) and counts["LOADED"] > rounds / 10

"""Reruns the core's tests on a library built with the address and undefined-behaviour sanitisers."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from pondear.export.toolchain import INCLUDES, WARNINGS, core_sources

TESTS = [Path(__file__).with_name(name) for name in ("test_kernels.py", "test_extremes.py")]
RUNNER = """
import ctypes, sys, pytest
load = ctypes.CDLL.__init__
ctypes.CDLL.__init__ = lambda self, name, *rest, **named: load(
    self, sys.argv[1] if "libpondear" in str(name) else name, *rest, **named
)
from pondear.node_runtime.model.binding import library
assert library()._name == sys.argv[1]
sys.exit(pytest.main(["-qx", "--capture=sys", "-p", "no:cacheprovider", *sys.argv[2:]]))
"""


@pytest.mark.parametrize("flags", [[], ["-U__SSE2__", "-U__ARM_NEON"]], ids=["as on a host", "as on a chip"])
def test_the_signal_path_has_no_undefined_behaviour(tmp_path, flags):
    library = tmp_path / "sanitised.so"
    sanitise = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-O1", "-g", "-shared", "-fPIC"]
    subprocess.run(
        ["gcc", *WARNINGS, *INCLUDES, *sanitise, *flags, *core_sources(), "-o", library], check=True
    )
    runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    environment = {"LD_PRELOAD": runtime, "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=0"}
    done = subprocess.run(
        [sys.executable, "-c", RUNNER, library, *TESTS],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[:3000] + done.stdout[-3000:]

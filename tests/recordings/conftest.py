from pathlib import Path

import av
import numpy as np
import pytest
from typer.testing import CliRunner

from pondear.commands import build_app


@pytest.fixture(scope="session")
def calls():
    """Makes synthetic calls over faint noise, as floats: a sweep of 0.3 s at 0.5 s into each second."""

    def make(seconds=3.0, rate=16000, hz=2000, seed=0, peak=0.5):
        rng = np.random.default_rng(seed)
        time = np.arange(round(seconds * rate)) / rate
        into = time % 1 - 0.5
        envelope = np.sin(np.pi * into / 0.3) ** 2 * ((into > 0) & (into < 0.3))
        pitch = hz * rng.uniform(0.97, 1.03)
        return peak * (
            0.98 * envelope * np.sin(2 * np.pi * pitch * (into + into**2)) + rng.normal(0, 0.003, len(time))
        )

    return make


@pytest.fixture(scope="session")
def save():
    """Encodes floats, [time] or [time, channel], in the container that the path's ending names."""
    codecs = {
        ".flac": "flac",
        ".mp3": "libmp3lame",
        ".m4a": "aac",
        ".aac": "aac",
        ".opus": "libopus",
        ".aiff": "pcm_s16be",
    }

    def write(path, samples, rate=16000, codec=None, comment=None, **options):
        path = Path(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        samples = np.asarray(samples, np.float64).reshape(len(samples), -1)
        layout = {1: "mono", 2: "stereo", 4: "quad", 8: "7.1"}[samples.shape[1]]
        with av.open(f"file:{path}", "w", container_options=options) as file:
            if comment:
                file.metadata["comment"] = comment
            stream = file.add_stream(codec or codecs.get(path.suffix, "pcm_s16le"), rate=rate, layout=layout)
            for start in range(0, len(samples), 4096):
                frame = av.AudioFrame.from_ndarray(
                    samples[start : start + 4096].reshape(1, -1), "dbl", layout
                )
                frame.rate, frame.pts = rate, start
                file.mux(stream.encode(frame))
            file.mux(stream.encode(None))
        return path

    return write


@pytest.fixture(scope="session")
def run():
    """Runs a command in this process. A `PondearError` reaches the test."""

    def invoke(name, *arguments):
        return CliRunner().invoke(build_app([name]), [name, *map(str, arguments)], catch_exceptions=False)

    return invoke


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The address of a real Dask cluster of two processes, which only this machine can reach."""
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False, "allowed_failures": 1},
        local_directory=tmp_path_factory.mktemp("dask"),
    ) as running:
        yield running.scheduler_address

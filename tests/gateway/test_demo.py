import csv
import io
import os
import signal
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener


def test_one_command_shows_the_whole_chain(model, data, tmp_path, until):
    model.save(tmp_path / "model")
    (scratch := tmp_path / "scratch").mkdir()
    command = [
        sys.executable,
        "-m",
        "pondear",
        "gateway",
        "demo",
        tmp_path / "model",
        data / "frogs/wood-frog",
    ]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(
        [*command, "--port", "0"], env=os.environ | {"TMPDIR": str(scratch)}, **options
    ) as demo:
        try:
            url = demo.stdout.readline().strip()

            def reporting():
                text = build_opener(ProxyHandler({})).open(f"{url}detections.csv").read().decode()
                return {
                    row["node"] for row in csv.DictReader(io.StringIO(text)) if row["label"] in model.labels
                }

            until(lambda: reporting() == {"pond-1", "pond-2", "pond-3"})
        finally:
            os.killpg(demo.pid, signal.SIGINT)  # as Ctrl-C does
        assert "Traceback" not in demo.communicate(timeout=60)[1]  # the nodes hold this pipe until they end
    assert demo.returncode == 0 and not list(scratch.iterdir())

import csv
import io
import os
import signal
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener


def test_one_command_shows_the_whole_chain(data, tmp_path, until):
    command = [sys.executable, "-m", "pondear", "gateway", "demo", "--port=0", "--speed=30"]
    command += ["us-frogs", data / "frogs"]
    (scratch := tmp_path / "scratch").mkdir()
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(scratch)}, **options) as demo:
        try:
            url = demo.stdout.readline().strip()

            def reporting():
                text = build_opener(ProxyHandler({})).open(f"{url}detections.csv").read().decode()
                return {
                    row["node"] for row in csv.DictReader(io.StringIO(text)) if "unknown" not in row["label"]
                }

            until(lambda: reporting() == {"pond-1", "pond-2", "pond-3"}, 120)
        finally:
            os.killpg(demo.pid, signal.SIGINT)  # as Ctrl-C does
        assert "Traceback" not in demo.communicate(timeout=60)[1]  # the nodes hold this pipe until they end
    assert demo.returncode == 0 and not list(scratch.glob("pondear-*"))

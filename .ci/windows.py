"""Takes the Windows wheel from recordings to a checked report under Wine, and compares its results with Linux's.

    python .ci/windows.py WINDOWS_PYTHON_FOLDER [STEP...]

`.ci/windows` prepares that folder. The cards lie on a drive of their own, and the names are outside any code page.
"""

import json
import os
import re
import runpy
import shutil
import signal
import subprocess
import sys
import threading
import time
import traceback
import wave
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener
from xmlrpc.server import SimpleXMLRPCServer

import numpy as np

from pondear.train.demo_pond import pond_call, write_pond

WINDOWS_PYTHON = Path(sys.argv[1], "python.exe")
ARCHIVES = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "collect" / "archives.py"))
DRIVES = Path(os.environ["WINEPREFIX"], "dosdevices")
PONDEAR = {
    "windows": ["wine", str(WINDOWS_PYTHON), "-m", "pondear"],
    "linux": [sys.executable, "-m", "pondear"],
}
SITES = {"Mühle 池": "peeper", "oak": "triller"}
MODEL = "żaby.pondear"
KEPT_MODEL = WINDOWS_PYTHON.with_name(MODEL)  # so that later steps can be run alone
TARGETS = ("c", "arduino", "pico", "xiao", "rpi", "gateway")
# zig.exe cannot lock its cache under Wine, so this takes its place and has Linux's zig do the work.
ZIGLANG = """import os, sys, xmlrpc.client
status, errors = xmlrpc.client.ServerProxy(os.environ["ZIG_SERVER"]).zig(sys.argv[1:], os.getcwd())
sys.stderr.write(errors)
sys.exit(status)
"""


def start(*command: str) -> subprocess.Popen[str]:
    """Wine's Python needs pipes for all three streams."""
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, encoding="utf-8")


def run(system: str, *words: str, status: int = 0) -> str:
    """Runs a command, and returns its results, or its messages if it is meant to fail."""
    process = start(*PONDEAR[system], *words)
    results, messages = process.communicate(timeout=900)
    assert process.returncode == status and "Traceback" not in messages, f"{system} {words}:\n{messages}"
    return messages if status else results


def same_on_both(*words: str) -> str:
    """Runs a command on Windows and on Linux, and returns its results, which must be equal."""
    windows, linux = (run(system, *words) for system in PONDEAR)
    assert windows == linux, f"{words}:\n{windows}\n{linux}"
    return windows


@contextmanager
def running(*command: str) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """Yields a process that is still running, and its first line."""
    with start(*command) as process:
        try:
            assert process.stdout and process.stderr
            first = process.stdout.readline().strip()
            assert first, process.stderr.read()
            yield process, first
        finally:
            process.kill()


def press_ctrl_c(process: subprocess.Popen[str]) -> None:
    process.send_signal(signal.SIGINT)
    messages = process.communicate(timeout=60)[1]
    assert process.returncode == 0 and "Traceback" not in messages, messages


def fetch(url: str, body: object = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    return build_opener(ProxyHandler({})).open(
        Request(url, data, {"Content-Type": "application/json"}), timeout=60
    )


def zig(words: list[str], folder: str) -> tuple[int, str]:
    def on_linux(word: str) -> str:
        word = re.sub(
            r"\b([A-Z]):\\|(?<=^-[IT])([A-Z]):\\", lambda drive: f"{DRIVES}/{drive[0][:2].lower()}/", word
        )
        return word.replace("\\", "/")

    command = [sys.executable, "-m", "ziglang", *map(on_linux, words)]
    done = subprocess.run(command, cwd=on_linux(folder), capture_output=True, encoding="utf-8")
    return done.returncode, done.stderr


def write_cards(folder: Path) -> None:
    rng = np.random.default_rng(1)
    for site, caller in SITES.items():
        (folder / site / "Data").mkdir(parents=True)
        for name in ("20260412_213000", "20260412_223000", "20260413_213000"):
            with wave.open(str(folder / site / "Data" / f"S4A_{name}.WAV"), "wb") as file:
                file.setparams((1, 2, 48000, 0, "NONE", ""))
                file.writeframes(pond_call(caller, rng, 48000, 20).tobytes())


def collect() -> None:
    """One species' common name is reserved on Windows, and the recordists' names are outside any code page."""
    archives = ARCHIVES["Archives"]()
    for caller, names in {"peeper": ("Hyla prima", "Aux"), "triller": ("Hyla altera", "Żaba")}.items():
        taxon = archives.taxon(*names)
        for number, path in enumerate(sorted(Path("pond", caller).iterdir())):
            archives.observe(taxon, f"user{number}", archives.sound(path), name=f"Łucja 池 {number}")
    archives.start()
    os.environ.update(archives.variables, NO_PROXY="127.0.0.1")
    windows, linux = (
        run(system, "collect", "--near=36.5,-82.2", "-o", f"{system}/żaby") for system in PONDEAR
    )
    archives.shutdown()
    assert windows == linux, (windows, linux)
    ours, theirs = (_files(Path(system, "żaby")) for system in PONDEAR)
    log = Path(".collected.jsonl")  # has each system's own line endings
    assert ours.pop(log).splitlines() == theirs.pop(log).splitlines()
    assert ours == theirs and sum(name.suffix == ".wav" for name in ours) == 6, sorted(ours)
    assert "zaba" in run("windows", "inspect", "windows\\żaby")


def inspect() -> None:
    assert "peeper" in same_on_both("inspect", "pond", "--json")


def train() -> None:
    assert "survey" in run("windows", "--help")
    run("windows", "train", "pond", "-o", MODEL, "--no-wildlife")
    assert Path(MODEL).with_suffix(".html").is_file()
    shutil.copy(MODEL, KEPT_MODEL)


def evaluate() -> None:
    write_pond(Path("unheard"), seed=1, recordings=1)
    assert json.loads(same_on_both("evaluate", MODEL, "unheard", "--json"))["transmitted"]


def thresholds() -> None:
    for system in PONDEAR:
        listed = run(system, "thresholds", MODEL, "peeper=0.61", "-o", f"{system}/tuned.pondear")
        assert "0.61  peeper" in listed
    assert "reserve" in run("windows", "thresholds", MODEL, "peeper=0.61", "-o", "aux.pondear", status=1)
    assert Path("windows/tuned.pondear").read_bytes() == Path("linux/tuned.pondear").read_bytes()


def classify() -> None:
    found = (
        run("windows", "classify", MODEL, "E:\\*", "--jobs=2").replace("E:\\", "cards/").replace("\\", "/")
    )
    assert found == run("linux", "classify", MODEL, "cards") and all(site in found for site in SITES)


def survey() -> None:
    run("windows", "survey", MODEL, "E:\\", "-o", "windows\\spring", "--timezone=Europe/Warsaw", "--jobs=2")
    run("linux", "survey", MODEL, "cards", "-o", "linux/spring", "--timezone=Europe/Warsaw")
    table = Path("linux/spring/presence.csv").read_bytes()
    assert Path("windows/spring/presence.csv").read_bytes() == table and b"present" in table
    assert "drive letter" in run("windows", "survey", MODEL, "F:\\", "-o", "windows\\spring", status=1)
    in_excel = "import sys; file = open('windows/spring/presence.csv'); print('open', flush=True); input()"
    with running("wine", str(WINDOWS_PYTHON), "-c", in_excel):
        assert "open in another program" in run(
            "windows", "survey", "us-frogs", "E:\\", "-o", "windows\\spring", status=1
        )
    run("windows", "survey", MODEL, "-o", "WINDOWS\\Spring")
    run("windows", "survey", MODEL, "E:\\OAK", "-o", "windows\\spring")
    assert Path("windows/spring/presence.csv").read_bytes() == table


def review() -> None:
    unchecked = Path("windows/spring/index.html").read_bytes()
    with running(*PONDEAR["windows"], "review", "windows\\spring", "--no-browser") as (process, url):
        url = _address(url)
        assert all(fetch(url + page).status == 200 for page in ("/", "/activity", "/listen", "/report"))
        question = json.load(fetch(f"{url}/api/state", {}))["questions"][0]
        asked = {"clip": question["clip"], "label": question["label"]}
        sound = fetch(f"{url}/api/sound?{urlencode(asked)}")
        assert sound.read().startswith(b"RIFF")
        ticket = json.loads(sound.headers["Pondear-Excerpt"])["ticket"]
        fetch(f"{url}/api/verdict", asked | {"ticket": ticket, "heard": [asked["label"]]})
        press_ctrl_c(process)
    assert Path("windows/spring/index.html").read_bytes() != unchecked
    assert "confirmed" in Path("windows/spring/index.html").read_text("utf-8").lower()
    assert list(Path("windows/spring/checked", asked["label"]).glob("*.wav"))


def export() -> None:
    for target in ("tflite", "onnx"):
        run("windows", "export", MODEL, "--target", target, "-o", f"windows/model.{target}")
    for target in TARGETS:
        for system in ("linux", "windows"):  # Linux makes the key that both use
            run(system, "export", MODEL, "--target", target, "-o", f"{system}/{target}")
        ours, theirs = (_exported(Path(system, target)) for system in PONDEAR)
        differing = {name for name, _ in ours.items() ^ theirs.items()}
        assert ours and not differing, f"{target}: {sorted(differing)}"
    for script in Path("windows").glob("*/install.sh"):
        subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=script.parent, check=True)


def _exported(folder: Path) -> dict[Path, bytes]:
    """Leaves out keys, checksums, compiled code and other projects' packages, which may differ."""
    differs = re.compile(r"(^|/)\.|SHA256SUMS|\.(key|pub|so|uf2)$|^licences|^lib/(?!pondear)")
    return {name: content for name, content in _files(folder).items() if not differs.search(str(name))}


def _files(folder: Path) -> dict[Path, bytes]:
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def simulate() -> None:
    assert json.loads(same_on_both("simulate", MODEL, "--json"))["matches_host"]


def gateway() -> None:
    database = "--database=moved\\pondear.sqlite"
    run("linux", "survey", MODEL, "cards", "-o", "moved", "--timezone=Europe/Warsaw")
    command = "gateway", "run", MODEL, "--port=0", database
    with running(*PONDEAR["windows"], *command) as (process, line):
        assert fetch(_address(line) + "/nodes").status == 200
        press_ctrl_c(process)
    run("windows", "gateway", "backup", database)
    with running(*PONDEAR["windows"], "gateway", "demo", MODEL, "pond", "--nodes=1", "--port=0") as (
        process,
        line,
    ):
        deadline = time.monotonic() + 120
        while b"Listening" not in fetch(_address(line) + "/nodes").read():
            assert time.monotonic() < deadline, "the simulated node was never heard"
            time.sleep(1)
        press_ctrl_c(process)


def _address(line: str) -> str:
    return re.findall(r"http://[\d.:]+", line)[0]


def main() -> None:
    stand_in = WINDOWS_PYTHON.parent / "Lib" / "site-packages" / "ziglang"
    stand_in.mkdir(exist_ok=True)
    (stand_in / "__main__.py").write_text(ZIGLANG, encoding="ascii")
    server = SimpleXMLRPCServer(("127.0.0.1", 0), logRequests=False)
    server.register_function(zig)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ["ZIG_SERVER"] = f"http://127.0.0.1:{server.server_address[1]}"
    steps = [
        collect,
        inspect,
        train,
        evaluate,
        thresholds,
        classify,
        survey,
        review,
        export,
        simulate,
        gateway,
    ]
    failed = []
    # Wine's services inherit the pipes of the first program, so an idle one goes first, and keeps them running.
    idle = running("wine", str(WINDOWS_PYTHON), "-c", "print('ready', flush=True); input()")
    with TemporaryDirectory() as folder, idle:
        os.chdir(folder)
        for system in PONDEAR:
            Path(system).mkdir()
        os.environ["XDG_CONFIG_HOME"] = "config"
        write_pond(Path("pond"), recordings=3)
        write_cards(Path("cards"))
        for drive, place in (("e:", "cards"), ("f:", "cards/oak")):
            (DRIVES / drive).unlink(missing_ok=True)
            (DRIVES / drive).symlink_to(Path(place).resolve())
        if KEPT_MODEL.exists():
            shutil.copy(KEPT_MODEL, MODEL)
        for step in [step for step in steps if step.__name__ in sys.argv[2:] or not sys.argv[2:]]:
            began = time.monotonic()
            try:
                step()
            except (AssertionError, OSError, subprocess.SubprocessError):
                traceback.print_exc()
                failed.append(step.__name__)
            print(f"Under Wine: {step.__name__}, {time.monotonic() - began:.0f} s", flush=True)
    sys.exit(f"Failed under Wine: {', '.join(failed)}" if failed else None)


if __name__ == "__main__":
    main()

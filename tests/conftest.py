import getpass
import os
import random
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from pondear.node_runtime.engine import feature_count
from pondear.node_runtime.front_end import FrontEnd
from pondear.node_runtime.model import HIDDEN, Decision, Model, Network, Scaling

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings. CI must have it; elsewhere the tests that need it are skipped."""
    if "PONDEAR_DATA" not in os.environ and not os.environ.get("CI"):
        pytest.skip("set PONDEAR_DATA to the folder of real recordings")
    return Path(os.environ["PONDEAR_DATA"]).resolve()


@pytest.fixture(scope="session")
def make_model():
    """Makes models with random weights that accept every event. `inputs` gives one with no front end."""

    def make(labels=("peeper", "toad", "bullfrog"), *, inputs=None, seed=0, **settings):
        rng = random.Random(seed)
        front_end = None if inputs else FrontEnd(**settings)
        inputs = inputs or feature_count(front_end)

        def weights(count):
            return bytes(rng.randint(-127, 127) & 255 for _ in range(count))

        def biases(count):
            return tuple(rng.randint(-2000, 2000) for _ in range(count))

        classes = len(labels)
        network = Network(
            weights(HIDDEN * inputs), biases(HIDDEN), 9, weights(classes * HIDDEN), biases(classes), 10
        )
        scaling = Scaling((0.0,) * inputs, (1 / 16,) * inputs)
        return Model(tuple(labels), front_end, network, scaling, Decision(400, (0.0,) * classes))

    return make


class Mosquitto:
    """A real broker on a free loopback port. `settings` are further lines for its configuration file."""

    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self.port = spare.getsockname()[1]
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.folder, self.process, self.settings = folder, None, ["allow_anonymous true"]

    def start(self):
        lines = [f"user {getpass.getuser()}", "set_tcp_nodelay true", f"listener {self.port} 127.0.0.1"]
        (self.folder / "mosquitto.conf").write_text("\n".join([*lines, *self.settings, ""]))
        program = shutil.which("mosquitto") or "/usr/sbin/mosquitto"
        with (self.folder / "mosquitto.log").open("a") as log:
            self.process = subprocess.Popen([program, "-c", self.folder / "mosquitto.conf"], stderr=log)
        while self.process.poll() is None:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", self.port)):
                    return self
            time.sleep(0.01)
        pytest.fail((self.folder / "mosquitto.log").read_text())

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


@pytest.fixture
def mosquitto(tmp_path_factory):
    """A broker that has not been started. It can be started and killed repeatedly, on the same port."""
    broker = Mosquitto(tmp_path_factory.mktemp("mosquitto"))
    yield broker
    broker.kill()

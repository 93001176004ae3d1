import subprocess
import sys

PROGRAM = """
import sys
from pondear.node_runtime.daemon.memory import import_on_first_use
import_on_first_use("urllib.request")
import paho.mqtt.client, urllib.request
print("http.client" in sys.modules)
print(urllib.request.pathname2url("a b"), "http.client" in sys.modules)
from urllib.request import Request
print(Request is sys.modules["urllib.request"].Request)
"""


def test_paho_loads_without_an_http_client_which_still_comes_when_it_is_used():
    said = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True)
    assert said.split() == ["False", "a%20b", "True", "True"]

"""The gateway is off while LoRaWAN uplinks come. The brokers are Mosquitto; the storage follows its maker's manual."""

import base64
import json
import threading
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
from paho.mqtt.publish import single

from pondear.database.file import opened
from pondear.gateway.receivers import lorawan, storage_integration
from pondear.gateway.service import GatewayService
from pondear.node_runtime.wire.sender import DetectedEvent, Sender

YESTERDAY = time.time() - 86_400


class Network:
    """One node's uplinks, ten minutes apart."""

    def __init__(self, broker, model):
        self.broker, self.sender, self.sent = broker, Sender(model.id, 16000, 7), 0

    def uplink(self):
        self.sent += 1
        payload = self.sender.pack([DetectedEvent(0, 8000, 1, 1.0)], 16000, short=True)
        moment = datetime.fromtimestamp(YESTERDAY + 600 * self.sent, UTC)
        return f"{moment:%Y-%m-%dT%H:%M:%S}.123456789Z", base64.b64encode(payload).decode()

    def publish(self, topic, document, qos=0):
        single(topic, json.dumps(document), qos, hostname="127.0.0.1", port=self.broker.port)


class ChirpStack(Network):
    def send(self, qos=1):
        moment, data = self.uplink()
        document = {
            "time": moment,
            "deviceInfo": {"deviceName": "pond", "devEui": "01"},
            "fPort": 8,
            "data": data,
        }
        self.publish("application/a/device/01/event/up", document, qos)


class ThingsStack(Network):
    def __init__(self, broker, model):
        super().__init__(broker, model)
        self.stored, self.status, self.breaks_after = [], 200, None

    def send(self):
        moment, data = self.uplink()
        self.stored.append(
            {
                "end_device_ids": {"device_id": "pond", "dev_eui": "01"},
                "received_at": moment,
                "uplink_message": {"f_port": 8, "frm_payload": data},
            }
        )
        self.publish("v3/calls@ttn/devices/pond/up", self.stored[-1])

    def answer(self, request):
        url = urlsplit(request.path)
        query = dict(parse_qsl(url.query))
        if request.headers["Authorization"] != "Bearer NNSXS.KEY":
            return 401, [{"code": 16}]
        if url.path != "/api/v3/as/applications/calls/packages/storage/uplink_message":
            return 404, [{"code": 5}]
        after = datetime.fromisoformat(query["after"])
        later = [each for each in self.stored if datetime.fromisoformat(each["received_at"]) > after]
        later = later if query.get("order") == "received_at" else later[::-1]
        lines = [{"result": each} for each in later[: int(query["limit"])]]
        if self.breaks_after is not None:
            lines[self.breaks_after :] = [{"error": {"code": 14, "message": "unavailable"}}]
        return self.status, lines


@pytest.fixture
def things(mosquitto, model, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, lines = network.answer(self)
            self.send_response(status)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.writelines(f"{json.dumps(line)}\n\n".encode() for line in lines)

        def log_message(self, *_):
            pass

    network = ThingsStack(mosquitto.start(), model)
    monkeypatch.setenv("PONDEAR_MQTT_PASSWORD", "NNSXS.KEY")
    monkeypatch.setattr(storage_integration, "PAGE", 2)
    monkeypatch.setattr(lorawan, "STORAGE_LAG_S", 0.05)
    monkeypatch.setattr(lorawan, "RETRY_S", 0.05)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        storage = f"http://127.0.0.1:{server.server_port}"
        network.url = f"tts+mqtt://calls@ttn@127.0.0.1:{mosquitto.port}?storage={storage}"
        yield network
        server.shutdown()


@pytest.fixture
def outage(path, model, until):
    """One uplink comes while the gateway runs, and five while it is off. Returns a gateway to start again."""

    def is_bookmarked():
        with opened(path) as db:
            rows = db.execute("SELECT * FROM settings").fetchall()
        return any(name.startswith("bookmark") and json.loads(state)["through"] for name, state in rows)

    def make(network, url, **how):
        with GatewayService(path, [url], [model], timezone="UTC") as gateway:
            until(lambda: not gateway.link_down())
            network.send(**how)
            until(lambda: gateway.stored == 1 and is_bookmarked())
        for _ in range(5):
            network.send(**how)
        return GatewayService(path, [url])

    return make


def test_the_storage_integration_gives_what_was_missed_once(things, outage, table, until):
    with outage(things, things.url) as gateway:
        until(lambda: not gateway.link_down())
        things.send()
        until(lambda: gateway.stored == 6)
        assert not gateway.problems()
    times = [datetime.fromisoformat(row["time"]).timestamp() for row in table()]
    assert times == pytest.approx([YESTERDAY + 600 * n for n in range(1, 8)], abs=2)
    assert not table("gaps")


@pytest.mark.parametrize(("fault", "value"), [("status", 503), ("status", 403), ("breaks_after", 1)])
def test_a_storage_that_fails_is_named_and_asked_again_even_after_a_restart(
    things, outage, path, table, until, fault, value
):
    gateway, before = outage(things, things.url), getattr(things, fault)
    setattr(things, fault, value)
    with gateway:
        until(lambda: not gateway.link_down())
        things.send()
        until(lambda: gateway.stored == 1)
        assert "cannot yet catch up" in gateway.problems()[0]
    with GatewayService(path, [things.url]) as gateway:
        until(lambda: not gateway.link_down())
        setattr(things, fault, before)
        until(lambda: gateway.stored == 5 and not gateway.problems())
    assert len(table()) == 7 and not table("gaps")


@pytest.mark.parametrize(
    ("kept", "status", "said"), [(2, 200, "reach back"), (0, 200, "reach back"), (6, 404, "has no Storage")]
)
def test_what_the_storage_lacks_is_named(things, outage, until, kept, status, said):
    gateway = outage(things, things.url)
    things.stored, things.status = things.stored[6 - kept :], status
    with gateway:
        until(lambda: not gateway.link_down() and gateway.stored == kept % 6)
        (problem,) = gateway.problems()
    since = f"{datetime.fromtimestamp(YESTERDAY + 600, UTC):%Y-%m-%d %H:%M}"
    assert f"uplinks from {since} UTC to" in problem and said in problem


def test_chirpstacks_broker_holds_each_uplink_until_it_is_on_the_disk(
    mosquitto, model, outage, path, table, until
):
    network, url = ChirpStack(mosquitto.start(), model), f"chirpstack+{mosquitto.url}"
    with outage(network, url) as gateway:
        until(lambda: gateway.stored == 5)
        assert not gateway.problems()
        gateway._db.execute("PRAGMA query_only = ON")
        network.send()
        assert "cannot be written" in until(gateway.problems)[0]
    with GatewayService(path, [url]) as gateway:
        until(lambda: gateway.stored == 1)
    assert len(table()) == 7 and not table("gaps")


def test_a_broker_that_cannot_hold_uplinks_is_named(mosquitto, model, outage, until):
    network = ChirpStack(mosquitto.start(), model)
    gateway = outage(network, f"chirpstack+{mosquitto.url}", qos=0)
    mosquitto.kill()
    mosquitto.start()
    with gateway:
        until(lambda: not gateway.link_down())
        assert "had forgotten the gateway's session" in gateway.problems()[0]
        network.send(qos=0)
        until(lambda: "Set qos = 1" in gateway.problems()[-1])

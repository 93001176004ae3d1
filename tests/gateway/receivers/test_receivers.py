"""The running gateway, with Mosquitto and pseudo-terminals."""

import base64
import json
import os
import queue
import select
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from pondear.api import Gateway, PondearError
from pondear.commands import build_app
from pondear.gateway import service
from pondear.gateway.receivers.network_servers import CHIRPSTACK
from pondear.node_runtime.clock import Clock
from pondear.node_runtime.wire.frames import FrameReader, SerialFrame, encode_frame
from pondear.node_runtime.wire.mqtt import parse_broker
from pondear.node_runtime.wire.packets import Ack, PacketError, acknowledge, decode, decode_ack
from pondear.node_runtime.wire.sender import DetectedEvent, Sender


def packet(model, sequence=0, label=1, **form):
    return Sender(model.id, 16000, 7, sequence).pack([DetectedEvent(0, 8000, label, 1.0)], 160_000, **form)


@contextmanager
def connected(broker):
    """A client, and the acknowledgements that it gets."""
    client, acks = parse_broker(broker.url).client(), queue.Queue()
    client.on_message = lambda client, _, message: acks.put((message.topic, decode_ack(message.payload)))
    client.connect("127.0.0.1", broker.port)
    client.subscribe("pondear/+/ack")
    client.loop_start()
    try:
        yield client, acks
    finally:
        client.disconnect()
        client.loop_stop()


def test_mqtt_waits_for_the_broker_and_acknowledges_what_is_stored(mosquitto, path, model, table, until):
    with Gateway(path, [mosquitto.url], [model]) as gateway:
        until(lambda: "no connection" in gateway.problems()[0])
        mosquitto.start()
        until(lambda: not gateway.problems())
        with connected(mosquitto) as (client, acks):
            for topic, payload in (("pond", b"junk"), ("=bad name", packet(model)), ("pond", b"")):
                client.publish(f"pondear/{topic}/up", payload)
            for _ in range(2):
                client.publish("pondear/pond/up", packet(model))
                assert acks.get(timeout=60) == ("pondear/pond/ack", Ack(7, 0, 1))
                assert [(row["node"], row["label"]) for row in table()] == [("pond", "toad")]
        assert "3 unreadable messages" in gateway.problems()[0]


def test_nothing_is_acknowledged_while_the_disk_is_full(mosquitto, path, model, table, until, monkeypatch):
    monkeypatch.setattr(service, "_RETRY_S", 0.02)
    mosquitto.start()
    records = [DetectedEvent(0, 8000, 1, 1.0)] * 300
    with Gateway(path, [mosquitto.url], [model]) as gateway, connected(mosquitto) as (client, acks):
        until(lambda: not gateway.problems())
        gateway._db.execute("PRAGMA max_page_count = 1")
        client.publish("pondear/pond/up", Sender(model.id, 16000, 7).pack(records, 9000))
        assert "disk is full" in until(gateway.problems)[0]
        assert acks.empty() and not table()
        gateway._db.execute("PRAGMA max_page_count = 1000000")
        assert acks.get(timeout=60)[1] == Ack(7, 0, 300)
        assert len(table()) == int(table("nights")[0]["detections"]) == 300


def test_a_slow_clock_is_overruled_and_shown(mosquitto, path, model, table, until, monkeypatch):
    monkeypatch.setattr(Clock, "_disciplined", lambda clock: False)
    monkeypatch.setattr(Clock, "_system_time", lambda clock: time.time() - 3 * 86_400)
    with Gateway(path, [mosquitto.start().url], [model]) as gateway, connected(mosquitto) as (client, _):
        until(lambda: not gateway.problems())
        began = time.time() - 10
        client.publish("pondear/pond/up", packet(model, epoch=began))
        assert "The gateway's clock is behind the nodes' by" in until(gateway.problems)[0]
    assert datetime.fromisoformat(table()[0]["time"]).timestamp() == pytest.approx(began, abs=0.01)


def test_tls_and_passwords(mosquitto, path, model, until, monkeypatch, caplog):
    key, certificate, users = (mosquitto.folder / name for name in ("key", "certificate", "users"))
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=pond"
    openssl = ["openssl", *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*openssl, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    subprocess.run(["mosquitto_passwd", "-c", "-b", users, "home", "right"], check=True)
    mosquitto.settings[:] = [f"keyfile {key}", f"certfile {certificate}", f"password_file {users}"]
    mosquitto.start()
    mosquitto.url = f"mqtts://home@127.0.0.1:{mosquitto.port}?ca_file={certificate}"
    monkeypatch.setenv("PONDEAR_MQTT_PASSWORD", "hunter2")
    with Gateway(path, [mosquitto.url]) as gateway:
        until(lambda: "Check the user" in caplog.text)
        assert "hunter2" not in caplog.text + str(gateway.problems())
    monkeypatch.setenv("PONDEAR_MQTT_PASSWORD", "right")
    with Gateway(path, [mosquitto.url]) as gateway, connected(mosquitto) as (client, acks):
        until(lambda: not gateway.problems())
        client.publish("pondear/pond/up", packet(model))
        assert acks.get(timeout=60)[1] == Ack(7, 0, 1)


def test_serial_survives_noise_unplugging_and_a_node_that_never_reads(path, model, table, until, tmp_path):
    link = tmp_path / "ttyUSB0"
    with Gateway(path, [f"serial://{link}"], [model]) as gateway:
        port = gateway.receivers[0]
        for sequence, name in enumerate(("pond", "")):
            until(lambda: "Plug it in" in port.problem if port.problem else False)
            near, far = os.openpty()
            link.symlink_to(os.ttyname(far))
            until(lambda: not port.problem)
            frame = encode_frame(name, packet(model, sequence))
            os.write(near, b"booting\r\n" + frame[:20] + frame)
            reader, frames = FrameReader(), []
            while not frames:
                assert select.select([near], [], [], 60)[0]
                frames = reader.feed(os.read(near, 100))
            assert frames == [SerialFrame(name, acknowledge(decode(packet(model, sequence))))]
            for later in range(2, 2 if name else 6000):  # more acknowledgements than a terminal holds
                os.write(near, encode_frame(name, packet(model, later)))
            until(lambda name=name: name or gateway.stored == 6000)
            link.unlink()
            os.close(near)
            os.close(far)
    assert {row["node"]: row["detections"] for row in table("nights")} == {"pond": "1", "ttyUSB0": "5999"}


def things_stack(payload, name="node-1", eui="70B3D57ED0000001", port=8):
    return f"v3/calls@ttn/devices/{name}/up", {
        "end_device_ids": {"device_id": name, "application_ids": {"application_id": "calls"}, "dev_eui": eui},
        "received_at": "2025-05-01T04:30:00.123456789Z",
        "uplink_message": {
            "f_port": port,
            "frm_payload": base64.b64encode(payload).decode(),
            "rx_metadata": [{"rssi": -110, "snr": -3}, {"rssi": -97}, {}],
        },
    }


def chirpstack(payload, name="node-1", eui="70B3D57ED0000001", port=8):
    return f"application/17c82e96/device/{eui.lower()}/event/up", {
        "time": "2025-05-01T04:30:00.123456789+00:00",
        "deviceInfo": {"deviceName": name, "devEui": eui.lower()},
        "fPort": port,
        "data": base64.b64encode(payload).decode(),
        "rxInfo": [{"rssi": -97, "snr": 5.2}],
    }


@pytest.mark.parametrize(("scheme", "message"), [("tts", things_stack), ("chirpstack", chirpstack)])
def test_network_servers(mosquitto, path, model, table, until, scheme, message):
    mosquitto.start()
    url = f"{scheme}+{mosquitto.url}".replace("//", "//calls@ttn@")
    first, third = packet(model, short=True), packet(model, 2, label=2, short=True)
    with Gateway(path, [url], [model], timezone="UTC") as gateway, connected(mosquitto) as (client, _):
        until(lambda: not gateway.problems())
        for topic, document in (
            message(first),
            message(first),
            message(b"a thermometer", port=2),
            message(b""),
            message(third),
            message(first, eui="70B3D57ED0000002"),
        ):
            client.publish(topic, json.dumps(document))
        until(lambda: gateway.stored == 3)
        assert gateway.receivers[0].refused == 0
        assert gateway._db.execute("SELECT DISTINCT rssi FROM nodes").fetchone()[0] == -97
    assert sorted((row["node"], row["label"], row["time"]) for row in table()) == [
        ("node-1", "bullfrog", "2025-05-01T04:29:50.123+00:00"),
        ("node-1", "toad", "2025-05-01T04:29:50.123+00:00"),
        ("node-1 (EUI 70B3D57ED0000002)", "toad", "2025-05-01T04:29:50.123+00:00"),
    ]
    assert [(gap["node"], gap["missing"]) for gap in table("gaps")] == [("node-1", "1")]


JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["rssi", "snr", "devEui"]), inner)
    ),
    max_leaves=5,
)


@given(key=st.sampled_from(["time", "deviceInfo", "fPort", "data", "rxInfo"]), value=JSON)
def test_any_json_is_read_or_refused(model, key, value):
    document = chirpstack(packet(model, short=True))[1] | {key: value}
    with suppress(PacketError):
        arrival = CHIRPSTACK.read(json.dumps(document).encode(), 1.8e9)
        assert arrival is None or (arrival.name.encode() and 9e8 < arrival.received < 1.9e9)


def test_protobuf_gets_advice():
    with pytest.raises(PacketError, match="send JSON"):
        CHIRPSTACK.read(b"\n$\xff\x12\x0c", 1.8e9)


@pytest.mark.parametrize(
    "url", ["localhost", "http://127.0.0.1", "ttn+mqtt://127.0.0.1", "mqtt://a:secret@127.0.0.1"]
)
def test_a_bad_url_is_refused_before_anything_is_written(path, url):
    with pytest.raises(PondearError) as refusal:
        Gateway(path, [url])
    assert "secret" not in str(refusal.value) and not path.exists()


def test_the_command_takes_the_folders_models_and_stops_cleanly(mosquitto, model, tmp_path, monkeypatch):
    def invoke(*arguments):
        return (
            CliRunner().invoke(build_app(["gateway"]), ["gateway", *arguments], catch_exceptions=False).stdout
        )

    monkeypatch.chdir(tmp_path)
    mosquitto.start()
    model.save(tmp_path / "frogs.pondear")
    command = [sys.executable, "-m", "pondear", "gateway"]
    options = {"text": True, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with pytest.raises(PondearError, match="--from"):
        invoke("run")
    with subprocess.Popen([*command, "run", "--from", mosquitto.url, "--port", "0"], **options) as gateway:
        try:
            assert gateway.stdout.readline().startswith("http://127.0.0.1:")
            assert any("receiving" in line for line in gateway.stderr)
            with connected(mosquitto) as (client, acks):
                client.publish("pondear/pond/up", packet(model))
                acks.get(timeout=60)
        finally:
            gateway.terminate()
    assert gateway.returncode == 0
    assert ",pond,toad,1.000,0.500," in invoke("csv", "--species", "TOAD")
    with pytest.raises(PondearError, match="database itself"):
        invoke("csv", "-o", "pondear.sqlite")

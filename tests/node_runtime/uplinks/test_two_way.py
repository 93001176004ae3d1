"""MQTT against a real broker, and serial links on pseudo-terminals."""

import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from pondear.node_runtime.daemon.check import check
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.settings import NodeSettings
from pondear.node_runtime.uplinks import acknowledged
from pondear.node_runtime.uplinks.choice import choose_uplink
from pondear.node_runtime.wire.frames import FrameReader, encode_frame
from pondear.node_runtime.wire.mqtt import parse_broker
from pondear.node_runtime.wire.packets import Detection, acknowledge, decode
from pondear.node_runtime.workers import Worker

SECRET = "hunter2-sesame"


class Desk:
    """The least that a gateway does: it stores records by their identity, then answers."""

    def __init__(self):
        self.records, self.arrivals, self.answering, self.reader = {}, [], True, FrameReader()

    def take(self, data):
        packet = decode(data)
        self.arrivals.append(packet)
        if not self.answering:
            return acknowledge(packet._replace(boot=packet.boot ^ 1))
        for sequence, record in enumerate(packet.records, packet.sequence):
            if isinstance(record, Detection):
                start = round((packet.uptime - record.age) * 16000)
                self.records[packet.boot, sequence] = start, record.label, record.confidence
        return acknowledge(packet)

    def over_serial(self, data):
        return b"".join(
            encode_frame(frame.node, self.take(frame.payload)) for frame in self.reader.feed(data)
        )

    def holds(self, events):
        return list(self.records.values()) == [
            (event.start, event.label, event.confidence) for event in events
        ]


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(acknowledged, "ANSWER_S", 0.02)
    monkeypatch.setattr(acknowledged, "_RECONNECT_S", 0.02)


@pytest.fixture
def desk_at(until):
    with ExitStack() as stack:

        def connect(url):
            desk, broker, subscribed = Desk(), parse_broker(url), []
            client = broker.client()
            client.on_connect = lambda *_: client.subscribe(broker.up_topic())
            client.on_subscribe = lambda *_: subscribed.append(True)
            client.on_message = lambda _, __, message: client.publish(
                broker.ack_topic(broker.node_of(message.topic)), desk.take(message.payload)
            )
            client.reconnect_delay_set(0.05, 0.05)
            client.connect(broker.host, broker.port)
            client.loop_start()
            stack.callback(client.loop_stop)
            stack.callback(client.disconnect)
            until(lambda: subscribed)
            return desk

        yield connect


def test_a_broker_that_starts_late_gets_everything(
    mosquitto, desk_at, start_node, recording, tmp_path, until, caplog
):
    node = start_node(source=recording[0], uplink=f"{mosquitto.url}/marsh/east", state=tmp_path, linger=90)
    until(lambda: "cannot be reached" in caplog.text and list(tmp_path.glob("*.log")))
    desk = desk_at(f"{mosquitto.start().url}/marsh/east")
    node.finish()
    assert desk.holds(recording[1])
    assert caplog.text.count("cannot be reached") == 1


def test_a_brokers_word_is_not_delivery(mosquitto, desk_at, start_node, recording, tmp_path, until):
    """The broker takes everything and forgets it, the node restarts, and only then is there a gateway."""
    desk = desk_at(mosquitto.start().url)
    desk.answering = False
    node = start_node(source=recording[0], uplink=mosquitto.url, state=tmp_path, linger=90)
    until(lambda: len(desk.arrivals) >= 5 and node._delivery.queued > len(recording[1]) + 1)
    node.finish(stop=True)
    first, fifth = desk.arrivals[0], desk.arrivals[4]
    assert first.sequence == fifth.sequence == 0
    waits_s = [acknowledged.ANSWER_S * 2**n for n in range(4)]
    assert fifth.records[0].age - first.records[0].age >= sum(waits_s)  # it backs off, and ages are fresh
    mosquitto.kill()
    desk.answering = True
    (tmp_path / "quiet.wav").write_bytes(Path(recording[0]).read_bytes()[:44] + bytes(2))
    again = {
        "source": str(tmp_path / "quiet.wav"),
        "uplink": mosquitto.start().url,
        "state": tmp_path,
        "linger": 90,
    }
    start_node(**again).finish()
    assert desk.holds(recording[1])
    desk.arrivals.clear()
    start_node(**again).finish()
    assert first.boot not in {packet.boot for packet in desk.arrivals}


def test_a_broker_killed_midway_loses_nothing(mosquitto, desk_at, start_node, recording, tmp_path, until):
    desk = desk_at(mosquitto.start().url)
    node = start_node(source=recording[0], uplink=mosquitto.url, state=tmp_path, speed=60, linger=90)
    until(lambda: desk.records)
    mosquitto.kill()
    mosquitto.start()
    node.finish()
    assert desk.holds(recording[1])


def test_a_file_played_fast_is_dated_in_order_and_in_the_past(
    far_end, start_node, recording, tmp_path, set_clock
):
    desk, clock = Desk(), set_clock(uptime=1000)
    port, _ = far_end(desk.over_serial)
    start_node(clock, source=recording[0], uplink=f"serial://{port}", state=tmp_path, linger=90).finish()
    assert desk.holds(recording[1])
    assert {packet.uptime for packet in desk.arrivals} == {30}


def test_a_dead_uplink_never_stalls_listening(mosquitto, node_main, model_file, recording, tmp_path):
    status, _, said = node_main(
        "run",
        model_file,
        "--source",
        recording[0],
        "--uplink",
        mosquitto.url,
        "--state",
        tmp_path,
        "--linger",
        0,
    )
    assert status == 0
    assert "will be sent at the next start" in said
    assert len(node_main("log", "--state", tmp_path)[1].splitlines()) == 1 + len(recording[1])


def uplink_finding(url, model_file, tmp_path):
    *_, finding = check(NodeSettings(model=model_file, source="-", uplink=url, state=tmp_path, name="pond"))
    assert SECRET not in finding.text
    return finding.passed, finding.text


@pytest.fixture
def locked_broker(mosquitto):
    """A broker with TLS and a password."""
    folder = mosquitto.folder
    certify = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key -out cert"
    )
    naming = "-subj /CN=broker -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*certify.split(), *naming.split()], cwd=folder, check=True, capture_output=True)
    subprocess.run(["mosquitto_passwd", "-b", "-c", folder / "users", "app@ttn", SECRET], check=True)
    mosquitto.settings = [f"certfile {folder}/cert", f"keyfile {folder}/key", f"password_file {folder}/users"]
    for name, text in ("right", SECRET), ("wrong", f"{SECRET}!"):
        (folder / name).write_text(f"{text}\r\n")
        (folder / name).chmod(0o600)
    return f"mqtts://app@ttn@127.0.0.1:{mosquitto.start().port}?password_file={folder}/right&ca_file={folder}/cert"


def test_tls_and_a_password(locked_broker, desk_at, start_node, recording, tmp_path, caplog):
    desk = desk_at(locked_broker)
    caplog.set_level("DEBUG")
    start_node(source=recording[0], uplink=locked_broker, state=tmp_path, linger=90).finish()
    assert desk.holds(recording[1])
    assert SECRET not in caplog.text + "".join(path.read_text() for path in tmp_path.iterdir())


def test_the_systems_authorities_and_a_client_certificate(
    locked_broker, mosquitto, desk_at, model_file, tmp_path, monkeypatch
):
    folder = mosquitto.folder
    mosquitto.kill()
    mosquitto.settings += [f"cafile {folder}/cert", "require_certificate true"]
    mosquitto.start()
    (folder / "authority.pem").symlink_to("cert")
    subprocess.run(["openssl", "rehash", folder], check=True)
    monkeypatch.setenv("SSL_CERT_DIR", str(folder))
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    anonymous = locked_broker.partition("&")[0]
    certified = f"{anonymous}&cert_file={folder}/cert&key_file={folder}/key"
    desk_at(certified)
    assert uplink_finding(certified, model_file, tmp_path)[0]
    assert not uplink_finding(anonymous, model_file, tmp_path)[0]


def test_check_names_each_fault_of_a_broker(
    locked_broker, mosquitto, desk_at, model_file, tmp_path, monkeypatch
):
    def finding(url):
        return uplink_finding(url, model_file, tmp_path)

    assert "Check the user and the password" in finding(locked_broker.replace("/right", "/wrong"))[1]
    assert "is not trusted" in finding(locked_broker.partition("&")[0])[1]
    assert "is not trusted" in finding(locked_broker.replace("127.0.0.1", "localhost"))[1]
    assert "mqtts://" in finding(mosquitto.url)[1]
    with monkeypatch.context() as patch:
        patch.setattr(acknowledged, "CHECK_S", 0.1)
        assert "Start `pondear gateway`" in finding(locked_broker)[1]
    desk_at(locked_broker)
    assert finding(locked_broker)[0]
    mosquitto.kill()
    assert "cannot be reached" in finding(locked_broker)[1]


@pytest.mark.parametrize(
    "reply", [b"HTTP/1.1 400 Bad Request\r\n" * 9, b"\x30\x01a", b"\x90\x03\x00\x01\x55"]
)
def test_a_server_that_is_no_broker_is_a_fault_like_any_other(reply, model_file, tmp_path):
    def serve():
        with server.accept()[0] as connection:
            connection.recv(999)
            connection.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as server:
        Worker(serve)
        url = f"mqtt://127.0.0.1:{server.getsockname()[1]}"
        assert "does not answer as a broker" in uplink_finding(url, model_file, tmp_path)[1]


@pytest.mark.parametrize(
    ("url", "message"),
    [
        (f"mqtt://me:{SECRET}@127.0.0.1", "password_file"),
        (f"mqtt://me:{SECRET}/x@127.0.0.1", "password_file"),
        (f"mqtt://me:{SECRET}", "malformed"),
        (f"mqtt://me:123/{SECRET}@127.0.0.1", "password_file"),
        (f"mqtt://me@127.0.0.1?password={SECRET}", "password_file"),
        (f"mqtt://me@127.0.0.1?password_file={SECRET}", "names no file"),
        (f"mqtt://me@127.0.0.1?password_file={__file__}", "chmod"),
        (f"wio-e5:///dev/null?region=EU868&appkey={SECRET}", "key_file"),
        (f"ftp://me:{SECRET}@127.0.0.1", "no known kind"),
        ("mqtt://127.0.0.1?ca_file=ca.pem", "not encrypted"),
        ("mqtts://127.0.0.1?ca_file=missing.pem", "TLS files"),
        ("mqtt://127.0.0.1/a/#", "prefix"),
        ("mqtt://", "no broker"),
        ("serial://", "no port"),
        ("serial:///dev/null?baud=fast", "baud"),
        ("rak3172:///dev/null", "EU868, US915"),
        ("rak3172:///dev/null?region=US915&sf=12", "from 7 to 10"),
        ("rak3172:///dev/null?region=EU868&budget=2", "allows no join"),
        ("rak3172:///dev/null?region=EU868&join_eui=1%0D%0AAT", "16 hex digits"),
    ],
)
def test_a_bad_url_is_refused_without_showing_a_secret(url, message):
    with pytest.raises(PondearError, match=message) as refusal:
        choose_uplink(url, "pond")
    assert SECRET not in str(refusal.value)


def test_a_noisy_serial_line_that_is_unplugged_delivers_everything(
    far_end, start_node, recording, tmp_path, until, caplog
):
    desk, turn = Desk(), iter(range(10**6))

    def noisy(data):
        fault = next(turn) % 5
        answer = desk.over_serial(data[:-9] + b"?" + data[-8:] if fault == 1 else data)
        return b"" if fault == 3 else b"login: \xc0\xdb" + answer

    port = tmp_path / "ttyUSB0"
    node = start_node(source=recording[0], uplink=f"serial://{port}?baud=1200", state=tmp_path, linger=90)
    until(lambda: "Plug it in" in caplog.text)
    _, unplug = far_end(noisy, port)
    until(lambda: len(desk.records) > 3)
    unplug()
    far_end(noisy, port)
    node.finish()
    assert desk.holds(recording[1])
    assert desk.reader.damaged


def test_check_wants_the_answer_to_this_node(far_end, model_file, tmp_path, monkeypatch):
    desk = Desk()
    port, _ = far_end(desk.over_serial)
    assert uplink_finding(f"serial://{port}", model_file, tmp_path)[0]
    monkeypatch.setattr(acknowledged, "CHECK_S", 0.1)
    for answer in (lambda data: data, lambda data: encode_frame("other", acknowledge(desk.arrivals[0]))):
        assert (
            "No gateway answers" in uplink_finding(f"serial://{far_end(answer)[0]}", model_file, tmp_path)[1]
        )


def test_a_secret_that_is_not_utf_8_is_refused_and_never_altered(tmp_path):
    path = tmp_path / "password"
    path.touch(0o600)
    url = f"mqtt://me@127.0.0.1?password_file={path}"
    path.write_text(" grenouille-é \r\n", encoding="utf-8-sig")
    assert parse_broker(url).password == " grenouille-é "
    path.write_text("grenouille-é", encoding="latin-1")
    with pytest.raises(PondearError, match="not UTF-8") as refusal:
        parse_broker(url)
    assert "grenouille" not in str(refusal.value)

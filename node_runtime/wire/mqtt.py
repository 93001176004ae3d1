"""MQTT clients and topics, from a URL such as mqtts://user@host/prefix?password_file=PATH."""

import os
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.wire.frames import NODE_NAME
from pondear.node_runtime.wire.urls import private_file, read_secret, split_url

PORTS = {"mqtt": 1883, "mqtts": 8883}
PASSWORD_VARIABLE = "PONDEAR_MQTT_PASSWORD"
_TLS_OPTIONS = ("ca_file", "cert_file", "key_file")


def _tls_context(
    ca_file: str | None = None, cert_file: str | None = None, key_file: str | None = None
) -> ssl.SSLContext:
    """Makes a TLS context that verifies the broker's certificate and name."""
    context, indexed = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.get_default_verify_paths().capath
    if ca_file:
        context.load_verify_locations(ca_file)
    elif indexed and "SSL_CERT_FILE" not in os.environ and any(Path(indexed).glob("*.0")):
        context.load_verify_locations(capath=indexed)  # read on demand, which saves a megabyte
    else:
        context.load_default_certs()
    if cert_file or key_file:
        context.load_cert_chain(cert_file or "", key_file, password="")  # never prompt for one
    return context


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    prefix: str
    user: str | None
    password: str | None = field(repr=False)
    tls: dict[str, str] | None
    options: dict[str, str] = field(repr=False)

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"

    def up_topic(self, node: str = "+") -> str:
        return f"{self.prefix}/{node}/up"

    def ack_topic(self, node: str) -> str:
        return f"{self.prefix}/{node}/ack"

    def node_of(self, topic: str) -> str | None:
        """Names the node that publishes on a topic, or gives None if it is not a node's."""
        node = topic.removeprefix(f"{self.prefix}/").removesuffix("/up")
        return node if NODE_NAME.fullmatch(node) and topic == self.up_topic(node) else None

    def client(self, session: str = "") -> Client:
        """Makes an unconnected client. By default the broker holds back no packet for it, since packets age.

        With the name of a lasting `session`, the broker keeps each message until the caller acknowledges it.
        """
        name = session or f"pondear{os.urandom(8).hex()}"
        client = Client(
            CallbackAPIVersion.VERSION2, name, clean_session=not session, manual_ack=bool(session)
        )
        if self.user:
            client.username_pw_set(self.user, self.password)
        if self.tls is not None:
            try:
                client.tls_set_context(_tls_context(**self.tls))
            except (OSError, ValueError) as error:
                raise PondearError(
                    f"The TLS files cannot be used ({error}). Give the paths of PEM files."
                ) from None
        return client


def parse_broker(url: str, known: tuple[str, ...] = ()) -> Broker:
    """Reads a broker's URL. `known` are the options that it may have besides those of every broker."""
    parts, options = split_url(url, ("password_file", *_TLS_OPTIONS, *known))
    if parts.scheme not in PORTS or not parts.hostname:
        raise PondearError("The URL names no broker. Write it as mqtt://HOST, or mqtts://USER@HOST for TLS.")
    prefix = unquote(parts.path).strip("/") or "pondear"
    if set(prefix) & set("+#\0"):
        raise PondearError("The URL's path is the topics' prefix, which cannot hold + or #. Choose another.")
    tls = {name: options[name] for name in _TLS_OPTIONS if name in options}
    if tls and parts.scheme == "mqtt":
        raise PondearError(
            f"The URL gives {next(iter(tls))}, but mqtt:// is not encrypted. Start it with mqtts://."
        )
    if "key_file" in tls:
        private_file(tls["key_file"], "key_file")
    password = os.environ.get(PASSWORD_VARIABLE)
    if "password_file" in options:
        if not parts.username:
            raise PondearError("The URL has a password_file but no user. Write it as mqtts://USER@HOST.")
        password = read_secret(options["password_file"], "password_file")
    user = unquote(parts.username) if parts.username else None
    port = parts.port or PORTS[parts.scheme]
    is_encrypted = parts.scheme == "mqtts"
    return Broker(parts.hostname, port, prefix, user, password, tls if is_encrypted else None, options)

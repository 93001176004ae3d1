"""The models that a node has received. A power cut at any moment leaves the old one or the new one, whole."""

import logging
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.files import replacing
from pondear.node_runtime.model.binding import Stream
from pondear.node_runtime.model.file import MAX_FILE_BYTES, Model, parse_model
from pondear.node_runtime.settings import NodeSettings
from pondear.node_runtime.storage.lines import VERSION, decode_line, encode_line
from pondear.node_runtime.storage.segments import sync_folder

_CURRENT, _PREVIOUS, _STAGED = "model", "model-before", "model-staged"
log = logging.getLogger("pondear")


class ReceivedModel(NamedTuple):
    serial: int  # of its order
    replaces: str  # the id of the model that was configured at the time
    model: Model


def unpacked(content: bytes) -> Model:
    """Reads a compressed model, and checks that it runs by giving it a second of silence."""
    try:
        model = parse_model(zlib.decompressobj().decompress(content, MAX_FILE_BYTES), "The model")
    except zlib.error:
        raise PondearError("The model is damaged.") from None
    Stream(model).push(bytes(2 * model.require_front_end().rate))
    return model


class ModelStore:
    def __init__(self, folder: Path, configured: str) -> None:
        self._folder, self._configured = folder, configured

    def latest(self) -> ReceivedModel | None:
        """Returns the model that was installed last, or the one before if that no longer loads."""
        return self._read(_CURRENT) or self._read(_PREVIOUS)

    def in_force(self, received: ReceivedModel) -> bool:
        """Whether a received model still applies. One that somebody has configured since outranks it."""
        return received.replaces == self._configured

    def stage(self, serial: int, content: bytes) -> None:
        with replacing(self._folder / _STAGED) as partial:
            heading = {"version": VERSION, "serial": serial, "replaces": self._configured}
            partial.write_bytes(encode_line(heading) + content)

    def install(self) -> None:
        """Makes the staged model the one that the node starts with. After an OSError it can be called again."""
        staged, current = self._folder / _STAGED, self._folder / _CURRENT
        if staged.exists():
            if self._read(_CURRENT):
                current.replace(self._folder / _PREVIOUS)
            staged.replace(current)
        sync_folder(self._folder)

    def _read(self, name: str) -> ReceivedModel | None:
        path = self._folder / name
        try:
            with suppress(FileNotFoundError):
                line, _, content = path.read_bytes().partition(b"\n")
                if not (heading := decode_line(line, path)):
                    raise PondearError("Its first line is damaged.")
                return ReceivedModel(heading["serial"], heading["replaces"], unpacked(content))
        except (PondearError, OSError) as error:
            log.warning(f"The received model in {path} is passed over. {error}")
        return None


def current_model(settings: NodeSettings, configured: Model) -> Model:
    """Returns the model with which a node starts: the configured one, or a later one from the gateway."""
    if not settings.keeps_state():
        return configured
    models = ModelStore(settings.state_folder(), configured.id)
    received = models.latest()
    return received.model if received and models.in_force(received) else configured

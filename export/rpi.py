"""The `rpi` target: one folder that installs a node on Raspberry Pi OS with no network, pip or compiler."""

from pondear.export.options import ExportOptions
from pondear.export.pi_bundle import LINK_PACKAGES, NODE, bundling
from pondear.export.toolchain import CORE
from pondear.gateway.keys import public_key, signing_key
from pondear.node_runtime.model.file import Model
from pondear.node_runtime.wire.keys import KEY_FILE


def write(model: Model, options: ExportOptions) -> None:
    model.require_front_end()
    settings = (CORE.parent / "daemon" / "templates" / NODE.settings).read_bytes()
    settings = settings.replace(b"# model = ", b"model = ")
    keys = {KEY_FILE: public_key(signing_key())}
    with bundling(NODE, model, options, LINK_PACKAGES, settings, keys) as draft:
        model.save(draft / "model.pondear")

"""The `gateway` target: one folder that installs a gateway on Raspberry Pi OS with no network, pip or compiler."""

import shutil

from pondear.export.options import ExportOptions
from pondear.export.pi_bundle import GATEWAY, LINK_PACKAGES, bundling, copy_package
from pondear.gateway.keys import SIGNING_FILE, own_folder, owner_keys, signing_key
from pondear.gateway.settings import TEMPLATE
from pondear.node_runtime.model.file import SHIPPED, SUFFIX, Model
from pondear.node_runtime.wire.keys import KEY_FILE

_WEB = ("flask", "werkzeug", "jinja2", "markupsafe", "itsdangerous", "blinker", "click", "waitress")
_OWN = ("serving", "web", "gateway", "survey", "database", "recordings")  # the last reads nodes' logs
VENDORED = LINK_PACKAGES | {name: name for name in (*_WEB, "tzlocal", "tzdata")}


def write(model: Model | None, options: ExportOptions) -> None:
    """Writes the gateway's bundle, with the shipped models and `model`, to label what the nodes send."""
    keys = {SIGNING_FILE: signing_key()}
    if shared := owner_keys(own_folder()).shared:
        keys[KEY_FILE] = shared
    with bundling(GATEWAY, model, options, VENDORED, TEMPLATE.read_bytes(), keys) as draft:
        for package in _OWN:
            copy_package(f"pondear.{package}", draft)
        shipped = draft / "lib" / "pondear" / SHIPPED.name
        shipped.mkdir()
        for file in SHIPPED.glob(f"*{SUFFIX}"):
            shutil.copyfile(file, shipped / file.name)
        if model:
            model.save(draft / "models" / f"{model.id}{SUFFIX}")

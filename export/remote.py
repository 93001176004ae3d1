"""Installs a Raspberry Pi bundle over ssh."""

import io
import re
import secrets
import shutil
import subprocess
import tarfile
from pathlib import Path

from pondear.export.folder import exported_files
from pondear.node_runtime.errors import PondearError

_HOST = re.compile(r"(ssh://)?(\w[\w.-]*@)?[\w:\[][\w.:%\[\]-]*")
_SSH_FAILED = 255


def check_host(host: str) -> None:
    if not _HOST.fullmatch(host):
        raise PondearError(
            f"{host!r} is not a host. Write it as pi@raspberrypi.local, or ssh://pi@HOST:PORT."
        )
    if not shutil.which("ssh"):
        raise PondearError("There is no ssh program. Install OpenSSH, or copy the bundle to the Pi yourself.")


def _ssh(host: str, command: str, failure: str, data: bytes | None = None) -> None:
    terminal = "-t" if data is None else "-T"  # sudo may ask for a password
    status = subprocess.run(
        ["ssh", terminal, "-o", "ConnectTimeout=20", "--", host, command], input=data
    ).returncode
    if status == _SSH_FAILED:
        raise PondearError(
            f"ssh could not log in to {host}. Check that the Pi is on, and that ssh is enabled on it."
        )
    if status:
        raise PondearError(f"{failure} on {host}. The lines above give the cause.")


def install(bundle: Path, host: str) -> None:
    """Sends only what was exported, whatever else the folder holds."""
    check_host(host)
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=6, dereference=True) as tar:
        for name in exported_files(bundle):
            tar.add(bundle / name, name)
    folder = f"pondear-{secrets.token_hex(6)}"
    # -m, because the Pi's clock may be behind the files' times.
    _ssh(host, f"mkdir -m 700 {folder} && tar -xzmof - -C {folder}", "Copying failed", archive.getvalue())
    _ssh(host, f"sudo sh {folder}/install.sh; status=$?; rm -rf {folder}; exit $status", "Installing failed")

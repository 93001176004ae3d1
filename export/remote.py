"""Installs a Raspberry Pi bundle over ssh."""

import io
import os
import re
import secrets
import shutil
import subprocess
import tarfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.outputs import Outputs

_HOST = re.compile(r"(ssh://)?(\w[\w.-]*@)?[\w:\[][\w.:%\[\]-]*")
_STDIN, _STDERR = 0, 2
_SUDO_REFUSED, _INSTALLER_FAILED, _SSH_FAILED = 1, 3, 255


def check_host(host: str) -> None:
    if not _HOST.fullmatch(host):
        raise PondearError(
            f"{host!r} is not a host. Write it as pi@raspberrypi.local, or ssh://pi@HOST:PORT."
        )
    if not shutil.which("ssh"):
        raise PondearError("There is no ssh program. Install OpenSSH, or copy the bundle to the Pi yourself.")


def _ssh(host: str, terminal: bool, command: str, **streams: Any) -> int:
    """Runs a command on the Pi. Its output, with sudo's prompt, goes to standard error, which is seldom redirected."""
    ssh = ["ssh", "-t" if terminal else "-T", "-o", "ConnectTimeout=20", "--", host, command]
    status = subprocess.run(ssh, stdout=_STDERR, **streams).returncode
    if status == _SSH_FAILED:
        raise PondearError(
            f"ssh could not log in to {host}. Check that the Pi is on, and that ssh is enabled on it."
        )
    return status


@contextmanager
def _keyboard() -> Iterator[int | None]:
    """Yields the user's terminal, even in a loop that reads its hosts from standard input, or else None."""
    with ExitStack() as stack:
        keyboard = _STDIN if os.isatty(_STDIN) else None
        if keyboard is None:
            with suppress(OSError):
                keyboard = stack.enter_context(Path("/dev/tty").open("rb", buffering=0)).fileno()
        yield keyboard


def _archive(bundle: Path) -> bytes:
    """Packs what was exported, and nothing else that the folder holds."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=6, dereference=True) as tar:
        for name in Outputs("export").files_in(bundle):
            tar.add(bundle / name, name)
    return archive.getvalue()


def install(bundle: Path, host: str) -> None:
    """Copies a bundle to a Pi and installs it. sudo asks for any password at the terminal, so we never hold it."""
    folder = f"pondear-{secrets.token_hex(6)}"
    # -m, because the Pi's clock may be behind the files' times.
    if _ssh(host, False, f"mkdir -m 700 {folder} && tar -xzmof - -C {folder}", input=_archive(bundle)):
        raise PondearError(f"Copying failed on {host}. The lines above give the cause.")
    with _keyboard() as keyboard:
        can_ask = keyboard is not None
        installer = f"""sh -c 'sh "$@" || exit {_INSTALLER_FAILED}' sh {folder}/install.sh"""
        sudo = "sudo" if can_ask else "sudo -n"
        command = f"trap 'rm -rf {folder}' EXIT; trap exit HUP INT TERM; {sudo} {installer}"
        status = _ssh(host, can_ask, command, stdin=keyboard if can_ask else subprocess.DEVNULL)
    if status == _SUDO_REFUSED and can_ask:
        raise PondearError(f"sudo refused on {host}, so nothing was installed. Check that user's password.")
    if status == _SUDO_REFUSED:
        raise PondearError(
            f"sudo on {host} wants a password, and there is no terminal to type it at. Run this command in "
            f"a terminal, or copy {bundle} to the Pi and run there: sudo sh install.sh"
        )
    if status:
        raise PondearError(f"Installing failed on {host}. The lines above give the cause.")

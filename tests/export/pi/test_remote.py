"""`export --host`, against stand-ins for ssh and sudo that work on a scratch root."""

import os
import pty
import shutil
import subprocess
import sys

import pytest

from pondear.api import PondearError, export

# As in ssh(1): -t gives the command a terminal only if ssh has one, and all its output then comes as standard output.
SSH = """
terminal=$1; shift $(($# - 2)); [ "$1" = pi@pond ] || exit 255; cd "{home}"
if [ $terminal = -t ] && [ -t 0 ]; then exec sh -c "$2" 2>&1; fi
cat | sh -c "$2"
"""
# As in sudo(8): it asks only at a terminal, never with -n, and exits with 1 if it is not satisfied.
SUDO = """
ls -R > "{home}/../copied"
[ "$1" != -n ] || {{ shift; quiet=yes; }}
if [ -n "$PI_PASSWORD" ]; then
    [ -z "$quiet" ] && [ -t 0 ] || {{ echo "sudo: a password is required" >&2; exit 1; }}
    echo "[sudo] password for pi:" >&2; read typed; [ "$typed" = "$PI_PASSWORD" ] || exit 1
fi
exec {as_root} "$@" --root "{root}"
"""
INSTALL = """
import os, sys
from pathlib import Path
from pondear.export.remote import install
if sys.argv[2:]:
    terminal = os.open(sys.argv[2], os.O_RDWR)  # the first that a new session opens becomes its own
install(Path(sys.argv[1]), "pi@pond")
"""


@pytest.fixture
def home(root, as_root, tmp_path, monkeypatch):
    home, programs = tmp_path / "home", tmp_path / "bin"
    home.mkdir()
    programs.mkdir()
    for name, script in {"ssh": SSH, "sudo": SUDO}.items():
        (programs / name).write_text(
            "#!/bin/sh" + script.format(home=home, root=root, as_root=" ".join(as_root))
        )
        (programs / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{programs}:{os.environ['PATH']}")
    return home


def install_from_a_session(bundle, typed=None, stdin_is_the_terminal=False):
    """With `typed`, the session has a terminal at which that is typed."""
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{typed}\n".encode())
    done = subprocess.run(
        [sys.executable, "-c", INSTALL, bundle, *([os.ttyname(terminal)] if typed else [])],
        stdin=terminal if stdin_is_the_terminal else subprocess.DEVNULL,
        capture_output=True,
        text=True,
        start_new_session=True,
        timeout=120,
    )
    os.close(keyboard)
    os.close(terminal)
    return done


def test_host_copies_the_bundle_and_installs_it(bundle, model, root, home, tmp_path):
    folder = shutil.copytree(bundle, tmp_path / "edited")
    (folder / "node.conf").write_text("name = marsh\n")
    (folder / "private-notes").touch()
    assert install_from_a_session(folder).returncode == 0
    assert (root / "etc/pondear/node.conf").read_text() == "name = marsh\n"
    assert "private-notes" not in (tmp_path / "copied").read_text() and not list(home.iterdir())
    with pytest.raises(PondearError, match="could not log in"):
        export(model, "rpi", folder, host="pi@lake")
    (root / "opt/pondear/pondear-node.service").unlink()
    assert "Installing failed" in install_from_a_session(folder).stderr


@pytest.mark.parametrize("stdin_is_the_terminal", [True, False])
def test_sudos_prompt_is_seen_and_answered(bundle, root, home, monkeypatch, stdin_is_the_terminal):
    monkeypatch.setenv("PI_PASSWORD", "toad")
    done = install_from_a_session(bundle, "toad", stdin_is_the_terminal)
    assert (done.returncode, done.stdout) == (0, "") and "[sudo] password" in done.stderr
    assert (root / "opt/pondear/pondear").exists()


@pytest.mark.parametrize(("typed", "cause"), [("newt", "Check that user's password"), (None, "no terminal")])
def test_a_sudo_that_is_not_satisfied_is_named(bundle, root, home, monkeypatch, typed, cause):
    monkeypatch.setenv("PI_PASSWORD", "toad")
    assert cause in install_from_a_session(bundle, typed).stderr
    assert not (root / "opt").exists() and not list(home.iterdir())


@pytest.mark.parametrize("host", ["", "-V", "pi@pond; true", "pi@-V"])
def test_a_host_is_only_a_host(model, home, tmp_path, host):
    with pytest.raises(PondearError, match="is not a host"):
        export(model, "rpi", tmp_path / "bundle", host=host)

import sys

import pytest

from pondear.commands import main


@pytest.fixture
def exit_of(tmp_path, monkeypatch, make_model):
    """Runs a command line in a folder of ordinary things, and gives its exit status or last words."""
    monkeypatch.chdir(tmp_path)
    make_model().save("frogs.pondear")
    (tmp_path / "notes.txt").write_text("Rain after midnight.")
    (tmp_path / "folder").mkdir()

    def run(line):
        monkeypatch.setattr(sys, "argv", ["pondear", *line.split()])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code

    return run

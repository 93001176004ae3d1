"""The manual's links, commands and buttons."""

import re
import subprocess
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from typer.main import get_command

from pondear.commands import COMMANDS, build_app
from pondear.commands.gateway import gateway_parser

ROOT = Path(__file__).parents[1]
FENCED = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)


def pages():
    """The tracked Markdown files, less the templates, whose links start from where they are written to."""
    command = ["git", "ls-files", "-z", "*.md", ":!*/templates/*"]
    listed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    return listed.split("\0")[:-1]


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
        url = urlsplit(link)
        if url.scheme:
            continue
        target = page.parent / unquote(url.path) if url.path else page
        if not target.exists() or (url.fragment and url.fragment not in anchors(target)):
            yield link


@pytest.mark.parametrize("page", pages())
def test_every_relative_link_and_anchor_resolves(page):
    assert list(broken_links(ROOT / page)) == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    (page := tmp_path / "a.md").write_text(
        "# A node's `log`\n```sh\n# comment\n```\n"
        "[1](#a-nodes-log) [2](a.md#comment) ![3](b.png) [4](https://example.org/c#d)"
    )
    assert list(broken_links(page)) == ["a.md#comment", "b.png"]


def test_every_command_in_the_manual_has_the_options_that_it_is_given():
    """`node` reads its own options, from the settings that its own tests cover."""
    manual = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    text = "\n".join(page.read_text(encoding="utf-8") for page in manual)
    lines = re.findall(r"(?:^ +|^|`|sudo )pondear ((?!node)[a-z]+ [^`#&\n]*-[^`#&\n]*)", text, re.MULTILINE)
    app = get_command(build_app([name for name in COMMANDS if name != "node"]))
    typed = [words for words in map(str.split, lines) if words[0] in COMMANDS]
    assert len(typed) > 30
    for words in typed:
        command = app.commands[words[0]]
        known = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
        if words[0] == "gateway":
            known = set(re.findall(r"-o|--[a-z-]+", gateway_parser().commands[words[1]].format_help()))
        given = {word for word in words if re.fullmatch(r"-o|--[a-z-]+", word)}
        assert given <= known | {"--help"}, " ".join(words)


def test_every_button_that_the_field_guide_names_is_on_a_page():
    templates = [*(ROOT / "web/templates").glob("*.html"), *(ROOT / "web").rglob("*.py")]
    shown = "".join(template.read_text(encoding="utf-8") for template in templates)
    buttons = re.findall(r"(?:[Pp]ress|[Oo]pen) \*\*(.+?)\*\*", prose(ROOT / "docs/field-guide.md"))
    assert len(buttons) > 5
    assert [button for button in buttons if button not in shown] == []

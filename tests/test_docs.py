"""The manual's links."""

import re
import subprocess
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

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

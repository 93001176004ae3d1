"""All the database's SQL is in `database/`."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
FOLDERS = re.findall(r"^\| `(\w+)/` \| `pondear", (ROOT / "docs/design.md").read_text("utf-8"), re.MULTILINE)
SQL = re.compile(
    r"\bSELECT\b.*\bFROM\b|\b(INSERT|REPLACE) .*INTO\b|\bUPDATE \S+ SET\b|\bDELETE FROM\b|\bPRAGMA \w",
    re.DOTALL,
)
CALLS = {"execute", "executemany", "executescript"}


def has_sql(source):
    if not re.search("SELECT|INSERT|REPLACE|UPDATE|DELETE|PRAGMA|execute", source):  # parsing is slow
        return False
    return any(
        (isinstance(node, ast.Constant) and isinstance(node.value, str) and SQL.search(node.value))
        or (isinstance(node, ast.Attribute) and node.attr in CALLS)
        for node in ast.walk(ast.parse(source))
    )


def test_no_other_package_has_any():
    files = (file for folder in FOLDERS if folder != "database" for file in (ROOT / folder).rglob("*.py"))
    found = {file.relative_to(ROOT).as_posix() for file in files if has_sql(file.read_text("utf-8"))}
    assert "survey" in FOLDERS and found == set()


def test_a_query_or_a_call_is_found():
    assert has_sql('query = f"SELECT name FROM {table}"') and has_sql("db.execute(query)")
    assert not has_sql('"""Select a site from the list."""')

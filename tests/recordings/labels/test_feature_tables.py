import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pondear.node_runtime.errors import PondearError
from pondear.recordings.labels.dataset import load

VALUES = np.random.default_rng(0).normal(size=(24, 4)).round(3)


def rows(**extra):
    """A header and 24 rows, with extra columns given as functions of the row's number."""
    body = [
        [*map(str, row), "ab"[i % 2], *(str(cell(i)) for cell in extra.values())]
        for i, row in enumerate(VALUES)
    ]
    return [["f1", "f2", "f3", "f4", "label", *extra], *body]


def table(tmp_path, cells, separator=",", **options):
    (tmp_path / "t.csv").write_text("\n".join(map(separator.join, cells)))
    return load([tmp_path], **options)


@given(st.sampled_from(";\t|"), st.sampled_from(".,"), st.integers(0, 3), st.booleans())
def test_any_way_of_saving_gives_the_same_table(tmp_path, separator, mark, titles, upper):
    header, *body = [[cell.replace(".", mark) for cell in row] for row in rows(note=lambda i: "seen, heard")]
    header = [name.upper() if upper else name for name in header]
    found = table(tmp_path, [*[["Calls, 2025", "", ""]] * titles, header, [""], *body], separator)
    assert np.array_equal(found.values, VALUES)
    assert found.labels == ("a", "b") * 12 and len(set(found.groups)) == 24 and found.folds is None


@pytest.mark.parametrize("name", ["RecordID", "site", "frog_id", "Specimen"])
def test_a_numeric_identifier_is_a_group_and_never_a_feature(tmp_path, name):
    found = table(tmp_path, rows(**{name: lambda i: i // 4, "Unnamed: 0": lambda i: i}))
    assert found.columns == ("f1", "f2", "f3", "f4")
    assert found.groups == tuple(str(i // 4) for i in range(24))
    assert name in found.notes[-1]


def test_several_identifiers_need_a_choice(tmp_path):
    cells = rows(site=lambda i: i // 12, RecordID=lambda i: i // 4, fold=lambda i: i // 12)
    with pytest.raises(PondearError, match=r"any of site, RecordID.*--group"):
        table(tmp_path, cells)
    found = table(tmp_path, cells, group="SITE")
    assert (len(found.columns), set(found.groups), set(found.folds)) == (4, {"0", "1"}, {"0", "1"})


@pytest.mark.parametrize("cell", ["NaN", "", "inf", "1e999", "#DIV/0!"])
def test_a_cell_that_is_no_number_is_named(tmp_path, cell):
    cells = rows()
    cells[7][2] = cell
    with pytest.raises(PondearError, match=r"t.csv, line 8: f3 is .* not a number"):
        table(tmp_path, cells)


def test_a_missing_column_lists_the_others(tmp_path):
    with pytest.raises(
        PondearError, match=r'no column "Species". The columns are: f1, f2, f3, f4, label. Give one'
    ):
        table(tmp_path, rows(), label="Species")


def test_repeated_rows_share_a_group_across_tables(tmp_path):
    table(tmp_path, rows())
    (tmp_path / "more.csv").write_text("label,f4,f3,f2,f1\nA," + ",".join(map(str, VALUES[2, ::-1])))
    found = load([tmp_path / "t.csv", tmp_path / "more.csv"])
    assert np.array_equal(found.values[-1], VALUES[2])
    assert (found.groups[-1], found.labels[-1], len(set(found.groups))) == (found.groups[2], "a", 24)


def test_the_real_anuran_table(data):
    for found in (load([data / "anuran"], label="Species", group="RecordID"), load([data / "anuran"])):
        assert (found.values.shape, len(found.classes), len(set(found.groups))) == ((7195, 22), 10, 60)
        assert found.values[0, 1] == 0.152936298220384

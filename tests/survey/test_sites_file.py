"""sites.csv as users and spreadsheets save it."""

import shutil
from datetime import date, datetime

import pytest

from pondear.api import PondearError
from pondear.database.sites import sites
from pondear.survey.presence import presences
from pondear.survey.sites import cells
from pondear.survey.sites.file import SitesFile
from pondear.survey.sites.nodes import apply_to_nodes

EVENING, NIGHT = "20260412_210000.WAV", "2026-04-12"
HEADER = "folder,site,latitude,longitude,timezone,recorder_zone,clock_error,first,last\n"


def test_folders_are_joined_left_out_and_given_zones_and_dates(survey, record):
    for seed, name in enumerate(
        ("a/20260412_130000", "b/20260401_210000", "b/20260412_220000", "c/20260412_210000")
    ):
        record(f"cards/{name}.wav", seed=seed)
    survey()
    survey.edit("a", site="Mill Pond", recorder_zone="utc", latitude="40.4", longitude="3.7 W")
    survey.edit("b", site="Mill Pond", first="10 Apr 2026", timezone="america/denver")
    survey.edit("c", site="")
    survey.again()
    assert survey.minutes() == {("Mill Pond", "2026-04-11"): 0.2, ("Mill Pond", NIGHT): 0.2}
    assert "1 recording(s) of b lie outside its first and last" in survey.said
    assert "1 recording(s) of c have no site" in survey.said
    assert [row["timezone"] for row in survey.rows("sites.csv")[:2]] == ["America/Denver", "america/denver"]


def test_a_recorder_that_moved_has_a_row_for_each_deployment_and_a_path_names_a_deeper_folder(survey, record):
    for seed, name in enumerate(("sm4/20260412_210000", "sm4/20260420_210000", "north/fen/20260412_210000")):
        record(f"cards/{name}.wav", seed=seed)
    survey.out.mkdir()
    rows = "sm4,mill,,2026-04-15\nsm4,oak,2026-04-16,\nnorth\\fen,fen\nfne,fen\n"
    (survey.out / "sites.csv").write_text(f"folder,site,first,last\n{rows}")
    survey()
    assert sorted(survey.minutes()) == [("fen", NIGHT), ("mill", NIGHT), ("oak", "2026-04-20")]
    assert 'no recordings from "fne" on line 5' in survey.said


def test_rows_are_added_in_the_users_own_form_and_nothing_else_changes(survey, record):
    record(f"cards/007/{EVENING}")
    record(f"cards/=rã; b/{EVENING}", seed=1)
    survey.out.mkdir()
    own = "\ufeffSpring 2026;;\r\n\r\nNotes;Site;Folder;Time zone\r\nby the gate;Mill;7;".encode()
    (survey.out / "sites.csv").write_bytes(own)
    for _ in range(2):
        survey()
        assert (
            survey.out / "sites.csv"
        ).read_bytes() == own + '\r\n;"\'=rã; b";"\'=rã; b";America/Manaus\r\n'.encode()
        assert sorted(survey.minutes()) == [("'=rã; b", NIGHT), ("Mill", NIGHT)]


def test_names_that_a_spreadsheet_would_change_are_written_as_text(db, tmp_path):
    changed = ["007", "1-2", "1.10", "12E3", "Mar 1", "sept2", "2026-04", "0011223344556677", "true", "'007"]
    kept, path = ["2001", "marsh 1", "E1", "May", "12th street", "'t Veen"], tmp_path / "sites.csv"
    file = SitesFile(db, path)
    for name in [*changed, *kept]:
        file.rows_of(name)
    file.save()
    written = path.read_text()
    assert {tuple(line.split(",")[:2]) for line in written.splitlines()[1:]} == {
        (cell, cell) for cell in [*(f"'{name}" for name in changed), *kept]
    }
    file = SitesFile(db, path)
    assert [file.rows_of(name)[0].site for name in [*changed, *kept]] == [*changed, *kept]
    file.save()
    assert path.read_text() == written


def test_a_typed_name_is_protected_too_and_lost_zeros_rename_no_site(survey, record):
    record(f"cards/007/{EVENING}")
    record(f"cards/mill/{EVENING}", seed=1)
    survey()
    survey.edit("'007", folder="7", site="7")
    survey.edit("mill", site="03")
    survey.again(timezone="UTC")
    assert sorted(survey.minutes()) == [("007", NIGHT), ("03", NIGHT)]
    assert [[*row.values()][:5] for row in survey.rows("sites.csv")] == [
        ["7", "7", "", "", "UTC"],
        ["mill", "'03", "", "", "UTC"],
    ]


def test_the_option_corrects_the_zones_that_it_gave_and_no_others(survey, record):
    record("cards/mill/20260412_130000Z.wav")
    record("cards/oak/20260412_130000Z.wav", seed=1)
    survey(timezone="UTC")
    survey.edit("oak", timezone="Europe/Madrid")
    survey.again(timezone="America/Denver")
    assert [row["timezone"] for row in survey.rows("sites.csv")] == ["America/Denver", "Europe/Madrid"]
    assert sorted(survey.minutes()) == [("mill", "2026-04-11"), ("oak", NIGHT)]
    assert "puts oak in Europe/Madrid" in survey.said


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a,a,95,3", "line 2: latitude is .95.*from -90 to 90"),
        ("a,a,40.4", "only one of latitude and longitude"),
        ("a,a,,,Mars", "timezone is .Mars.*no time zone"),
        ("a,a,,,,,1", "clock_error is .1.*as \\+1:00:00"),
        ("a,a,,,,,,4/5/2026", "day or the month may come first"),
        ("a,a,,,,,,2026-04-31", "Write a date"),
        ("a,a,,,,,,2026-04-12,2026-04-11", "is before first"),
        ("a,a\na,b", "line 3: .a. is also on line 2"),
        ("a,x,,,UTC\nb,x,,,Asia/Tokyo", "Give a site one zone"),
        (",a", "folder is empty"),
    ],
)
def test_a_slip_is_named_with_its_line_and_its_fix(db, tmp_path, rows, cause):
    (tmp_path / "sites.csv").write_text(HEADER + rows)
    with pytest.raises(PondearError, match=cause):
        SitesFile(db, tmp_path / "sites.csv")


def test_cells_as_people_and_spreadsheets_write_them():
    for text in ("-3.7", "-3,7", "-3.7E+00", "\u22123.7", "3.7W", "W 3.7°", "3°42' W", "3° 42' 0\" w"):
        assert cells.degrees(text, 180) == pytest.approx(-3.7)
    for text in ("+1:00:00", "01:00", "1:00:00 AM", "=+1:00", "1 h", "60 min", "3600 seconds", "+ 1 Hour"):
        assert cells.clock_error_s(text) == 3600
    assert [cells.clock_error_s(text) for text in ("0", "-365 days", "-1 day 0:00:30")] == [
        0,
        -31_536_000,
        -86_430,
    ]
    for text in (
        "2026-04-12",
        "2026/4/12",
        "20260412",
        "12.04.2026",
        "12-Apr-26",
        "April 12, 2026",
        "4/12/26 0:00",
    ):
        assert cells.date_or_time(text, False) == date(2026, 4, 12)
    for text in ("2026-04-12T18:30:00", "12/04/2026 6:30 PM"):
        assert cells.date_or_time(text, cells.is_day_first([text, "20/04/2026"])) == datetime(
            2026, 4, 12, 18, 30
        )


def test_a_gateways_file_places_its_nodes(make_pond, db, tmp_path):
    def table():
        return [
            (row.site, row.night - north.night, row.detections, row.minutes_listened)
            for row in presences(db, labels=["toad"])
        ]

    north, south, spare, path = make_pond(1), make_pond(2), make_pond(3), tmp_path / "sites.csv"
    for pond in (north, south, spare):
        pond.hears("toad", 100)
        pond.beats(600, listened_s=600)
    apply_to_nodes(db, path, print)
    assert path.read_text() == HEADER + "".join(
        f"pond {n},pond {n},,,America/Manaus,,,,\n" for n in (1, 2, 3)
    )
    path.write_text(f"{HEADER}pond 1,mill,-3.1,-60\npond 2,mill,,,,,-1 day,,2026-05-01 20:05\npond 3,\n")
    apply_to_nodes(db, path, print)
    assert table() == [("mill", 0, 1, 10), ("mill", 1, 1, 5)] and sites(db)[0].latitude == -3.1
    south.hears("toad", 200, 400)  # the second comes after its deployment
    spare.hears("toad", 200)
    assert table() == [("mill", 0, 1, 10), ("mill", 1, 2, 5)]


@pytest.mark.parametrize(
    ("copy", "site"), [("cards/mill copy", "mill"), ("cards/mill copy", ""), ("aside/old", "")]
)
def test_a_copy_that_is_given_its_originals_site_or_none_counts_once(survey, record, tmp_path, copy, site):
    record(f"cards/mill/{EVENING}")
    first = survey().presences
    folder = shutil.copytree(tmp_path / "cards/mill", tmp_path / copy)
    if not site:
        record(f"{copy}/20260413_210000.WAV", seed=1)
    survey(folder.parent)
    survey.edit(folder.name, site=site)
    assert [row[1:] for row in survey.again().presences] == [row[1:] for row in first]
    assert "count in both" not in survey.said


def test_corrections_that_a_renamed_folder_leaves_behind_are_named(survey, record, tmp_path):
    record(f"cards/mil/{EVENING}")
    survey()
    survey.edit("mil", clock_error="1:00")
    (tmp_path / "cards/mil").rename(tmp_path / "cards/mill")
    survey()
    assert 'no recordings from "mil" on line 2' in survey.said

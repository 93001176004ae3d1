import csv
import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime
from zipfile import ZipFile

import pytest
import soundfile
from dwca.read import DwCAReader

from pondear import api
from pondear.node_runtime import RELEASE
from pondear.node_runtime.model.about import About, Credit, Species
from pondear.web.report.folder import write_results

TERMS = "http://rs.tdwg.org/dwc/terms/"
GRAY = Species("Hyla a / Hyla b", ("Gray Treefrog",), members=(Species("Hyla a"), Species("Hyla b")))
ABOUT = About(
    {"toad": Species("Anaxyrus americanus", ("American Toad",)), "peeper": GRAY},
    (Credit("A <recordist>", "CC BY"),),
    "CC BY 4.0",
)


@pytest.fixture
def named(model):
    return replace(model, about=ABOUT)


@pytest.fixture
def checked(survey, record, named, benchmark):
    """Two sites. A person has heard a toad at mill on the first of its two nights, and nothing else is checked."""
    maker = benchmark("recorder_cards")
    for seed, (site, day, degrees) in enumerate([("mill", 12, 8.5), ("mill", 14, 12.0), ("=oak", 12, 9.0)]):
        file = record(f"cards/{site}/202604{day}_210000.WAV", seconds=4, seed=seed)
        take = maker.Take(datetime(2026, 4, day, 21, tzinfo=UTC), seed, 0, 0, degrees)
        file.write_bytes(maker.audiomoth(take, *soundfile.read(file, dtype="int16"))[1])
    survey.model = named
    survey()
    survey.edit("mill", latitude="-3.1", longitude="-60.02")
    survey.again()
    with api.open_survey(survey.out, person="Ana") as opened:
        row = next(row for row in opened.presences() if row.site == "mill" and row.detections)
        opened.judge(opened.evidence(row)[0], ["toad"])
    return survey


@pytest.fixture
def unchecked(make_pond, named, db, tmp_path):
    """A node's model alone calls two species present, and is doubtful of a third."""
    pond = make_pond(model=named)
    pond.listens(0, 600)
    pond.hears("toad", *range(0, 600, 4))
    pond.hears("peeper", *range(0, 600, 4))
    pond.hears("bullfrog", 8, confidence=0.3)
    write_results(db, tmp_path)
    return tmp_path


def text_of(folder):
    page = (folder / "index.html").read_text(encoding="utf-8").partition("</style>")[2]
    return " ".join(re.sub("<[^>]*>", "", page.replace("</td>", " |")).split())


def read_archive(folder):
    def plain(row):
        return {term.removeprefix(TERMS): value for term, value in row.data.items()}

    with DwCAReader(str(folder / "darwin-core.zip")) as archive:
        assert archive.descriptor.core.type == f"{TERMS}Event" and not any(
            archive.orphaned_extension_rows().values()
        )
        assert archive.metadata.findtext("dataset/title").startswith("Acoustic survey")
        return [(plain(row), [plain(each) for each in row.extensions]) for row in archive]


def test_the_list_and_the_methods_follow_from_the_facts(checked):
    text = text_of(checked.out)
    assert "American Toad Anaxyrus americanus | ✓ Yes, 1 night |" in text
    for fact in ("AudioMoth at 2 sites", "Ana judged 1 clip", f"pondear {RELEASE}", "CC BY 4.0"):
        assert fact in text
    assert "A &lt;recordist&gt;" in text and "A <recordist>" in (checked.out / "CREDITS.txt").read_text()
    assert "has not been measured" in text and "nights of 8 °C" in text
    (toad,) = (row for row in checked.rows("species.csv") if row["confirmed"] == "TRUE")
    assert [*toad.values()][:4] == ["mill", "toad", "Anaxyrus americanus", "American Toad"]
    assert {row["scientific_name"] for row in checked.rows() if row["label"] == "toad"} == {
        "Anaxyrus americanus"
    }

    def matrix(name):
        return [[*row.values()] for row in checked.rows(f"occupancy/{name}.csv")]

    assert matrix("temperature") == [["'=oak", "9.0", "NA", "NA"], ["mill", "8.5", "NA", "12.0"]]
    assert matrix("toad.states")[1][:3] == ["mill", "2", "NA"]

    oak, mill = json.loads((checked.out / "sites.geojson").read_text())["features"]
    assert oak["geometry"] is None and mill["geometry"] == {"type": "Point", "coordinates": [-60.02, -3.1]}
    assert mill["properties"]["confirmed"] == "Anaxyrus americanus"


def test_another_reader_finds_events_effort_and_who_verified_what(checked):
    events = read_archive(checked.out)
    assert [(event["locality"], event["eventDate"]) for event, _ in events] == [
        ("'=oak", "2026-04-12/2026-04-13"),
        ("mill", "2026-04-12/2026-04-13"),
        ("mill", "2026-04-14/2026-04-15"),
    ]
    event = events[1][0]
    assert (event["sampleSizeValue"], event["sampleSizeUnit"], event["decimalLatitude"]) == (
        "0.067",
        "minute",
        "-3.1",
    )
    assert json.loads(event["dynamicProperties"]) == {"recorderTemperatureInCelsius": 8.5}
    found = [
        each for _, its in events for each in its if each["identificationVerificationStatus"] == "verified"
    ]
    assert [(each["eventID"], each["scientificName"], each["identifiedBy"]) for each in found] == [
        (event["eventID"], "Anaxyrus americanus", "Ana")
    ]


def test_what_nobody_checked_is_never_passed_off_as_checked(unchecked):
    ((_, occurrences),) = read_archive(unchecked)
    assert [(each["scientificName"], each["identificationVerificationStatus"]) for each in occurrences] == [
        ("Hyla", "unverified"),
        ("Anaxyrus americanus", "unverified"),
    ]
    text = text_of(unchecked)
    assert "✓" not in text and "Doubtful, and not counted: bullfrog." in text and "Nobody has checked" in text
    states = [(unchecked / f"occupancy/{label}.states.csv").read_text()[-2] for label in ("toad", "bullfrog")]
    assert states == ["1", "0"] and not (unchecked / "occupancy/temperature.csv").exists()
    with (unchecked / "species.csv").open() as file:
        assert {row["confirmed"] for row in csv.DictReader(file)} == {"FALSE"}


def test_the_same_facts_give_the_same_files_which_are_not_written_again(unchecked, db):
    files = [path for path in unchecked.rglob("*") if path.is_file() and "sqlite" not in path.name]
    before = [(path.read_bytes(), path.stat().st_ino) for path in files]
    write_results(db, unchecked)
    assert [(path.read_bytes(), path.stat().st_ino) for path in files] == before


def test_the_report_waits_for_the_disk_once_a_folder_and_loads_no_server(
    unchecked, db, tmp_path, monkeypatch
):
    waits = []
    monkeypatch.setattr(os, "fsync", waits.append)
    write_results(db, tmp_path / "again")
    assert len(waits) == 2
    code = "import sys, pondear.web.report.folder; assert not {'flask', 'werkzeug'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_empty_survey_has_every_file(db, tmp_path):
    write_results(db, tmp_path)
    assert "there is no night to show" in text_of(tmp_path)
    assert len(ZipFile(tmp_path / "darwin-core.zip").namelist()) == 4


def test_a_name_that_is_markup_or_a_path_stays_a_name(make_pond, make_model, db, tmp_path):
    label = "<script>document.title='x'</script>/../rã\x01"
    pond = make_pond(model=make_model([label, "toad"]))
    pond.listens(0, 600)
    pond.hears(label, *range(0, 600, 4))
    write_results(db, tmp_path)
    assert len(list((tmp_path / "occupancy").glob("*.csv"))) == 6
    assert read_archive(tmp_path)[0][1][0]["vernacularName"] == label
    assert (tmp_path / "species.csv").read_text("utf-8").startswith("\ufeffsite,"), "Excel needs the mark"
    assert (tmp_path / "presence.csv").read_text("utf-8").startswith("site,"), "scripts expect none"

"""Which site a recording counts at, as folders are given, renamed, copied and withdrawn."""

import shutil
import sys

import pytest
import soundfile

from pondear import api
from pondear.commands import main
from pondear.database.file import opened

EVENING, NIGHT = "20260412_210000.WAV", "2026-04-12"


def sites(survey):
    return sorted({row["site"] for row in survey.rows()})


def detections(survey):
    found = dict.fromkeys(sites(survey), 0)
    for row in survey.rows():
        found[row["site"]] += int(row["detections"])
    return found


@pytest.mark.parametrize(
    "runs",
    [
        [["cards/mill", "cards/oak"]],
        [["cards/mill"], ["cards/oak/Data"]],
        [["cards"], ["cards/mill", "cards/oak"]],
        [[f"cards/mill/Data/{EVENING}", f"cards/oak/Data/{EVENING}"]],
    ],
)
def test_a_folder_that_a_recorder_makes_never_names_a_site(survey, record, runs):
    record(f"cards/mill/Data/{EVENING}")
    record(f"cards/oak/Data/{EVENING}", seed=1)
    for cards in runs:
        survey(*cards)
    assert survey.minutes() == {("mill", NIGHT): 0.2, ("oak", NIGHT): 0.2}


def test_a_card_with_daily_folders_is_one_site(survey, record):
    record(f"mill/20260412/{EVENING}")
    record("mill/20260413/20260413_010000.WAV", seed=1)
    survey("mill")
    assert survey.minutes() == {("mill", NIGHT): 0.4}


def test_folders_whose_names_are_nearly_equal_are_two_sites(survey, record, tmp_path):
    names = ["Pond 1 2", "Pond 12", "T1A", "T1a"]
    for seed, name in enumerate(names):
        record(f"cards/{name}/{EVENING}", seed=seed)
    for _ in range(2):
        survey()
        assert sites(survey) == sorted(folder.name for folder in (tmp_path / "cards").iterdir())


@pytest.mark.parametrize("judging", [False, True])
def test_detections_and_verdicts_move_with_their_files(survey, record, tmp_path, judging):
    cards = tmp_path / "cards"
    record(f"cards/mill/{EVENING}")
    record(f"cards/oak/{EVENING}", seconds=20, seed=1)
    survey()
    if judging:
        survey.judge("toad", ["toad"], "mill")
    first = detections(survey)
    for old, new in (("mill", "aside"), ("oak", "mill"), ("aside", "oak")):
        (cards / old).rename(cards / new)
    survey()
    assert detections(survey) == {"mill": first["oak"], "oak": first["mill"]}
    assert survey.confirmed() == [("oak", NIGHT, "toad")] * judging
    (cards / "oak" / EVENING).rename(cards / "mill/20260412_230000.WAV")
    survey()
    assert detections(survey) == {"mill": sum(first.values()), "oak": 0}
    assert survey.confirmed() == [("mill", NIGHT, "toad")] * judging


def test_a_file_that_starts_with_zeros_moves_when_its_year_is_corrected(survey, record):
    file = record("cards/mill/20250412_210000.WAV", seconds=20)
    samples, rate = soundfile.read(file, dtype="int16")
    samples[: 6 * rate] = 0
    soundfile.write(file, samples, rate)
    survey()
    file.rename(file.with_name(EVENING))
    survey()
    assert {row["night"] for row in survey.rows()} == {NIGHT}


def test_a_site_that_is_given_by_itself_can_be_renamed(survey, record, tmp_path):
    record(f"x/mil/{EVENING}")
    survey("x/mil")
    (tmp_path / "x/mil").rename(tmp_path / "x/mill")
    record("x/mill/20260412_220000.WAV", seed=1)
    survey("x/mill")
    assert survey.minutes() == {("mill", NIGHT): 0.4} and sites(survey) == ["mill"]


@pytest.mark.parametrize(
    "name", ["mill/20260412_210000.ogg", "mill/20260412_210000.flac", "oak/20260412_230000.mp3"]
)
def test_a_file_that_is_replaced_by_its_conversion_counts_once(survey, record, model, tmp_path, name):
    original, converted = record(f"cards/mill/{EVENING}", seconds=2), tmp_path / "cards" / name
    survey()
    converted.parent.mkdir(exist_ok=True)
    soundfile.write(converted, *soundfile.read(original, dtype="int16"))
    original.unlink()
    survey()
    assert survey.detections() == len(api.classify(model, converted)) > 0
    assert [site for site, _ in survey.minutes()] == [converted.parent.name]


def test_the_whole_file_replaces_its_first_bytes_and_is_not_replaced_by_them(survey, record, model):
    file = record(f"cards/mill/{EVENING}")
    whole, expected = file.read_bytes(), len(api.classify(model, file))
    file.write_bytes(whole[:20_000])
    survey()
    for content in (whole, whole[:200_000]):
        file.write_bytes(content)
        survey()
        assert (survey.detections(), survey.minutes()) == (expected, {("mill", NIGHT): 0.2})


@pytest.mark.parametrize("given", ["cards/mill copy", "mill copy"])
def test_a_stray_copy_can_be_withdrawn(survey, record, tmp_path, monkeypatch, given):
    record(f"cards/mill/{EVENING}")
    survey()
    survey.judge("toad", ["toad"])
    first, stray = survey.rows(), shutil.copytree(tmp_path / "cards/mill", tmp_path / "cards/mill copy")
    record("cards/mill copy/20260413_210000.WAV", seed=1)
    survey()
    shutil.rmtree(stray)
    survey()
    assert sites(survey) == ["mill", "mill copy"]  # it may be a card that is not mounted
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["pondear", "survey", "--forget", given, "-o", "out"])
    with pytest.raises(SystemExit) as ended:
        main()
    assert not ended.value.code and survey.rows() == first


def test_a_withdrawn_recording_returns_with_its_verdict_and_a_slip_withdraws_nothing(
    survey, record, tmp_path
):
    file = record(f"cards/mill/{EVENING}")
    record("cards/mill/20260413_210000.WAV", seed=1)
    survey()
    survey.judge("toad", ["toad"])
    first = survey.rows()
    with pytest.raises(api.PondearError, match=r"nothing from .*mil\. Its folders are: .*mill"):
        api.forget([file, tmp_path / "cards/mil"], survey.out)
    assert survey.again().files.new == 0 and survey.rows() == first
    api.forget(file, survey.out, report=lambda text: None)
    assert (survey.confirmed(), list(survey.minutes())) == ([], [("mill", "2026-04-13")])
    survey()
    assert survey.rows() == first


@pytest.mark.parametrize("cards", [["cards"], ["cards/mill", "cards/dead", "cards/empty"]])
def test_a_site_with_no_recordings_is_not_listened(survey, record, tmp_path, cards):
    record(f"cards/mill/{EVENING}")
    for folder in ("dead", "empty/Data", ".Trashes"):
        (tmp_path / "cards" / folder).mkdir(parents=True)
    (tmp_path / "cards/dead" / EVENING).touch()
    survey(*cards)
    assert sites(survey) == ["dead", "empty", "mill"] and "dead, empty" in survey.said
    assert {row["status"] for row in survey.rows() if row["site"] != "mill"} == {"not listened"}
    shutil.rmtree(tmp_path / "cards/empty")
    survey("cards/mill")
    assert sites(survey) == ["dead", "mill"]


def test_every_run_prints_each_site(survey, record):
    record(f"cards/mill/{EVENING}")
    record("cards/mill/20260414_210000.WAV", seed=1)
    survey()
    line = survey.again().text().splitlines()[1]
    assert line.split() == ["mill", "2", "2", NIGHT, "2026-04-14", "America/Manaus"]


def test_a_root_that_changes_or_joins_sites_is_named_and_the_right_one_restores_them(survey, record):
    record(f"cards/mill/east/{EVENING}")
    record("cards/oak/east/20260413_210000.WAV", seed=1)
    survey()
    survey("cards/mill", "cards/oak")
    assert "1 recording(s) of oak now count at east" in survey.said and "all taken as east" in survey.said
    survey()
    assert sites(survey) == ["mill", "oak"]


def test_emptied_cards_and_notes_among_them_make_no_site(survey, record, tmp_path):
    record(f"cards/mill/{EVENING}")
    (tmp_path / "cards/notes.txt").write_text("windy")
    survey("cards/mill", "cards/notes.txt")
    first = survey.rows()
    shutil.rmtree(tmp_path / "cards/mill")
    survey()
    assert survey.rows() == first and sites(survey) == ["mill"]


def test_a_survey_from_windows_keeps_its_sites(survey, record):
    record(f"cards/mill/{EVENING}")
    first = survey().presences
    with opened(survey.out / "pondear.sqlite", writing=True) as db:
        db.execute("UPDATE files SET path = ?, folder = ?", (rf"E:\mill\{EVENING}".encode(), rb"E:\mill"))
    assert survey.again().presences == first


def test_a_folder_that_is_given_by_another_name_is_one_site(survey, record, tmp_path):
    record(f"cards/latest/{EVENING}")
    survey()
    (tmp_path / "cards/latest").rename(tmp_path / "cards/mill")
    (tmp_path / "cards/latest").symlink_to("mill")
    survey("cards/mill")
    assert sites(survey) == ["mill"]


def test_a_folder_that_is_typed_in_another_letter_case_keeps_its_site(survey, record, monkeypatch):
    record(f"cards/mill/{EVENING}", seconds=2)
    survey()
    survey.edit("mill", site="Mill Pond")
    monkeypatch.setattr("pondear.survey.cards.listing.check_exists", lambda path: None)  # as on Windows
    assert survey("CARDS/MILL").files.known == 1
    assert sites(survey) == ["Mill Pond"] and len(survey.rows("sites.csv")) == 1


@pytest.mark.parametrize("glob", ["cards", "cards/*", "cards/*/*"])
def test_a_visit_or_a_date_names_no_site_but_a_plots_number_does(survey, record, tmp_path, glob):
    folders = "mill/visit 1", "mill/2026-04/Data", "oak/Visit_1", "oak/April 2026", "2026/fen", "2001/Data"
    for seed, folder in enumerate(folders):
        record(f"cards/{folder}/2026041{seed}_210000.WAV", seconds=2, seed=seed)
    survey(*tmp_path.glob(glob))
    assert [site for site, _ in survey.minutes()] == ["2001", "fen", "mill", "mill", "oak", "oak"]


def test_a_folder_that_only_says_what_it_holds_names_no_site(survey, record):
    for seed, folder in enumerate(("mill/Data (2)", "mill/audio", "oak/Data 2", "oak/raw/WAV")):
        record(f"cards/{folder}/2026041{seed}_210000.WAV", seconds=2, seed=seed)
    survey("cards/mill", "cards/oak")
    assert [site for site, _ in survey.minutes()] == ["mill", "mill", "oak", "oak"]


def test_a_file_that_an_old_survey_put_at_the_wrong_site_counts_once_when_converted(survey, record):
    original = record(f"cards/mill/Data/{EVENING}")
    survey()
    survey.judge("toad", ["toad"])
    with opened(survey.out / "pondear.sqlite", writing=True) as db:  # as the migration from 0.2.0 leaves it
        db.executescript(
            "UPDATE files SET folder = 'Data'; UPDATE recordings SET header = NULL, sketch = NULL"
        )
    soundfile.write(original.with_suffix(".flac"), *soundfile.read(original, dtype="int16"))
    original.unlink()
    survey()
    assert sites(survey) == ["mill"] and survey.confirmed() == [("mill", NIGHT, "toad")]


def test_another_survey_among_the_cards_makes_no_site(survey, record, tmp_path):
    record(f"cards/mill/{EVENING}")
    survey()
    survey.judge("toad", ["toad"])
    shutil.copytree(survey.out, tmp_path / "cards/backup")
    survey("cards/mill", "cards/backup")
    assert sites(survey) == ["mill"]


def test_a_stray_file_among_the_sites_hides_no_empty_one(survey, record, tmp_path):
    record(f"cards/mill/{EVENING}", seconds=2)
    record(f"cards/2026-04/{EVENING}", seconds=2, seed=1)
    (tmp_path / "cards/dead").mkdir()
    survey()
    assert sites(survey) == ["cards", "dead", "mill"]


def song_meter(benchmark, file, latitude=40.0):
    """Makes a recording a Song Meter's, which ends with its header."""
    cards = benchmark("recorder_cards")
    take = cards.Take(cards.DUSK.replace(hour=21), 1, latitude, -80.0, 10.0)
    file.write_bytes(cards.song_meter(take, *soundfile.read(file, dtype="int16"))[1])
    return file


@pytest.mark.parametrize(("name", "stays"), [("20260412_210000 (1).WAV", True), ("unfinished.WAV", False)])
def test_a_cut_off_copy_under_another_name_counts_once(survey, record, benchmark, model, name, stays):
    file = song_meter(benchmark, record(f"cards/mill/{EVENING}"))
    whole, expected = file.read_bytes(), len(api.classify(model, file))
    part = file.rename(file.with_name(name))
    part.write_bytes(whole[:200_000])
    survey()
    if not stays:
        part.unlink()
    file.write_bytes(whole)
    assert survey().sites[0].files == 1
    assert (survey.detections(), survey.minutes()) == (expected, {("mill", NIGHT): 0.2})


def test_positions_follow_swapped_folders_unless_a_person_gave_them(survey, record, benchmark, tmp_path):
    cards = tmp_path / "cards"
    song_meter(benchmark, record(f"cards/mill/{EVENING}", seconds=2), 40.0)
    song_meter(benchmark, record(f"cards/oak/{EVENING}", seconds=2, seed=1), 41.0)
    survey()
    survey.edit("oak", latitude="41.5")
    for old, new in (("mill", "aside"), ("oak", "mill"), ("aside", "oak")):
        (cards / old).rename(cards / new)
    survey()
    assert [row["latitude"] for row in survey.rows("sites.csv")] == ["41.0", "41.5"]
    assert "recordings of oak say" in survey.said and "recordings of mill say" not in survey.said
    (cards / "oak").rename(cards / "oak pond")
    survey()
    assert 'no recordings from "oak" on line 3' in survey.said


def test_a_header_that_is_corrected_at_the_end_of_a_file_moves_it(survey, record, benchmark):
    file = song_meter(benchmark, record(f"cards/mill/{EVENING}", seconds=14))
    right = file.read_bytes()
    file.write_bytes(right.replace(b"Timestamp: 2026", b"Timestamp: 2025"))
    survey()
    survey.judge("toad", ["toad"])
    file.write_bytes(right)
    survey()
    assert survey.confirmed() == [("mill", NIGHT, "toad")] and len(survey.minutes()) == 1


def test_a_file_that_is_replaced_by_its_parts_counts_once(survey, record):
    file = record(f"cards/mill/{EVENING}")
    survey()
    first, (samples, rate) = survey.rows(), soundfile.read(file, dtype="int16")
    soundfile.write(file, samples[: 6 * rate], rate)
    soundfile.write(file.with_name("20260412_210006.WAV"), samples[6 * rate :], rate)
    survey()
    assert survey.rows() == first

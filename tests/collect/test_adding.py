"""A second run adds to a folder, and undoes nothing that the user did to it."""

import resource
import shutil

import pytest

from pondear import api
from pondear.collect import label_table
from pondear.recordings.labels import dataset


def edit(out, change):
    table = out / "labels.csv"
    table.write_bytes(change(table.read_text(encoding="utf-8-sig")).encode())
    return table.read_bytes()


def test_the_same_command_fetches_nothing_twice(archives, post, collect):
    post(archives.wood, "abc")
    first = collect("Wood Frog", recordings=2).rows
    assert collect("Wood Frog", recordings=2).rows == first
    assert collect("Wood Frog", recordings=3).rows[:2] == first
    assert sum(path.startswith("/sounds") for path, _ in archives.requests) == 3


def test_deleted_rows_and_files_stay_out_even_when_posted_again(archives, audio, post, collect, out):
    archives.observe(archives.wood, "a", archives.sound(audio(99)))
    post(archives.wood, "bc")
    _, unheard, unlisted = collect("Wood Frog").rows
    (out / unheard["file"]).unlink()
    edited = edit(out, lambda text: "".join(text.splitlines(True)[:-1]))
    archives.observe(archives.wood, "d", archives.sound(audio(99)))
    assert collect("Wood Frog").done.species[0].recordings == 1
    assert (out / "labels.csv").read_bytes() == edited
    assert (out / unlisted["file"]).exists()
    assert not (out / unheard["file"]).exists()


def test_a_removed_species_stays_out_until_it_is_named(archives, post, collect, out):
    post(archives.wood, "ab")
    post(archives.peeper, "c")
    collect(near="36.5,-82.2", recordings=1)
    shutil.rmtree(out / "wood-frog")
    assert "since you removed it" in collect(near="36.5,-82.2").said
    assert not (out / "wood-frog").exists()
    assert collect("Wood Frog").done.added == 1


def test_new_rows_follow_the_users_label_separator_and_columns(archives, post, out):
    post(archives.wood, "abc", attribution="(c) abc")
    api.collect("Wood Frog", out, recordings=2)

    def as_saved(text):
        rows = [line.replace(",wood-frog,", ",Waldfrosch,").split(",") for line in text.splitlines()]
        rows = [["notes" if row[0] == "file" else "schön", *reversed(row[:-1])] for row in rows]
        return "\r\n".join(["Teich 2026", *(";".join(row) for row in rows)])

    before = edit(out, as_saved).splitlines()
    api.collect("Wood Frog", out)
    after = (out / "labels.csv").read_bytes().splitlines()
    assert after[:4] == [before[0], before[1] + b";url", *before[2:]]
    assert [recording.label for recording in dataset.load([out]).recordings] == 3 * ["Waldfrosch"]


def test_one_corrected_label_does_not_rename_the_species(archives, post, collect, out):
    post(archives.wood, "ab")
    post(archives.peeper, "c")
    collect("Wood Frog", "Spring Peeper", recordings=1)
    edit(out, lambda text: text.replace(",wood-frog,", ",spring-peeper,"))
    assert [row["label"] for row in collect("Wood Frog").rows] == [
        "spring-peeper",
        "spring-peeper",
        "wood-frog",
    ]


def test_a_removed_second_label_stays_removed(archives, audio, post, key, collect, out):
    post(archives.peeper, "a")
    archives.record("Lithobates sylvaticus", "b", audio(), also=["Pseudacris crucifer"])
    assert len(collect("Wood Frog", "Spring Peeper").rows) == 3
    edit(out, lambda text: "".join(text.splitlines(True)[:-1]))
    assert len(collect("Wood Frog", "Spring Peeper").rows) == 2


def test_the_log_can_be_lost(archives, post, collect, out):
    post(archives.wood, "abc")
    rows = collect("Wood Frog", recordings=2).rows
    (out / ".collected.jsonl").unlink()
    assert collect("Wood Frog", recordings=2).rows == rows


def test_a_users_class_folders_are_not_hidden_by_a_new_table(audio, collect, out):
    (out / "toad").mkdir(parents=True)
    (out / "toad" / "mine.wav").write_bytes(audio())
    with pytest.raises(api.PondearError, match="give both folders"):
        collect("Wood Frog")
    assert [path.name for path in out.iterdir()] == ["toad"]


def test_a_deleted_table_is_asked_for(archives, post, collect, out):
    post(archives.wood, "ab")
    collect("Wood Frog")
    (out / "labels.csv").unlink()
    with pytest.raises(api.PondearError, match=r"no labels.csv. Put that back"):
        collect("Wood Frog")


def test_a_table_without_its_names_still_counts_its_recordings(archives, post, collect, out):
    post(archives.wood, "ab")
    collect("Wood Frog", recordings=1)
    edit(out, lambda text: "\n".join(",".join(line.split(",")[:2]) for line in text.splitlines()))
    run = collect(near="36.5,-82.2", recordings=1)
    assert (run.done.added, run.done.species[0].recordings) == (0, 1)


def test_a_disk_that_fills_up_leaves_no_part_of_a_row(tmp_path):
    table, row = tmp_path / "labels.csv", label_table.LabelRow("a.wav", "wood-frog", *[""] * 6)
    label_table.create(table)
    before, limits = table.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + len("a.wav,wood"), limits[1]))
    try:
        with pytest.raises(OSError, match=r"labels\.csv"):
            label_table.add_row(table, row)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert table.read_bytes() == before


def test_a_row_with_a_line_break_in_a_note_is_removed_whole(tmp_path):
    table = tmp_path / "labels.csv"
    table.write_bytes(b'file;label;notes\r\na.wav;background;"wind\r\nand rain"\r\nb.wav;toad;\r\n')
    label_table.remove_rows(table, "a", "background")
    assert table.read_bytes() == b"file;label;notes\r\nb.wav;toad;\r\n"

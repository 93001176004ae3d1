"""Reviewing a survey."""

import csv
import io
import shutil
import signal
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from matplotlib.image import imread

from pondear import api
from pondear.gateway.review.session import Review
from pondear.recordings.labels.dataset import load
from pondear.survey import rule


@pytest.fixture
def survey(cards, model, tmp_path):
    return lambda: api.survey(model, cards, tmp_path / "out", timezone="UTC", jobs=1, report=print)


@pytest.fixture
def out(survey):
    return survey().table.parent


def checked(out):
    with (out / "presence.csv").open(encoding="utf-8") as file:
        rows = csv.DictReader(file)
        return {
            (row["site"], row["night"], row["label"]): row["status"]
            for row in rows
            if row["checked"] == "TRUE"
        }


def presence(item):
    site, _, rest = item["place"].partition(", night of ")
    return site, rest[:10], item["label"]


def test_the_strongest_doubtful_presence_comes_first(survey, listener):
    done = survey()
    doubtful = sorted(
        (row for row in done.presences if row.status == "to check"), key=lambda row: -row.strength
    )
    with Review(done.table.parent) as review:
        page = listener(review)
        asked = [presence(page.item(key)) for key in page.queue()]
        assert (
            [(site, label) for site, _, label in asked] == [(row.site, row.label) for row in doubtful] != []
        )
        assert len(page.queue(site="marsh")) == sum(row.site == "marsh" for row in doubtful)


def test_verdicts_update_the_table_survive_a_rerun_and_become_data(survey, out, cards, listener, until):
    away = cards.rename(cards.with_name("in a drawer"))
    with Review(out) as review:
        page = listener(review)
        yes, no, other, undone = (page.item(key) | {"key": key} for key in page.queue()[:4])
        page.say(yes["key"], "")
        page.say(yes["key"], f" {yes['label'].upper()} ")
        page.say(no["key"], "")
        page.say(other["key"], "rã/gato")
        page.say(undone["key"], "background")
        assert page.item(undone["key"])["clips"][0]["heard"] == "background"
        assert page.undo(undone["key"])["pile"] == "to check"
        expected = {
            presence(yes): "present",
            presence(no): "not heard",
            presence(other): "not heard",
            (*presence(other)[:2], "rã/gato"): "present",
        }
        until(lambda: checked(out) == expected)
    assert list(out.glob("occupancy/rã*.detection.csv"))

    away.rename(cards)
    survey()
    assert checked(out) == expected
    with Review(out) as review:
        page = listener(review)
        assert set(page.queue("checked")) == {yes["key"], no["key"], other["key"]}
        assert page.item(other["key"])["clips"][0]["heard"] == "rã/gato"

    recordings = load([out / "checked"]).recordings
    assert {label for each in recordings for label in each.labels} - {"background"} == {
        yes["label"],
        "rã/gato",
    }
    assert {each.site for each in recordings} == {presence(item)[0] for item in (yes, no, other)}
    groups = {each.group for each in load([cards, out / "checked"]).recordings}
    assert len(groups) == 4, "a clip stays with its source"


def test_a_clip_is_the_detections_audio_at_an_even_level(out, listener, peepers):
    with Review(out) as review:
        page = listener(review)
        key = page.queue(site="marsh")[0]
        excerpt, sound = page.about("excerpt", key), page.about("sound", key)
        picture = imread(io.BytesIO(page.about("spectrogram", key, top=8000)))
    samples, rate = soundfile.read(io.BytesIO(sound))
    assert len(samples) / rate == pytest.approx(excerpt["seconds"], abs=0.01) and excerpt["call"][0] <= 1.5
    assert np.abs(samples).max() == pytest.approx(0.7, abs=0.01)
    brightest_hz = 8000 * (1 - picture[:, :, :3].sum(axis=(1, 2)).argmax() / len(picture))
    assert 2400 < brightest_hz < 3400, "a spring peeper's pitch"


@pytest.mark.parametrize("change", ["site", "model"])
def test_a_verdict_that_is_undone_after_a_change_leaves_no_clip(
    survey, out, cards, listener, make_model, change
):
    with Review(out) as review:
        page = listener(review)
        key = page.queue(site="marsh")[0]
        page.say(key, page.item(key)["label"])
    if change == "site":
        (cards / "marsh").rename(cards / "great marsh")
        survey()
    else:
        api.survey(make_model(hangover_s=2.0, longest_s=0.7), cards, out, jobs=1, report=print)
    with Review(out) as review:
        page = listener(review)
        (key,) = page.queue("checked")
        if change == "site":
            page.say(key, "")
            assert [file.parent.name[0] for file in review.checked.rglob("*.wav")] == ["-"]
        page.undo(key)
    assert not list(review.checked.rglob("*.wav"))


def test_a_typical_call_comes_from_the_best_source_there_is(out, listener, peepers, write_pcm16, tmp_path):
    with Review(out) as review:
        page = listener(review)
        label = max(("peeper", "toad", "bullfrog"), key=lambda label: len(page.queue(label=label)))
        first, second = page.queue(label=label)[:2]
        assert "--examples" in page.about("excerpt", first, example=0)["problem"]
        page.say(first, label)
        assert "you confirmed" in page.about("excerpt", second, example=0)["origin"]
        assert "problem" in page.about("excerpt", first, example=0)

    folder = tmp_path / "training" / f"{label[:2].upper()}-{label[2:]}"
    folder.mkdir(parents=True)
    quiet = np.ones(20 * 16000, np.int16)
    write_pcm16(folder / "mine.wav", np.concatenate([quiet, peepers[0], quiet]))
    with Review(out, examples=[tmp_path / "training"]) as review:
        page = listener(review)
        origins = [page.about("excerpt", second, example=number)["origin"] for number in range(3)]
        assert origins == ["From your mine.wav", "A clip that you confirmed", "From your mine.wav"]
        samples, _ = soundfile.read(io.BytesIO(page.about("sound", second, example=0)))
        assert np.abs(samples).max() > 0.5


def test_a_sure_presence_gives_the_typical_call_until_one_is_checked(out, listener, monkeypatch):
    strengths = iter([1.0])  # of the first presence that is judged
    monkeypatch.setattr(rule, "strength", lambda *_: next(strengths, -1.0))
    with Review(out) as review:
        page = listener(review)
        (sure,) = page.queue("present")
        doubtful = page.queue(label=page.item(sure)["label"])[0]
        assert "nobody has checked" in page.about("excerpt", doubtful, example=0)["origin"]
        assert page.about("sound", doubtful, example=0) == page.about("sound", sure)


def test_a_clip_that_was_not_cut_needs_its_own_card(out, cards, listener):
    shutil.rmtree(out / "evidence")
    first, second = sorted((cards / "marsh").iterdir())
    first.write_bytes(second.read_bytes())
    second.unlink()
    with Review(out) as review:
        page = listener(review)
        problems = {page.say(key, "", status=409)["problem"] for key in page.queue(site="marsh")}
        assert {"another recording" in each for each in problems} == {True, False}
        assert all("Mount that card" in each and "marsh" in each for each in problems)
        assert page.about("sound", page.queue(site="lagoa São João")[0]).startswith(b"RIFF")
    assert checked(out) == {}


def test_an_edited_table_is_never_replaced_and_no_verdict_is_lost(out, listener, until):
    with Review(out) as review:
        page = listener(review)
        key = page.queue()[0]
        (out / "presence.csv").write_text("my notes")
        page.say(key, "")
        assert "verdicts are saved" in until(lambda: page.item(key)["problems"])[0]
    with pytest.raises(api.PondearError, match="--overwrite"), Review(out):
        pass
    assert (out / "presence.csv").read_text() == "my notes"
    with Review(out, overwrite=True):
        pass
    assert len(checked(out)) == 1


def test_only_its_own_page_is_answered(out, listener):
    with Review(out) as review:
        page = listener(review)
        key = page.queue()[0]
        assert review.url.startswith("http://127.0.0.1:")
        for headers in (
            {"Origin": "https://elsewhere.example"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Sec-Fetch-Site": "cross-site"},
            {"Sec-Fetch-Site": "same-site"},
            {"Host": "elsewhere.example"},
        ):
            page.say(key, "", headers=headers, status=403)
            page.about("sound", key, headers=headers, status=403)
        page.say(key, "", headers={"Content-Type": "text/plain"}, status=415)
        for heard, status in ((7, 400), (" ", 409), ("x" * 300, 409)):
            page.say(key, heard, status=status)
        page.ask("item", item="../presence.csv", status=404)
    assert checked(out) == {}


def test_the_command_ends_with_every_file_written(out, listener):
    command = [sys.executable, "-m", "pondear", "review", out]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as review:
        page = listener(SimpleNamespace(url=review.stdout.readline().strip()))
        page.say(page.queue()[0], "newt")
        review.send_signal(signal.SIGINT)
        assert "1 presence(s) checked" in review.communicate()[1] and review.returncode == 0
    assert (out / "occupancy/newt.detection.csv").exists()


def test_a_folder_with_nothing_to_hear_says_what_to_give(tmp_path, db):
    for folder, cause in ((tmp_path / "absent", "no folder"), (tmp_path, "neither a survey nor clips")):
        with pytest.raises(api.PondearError, match=cause), Review(folder):
            pass
    db.execute("VACUUM INTO ?", (str(tmp_path / "pondear.sqlite"),))
    with pytest.raises(api.PondearError, match="nodes send no audio"), Review(tmp_path):
        pass

"""Reviewing a folder of clips."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

from pondear import api
from pondear.gateway.review.session import Review
from pondear.recordings.labels.dataset import load


def files(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*.wav")}


@pytest.fixture
def cut(cards, model, tmp_path):
    def cut():
        api.classify_archive(model, cards, tmp_path / "results.csv", clips=tmp_path / "clips", jobs=1)
        return tmp_path / "clips"

    return cut


def test_verdicts_sort_the_clips_for_good_and_can_be_undone(cut, listener):
    clips = cut()
    before = files(clips)
    with Review(clips) as review:
        page = listener(review)
        keys = page.queue()
        confidences = [page.item(key)["clips"][0]["confidence"] for key in keys]
        assert len(keys) == len(before) and confidences == sorted(confidences, reverse=True)
        labels = [page.item(key)["label"] for key in keys[:4]]
        verdicts = [labels[0], "", "-newt, crested", "background"]
        for key, heard in zip(keys, verdicts, strict=False):
            page.say(key, heard)
    recordings = load([clips / "checked"]).recordings
    assert sorted(each.labels[0] for each in recordings) == sorted(
        [labels[0], "-newt, crested", *["background"] * 2]
    )

    with Review(cut()) as review:
        page = listener(review)
        assert page.queue() == keys[4:] and "-newt, crested" in page.item(keys[4])["species"]
        assert [page.item(key)["clips"][0]["heard"] for key in keys[:4]] == verdicts
        for key in keys[:4]:
            page.undo(key)
    assert files(clips) == before


def test_other_peoples_clips_stay_where_they_are(cards, listener, tmp_path):
    for site in ("east", "west"):
        shutil.copytree(cards / "marsh", tmp_path / "mine" / site / "toad")
    (tmp_path / "mine/west/toad/cut off.wav").touch()
    before = files(tmp_path / "mine")
    with Review(tmp_path / "mine") as review:
        page = listener(review)
        *good, bad = page.queue()
        for key in good:
            page.say(key, "toad")
        assert "cut off.wav" in page.about("excerpt", bad, status=409)["problem"]
    assert before.items() <= files(tmp_path / "mine").items() and len(files(tmp_path / "mine/checked")) == 4


def test_a_nodes_clips_are_off_by_default_and_settle_its_presences(
    path, db, table, model, peepers, write_pcm16, listener, tmp_path
):
    model.save(tmp_path / "model.pondear")
    recording = write_pcm16(tmp_path / "night.wav", np.concatenate(peepers))
    pondear = [sys.executable, "-m", "pondear"]
    node = [*pondear, "node", "run", tmp_path / "model.pondear", "--source", recording, "--clock=trusted"]
    subprocess.run([*node, "--name=pond", "--state", tmp_path / "plain"], check=True)
    assert not files(tmp_path / "plain")
    subprocess.run([*node, "--name=pond", "--state", tmp_path / "state", "--clips-mb=5"], check=True)

    with Review(tmp_path / "state/clips", database=path) as review:
        page = listener(review)
        key = page.queue(site="pond")[0]
        label = page.item(key)["label"]
        assert "no node 'pond'" in page.say(key, label, status=409)["problem"]
        subprocess.run([*pondear, "gateway", "import", tmp_path / "state", "--database", path], check=True)
        page.say(key, label)
        assert [(row["label"], row["status"]) for row in table("presence") if row["checked"] == "TRUE"] == [
            (label, "present")
        ]
    (clip,) = load([tmp_path / "state/clips/checked"]).recordings
    assert (clip.site, clip.labels) == ("pond", [label])

import shutil
from collections import Counter
from datetime import datetime
from urllib.parse import unquote

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pondear import api
from pondear.node_runtime.clip_tag import folder_name
from pondear.recordings.audio import reader
from pondear.recordings.labels.dataset import load
from pondear.recordings.labels.records import Span
from pondear.recordings.results.clips import ClipPicker
from pondear.recordings.results.detections import FileResult, pack
from pondear.recordings.results.summary import DetectionCounts, DetectionSummary


def test_clips_are_spread_over_confidences_and_recordings():
    picker, rng = ClipPicker(("toad",), 20), np.random.default_rng(0)
    for number in range(10):
        count = 2000 if number == 0 else 40  # one recording has most, and most are confident
        confidences = np.where(rng.random(count) < 0.7, 0.99, rng.uniform(0.5, 1, count))
        picker.add(
            FileResult(
                f"{number}.wav", packed=b"".join(pack(i, i + 1, 0, c) for i, c in enumerate(confidences))
            )
        )
    chosen = list(picker.chosen())
    assert list(Counter(int(d.confidence * 20) for d in chosen).values()) == [2] * 10
    by_file = Counter(d.file for d in chosen)
    assert len(by_file) == 10 and max(by_file.values()) <= 3


@given(st.text(min_size=1) | st.sampled_from(["..", "a/b", "CON", "nul.txt", ".hidden", "50%25", "end."]))
def test_any_label_is_one_visible_folder_and_comes_back(label):
    name = folder_name(label)
    assert unquote(name) == label
    assert not set(name) & set('/\\:*?"<>|\0') and name[0] != "." and name[-1] not in ". " and name != "CON"


def test_a_moved_clip_takes_its_new_label_and_keeps_its_recordings_group(tmp_path, save, calls, make_model):
    for seed, name in enumerate("ab"):
        save(tmp_path / f"first/{name}.wav", calls(5, 48000, seed=seed), 48000)
    (tmp_path / "first/labels.csv").write_text(
        "file,label,group,fold\na.wav,toad,north,1\nb.wav,toad,south,2"
    )
    shutil.copytree(tmp_path / "first", tmp_path / "card", ignore=shutil.ignore_patterns("*.csv"))
    save(tmp_path / "card/new.wav", calls(5, seed=2))
    model, clips = make_model(["toad"]), tmp_path / "card/clips"

    def cut():
        return api.classify_archive(model, tmp_path / "card", tmp_path / "out.csv", clips=clips)

    first = cut()
    assert first.clips == first.total.counts.total() >= 15
    detection = api.classify(model, tmp_path / "card/b.wav")[-1]
    (moved,) = (clips / "toad").glob(f"*_b_{detection.start:.2f}s_*.wav")
    moved = moved.rename(clips / "background" / moved.name)
    again = cut()
    assert (again.clips, again.files) == (0, 3)

    recordings = {r.path: r for r in load([tmp_path / "first", clips]).recordings}
    (span,) = recordings[moved].spans
    assert span.label == "background"
    assert np.array_equal(
        reader.read(moved, 48000, channel=2, start=span.start, end=span.end),
        reader.read(tmp_path / "card/b.wav", 48000, start=detection.start, end=detection.end),
    )
    places = {
        (path.name.split("_")[1], r.group, r.fold) for path, r in recordings.items() if clips in path.parents
    }
    assert {("a", "north", "1"), ("b", "south", "2")} < places and len(places) == 3
    assert load([tmp_path / "card"]).classes == ["background", "toad"]  # the clips' folder is no class


def test_a_call_with_two_labels_is_counted_cut_and_learned_as_both(tmp_path, save, calls):
    labels, path = ("frog", "toad"), save(tmp_path / "a.wav", calls())
    result = FileResult(
        str(path), 3, datetime(2024, 4, 12, 20), pack(1.5, 1.8, 0, 0.9) + pack(1.5, 1.8, 1, 0.9)
    )
    summary, picker = DetectionSummary(labels, detailed=True), ClipPicker(labels, 5)
    summary.add(result)
    picker.add(result)
    assert summary.by_hour == {"2024-04-12T20:00": DetectionCounts(3, Counter(labels))}
    assert [picker.save(tmp_path / "clips", None) for _ in range(2)] == [2, 0]
    (recording,) = load([tmp_path / "clips"]).recordings
    assert recording.spans == (Span(1.5, 1.8, "frog"), Span(1.5, 1.8, "toad"))

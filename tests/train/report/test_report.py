import base64
import shutil
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import signal, stats

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.front_end import FrontEnd
from pondear.train import demo_pond, trainer
from pondear.train.evaluate import robustness, scores
from pondear.train.evaluate.cross_validation import cross_validate
from pondear.train.evaluate.estimates import Rate, share
from pondear.train.evaluate.robustness import CHANGES, Change
from pondear.train.features import background
from pondear.train.report import build, findings, page

AWKWARD = '$x_{$ <b>&amp; "雨蛙"'
MISLABELLED = "<img src=x> лягушка.wav"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.ids, self.text = set(), [], set(), ""
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]
        self.ids |= {value for name, value in attributes if name == "id"}
        self.text += " " * (tag != "bdi")

    def handle_data(self, data):
        self.text += data

    def is_whole(self):
        return all(link.startswith("data:") or link[1:] in self.ids for link in self.links)


@pytest.fixture(autouse=True)
def few_nuisances(monkeypatch):
    monkeypatch.setattr(robustness, "_NUISANCE_WORK", 1)


@pytest.fixture(scope="module")
def pond(tmp_path_factory):
    """Synthetic calls, with an awkward class name, one file in the wrong class, and some background."""
    folder = demo_pond.write_pond(tmp_path_factory.mktemp("pond"), recordings=5)
    (folder / "boomer" / "boomer-1.wav").rename(folder / "peeper" / MISLABELLED)
    (folder / "triller").rename(folder / AWKWARD)
    (folder / "rattler").rename(folder / "background")
    return folder


@pytest.fixture(scope="module")
def evaluation(pond):
    return cross_validate(trainer.open_corpus(pond), count=2)


@pytest.fixture(scope="module")
def written(evaluation, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "pond.html"
    build.write_report(path, evaluation.corpus, evaluation, scores.summarise(evaluation), None)
    return Page(path)


def write_table(path, classes, groups):
    rng = np.random.default_rng(0)
    centres = 5 * rng.standard_normal((classes, 8))
    lines = ["a,b,c,d,e,f,g,h,label,group"]
    for label in range(classes):
        for row in range(6):
            values = centres[label] + rng.standard_normal(8)
            lines.append(",".join([*map(str, values), f"class {label}", f"site {row % groups}"]))
    path.write_text("\n".join(lines))
    return path


def test_the_page_is_whole_and_gives_the_scores(written, evaluation):
    summary = scores.summarise(evaluation)
    assert written.is_whole()
    assert written.ids >= {"classes", "confusions", "thresholds", "false", "changes", "sounds", "labels"}
    assert f"{summary['accuracy']:.0%} of recordings are identified" in written.text
    assert "Synthetic nuisances" in written.text
    assert sum(link.startswith("data:image/jpeg") for link in written.links) >= 3


def test_names_stay_text(written):
    assert AWKWARD in written.text
    listed_and_pictured = written.text.split("Doubtful labels")[-1].count(f"peeper/{MISLABELLED}")
    assert listed_and_pictured == 2
    assert "script" not in written.tags


def test_intervals_are_those_of_the_summarys_figures(evaluation):
    summary = scores.summarise(evaluation)
    precision, recall = findings.transmitted(evaluation, summary)
    assert precision.value == pytest.approx(summary["precision"])
    assert recall.low < summary["recall"] <= recall.high


def test_advice_comes_first_and_names_what_is_short(written):
    advice = written.text.split("What to record next")[1].split("Confusions")[0]
    assert "boomer 1 more" in advice
    assert "background" in advice


def test_the_misfiled_recording_is_the_first_suspect(evaluation):
    corpus, first = evaluation.corpus, findings.suspects(evaluation)[0]
    assert corpus.recordings[corpus.items.recording[first.item]].path.name == MISLABELLED
    assert (corpus.labels[first.label], corpus.labels[first.rival]) == ("peeper", "boomer")


def test_false_labels_are_traced_to_their_recordings(evaluation):
    def always_sends(outcome):
        said = outcome.verdicts
        return outcome._replace(verdicts=said._replace(label=0 * said.label, accepted=said.label >= 0))

    eager = replace(evaluation, folds=[(feature_set, always_sends(o)) for feature_set, o in evaluation.folds])
    alarms, rate = findings.false_alarms(eager), findings.background_rate(scores.summarise(eager))
    assert [eager.corpus.recordings[alarm.recording].label for alarm in alarms] == ["background"] * 5
    assert rate == pytest.approx((sum(alarm.labels for alarm in alarms), 30 / 3600))


def test_model_labelled_recordings_are_declared(evaluation, tmp_path):
    first, *rest = evaluation.corpus.recordings
    data = replace(evaluation.corpus.data, recordings=(replace(first, model_labelled=True), *rest))
    marked = replace(evaluation, corpus=replace(evaluation.corpus, data=data))
    build.write_report(tmp_path / "page.html", marked.corpus, marked, scores.summarise(marked), None)
    assert "Model-labelled in 1 of 20 recordings" in Page(tmp_path / "page.html").text


def test_unchanged_audio_scores_as_in_the_evaluation(evaluation):
    made, measured = scores.choices(evaluation), robustness.measure(evaluation)
    expected = dict(zip(made.item, made.chosen == made.truth, strict=True))
    assert dict(zip(measured.items, measured.right[0], strict=True)) == expected
    assert measured.found[0].mean() == pytest.approx(scores.summarise(evaluation)["recall"])


def test_robustness_samples_when_there_is_much_audio(evaluation, monkeypatch):
    monkeypatch.setattr(robustness, "_work_a_second", lambda _: robustness._ITEM_WORK / 20)  # files last 6 s
    assert robustness.measure(evaluation).right.shape == (len(CHANGES), 3)


def test_each_change_is_what_it_says():
    front_end, rng = FrontEnd(low_hz=0), np.random.default_rng(0)
    sound = (3000 * rng.standard_normal(160_000)).astype(np.int16)
    versions = dict(zip(CHANGES, robustness.changed(sound, slice(None), front_end, rng), strict=True))

    def db(samples, reference):
        return 20 * np.log10(samples.std() / reference.std())

    assert np.array_equal(versions[Change()], sound)
    assert db(versions[Change(gain_db=-40)], sound) == pytest.approx(-40, abs=0.05)
    assert (versions[Change(gain_db=12)][sound > 8300] == 32767).all()
    for snr in (20, 10, 0):
        assert db(sound, versions[Change(snr_db=snr)] - sound.astype(float)) == pytest.approx(snr, abs=0.3)
    for tilt in (-3, 3):
        hz, power = signal.welch(versions[Change(tilt_db=tilt)], front_end.rate)
        slope = np.polyfit(np.log2(hz[4:-1]), 10 * np.log10(power[4:-1]), 1)[0]
        assert slope == pytest.approx(tilt, abs=0.1)


def test_nuisances_are_counted_by_kind(make_model):
    talkative = make_model()
    kinds = robustness.nuisances([talkative], seed=0)
    assert {"hum", "siren", "clicks"} <= {kind.kind for kind in kinds}
    assert sum(kind.labels for kind in kinds) > 0
    assert sum(kind.hours for kind in kinds) == pytest.approx(len(background.NUISANCES) * 6 / 3600)


def test_an_interval_counts_recordings_and_not_their_calls():
    exact = stats.binomtest(3, 4).proportion_ci(method="wilson")
    calls = share(0.75, np.repeat(np.arange(4), 50))
    assert calls == pytest.approx((0.75, exact.low, exact.high), abs=1e-3)
    assert share(1.0, np.arange(3)).low < 0.5


def test_no_false_label_in_a_short_test_is_a_high_bound():
    assert Rate(0, 0.1).upper == pytest.approx(29.96, abs=0.01)
    assert stats.poisson.cdf(7, 2 * Rate(7, 2).upper) == pytest.approx(0.05)


@pytest.mark.parametrize("classes", [2, 250])
def test_a_table_has_a_report_without_sounds(classes, tmp_path):
    trainer.evaluate(write_table(tmp_path / "t.csv", classes, 2), report=tmp_path / "t.html")
    table = Page(tmp_path / "t.html")
    assert table.is_whole()
    assert table.ids == {"classes", "confusions", "thresholds", "labels", "settings"}
    assert f"class {classes - 1} 6 2" in table.text
    assert (tmp_path / "t.html").stat().st_size < 400_000


def test_one_group_of_audio_has_a_report_without_scores(pond, tmp_path):
    shutil.copy(pond / "peeper" / "peeper-1.wav", tmp_path / "a.wav")
    shutil.copy(pond / "boomer" / "boomer-2.wav", tmp_path / "b.wav")
    (tmp_path / "labels.csv").write_text("file,label,group\na.wav,peeper,x\nb.wav,boomer,x\n")
    model = trainer.train(tmp_path, recipe="thesis", report=tmp_path / "one.html")
    alone = Page(tmp_path / "one.html")
    assert alone.is_whole()
    assert alone.ids == {"classes", "false", "sounds", "settings"}
    assert "There is no score" in alone.text
    assert model.id in alone.text


def test_a_users_file_is_kept_and_the_model_survives(tmp_path):
    table, theirs = write_table(tmp_path / "t.csv", 2, 1), tmp_path / "index.html"
    theirs.write_text("<h1>Mine</h1>")
    with pytest.warns(UserWarning, match="was not written.*not an earlier report"):
        assert trainer.train(table, report=theirs).labels == ("class 0", "class 1")
    with pytest.raises(PondearError, match="not an earlier report"):
        trainer.evaluate(table, report=theirs)
    assert theirs.read_text() == "<h1>Mine</h1>"


def test_an_earlier_report_is_replaced(tmp_path):
    for seed in (1, 2):
        trainer.train(write_table(tmp_path / "t.csv", 2, 1), report=tmp_path / "t.html", seed=seed)
    assert "--seed 2" in Page(tmp_path / "t.html").text


def test_a_figure_keeps_any_label_as_text():
    label = "$x_{$ <b>& 雨蛙 $"
    with page.drawing(4, 3) as figure:
        figure.subplots().set_title(label)
        html = page.figure_html(figure, label)
    assert label in ElementTree.fromstring(base64.b64decode(html.split(",")[1].split('"')[0])).itertext()
    assert "<b>" not in html

import base64
import io
import re
import shlex
import shutil
from html.parser import HTMLParser
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

from pondear import api
from pondear.commands import build_app
from pondear.node_runtime.model.about import Credit, Species
from pondear.node_runtime.outputs import Outputs
from pondear.train import demo_pond, trainer
from pondear.train.evaluate.scores import summarise
from pondear.train.report import build, findings, page
from pondear.train.report.contents import Report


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

    def part(self, title, next_title):
        return self.text.split(title, 1)[1].split(next_title, 1)[0]

    def is_whole(self):
        return all(link.startswith(("data:", "https://")) or link[1:] in self.ids for link in self.links)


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


def test_the_page_is_whole_and_leads_with_the_field(trained):
    written, scores = Page(trained.page), trained.model.evaluation
    assert written.is_whole()
    assert written.ids >= {"classes", "mistakes", "thresholds", "confusions", "false", "changes", "sounds"}
    cards = written.part("Training report: pond", "What to do next")
    order = [
        f"{scores['field']['alone']['share']:.0%} found alone",
        f"{scores['field']['pairs']['share']:.0%} found in pairs",
        "as loud as your held-out background",
        "unknown sounds misnamed",
        "wrong names",
        "of your background",
        f"{scores['accuracy']:.0%} of recordings are identified",
    ]
    assert sorted(order, key=cards.index) == order
    assert sum(link.startswith("data:image/jpeg") for link in written.links) >= 3


def test_the_page_and_the_terminal_give_false_labels_the_same_interval(trained):
    cards = Page(trained.page).part("Training report: pond", "What to do next")
    shown = re.findall(r"false labels an hour 95% interval \S+ to (\S+)", cards)
    printed = re.findall(r"an hour \(\S+ to (\S+)\)", trained.said)
    assert len(printed) == 3
    assert [float(high.replace(",", "")) for high in shown] == pytest.approx(
        list(map(float, printed)), abs=0.6
    )


def test_names_stay_text(trained, pond):
    written = Page(trained.page)
    assert pond.awkward in written.text
    assert not written.tags & {"script", "blink"}


def test_the_misfiled_recording_is_doubted_and_listed_with_its_times(trained, pond):
    written = Page(trained.page)
    assert f"peeper/{pond.misfiled} is labelled peeper" in written.part("Change a label only if", "Settings")
    assert f"peeper/{pond.misfiled} peeper 0:0" in written.part(
        "Every wrong label", "whose label was not sent"
    )


def test_damaged_and_clipped_files_are_named(trained):
    listed = Page(trained.page).part("Damaged and clipped files", "Settings")
    assert "boomer-2.wav" in listed
    assert "of its samples are clipped" in listed
    assert "boomer-3.wav it is cut off" in listed


@pytest.mark.parametrize("label", ["spring peeper", "-a", "it's $(x)=1"])
def test_the_suggested_command_sets_that_threshold(label, make_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_model([label, "toad"]).save("my model.pondear")
    _, *arguments = shlex.split(findings.threshold_command("my model.pondear", label, 0.8))
    CliRunner().invoke(build_app(["thresholds"]), arguments, catch_exceptions=False)
    assert api.load_model("tuned.pondear").decision.thresholds == (0.8, 0)


def test_two_suggested_commands_both_hold(make_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_model(["peeper", "toad"]).save("m.pondear")

    def thresholds_after(label, value, *options):
        _, *arguments = shlex.split(findings.threshold_command("m.pondear", label, value))
        CliRunner().invoke(build_app(["thresholds"]), [*arguments, *options], catch_exceptions=False)
        return api.load_model("tuned.pondear").decision.thresholds

    assert thresholds_after("peeper", 0.8) == (0.8, 0)
    assert thresholds_after("toad", 0.6) == (0.8, 0.6)
    assert thresholds_after("toad", 0.7, "--overwrite") == (0, 0.7)


def test_each_confusion_leads_to_its_file_and_to_sounds_of_other_recordings(trained, pond):
    written = Page(trained.page)
    assert f"Listen calls/peeper/{pond.misfiled}" in written.part(
        "peeper is taken for boomer", "False labels"
    )
    mistaken, typical = written.part("peeper taken for boomer", "Typical events").split("Typical peeper", 1)
    assert pond.misfiled in mistaken.partition("Mistaken")[2]
    assert "peeper/peeper-" in typical.partition("Typical boomer")[0]
    sounds = [link.partition(",")[2] for link in written.links if link.startswith("data:audio/mpeg")]
    assert len(sounds) == sum(link.startswith("data:image/jpeg") for link in written.links)
    samples, rate = soundfile.read(io.BytesIO(base64.b64decode(sounds[0])))
    assert len(samples) >= 2 * rate
    assert np.abs(samples).max() > 0.3


def test_the_present_threshold_shows_what_that_threshold_gives(held_out):
    model = held_out.models[0].with_thresholds(dict.fromkeys(held_out.classes, 0.9))
    for row in findings.class_rows(held_out, summarise(held_out), [model]):
        (listed,) = [tuple(one) for one in row.others if one.threshold == 0.9]
        assert tuple(row.now) == pytest.approx(listed, abs=1e-3)


@pytest.mark.parametrize(
    ("labels", "groups", "is_given"), [(1, 1, False), (12, 2, False), (9, 9, False), (12, 3, True)]
)
def test_no_threshold_is_suggested_on_few_labels(labels, groups, is_given):
    results = SimpleNamespace(
        options=SimpleNamespace(wanted_precision=0.9),
        events=SimpleNamespace(confidence=np.full((labels, 1), 255), recording=np.arange(labels)),
        checkable=np.ones((labels, 1), bool),
        recording_groups=np.arange(labels) % groups,
    )
    now, higher = findings.OperatingPoint(0.5, 40, 0.5, 1, 0), findings.OperatingPoint(0.9, labels, 1, 0.5, 0)
    suggested = findings._suggested(results, 0, now, [now, higher])
    assert bool(suggested) == is_given
    assert not suggested or suggested.precision.low < 0.5  # three recordings show little


def test_often_missed_goes_by_what_a_node_finds_and_credits_are_shown(held_out, tmp_path, monkeypatch):
    summary = summarise(held_out)
    for label, (recall, found) in {"peeper": (0.4, 0.8), "boomer": (1, 0.4)}.items():
        summary["classes"][label] |= {"recall": recall, "found": {"alone": found}, "groups": 5}
    model = held_out.models[0].with_about(
        species={"peeper": Species("Pseudacris crucifer")},
        credits=(Credit("<b>Ann", "CC BY"),),
        licence="CC BY 4.0",
    )
    monkeypatch.setattr(build, "_changed", lambda results: {})
    build.write_report(Outputs("report"), tmp_path / "r.html", Report(held_out, summary, model=model))
    written = Page(tmp_path / "r.html")
    missed = written.part("often missed", "What a node would transmit")
    assert "boomer found in 40%" in missed
    assert "peeper found in" not in missed
    assert "peeper Pseudacris crucifer" in written.text
    assert "licence is CC BY 4.0" in written.text
    assert "<b>Ann (CC BY)" in written.text


def test_the_advice_leads_with_the_class_that_has_the_wrong_labels(trained, pond, tmp_path):
    eager = trained.model.with_thresholds({"peeper": 1, "boomer": 0, pond.awkward: 1})
    for number in range(3):  # these peepers are in truth boomers
        demo_pond.write_pond(tmp_path / str(number), seed=7 + number, recordings=1)
        (tmp_path / "test" / "peeper").mkdir(parents=True, exist_ok=True)
        (tmp_path / f"{number}/boomer/boomer-1.wav").rename(tmp_path / f"test/peeper/{number}.wav")
    scores = api.evaluate(eager, tmp_path / "test", report=tmp_path / "test.html")
    wrong = scores["transmitted"] - round(scores["precision"] * scores["transmitted"])
    assert scores["advice"][0].startswith(f"{wrong} of the {wrong} wrong labels say boomer")
    assert Page(tmp_path / "test.html").part("What to do next ", ",").startswith("Distrust boomer")


def test_timed_labels_give_species_by_site_and_night(trained, pond, write_pcm16, tmp_path):
    rng, lines = np.random.default_rng(5), ["file,start,end,label,site"]
    for name, site, called, labelled in [
        ("20240412_230000", "North", "peeper", "peeper"),
        ("20240413_020000", "North", "peeper", "peeper"),
        ("20240413_210000", "<b>South", "triller", "peeper"),
    ]:
        write_pcm16(tmp_path / f"{name}.wav", demo_pond.pond_call(called, rng))
        lines += [f"{name}.wav,{start},{start + 3},{labelled},{site}" for start in (0, 3)]
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    api.evaluate(trained.model, tmp_path / "labels.csv", report=tmp_path / "timed.html")
    written = Page(tmp_path / "timed.html")
    assert written.is_whole()
    nights = written.part("Species by site and night", "Mistakes")
    assert "North 2024-04-12 2 ✓ peeper" in nights
    assert f"<b>South 2024-04-13 1 ○ peeper ✗ {pond.awkward}" in nights
    assert f"20240413_210000.wav {pond.awkward} 0:00.0, 0:03.0" in written.part(
        "marked call whose", "Choose a threshold"
    )


def test_one_class_shows_no_figure_that_cannot_fail(make_model, pond, tmp_path):
    shutil.copytree(pond.calls / "boomer", tmp_path / "data" / "boomer")
    scores = api.evaluate(
        make_model(["boomer", "background"]), tmp_path / "data", report=tmp_path / "one.html"
    )
    assert [scores[key] for key in ("accuracy", "macro_f1", "precision", "false_labels_per_hour")] == [
        None
    ] * 4
    written = Page(tmp_path / "one.html")
    assert written.is_whole()
    assert not any(word in written.text for word in ("Accuracy", "Precision", "are identified", "are right"))
    assert "Unknown false labels an hour" in written.text


@pytest.mark.parametrize("classes", [2, 250])
def test_a_table_has_a_report_without_sounds(classes, tmp_path):
    trainer.evaluate(write_table(tmp_path / "t.csv", classes, 2), report=tmp_path / "t.html")
    table = Page(tmp_path / "t.html")
    assert table.is_whole()
    sections = {name for name in table.ids if not name.startswith("threshold-")}
    assert sections == {"classes", "mistakes", "thresholds", "confusions", "labels", "settings"}
    assert f"'class {classes - 1}=" in table.text
    assert (tmp_path / "t.html").stat().st_size < 800_000


def test_one_group_of_audio_has_a_report_without_scores(pond, tmp_path):
    shutil.copy(pond.calls / "peeper" / "peeper-1.wav", tmp_path / "a.wav")
    shutil.copy(pond.calls / "boomer" / "boomer-4.wav", tmp_path / "b.wav")
    (tmp_path / "labels.csv").write_text("file,label,group\na.wav,peeper,x\nb.wav,boomer,x\n")
    corpus = trainer.open_corpus(tmp_path, recipe="thesis")
    model = trainer.train_on(corpus, tmp_path / "one.html", notice="These calls are synthetic.")
    alone = Page(tmp_path / "one.html")
    assert alone.is_whole()
    assert alone.ids == {"classes", "false", "sounds", "settings"}
    assert "These calls are synthetic. There is no score" in alone.text
    assert model.id in alone.text


@pytest.mark.parametrize("run", [trainer.train, trainer.evaluate])
def test_a_users_page_stops_the_work_before_it_begins(run, tmp_path):
    theirs = tmp_path / "index.html"
    theirs.write_text("<h1>Mine</h1>")
    with pytest.raises(api.PondearError, match=r"index\.html.*--overwrite"):
        run(tmp_path / "never read.csv", report=theirs)
    assert theirs.read_text() == "<h1>Mine</h1>"


def test_an_earlier_report_is_replaced_and_an_edited_one_only_if_asked(tmp_path):
    table, model, written = write_table(tmp_path / "t.csv", 2, 1), tmp_path / "t.pondear", tmp_path / "t.html"

    def train(*options):
        arguments = ["train", str(table), "-o", str(model), *options]
        CliRunner().invoke(build_app(["train"]), arguments, catch_exceptions=False)

    train("--seed", "1")
    train("--seed", "2")
    assert "--seed 2" in Page(written).text
    for edited in written, model:
        edited.write_text("My notes")
        with pytest.raises(api.PondearError, match="--overwrite"):
            train()
        train("--overwrite")
        assert "My notes" not in edited.read_text()


def test_the_model_survives_a_report_that_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(build, "write_page", None)
    with pytest.warns(UserWarning, match="was not written"):
        model = trainer.train(write_table(tmp_path / "t.csv", 2, 1), report=tmp_path / "t.html")
    assert model.labels == ("class 0", "class 1")


def test_a_figure_keeps_any_label_as_text():
    label = "$x_{$ <b>& 雨蛙 $"
    with page.drawing(4, 3) as figure:
        figure.subplots().set_title(label)
        html = page.figure_html(figure, label)
    assert label in ElementTree.fromstring(base64.b64decode(html.split(",")[1].split('"')[0])).itertext()
    assert "<b>" not in html

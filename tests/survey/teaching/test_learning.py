"""Training with a survey among DATA."""

import numpy as np
import pytest
from typer.testing import CliRunner

from pondear import api
from pondear.commands import build_app
from pondear.database.file import DATABASE, opened
from pondear.database.teaching import count_verdicts
from pondear.node_runtime.clip_tag import ClipTag, clip_bytes
from pondear.recordings.results.events import find_events, judge
from pondear.survey import verdicts
from pondear.survey.clips import clip_by_key
from pondear.survey.teaching import comparison, training
from pondear.survey.teaching.lesson import Lesson
from pondear.train import demo_pond
from pondear.train.features import extraction, mixtures
from pondear.web.teaching.retraining import Retraining


def judge_some(season, count=16):
    with api.open_survey(season.folder) as survey:
        for clip in survey.to_learn(count):
            survey.judge(clip, season.truth(clip))


def named(model, caller):
    """The labels that each of eight new individuals gets."""
    rng = np.random.default_rng(9)
    heard = (find_events(model.front_end, [demo_pond.pond_call(caller, rng)]) for _ in range(8))
    return [{model.labels[label] for label in judge(model, events).label} for events in heard]


def test_a_round_adds_a_class_forgets_none_and_is_put_to_use(season, first_model, until):
    judge_some(season)
    shares = []
    model_file, outcome = training.teach_own_model(season.folder, lambda share, _: shares.append(share))
    model = api.load_model(model_file)
    assert shares == sorted(shares) and len(shares) > 3
    assert (model.labels, model.front_end) == (
        (*first_model.labels[:3], "rattler", "background"),
        first_model.front_end,
    )
    assert named(model, "rattler").count({"rattler"}) >= 6
    assert named(model, "boomer").count({"boomer"}) >= named(first_model, "boomer").count({"boomer"}) >= 7
    assert model.about.species == first_model.about.species
    assert set(model.about.credits) >= set(first_model.about.credits)
    assert {each.label: each.state for each in outcome.species}["boomer"] == "not heard here"
    assert model.evaluation["teaching"]["comparison"]["fewer_mistakes"] > 0
    assert "accuracy" not in model.evaluation

    retraining = Retraining(season.folder)
    retraining.outcome = model_file, outcome
    retraining.adopt(lambda: None)
    until(lambda: not retraining.is_running)
    assert retraining.is_adopted
    with api.open_survey(season.folder) as survey:
        assert {row.site for row in survey.presences() if row.label == "rattler" and row.detections} == {
            "mill"
        }
        assert count_verdicts(survey.db) == 0
    again = api.train(model_file, season.folder).evaluation["teaching"]
    assert again["comparison"] is None, "the old model has learned from all of these verdicts"
    assert again["species"] == model.evaluation["teaching"]["species"]


def test_the_command_learns_from_references_and_a_survey(season, first_model, tmp_path, monkeypatch):
    monkeypatch.setattr(extraction, "COPIES", (2, 2))
    monkeypatch.setattr(mixtures, "synthesise", lambda *_: [])
    judge_some(season)
    references = demo_pond.write_pond(tmp_path / "references", recordings=2)
    done = CliRunner().invoke(
        build_app(["train", "survey"]),
        ["train", str(references), str(season.folder), "-o", str(tmp_path / "2.pondear")],
    )
    assert done.exit_code == 0, done.output
    assert "that it did not learn from" in done.stdout and "95% interval" in done.stdout
    assert "--background" not in done.output and "pondear survey" in done.stderr
    assert "did not learn from" in (tmp_path / "2.html").read_text(encoding="utf-8")
    model = api.load_model(tmp_path / "2.pondear")
    assert model.front_end == first_model.front_end
    assert model.about.species["peeper"].common[0] == "Invented Peeper"


def test_a_species_is_absent_only_near_a_sound_in_which_a_person_ruled_it_out(season, first_model):
    with api.open_survey(season.folder) as survey:
        clips = survey.to_learn(1000)
        wind, peeper = (next(clip for clip in clips if season.truth(clip) == its) for its in ([], ["peeper"]))
        verdicts.judge(survey.db, season.folder, wind, ruled_out=["triller"])
        verdicts.judge(survey.db, season.folder, peeper, heard=["peeper"])
        lesson = Lesson(survey.db, season.folder, first_model)
    checked, around = lesson.examples(["peeper", "triller", "boomer"])
    assert (checked.weight[:, :3] > 0).tolist() == [[False, True, False], [True, False, False]]
    absent = (around.weight > 0) & (around.probability == 0)
    assert absent[:, :3].any(axis=0).tolist() == [False, True, False]
    assert 1 < absent[:, 1].sum() < len(absent) / 2
    assert not around.probability[:, 1:3].any(), "nobody has confirmed those"


def test_a_night_that_is_held_out_teaches_nothing(season, first_model):
    judge_some(season, 6)
    with opened(season.folder / DATABASE) as db:
        lesson = Lesson(db, season.folder, first_model)
    checked, around = lesson.examples(["peeper"], [clip.night for clip in lesson.checked])
    assert not len(checked.features) and not around.weight.any()


@pytest.mark.parametrize(
    ("choices", "cause"),
    [({}, "no verdicts to learn from"), ({"rate": 8000}, "keeps the survey's front end")],
)
def test_what_cannot_be_learned_is_refused(season, first_model, choices, cause):
    with pytest.raises(api.PondearError, match=cause):
        api.train(first_model, season.folder, **choices)


def test_a_model_of_another_front_end_is_refused(season, make_model):
    with pytest.raises(api.PondearError, match="another front end"):
        api.train(make_model(), season.folder)


def summary(old_wrong, new_wrong, nights):
    """Of 60 clips of one species, of which each model misses the first few."""
    heard, number = np.ones((60, 1), bool), np.arange(60)
    trial = comparison.Outcomes(
        heard, heard, (number >= old_wrong)[:, None], (number >= new_wrong)[:, None], number % nights
    )
    figures = {
        "clips": 60,
        "comparison": comparison.compare(trial),
        "species": comparison.tallies(trial, ["toad"], {}),
    }
    return comparison.TeachingSummary(figures)


@pytest.mark.parametrize(
    ("old_wrong", "new_wrong", "nights", "is_better", "state", "advice"),
    [
        (30, 5, 10, True, "ready", "not needed"),
        (45, 25, 10, True, "needs more", "is worth it"),
        (5, 30, 10, False, "needs more", "Keep the old model"),
        (30, 31, 10, None, "needs more", "unlikely to help"),
        (30, 0, 2, None, "needs more", "from several nights"),
    ],
)
def test_the_summary_claims_only_what_the_nights_show(old_wrong, new_wrong, nights, is_better, state, advice):
    said = summary(old_wrong, new_wrong, nights)
    assert (said.is_better, said.species[0].state) == (is_better, state)
    assert advice in said.advice


def test_a_nodes_clip_is_learned_from_its_audio_though_nothing_else_is_stored(
    first_model, make_pond, tmp_path
):
    pond = make_pond(model=first_model)
    sound = demo_pond.pond_call("rattler", np.random.default_rng(0))
    query = (
        "INSERT INTO node_clips (node, time, dated, label, duration, audio) VALUES (1, ?, 1, 'peeper', 4, ?)"
    )
    for audio in clip_bytes(sound.tobytes(), 16000, ClipTag("0" * 16, 1.5, 5.5)), None:
        key = pond.db.execute(query, (pond.dusk, audio)).lastrowid
        verdicts.judge(pond.db, tmp_path, clip_by_key(pond.db, f"n{key}"), heard=["rattler"], complete=True)
    lesson = Lesson(pond.db, tmp_path, first_model)
    checked, _ = lesson.examples(["peeper", "rattler"])
    assert (len(lesson.checked), lesson.without_sound) == (1, 1)
    assert checked.probability.tolist() in ([[0, 1, 0]], [[0, 1, 0]] * 2)

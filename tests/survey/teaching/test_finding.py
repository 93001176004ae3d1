"""What to ask, what was missed, and search by example."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile

from pondear import api
from pondear.database import verdicts
from pondear.survey.teaching import likeness, pool
from pondear.survey.teaching import season as seasons
from pondear.train import demo_pond


@pytest.fixture
def survey(season):
    with api.open_survey(season.folder) as opened:
        yield opened


def test_the_first_clips_cover_every_kind_of_sound_and_none_is_asked_twice(season, survey):
    asked = []
    for _ in range(2):
        for clip in survey.to_learn(6):
            survey.judge(clip, season.truth(clip))
            asked.append(clip)
    assert len({clip.key for clip in asked}) == 12
    assert {name for clip in asked[:6] for name in season.truth(clip)} == {"peeper", "triller", "rattler"}
    assert {verdict.chosen for verdict in verdicts.standing(survey.db)} == {"teaching"}


def test_no_more_clips_are_offered_than_there_are(survey):
    every = survey.to_learn(10_000)
    assert 36 <= len(every) == len({clip.key for clip in every}) < 200
    assert survey.to_learn(0) == []


def test_a_large_season_is_sampled_and_searched_in_two_passes(season, survey, monkeypatch):
    monkeypatch.setattr(pool, "_SIZE", 30)
    monkeypatch.setattr(likeness, "_SHORTLIST", 30)
    rattler = next(clip for clip in survey.to_learn(8) if season.truth(clip) == ["rattler"])
    found = survey.similar(rattler, 3)
    assert [season.truth(clip) for clip in found] == [["rattler"]] * 3
    for clip in found:  # which the sample need not hold
        survey.judge(clip, "rattler")
    assert not {clip.key for clip in found} & {clip.key for clip in survey.to_learn(20)}


def test_a_species_below_its_threshold_offers_its_best_evidence_at_each_site(season, first_model):
    offsets = np.subtract(first_model.decision.offsets, [0, 2700, 0, 0]).tolist()
    deaf = replace(first_model, decision=replace(first_model.decision, offsets=tuple(offsets)))
    api.survey(deaf, output=season.folder, report=lambda _: None)
    with api.open_survey(season.folder) as survey:
        offered = survey.missed("Triller", n=2)
        assert [(clip.site, clip.suggested) for clip in offered] == [("marsh", "triller")] * 2 + [
            ("mill", "triller")
        ] * 2
        assert [season.truth(clip) for clip in offered[:2]] == [["triller"]] * 2
        assert 0.5 > offered[0].confidence >= offered[1].confidence >= offered[2].confidence
        survey.judge(offered[0], ["triller"])
        survey.judge(offered[2], season.truth(offered[2]))
        assert [
            (row.site, row.night) for row in survey.presences() if row.confirmed and row.label == "triller"
        ] == [("marsh", offered[0].night)]
        assert survey.missed("triller", n=1) == [offered[3]]
        with pytest.raises(api.PondearError, match="no species 'newt'"):
            survey.missed("newt")
        with pytest.raises(api.PondearError, match="no site 'moor'"):
            survey.missed(site="moor")


def test_one_reference_recording_finds_a_species_that_the_model_lacks(season, survey, tmp_path):
    soundfile.write(
        tmp_path / "call.flac", demo_pond.pond_call("rattler", np.random.default_rng(5), 22050), 22050
    )
    found = survey.similar(tmp_path / "call.flac", 5)
    assert [season.truth(clip) for clip in found[:3]] == [["rattler"]] * 3
    assert len({clip.file for clip in found}) == 5
    survey.judge(found[0], ["rattler"])
    assert [row.site for row in survey.presences() if row.confirmed] == ["mill"]
    assert found[0].file not in {clip.file for clip in survey.similar(str(tmp_path / "call.flac"), 5)}
    assert season.truth(survey.missed("rattler", site="mill")[0]) == ["rattler"]


def test_a_reference_that_is_silent_or_missing_is_refused(survey, tmp_path):
    soundfile.write(tmp_path / "silent.wav", np.zeros(32000), 16000)
    with pytest.raises(api.PondearError, match="No sound stands out"):
        survey.similar(tmp_path / "silent.wav")
    with pytest.raises(api.PondearError, match=r"gone\.wav"):
        survey.similar(tmp_path / "gone.wav")


def test_the_index_of_a_large_survey_is_kept_and_follows_its_recordings(season, first_model, monkeypatch):
    def search():
        with api.open_survey(season.folder) as survey:
            return survey.similar(survey.to_learn(1)[0], 30)

    def index():
        return sorted((season.folder / "index").glob("*.npy"))

    expected = search()
    monkeypatch.setattr(seasons, "INDEXED_FROM_HOURS", 0.1)
    api.survey(first_model, output=season.folder, report=lambda _: None)
    first = index()
    assert first and search() == expected
    first[0].write_bytes(first[0].read_bytes()[:200])
    assert search() == expected
    api.forget([expected[0].file], season.folder, report=lambda _: None)
    assert len(index()) == len(first) and index() != first
    assert expected[0].file not in {clip.file for clip in search()}

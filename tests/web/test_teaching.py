"""The pages for teaching: useful clips, what was missed, similar sounds, and the round of retraining."""

import io
import json
import threading
from contextlib import closing
from sqlite3 import connect
from urllib.error import HTTPError
from urllib.parse import parse_qsl, urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import pytest
import soundfile

from pondear.api import PondearError
from pondear.survey.teaching import training


def query_of(address):
    return dict(parse_qsl(urlsplit(address).query))


def reasons(folder):
    with closing(connect(folder / "pondear.sqlite")) as db:
        return [chosen for (chosen,) in db.execute("SELECT chosen FROM verdicts")]


def test_a_useful_clip_says_why_it_is_asked_and_counts_towards_a_round(desk, survey_folder):
    asked = desk.first(queue="teach")
    assert asked["note"].endswith(".")
    state = desk.say(asked, {"heard": ["wood-frog"], "complete": True}, queue="teach")
    assert state["questions"] is None, "the page goes on without waiting for the teacher"
    assert asked["clip"] not in [each["clip"] for each in desk.state(queue="teach")["questions"]]
    assert desk.page("/teach").figure("verdicts") == 1 and reasons(survey_folder) == ["teaching"]


def test_a_species_that_was_not_heard_offers_its_best_evidence(desk, checked):
    cell = next(link for link in desk.page("/?site=mill").links("/evidence") if "barking" in link)
    assert 'data-queue="missed-in-cell"' in desk.page(cell)
    before, query = int(desk.state()["left"]["missed"]), query_of(cell) | {"queue": "missed-in-cell"}
    (asked,) = desk.all(**query)
    assert asked["id"] == desk.first(queue="missed", site="mill", species="barking-treefrog")["id"]
    assert desk.say(asked, "N", **query)["questions"] == []
    assert int(desk.state()["left"]["missed"]) == before - 1 and list(checked(desk).values()) == ["not heard"]


def test_a_new_species_is_followed_from_one_clip_to_similar_sounds(desk, survey_folder):
    toad = desk.first(species="american-toad")
    named = desk.say(toad, {"new": ["newt"], "ruled_out": ["american-toad"]})["question"]
    search = query_of(dict(named["links"])["Similar sounds"])
    found = desk.first(**search)
    assert found["label"] == "newt" and found["clip"] != toad["clip"] and "lagoa" in found["place"]
    desk.say(found, "Y", **search)
    assert reasons(survey_folder)[-1] == "similar"


def test_a_recording_starts_a_search(desk, calls, survey_folder):
    def give(content):
        request = Request(
            f"{desk.url}api/reference?as=Whistler&name=../my.WAV", content, {"Content-Type": "audio/wav"}
        )
        with build_opener(ProxyHandler({})).open(request) as answer:
            return json.load(answer)["address"]

    with pytest.raises(HTTPError, match="409"):
        give(b"notes")
    recording = io.BytesIO()
    soundfile.write(recording, calls("spring-peeper"), 16000, format="WAV")
    search = query_of(give(recording.getvalue()))
    found = desk.first(**search)
    desk.hear(found, "api/example", reference=search["reference"])
    assert desk.about["origin"] == "The recording that you search by"
    assert found["label"] == "Whistler" and "spring-peeper" in [each["label"] for each in found["species"]]
    assert len(list((survey_folder / "references").iterdir())) == 1
    desk.request("api/state", {}, status=400, queue="similar", reference="../pondear.sqlite")


def test_a_round_shows_its_progress_and_its_failure(desk, monkeypatch, until):
    may_end = threading.Event()

    def teach(folder, step):
        step(0.4, "Learning")
        may_end.wait(60)
        raise PondearError("There are too few verdicts.")

    monkeypatch.setattr(training, "teach_own_model", teach)
    desk.request("api/adopt", {}, status=409)
    desk.request("api/retrain", {})
    until(lambda: "Learning · 40%" in desk.page("/teach"))
    assert "running already" in desk.request("api/retrain", {}, status=409)["problem"]
    may_end.set()
    until(lambda: "too few verdicts" in desk.page("/teach"))

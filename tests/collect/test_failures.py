"""The services' limits, and replies that go wrong."""

import logging
from itertools import pairwise

import pytest

from pondear import api
from pondear.collect.service import RateLimit
from pondear.recordings.labels import dataset

BUSY = (429, {"error": "Too Many Requests", "status": 429})


def test_searches_are_a_second_apart(archives, post, collect, clock):
    post(archives.wood, "a")
    times, answer = [], archives.answer
    archives.answer = lambda path, query: (
        times.extend([clock.now] * path.startswith("/v1")) or answer(path, query)
    )
    collect("Wood Frog", "Spring Peeper")
    assert min(later - earlier for earlier, later in pairwise(times)) >= 1


def test_a_limit_waits_until_the_oldest_use_has_lapsed(clock):
    limit = RateLimit(100, 3600, of_bytes=True)
    for size in 60, 60:
        assert limit.reserve() == 0
        limit.spend(size)
        clock.now += 100
    assert limit.reserve() == 3400


@pytest.mark.parametrize(
    "fault", [BUSY, (503, b"<html>"), (200, b""), (200, b"[]"), (200, {"results": None}), "cut"], ids=str
)
def test_a_search_that_fails_is_asked_again_and_then_explained(fault, archives, post, collect):
    post(archives.wood, "ab")
    archives.faults["/v1/observations"] = [fault] * 2
    rows = collect("Wood Frog", recordings=1).rows
    archives.faults["/v1/observations"] = [fault] * 4
    with pytest.raises(api.PondearError, match=r"iNaturalist .*Try again .* the same command resumes"):
        collect("Wood Frog")
    assert collect("Wood Frog").rows[:-1] == rows


def test_a_429_is_waited_out_for_as_long_as_it_asks(archives, post, collect, clock):
    post(archives.wood, "ab")
    archives.faults["/sounds"] = [(*BUSY, ("Retry-After", 90)), None, (*BUSY, ("Retry-After", 1800))]
    with pytest.raises(api.PondearError, match="in 30 minutes"):
        collect("Wood Frog")
    assert 90 < clock.now < 100
    assert collect("Wood Frog").done.added == 1


def test_offline_is_said_and_leaves_no_folder(archives, collect, out):
    archives.shutdown()
    archives.server_close()
    with pytest.raises(api.PondearError, match=r"iNaturalist cannot be reached .* Check the connection"):
        collect("Wood Frog")
    assert not out.exists()


@pytest.mark.parametrize(
    "faults", [["cut"] * 4, ["cut silently"], [(200, b"<html>")], [(200, b"")], [(404, b"")]], ids=str
)
def test_a_bad_download_leaves_nothing_and_is_fetched_next_time(faults, archives, post, collect, out):
    post(archives.wood, "ab")
    archives.faults["/sounds"] = list(faults)
    run = collect("Wood Frog")
    assert "observations/900001 was left out" in run.said
    assert [path.name for path in (out / "wood-frog").iterdir()] == ["inat-5000.wav"]
    assert len(collect("Wood Frog").rows) == 2


def test_an_empty_page_is_named(archives, post, collect):
    archives.page_size = 1
    post(archives.wood, "ab")
    archives.faults["/v1/observations"] = [None, (200, {"total_results": 2, "results": []})]
    assert "an empty page after 1 of 2" in collect("Wood Frog").said
    assert len(collect("Wood Frog").rows) == 2


def test_an_archives_text_names_no_file_and_runs_no_formula(
    archives, audio, post, key, collect, out, tmp_path
):
    odd = archives.taxon("Rana mala", "../../CON")
    post(odd, ["=cmd()\n\x1b[2J"], attribution='=cmd() "x",\r\ny')
    post(odd, "b", file_url="file:///sound.wav")
    archives.record("Rana mala", "c", audio(), **{"file-name": "../../..\\evil.sh"})
    rows = collect("Rana mala").rows
    assert sorted(row["file"] for row in rows) == ["rana-mala/inat-5000.wav", "rana-mala/xc-70002.mp3"]
    assert not any(cell.startswith("=") or not cell.isprintable() for row in rows for cell in row.values())
    assert list(tmp_path.iterdir()) == [out]
    assert len(dataset.load([out]).recordings) == 2


@pytest.mark.parametrize("status", [200, 400, 401, 500])
def test_the_key_is_never_shown_or_stored(status, archives, audio, post, key, collect, out, caplog):
    caplog.set_level(logging.DEBUG)
    post(archives.wood, "a")
    archives.record("Lithobates sylvaticus", "b", audio())
    archives.faults["/api/3"] = (
        [(status, {"error": "client_error", "message": f"No key {key}"})] * 4 * (status != 200)
    )
    run = collect("Wood Frog")
    assert len(run.rows) == (2 if status == 200 else 1)
    assert ("Going on with iNaturalist alone" in run.said) == (status != 200)
    assert "/api/3/recordings" in caplog.text
    assert key not in run.said + caplog.text
    assert not any(key.encode() in path.read_bytes() for path in out.rglob("*") if path.is_file())
    assert {path for path, query in archives.requests if key in query.values()} == {"/api/3/recordings"}

"""A XIAO's CURRENT.UF2, as its firmware's own C writes it, through `gateway import` and `survey`."""

import io
import random
import shutil
import wave
from collections import Counter
from datetime import datetime

import numpy as np
import pytest

from pondear.api import forget, survey
from pondear.database.file import opened
from pondear.database.nodes.packets import Arrival, store
from pondear.gateway.importing import import_logs
from pondear.node_runtime.wire.packets import decode
from pondear.node_runtime.wire.sender import CallCount, DetectedEvent, Health, Sender
from pondear.survey.audio import clip_file
from pondear.survey.clips import evidence
from pondear.survey.presence import presences
from pondear.survey.verdicts import judge

DUSK, DAY, RATE = datetime.fromisoformat("2026-04-30T19:00-04:00").timestamp(), 86_400, 16000
EUI = "2CF7F12024900363"
CALL = (3000 * np.sin(np.arange(RATE // 4) / 3)).astype(np.int16)


def evening(node, model, boot, dusk=DUSK, label=1, **start):
    """Twenty minutes with a call in each, and a clip of the first."""
    node.start(model, name="pond", boot=boot, **start)
    if dusk:
        node.set_clock(int(dusk))
    for minute in range(20):
        node.listen(60)
        node.detect(label, duration=2, audio=None if minute else CALL)
    node.plug_in()


def save(node, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    node.save(path)
    return path


def total(table):
    assert sum(int(row["count"]) for row in table()) == sum(int(row["detections"]) for row in table("nights"))
    return sum(int(row["count"]) for row in table())


def test_copies_give_nights_effort_and_clips_once(db, path, table, model, xiao_log, tmp_path, capsys):
    node = xiao_log()
    evening(node, model, 700_001)
    earlier = save(node, tmp_path / "may" / "CURRENT.UF2")
    evening(node, model, 700_002, DUSK + DAY)
    later = save(node, tmp_path / "june" / "current.uf2")
    for log in (earlier, later.parent, earlier):
        import_logs(path, [log])
    assert [line.split(" detections")[0] for line in capsys.readouterr().out.splitlines()] == [
        "pond: 20 new of 20",
        "pond: 20 new of 40",
        "pond: 0 new of 20",
    ]
    toads = [row for row in presences(db) if row.label == "toad"]
    assert [(str(row.evening), row.detections, round(row.minutes_listened)) for row in toads] == [
        ("2026-04-30", 20, 20),
        ("2026-05-01", 20, 20),
    ]
    (clip,) = evidence(db, toads[0])
    with wave.open(io.BytesIO(clip_file(db, tmp_path, clip).read_bytes())) as audio:
        heard = np.frombuffer(audio.readframes(len(CALL)), "<i2")
    assert np.corrcoef(heard, CALL[: len(heard)])[0, 1] > 0.95
    assert (tmp_path / "sites.csv").read_text().splitlines()[1].startswith("pond,pond,")


def test_boards_of_one_name_are_two_nodes(path, table, model, xiao_log, tmp_path, db):
    for board in (1, 2):
        evening(node := xiao_log(board=board), model, 700_000 + board)
        save(node, tmp_path / "logs" / f"{board}.uf2")
    import_logs(path, [tmp_path / "logs"])
    assert sorted(Counter(row["node"] for row in table()).values()) == [20, 20]


def test_a_run_whose_clock_was_never_set_gets_no_night(db, path, table, model, xiao_log, tmp_path, capsys):
    evening(node := xiao_log(), model, 700_001, dusk=None)
    import_logs(path, [save(node, tmp_path / "CURRENT.UF2")], trust_clock=True)
    assert "20 detections belong to no night" in capsys.readouterr().err
    assert {(row["night"], row["time_is"]) for row in table()} == {("", "latest possible")}


def test_a_clock_that_ran_unchecked_for_months_is_not_called_exact(
    db, path, table, model, xiao_log, tmp_path, capsys
):
    evening(node := xiao_log(), model, 700_001)
    node.sleep(100 * DAY)
    node.listen(60)
    node.detect(1)
    node.plug_in()
    import_logs(path, [save(node, tmp_path / "CURRENT.UF2")])
    assert "minutes out" in capsys.readouterr().err
    assert table()[-1]["time_is"].startswith("within") and table()[-1]["night"]


def test_what_came_by_a_serial_link_is_not_doubled_and_dates_the_log(
    path, arrive, table, model, xiao_log, tmp_path
):
    evening(node := xiao_log(), model, 700_001, dusk=None, uplink="serial")
    sender = Sender(model.id, RATE, 700_001)
    for second in range(60, 1201, 60):
        for record in (
            DetectedEvent((second - 2) * RATE, second * RATE, 1, 0.9),
            Health(second * RATE, listened_s=60),
        ):
            arrive(sender.pack([record], second * RATE), DUSK + second, node="ttyUSB0")
    import_logs(path, [save(node, tmp_path / "CURRENT.UF2")])
    assert total(table) == 20 and {(row["node"], row["night"]) for row in table()} == {
        ("ttyUSB0", "2026-04-30")
    }
    assert {round(float(row["minutes_listened"])) for row in table("presence")} == {20}


@pytest.mark.parametrize("seed", range(3))
def test_what_came_by_lorawan_is_not_doubled(db, path, table, model, xiao_log, tmp_path, seed):
    """A chorus, which the flash and the radio each count in intervals of their own. Some frames are lost or late."""
    rng, node, sender = random.Random(seed), xiao_log(), Sender(model.id, RATE, 1)
    node.start(model, name="pond", boot=700_001, uplink="lorawan")
    node.modem(dev_eui=EUI)
    second, frames, heard = 0, [], 0
    for _ in range(12000):  # a chorus before the radio's first frame uses up the room for single records
        node.detect(1, duration=0)
    for _ in range(40):
        starts = []
        for _ in range(rng.choice([1, 1, 30, 200])):
            node.listen(step := rng.randint(2, 9))
            node.detect(0, duration=1)
            starts.append(((second := second + step) - 1) * RATE)
        heard += len(starts)
        record = (
            CallCount(starts[0], starts[-1], len(starts), 0)
            if starts[1:]
            else DetectedEvent(*starts * 2, 0, 0.9)
        )
        node.frame(payload := sender.pack([record], second * RATE, short=True))
        frames.append(
            Arrival(f"EUI {EUI}", "north", "ChirpStack", DUSK + second + 1, payload, decode(payload))
        )
    node.plug_in()
    store(db, [frame for frame in frames[:30] if seed == 0 or rng.random() < 0.8])
    import_logs(path, [save(node, tmp_path / "CURRENT.UF2")])
    store(db, frames[30:])
    assert total(table) == heard + 12000 and any(int(row["count"]) > 1 for row in table(species="peeper"))
    assert {(row["node"], row["night"]) for row in table("nights")} == {("north", "2026-04-30")}


def test_a_survey_follows_a_board_from_pond_to_pond_and_its_copies_as_they_move(model, xiao_log, tmp_path):
    cards, out, said = tmp_path / "cards", tmp_path / "out", []

    def heard(result):
        return {
            (row.site, row.label): (row.detections, row.checked) for row in result.presences if row.detections
        }

    def run():
        return heard(survey(model, cards, out, timezone="America/Manaus", report=said.append))

    evening(node := xiao_log(), model, 700_001)
    mill = save(node, tmp_path / "CURRENT.UF2")
    evening(node, model, 700_002, DUSK + DAY, label=2)
    save(node, cards / "oak" / "CURRENT.UF2")
    (cards / "oak" / "junk.uf2").write_bytes(b"junk")
    assert run() == {("oak", "toad"): (20, False), ("oak", "bullfrog"): (20, False)}
    assert any("junk.uf2" in line for line in said)
    with opened(out / "pondear.sqlite", writing=True) as db:
        (clip,) = evidence(db, next(row for row in presences(db) if row.label == "toad" and row.detections))
        judge(db, out, clip, heard=["toad"])
    (cards / "mil").mkdir()
    shutil.copy(mill, cards / "mil")
    assert run() == {("mil", "toad"): (20, True), ("oak", "bullfrog"): (20, False)}
    (cards / "mil").rename(cards / "mill")
    both = run()
    assert both == {("mill", "toad"): (20, True), ("oak", "bullfrog"): (20, False)}
    assert heard(forget(cards / "oak" / "CURRENT.UF2", out, report=said.append)) == {
        ("mill", "toad"): (20, True)
    }
    assert heard(forget(cards, out, report=said.append)) == {}
    assert run() == both


def test_a_surveyed_board_with_a_modem_is_one_site_and_its_later_frames_add_nothing(
    model, xiao_log, tmp_path
):
    node = xiao_log().start(model, name="pond", boot=700_001, uplink="lorawan")
    node.modem(dev_eui=EUI)
    node.set_clock(int(DUSK))
    node.listen(60)
    node.detect(1, duration=2)
    node.plug_in()
    save(node, tmp_path / "mill" / "CURRENT.UF2")
    result = survey(model, tmp_path / "mill", tmp_path / "out", timezone="UTC", report=print)
    assert [(site.name, site.files) for site in result.sites] == [("mill", 1)]
    frame = Sender(model.id, RATE, 1).pack(
        [DetectedEvent(58 * RATE, 60 * RATE, 1, 0.9)], 90 * RATE, short=True
    )
    with opened(tmp_path / "out" / "pondear.sqlite", writing=True) as db:
        store(db, [Arrival(f"EUI {EUI}", "north", "ChirpStack", DUSK + 90, frame, decode(frame))])
        assert sum(row.detections for row in presences(db)) == 1

import random
import sqlite3
from contextlib import closing, suppress
from dataclasses import replace
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pondear.api import PondearError
from pondear.database import file as database
from pondear.database import models as labels
from pondear.database.intake import set_nodes_zone
from pondear.node_runtime.wire.packets import PacketError
from pondear.node_runtime.wire.sender import CallCount, DetectedEvent, Health, Sender
from pondear.web.app import create_app
from pondear.web.dashboard import season

RATE = 16000
DUSK = datetime.fromisoformat("2026-04-30T19:00-04:00").timestamp()


def heard(second, label=0):
    return DetectedEvent(second * RATE, second * RATE + 4000, label, 0.8)


@pytest.fixture
def pack(model):
    def pack(records, now, boot=7, sequence=0, model=model, **form):
        return Sender(model.id, RATE, boot, sequence).pack(records, now * RATE, **form)

    return pack


def test_a_detection_is_dated_by_its_age(arrive, pack, table, model):
    arrive(pack([heard(40, label=1)], now=100), DUSK)
    assert table() == [
        {
            "time": "2026-04-30T18:59:00.000-04:00",
            "night": "2026-04-30",
            "node": "pond",
            "label": "toad",
            "confidence": "0.800",
            "duration_s": "0.250",
            "count": "1",
            "time_is": "exact",
            "model": model.id[:8],
            "local_time": "2026-04-30 18:59:00",
        }
    ]


def test_repeats_are_dropped_but_other_boots_and_nodes_are_not(arrive, pack, table):
    assert arrive(pack([heard(1), heard(2)], 5), DUSK) == 2
    assert arrive(pack([heard(1), heard(2), heard(3)], 9), DUSK + 4) == 1
    assert arrive(pack([heard(1)], 5, boot=8), DUSK) == 1
    assert arrive(pack([heard(1)], 5), DUSK, node="marsh") == 1
    assert len(table()) == sum(int(row["detections"]) for row in table("nights")) == 5


@pytest.mark.parametrize("seed", range(5))
def test_gaps_are_exactly_what_has_not_come(arrive, pack, table, db, seed):
    rng, come = random.Random(seed), set()
    for first in [0, *rng.choices(range(100), k=40)]:
        numbers = range(first, first + rng.randint(1, 3))
        arrive(pack([heard(number) for number in numbers], 200, sequence=first), DUSK)
        come.update(numbers)
        missing = [number for gap in db.execute("SELECT first, beyond FROM gaps") for number in range(*gap)]
        assert missing == sorted(set(range(max(come))) - come)
    assert len(table()) == len(come)


def test_what_came_before_a_node_was_first_heard_is_no_gap(arrive, pack, table):
    arrive(pack([heard(1)], 5, sequence=900), DUSK)
    arrive(pack([heard(1)], 5, boot=8, sequence=3), DUSK + 600)
    assert [gap["missing"] for gap in table("gaps")] == ["3"]


def test_a_packet_is_never_read_with_another_models_labels(arrive, pack, table, db, model):
    retrained = replace(model, labels=model.labels[::-1])
    arrive(pack([heard(1)], 5), DUSK)
    arrive(pack([heard(2)], 5, boot=8, model=retrained), DUSK)
    assert [row["label"] for row in table()] == ["peeper", f"unknown: {retrained.id[:8]} class 0"]
    labels.add_models(db, [retrained])
    assert [row["label"] for row in table()] == ["peeper", "bullfrog"]
    arrive(pack([heard(3, label=2)], 5, boot=8, sequence=1, model=retrained), DUSK)
    assert {row["label"]: row["detections"] for row in table("nights")} == {"peeper": "2", "bullfrog": "1"}


def test_models_that_share_a_short_id_give_no_label(arrive, pack, table, db, model):
    arrive(pack([heard(1)], 5, short=True), DUSK)
    assert table()[0]["label"] == "peeper"
    db.execute("""INSERT INTO models (id, labels) VALUES (?, '["owl"]')""", (model.id[:5] + "0" * 11,))
    labels.add_models(db, [])
    assert "unknown" in table()[0]["label"]


def test_an_earlier_boot_is_dated_if_it_can_be_and_marked_if_not(arrive, pack, table):
    arrive(pack([Health(0)], 10), DUSK)
    arrive(pack([heard(70)], 80, sequence=1, exact=False), DUSK + 9000)
    arrive(pack([heard(70)], 80, boot=8, exact=False, epoch=DUSK + 3530), DUSK + 9000)
    arrive(pack([heard(70)], 80, boot=9, exact=False), DUSK + 9000)
    arrive(pack([heard(70)], 80, boot=10, exact=False, epoch=5), DUSK + 9000)
    assert [(row["time"][11:19], row["night"], row["time_is"]) for row in table()] == [
        ("19:01:00", "2026-04-30", "exact"),
        ("20:00:00", "2026-04-30", "exact"),
        ("21:29:50", "", "latest possible"),
        ("21:30:00", "", "latest possible"),
    ]
    assert {row["night"]: row["detections"] for row in table("nights")} == {"": "2", "2026-04-30": "2"}


def test_lorawan_numbers_wrap_repeat_and_come_late(arrive, pack, table):
    packets = {n: pack([heard(n)], n + 5, sequence=n, short=True) for n in range(4093, 4100)}
    for n in (4093, 4094, 4094, 4097, 4093, 4095, 4099):
        arrive(packets[n], DUSK + n)
    arrive(pack([heard(1)], 2, boot=8, short=True), DUSK + 5000)
    assert len(table()) == 6
    assert [gap["missing"] for gap in table("gaps")] == ["1", "1"]


def test_short_numbers_measure_gaps_across_the_wrap_and_are_never_used_twice(arrive, pack, db):
    for n, (boot, sequence) in enumerate([(1, 4090), (1, 4100), (1, 7000), (2, 0), (1, 0), (1, 1), (1, 0)]):
        arrive(pack([heard(1)], 5 + n, boot, sequence, short=True), DUSK + 100 * n)
    stored = db.execute("SELECT number, sequence FROM detections JOIN boots ON id = boot ORDER BY time")
    assert list(map(tuple, stored)) == [
        (1, 4090),
        (1, 4100),
        (1, 7000),
        (0x102, 0),
        (0x201, 0),
        (0x201, 1),
        (0x301, 0),
    ]


def test_a_count_is_spread_over_its_hours(arrive, pack, table):
    arrive(pack([CallCount(0, 7100 * RATE, 100, 2)], 7150, short=True), DUSK + 7180)
    (night,) = table("nights")
    assert (night["label"], night["detections"], night["h19"], night["h20"]) == (
        "bullfrog",
        "100",
        "50",
        "50",
    )
    assert [(row["count"], row["confidence"]) for row in table()] == [("100", "")]


def test_a_night_runs_from_noon_to_noon_in_the_chosen_zone(arrive, pack, table, db):
    for boot, hours in enumerate((-7.01, -6.99, 6, 16.99, 17.01)):
        arrive(pack([heard(1)], 1, boot=boot), DUSK + 3600 * hours)

    def totals():
        return {row["night"]: int(row["detections"]) for row in table("nights")}

    assert totals() == {"2026-04-29": 1, "2026-04-30": 3, "2026-05-01": 1}
    assert len(table(first="2026-04-30", last="2026-04-30")) == 3
    set_nodes_zone(db, "asia/kathmandu")
    set_nodes_zone(db, None)
    assert totals() == {"2026-04-30": 3, "2026-05-01": 2}
    with pytest.raises(PondearError, match="no time zone"):
        set_nodes_zone(db, "../etc/passwd")


def test_names_stay_text_in_a_spreadsheet(arrive, pack, table, db, make_model):
    odd = make_model(['=HYPERLINK("x"), rã'])
    labels.add_models(db, [odd])
    arrive(pack([heard(1)], 5, model=odd), DUSK, node="@home")
    for name in ("detections", "nights"):
        assert [(row["node"], row["label"]) for row in table(name)] == [("'@home", f"'{odd.labels[0]}")]


def test_whatever_decodes_can_be_stored_and_shown(arrive, table, path):
    """Otherwise one odd packet, which its node would send for ever, could stop the gateway."""
    store_any_packet(arrive)
    assert (
        sum(int(row["count"]) for row in table())
        == sum(int(row["detections"]) for row in table("nights"))
        > 0
    )
    pages = create_app(season(path)).test_client()
    assert all(pages.get(page).status_code == 200 for page in ("/", "/nodes"))


@given(
    first=st.sampled_from(range(0x10, 0x20)),
    header=st.binary(min_size=27, max_size=27),
    body=st.binary(min_size=32, max_size=32),
)
def store_any_packet(arrive, first, header, body):
    size = {0: 11, 1: 32}.get(first & 7)
    payload = bytes([first]) + (header + bytes(3) + body[3:size] if size else header[:5] + body[:10])
    with suppress(PacketError):
        arrive(payload, DUSK)
        assert arrive(payload, DUSK) == 0


def test_other_files_are_refused_and_left_alone(db, path, tmp_path):
    db.execute(f"PRAGMA user_version = {database.VERSION + 1}")
    db.close()
    (tmp_path / "notes").write_text("field notes\n" * 50)
    with closing(sqlite3.connect(tmp_path / "other")) as other:
        other.execute("CREATE TABLE mine (x)")
    for file, cause in (
        (path, "Upgrade"),
        (tmp_path / "notes", "not a database"),
        (tmp_path / "other", "not a pondear"),
    ):
        before = file.read_bytes()
        with pytest.raises(PondearError, match=cause), database.opened(file, writing=True):
            pass
        assert file.read_bytes() == before

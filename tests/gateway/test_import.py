"""`pondear gateway import`, with logs that the real queue wrote."""

import csv
import io
import random
import shutil
from collections import Counter
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path

import pytest

from pondear.database.nodes import logs as stored_logs
from pondear.database.nodes.packets import Arrival, store
from pondear.database.totals.reading import effort
from pondear.gateway import importing, pi_logs
from pondear.node_runtime.clock import Clock
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.storage.outbox import Outbox
from pondear.node_runtime.storage.store import QueueStore
from pondear.node_runtime.storage.table import write_csv
from pondear.node_runtime.wire.packets import decode
from pondear.node_runtime.wire.sender import CallCount, DetectedEvent, Health, Sender

DUSK = datetime.fromisoformat("2026-04-30T19:00-04:00").timestamp()
RATE, HOURS = 1000, 3
LATER = DUSK + 30 * 86_400
DEVICE, OTHER_DEVICE = "0080E11500000001", "0080E11500000002"
STORED = Path(__file__).parents[1] / "stored"


class NodeClock(Clock):
    def __init__(self, is_set, ahead_s=0):
        self.second, self._is_set, self._ahead_s = 0, is_set, ahead_s
        super().__init__(RATE)
        self.kernel = "node"

    def steady(self):
        return self.second

    def wall(self):
        return DUSK + self.second + self._ahead_s - (0 if self._is_set else 5_000_000)

    def _disciplined(self):
        return self._is_set


@contextmanager
def started(folder, clock, model, name="pond"):
    with closing(QueueStore(folder, 10**7)) as kept, closing(Outbox(kept, clock, name, model, 0)) as outbox:
        yield outbox


class Night:
    """Three hours of a node. Each ten minutes it has a heartbeat, and frames: toads singly, and peepers counted."""

    def __init__(self, folder, model, *, is_set=True, radio=False, name="pond", device="", ahead_s=0):
        self.folder, self.model, self.calls, self.records, self.frames = folder, model, [], [], []
        rng, clock, sender = random.Random(0), NodeClock(is_set, ahead_s), Sender(model.id, RATE, 9)
        with started(folder, clock, model, name) as outbox:
            self.boot = outbox.run.boot
            outbox.send_as(device)
            for end in range(600, HOURS * 3600 + 1, 600):
                starts = sorted(rng.sample(range((end - 600) * RATE, end * RATE), 16))
                calls = [
                    DetectedEvent(s, s + 500, int(n % 8 == 0), rng.randint(150, 255) / 255)
                    for n, s in enumerate(starts)
                ]
                beat, clock.second = Health(end * RATE, interval_s=600, listened_s=600), end
                peepers = [call.start for call in calls if call.label == 0]
                toads, counted = (
                    [call for call in calls if call.label],
                    CallCount(peepers[0], peepers[-1], len(peepers), 0),
                )
                for records in (toads, [counted], [beat]) if radio else ():
                    self.frames.append((DUSK + end + 1, sender.pack(records, end * RATE, short=True)))
                    outbox.commit(None, self.frames[-1][1])
                for record in (*calls, beat):
                    outbox.add(record)
                self.calls += calls
                self.records += [*calls, beat]

    def csv(self, name="log.csv", **kinds):
        with (path := self.folder.with_name(name)).open("w", encoding="utf-8") as file:
            write_csv(self.folder, file, Clock(1), **kinds)
        return path

    def forms(self, form):
        if form == "two tables":
            return [self.csv(), self.csv("beats.csv", heartbeats=True)]
        return {
            "folder": [self.folder],
            "files": sorted(self.folder.glob("*.log")),
            "table": [self.csv(both=True)],
        }[form]


def import_logs(db, paths, now, **options):
    return stored_logs.import_logs(db, pi_logs.read(paths), now, **options)


def on_air(db, frames, device=DEVICE, name="north-pond"):
    store(
        db,
        [Arrival(f"EUI {device}", name, "ChirpStack", time, frame, decode(frame)) for time, frame in frames],
    )


def assert_holds(table, db, night, node, error_s=0.01):
    rows = table()
    assert [(row["node"], row["label"], row["count"], row["time_is"]) for row in rows] == [
        (node, night.model.labels[call.label], "1", "exact") for call in night.calls
    ]
    times = [datetime.fromisoformat(row["time"]).timestamp() - DUSK for row in rows]
    assert times == pytest.approx([call.start / RATE for call in night.calls], abs=error_s)
    assert sum(int(row["detections"]) for row in table("nights")) == len(night.calls)
    assert sum(map(sum, effort(db).values())) == pytest.approx(HOURS * 3600, abs=2)
    assert not table("gaps")


FORMS = pytest.mark.parametrize("form", ["folder", "files", "table", "two tables"])


@FORMS
def test_a_node_with_no_link_brings_its_detections_and_effort_once(db, table, model, tmp_path, form):
    night = Night(tmp_path / "state", model)
    first, again = (import_logs(db, 2 * night.forms(form), LATER)[0] for _ in range(2))
    assert (first.detections, first.new, first.heartbeats, again.new) == (288, 288, 18, 0)
    assert_holds(table, db, night, "pond")
    assert {float(row["minutes_listened"]) for row in table("presence")} == {180}


@FORMS
def test_a_log_closes_the_gaps_of_a_two_way_link_and_is_dated_by_its_packets(
    db, table, arrive, model, tmp_path, form
):
    night = Night(tmp_path / "state", model, is_set=False)

    def send(sequence):
        payload = Sender(model.id, RATE, night.boot, sequence).pack([night.records[sequence]], 20_000 * RATE)
        return arrive(payload, DUSK + 20_000)

    assert sum(map(send, range(0, 180, 3))) == 60 and len(table("gaps")) == 59
    assert import_logs(db, night.forms(form), LATER)[0].gaps_closed == 59
    assert sum(map(send, range(180, 306))) == 0
    assert_holds(table, db, night, "pond")


@FORMS
@pytest.mark.parametrize("is_set", [True, False])
def test_what_came_by_lorawan_singly_or_in_a_count_is_not_doubled(db, table, model, tmp_path, form, is_set):
    """The node has another name at the network server. Some frames are lost, and the last come after the import."""
    night = Night(tmp_path / "state", model, is_set=is_set, radio=True)
    on_air(db, [frame for number, frame in enumerate(night.frames[:-6]) if number % 5 != 2])
    assert len(table("gaps")) == 9
    import_logs(db, night.forms(form), LATER)
    on_air(db, night.frames[-7:-4] + night.frames[-3:-1])
    assert import_logs(db, night.forms(form), LATER)[0].new == 0
    assert_holds(table, db, night, "north-pond", error_s=1.01)


def test_a_count_that_reaches_past_the_logs_end_keeps_its_rest(db, table, model, tmp_path):
    night = Night(tmp_path / "state", model, radio=True)
    on_air(db, night.frames[:-3])
    import_logs(db, [night.folder], LATER)
    first = next(call.start for call in night.calls[-16:] if call.label == 0)
    late = Sender(model.id, RATE, 9, 68).pack(
        [CallCount(first, 11_400_000, 14 + 30, 0)], 11_400_000, short=True
    )
    on_air(db, [(DUSK + 11_401, late)])
    assert [row["count"] for row in table() if not row["confidence"]] == ["30"]


def test_a_backlog_that_is_sent_after_the_card_was_pulled_is_not_doubled(db, table, model, tmp_path):
    night = Night(tmp_path / "state", model, radio=True, is_set=False)
    on_air(db, night.frames[:-3])
    import_logs(db, [night.folder], LATER)
    backlog = Sender(model.id, RATE, 9, 68).pack(
        [CallCount(0, 600_000, 14, 0)], 700_000, short=True, exact=False
    )
    on_air(db, [(DUSK + 90_000, backlog)])
    assert sum(int(row["count"]) for row in table()) == len(night.calls)


def test_frames_that_first_come_after_the_import_join_the_node_of_their_name(db, table, model, tmp_path):
    night = Night(tmp_path / "state", model, radio=True, name="north-pond")
    import_logs(db, [night.folder], LATER)
    on_air(db, night.frames[-3:-1])
    assert_holds(table, db, night, "north-pond")


@FORMS
def test_frames_that_first_come_after_the_import_join_the_node_of_their_device(
    db, table, model, tmp_path, form
):
    night = Night(tmp_path / "state", model, radio=True, device=DEVICE)
    import_logs(db, night.forms(form), LATER)
    assert_holds(table, db, night, "pond")
    on_air(db, night.frames[-3:-1])
    assert_holds(table, db, night, "north-pond")


def test_a_backlog_takes_the_place_of_logged_detections_that_have_no_date(db, table, model, tmp_path):
    """The node first joins after its log was imported, so that its clock was never set."""
    night = Night(tmp_path / "state", model, radio=True, is_set=False, device=DEVICE)
    collected = DUSK + HOURS * 3600
    import_logs(db, [night.folder], collected)
    sender = Sender(model.id, RATE, 9, 500)
    backlog = sender.pack([CallCount(0, 10_800_000, 200, 0)], 10_900_000, short=True)
    later = sender.pack([CallCount(12_000_000, 12_600_000, 7, 0)], 12_700_000, short=True)
    on_air(db, [(DUSK + 10_900, backlog), (DUSK + 12_700, later)])
    totals = {(row["night"], row["label"]): int(row["detections"]) for row in table("nights")}
    assert totals == {("2026-04-30", "peeper"): 207, ("", "peeper"): 52, ("", "toad"): 36}


@pytest.mark.parametrize("form", ["folder", "table"])
def test_two_nodes_of_one_name_are_told_apart_by_their_devices(db, table, model, tmp_path, form):
    (tmp_path / "a").mkdir()
    north = Night(tmp_path / "a" / "state", model, radio=True, device=DEVICE)
    south = Night(tmp_path / "state", model, device=OTHER_DEVICE)
    on_air(db, north.frames)
    import_logs(db, [*north.forms(form), *south.forms(form)], LATER)
    on_air(db, north.frames[-3:-1], OTHER_DEVICE, "south-pond")
    assert Counter(row["node"] for row in table()) == {"north-pond": 288, "south-pond": 288}


@pytest.mark.parametrize("form", ["folder", "table"])
def test_the_log_of_a_modem_that_never_answered_needs_the_devices_name(db, table, model, tmp_path, form):
    night = Night(tmp_path / "state", model, device="unknown")
    with pytest.raises(PondearError, match=r"modem of pond had not answered.*--node"):
        import_logs(db, night.forms(form), LATER)
    import_logs(db, night.forms(form), LATER, node="north-pond")
    on_air(db, Night(tmp_path / "sent", model, radio=True).frames[-3:-1])
    assert import_logs(db, night.forms(form), LATER)[0].new == 0
    assert_holds(table, db, night, "north-pond")


@pytest.mark.parametrize("frames_first", [True, False])
@pytest.mark.parametrize("first_modem", [DEVICE, "unknown", ""])
def test_a_backlog_that_a_node_of_0_2_0_sends_by_its_next_modem_is_not_doubled(
    db, table, model, tmp_path, first_modem, frames_first
):
    night = Night(tmp_path / "state", model, radio=True, device=first_modem)
    on_air(db, night.frames[:-3] if first_modem == DEVICE else [])
    clock = NodeClock(True)
    clock.second = HOURS * 3600
    with started(night.folder, clock, model) as outbox:
        outbox.send_as(OTHER_DEVICE)
        outbox.add(Health(clock.second * RATE, interval_s=600, listened_s=0))
    for step in ("frames", "log") if frames_first else ("log", "frames"):
        if step == "frames":
            on_air(db, night.frames[-3:-1], OTHER_DEVICE, "new-modem")
        else:
            import_logs(db, [night.folder], LATER)
    assert sum(int(row["count"]) for row in table()) == len(night.calls)
    assert sum(int(row["detections"]) for row in table("nights")) == len(night.calls)


@pytest.mark.parametrize("imports", ["all", "old; all", "short; all", "all; short", "all; old"])
@pytest.mark.parametrize("modems", [(DEVICE, OTHER_DEVICE), (OTHER_DEVICE, DEVICE)])
def test_a_run_with_no_date_and_two_modems_is_matched_with_the_last_ones_backlog(
    db, table, model, tmp_path, modems, imports
):
    """The log is copied before the swap, before the new modem has answered, and at the end."""
    Night(tmp_path / "all", model, is_set=False, device=modems[0])
    shutil.copytree(tmp_path / "all", tmp_path / "old")
    clock = NodeClock(False)
    with started(tmp_path / "all", clock, model) as outbox:
        outbox.send_as(modems[0])
        outbox.add(Health(0, interval_s=600, listened_s=0))
        outbox.write()
        shutil.copytree(tmp_path / "all", tmp_path / "short")
        outbox.send_as(modems[1])
        for second in range(30):
            outbox.add(DetectedEvent(second * RATE, second * RATE + 500, 0, 0.9))
    for modem, peepers in zip(modems, (200, 30), strict=True):
        backlog = [CallCount(0, 600_000, peepers, 0)]
        frame = Sender(model.id, RATE, 9).pack(backlog, 700_000, short=True, exact=False)
        on_air(db, [(DUSK + 90_000, frame)], modem, modem)
    for name in imports.split("; "):
        import_logs(db, [tmp_path / name], LATER)
    assert sum(int(row["count"]) for row in table()) == 288 + 30


def test_a_modem_that_only_a_part_of_the_log_had_named_keeps_its_earlier_run(db, table, model, tmp_path):
    night = Night(tmp_path / "all", model, device=DEVICE)
    earlier = [file.name for file in night.folder.glob("*.log")]
    with started(night.folder, NodeClock(True), model) as outbox:
        outbox.send_as(DEVICE)
        outbox.add(Health(0, interval_s=600, listened_s=0))
        outbox.write()
        shutil.copytree(night.folder, tmp_path / "part", ignore=shutil.ignore_patterns(*earlier))
        outbox.send_as(OTHER_DEVICE)
        outbox.add(Health(RATE, interval_s=600, listened_s=0))
    for name in ("part", "all"):
        import_logs(db, [tmp_path / name], LATER)
    assert [row["node"] for row in table()] == ["pond"] * 288


def test_an_older_copy_may_come_with_the_log_that_joins_a_node_to_its_modem(db, table, model, tmp_path):
    on_air(db, Night(tmp_path / "sent", model, radio=True).frames[2:3])
    Night(tmp_path / "card", model)
    shutil.copytree(tmp_path / "card", tmp_path / "first visit")
    import_logs(db, [tmp_path / "first visit"], LATER)
    Night(tmp_path / "card", model, device=DEVICE)
    import_logs(db, [tmp_path / "first visit", tmp_path / "card"], LATER)
    assert Counter(row["node"] for row in table()) == {"north-pond": 2 * 288}
    assert sum(int(row["detections"]) for row in table("nights")) == len(table())


def test_a_modem_that_comes_from_another_node_keeps_what_it_sent_there(db, table, model, tmp_path):
    there = Night(tmp_path / "there", model, radio=True)
    on_air(db, there.frames, OTHER_DEVICE, "south-pond")
    night, clock = Night(tmp_path / "state", model, device=DEVICE), NodeClock(True)
    clock.second = 86_400
    with started(night.folder, clock, model) as outbox:
        outbox.send_as(OTHER_DEVICE)
        outbox.add(Health(clock.second * RATE, interval_s=600, listened_s=0))
    import_logs(db, [night.folder], LATER)
    assert sum(int(row["count"]) for row in table()) == 2 * len(night.calls)


@pytest.mark.parametrize(
    "imports", ["original; clone", "clone original", "clone; original", "clone; original; clone; original"]
)
def test_a_run_that_only_a_clone_still_has_is_corrected_by_the_originals_frames(
    db, table, model, tmp_path, imports
):
    """The node's trusted clock is an hour ahead. It sends the night after a restart, and then deletes its file."""
    night = Night(tmp_path / "clone", model, device=DEVICE, ahead_s=3600)
    frames, clock = Night(tmp_path / "sent", model, radio=True).frames[-3:-1], NodeClock(True, 3600)
    clock.second = clock.origin = HOURS * 3600
    with started(tmp_path / "original", clock, model) as outbox:
        outbox.send_as(DEVICE)
        outbox.commit(None, frames[0][1])
        outbox.add(Health(10 * RATE, interval_s=600, listened_s=0))
    on_air(db, frames)
    for names in imports.split(";"):
        import_logs(db, [tmp_path / name for name in names.split()], LATER)
    assert_holds(table, db, night, "north-pond", error_s=1.01)


def test_a_run_that_was_matched_at_the_wrong_times_is_matched_again(db, table, model, tmp_path):
    """All the night's frames have come, but the card has lost its list of them, and its clock is an hour ahead."""
    night = Night(tmp_path / "first", model, device=DEVICE, ahead_s=3600)
    on_air(db, Night(tmp_path / "sent", model, radio=True).frames)
    import_logs(db, [night.folder], LATER)
    clock = NodeClock(True, 3600)
    clock.second = clock.origin = 86_400
    frame = Sender(model.id, RATE, 10).pack([DetectedEvent(0, 500, 0, 0.9)], 1000, short=True)
    with started(tmp_path / "later", clock, model) as outbox:
        outbox.send_as(DEVICE)
        outbox.commit(None, frame)
        outbox.add(Health(10 * RATE, interval_s=600, listened_s=0))
    on_air(db, [(DUSK + 86_400, frame)])
    import_logs(db, [tmp_path / "later"], LATER)
    assert sum(int(row["count"]) for row in table()) == len(night.calls) + 1


def test_frames_that_are_caught_up_on_after_the_import_add_no_effort(db, table, model, tmp_path):
    night = Night(tmp_path / "state", model, radio=True, device=DEVICE)
    on_air(db, night.frames[30:])
    import_logs(db, [night.folder], LATER)
    on_air(db, night.frames[:30])
    assert len(table("heartbeats")) == 18
    assert sum(int(row["count"]) for row in table()) == len(night.calls)


def test_a_node_that_was_renamed_can_be_named(db, table, model, tmp_path):
    Night(tmp_path / "state", model, name="desk")
    Night(tmp_path / "state", model)
    import_logs(db, [tmp_path / "state"], LATER, node="north-pond")
    assert Counter(row["node"] for row in table()) == {"desk": 288, "north-pond": 288}


def without(path, *columns):
    rows = list(csv.DictReader(path.read_text().splitlines()))
    with path.open("w") as file:
        writer = csv.DictWriter(
            file, [name for name in rows[0] if name not in columns], extrasaction="ignore"
        )
        writer.writeheader()
        writer.writerows(rows)
    return path


def test_the_tables_of_release_0_1_0_need_their_lorawan_nodes_name(db, table, model, tmp_path):
    night = Night(tmp_path / "state", model, radio=True)
    on_air(db, night.frames[::2])
    calls, beats = night.forms("two tables")
    logs = [
        without(calls, "frames"),
        without(beats, "frames", "start", "interval_s", "listened_s", "battery_mv"),
    ]
    db.execute("UPDATE heartbeats SET listened_s = NULL")
    with pytest.raises(PondearError, match="--node"):
        import_logs(db, logs, LATER)
    import_logs(db, logs, LATER, node="north-pond")
    assert [(row["node"], row["count"]) for row in table()] == [("north-pond", "1")] * len(night.calls)
    assert sum(map(sum, effort(db).values())) == pytest.approx(HOURS * 3600, abs=600)


def test_a_log_that_cannot_be_dated_adds_only_what_did_not_come_by_air(db, table, model, tmp_path):
    night = Night(tmp_path / "state", model, radio=True, is_set=False)
    on_air(db, night.frames[:27])
    db.execute("UPDATE heartbeats SET listened_s = NULL")
    with pytest.raises(PondearError, match="one of the LoRaWAN nodes north-pond"):
        import_logs(db, [without(night.csv(), "frames")], LATER)
    for _ in range(2):
        import_logs(db, [without(night.csv(), "frames")], LATER, node="North-Pond")
        totals = {
            kind: sum(int(row["count"]) for row in table() if row["time_is"] == kind)
            for kind in ("exact", "latest possible")
        }
        assert totals == {"exact": 144, "latest possible": 144}


def test_a_clock_that_was_never_set_is_named_and_not_believed(path, db, table, model, tmp_path, capsys):
    night = Night(tmp_path / "state", model, is_set=False)
    importing.import_logs(path, [night.csv()])
    output, said = capsys.readouterr()
    assert output == "pond: 288 new of 288 detections, 0 heartbeats; 0 gaps closed, 0 left\n"
    assert "288 detections belong to no night" in said and "node log --all" in said
    assert {row["night"] for row in table()} == {""}
    importing.import_logs(path, [night.folder], trust_clock=True)
    assert [row["night"] for row in table()] == ["2026-03-03"] * 288


@pytest.mark.parametrize("form", ["folder", "table"])
def test_a_log_brings_the_labels_of_a_model_that_the_gateway_does_not_know(
    path, table, make_model, tmp_path, form
):
    night = Night(tmp_path / "state", make_model(("=rã", "sapo"), seed=5))
    for _ in range(2):
        importing.import_logs(path, night.forms(form), timezone="UTC")
    assert {row["label"]: row["detections"] for row in table("nights")} == {"'=rã": "252", "sapo": "36"}


@pytest.mark.parametrize("form", ["folder", "table"])
def test_a_later_model_that_spells_a_species_otherwise_adds_to_it(
    db, table, model, make_model, tmp_path, form
):
    import_logs(db, [Night(tmp_path / "old", model).folder], LATER)
    import_logs(db, Night(tmp_path / "new", make_model(("Peeper", "TOAD"), seed=5)).forms(form), LATER)
    assert {row["label"]: row["detections"] for row in table("nights")} == {"peeper": "504", "toad": "72"}
    assert len(table(species="Toad")) == 72


def test_a_table_as_a_spreadsheet_saves_it_gives_the_same(db, table, model, tmp_path):
    night, text = Night(tmp_path / "state", model), io.StringIO()
    header, *rows = csv.reader(night.csv(both=True).read_text().splitlines())
    commas = [
        [cell.replace(".", ",") if cell.replace(".", "").isdigit() else cell for cell in row] for row in rows
    ]
    csv.writer(text, delimiter=";").writerows(
        [["North pond, April"], [], map(str.upper, header), *commas[::-1], []]
    )
    (tmp_path / "saved.csv").write_text(text.getvalue(), encoding="utf-8-sig")
    import_logs(db, [tmp_path / "saved.csv"], LATER)
    assert_holds(table, db, night, "pond")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("{boot}", "1.83E+09", "line 2: boot is '1.83E"),
        (",yes,", ",maybe,", "time_certain is 'maybe'"),
        ("2026-05-01T01", "01/05/26 01", "time is '01/05/26"),
        (",toad,", ",newt,", "no label 'newt'"),
        (",pond,", ",=pond(),", "node is"),
        (",pond,{boot},7,", ",POND,{boot},7,", "line 9: this boot was pond's"),
        ("sequence", "number", 'no column "sequence"'),
    ],
)
def test_a_table_that_was_altered_is_refused_and_changes_nothing(db, model, tmp_path, old, new, message):
    night = Night(tmp_path / "state", model)
    log = night.csv()
    log.write_text(log.read_text().replace(*(text.format(boot=night.boot) for text in (old, new))))
    with pytest.raises(PondearError, match=message):
        import_logs(db, [night.folder, log] if "newt" not in new else [log], LATER)
    assert not db.execute("SELECT * FROM nodes").fetchall()


def test_a_folder_of_several_cards_and_a_queue_of_format_1(db, table, model, tmp_path):
    Night(tmp_path / "cards" / "a" / "pondear", model, name="east")
    shutil.copytree(STORED / "queue-1", tmp_path / "cards" / "b")
    (tmp_path / "cards" / "b" / "clips.csv").write_text("file,label\n")
    with pytest.raises(PondearError, match="one at a time"):
        import_logs(db, [tmp_path / "cards"], LATER, node="west")
    found = import_logs(db, [tmp_path / "cards"], LATER)
    assert sorted(result[:5] for result in found) == [("east", 288, 288, 18, 0), ("north-pond", 4, 4, 2, 1)]
    assert sorted(row["label"] for row in table(node="north-pond")) == ["peeper", "peeper", "rã", "toad"]

import random
import re
import zlib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pondear.node_runtime.model.binding import library
from pondear.node_runtime.wire import packets
from pondear.node_runtime.wire.frames import FrameReader, SerialFrame, encode_frame
from pondear.node_runtime.wire.packets import Ack, Detection, Flag, Heartbeat, PacketError, decode
from pondear.node_runtime.wire.sender import CallCount, DetectedEvent, Health, Sender

ROOT = Path(__file__).parents[3]
MODEL = "a1b2c3d4e5f60718"
RATE = 16000
DAY = 86400 * RATE
CALL = DetectedEvent(8 * RATE, 136_000, 2, 0.8)


def sender(boot=0xC0FFEE, sequence=7):
    return Sender(MODEL, RATE, boot, sequence)


def seeded(examples):
    """Runs a test with many seeds. For tests as cheap as these, Hypothesis takes ten times as long as the test."""

    def decorate(test):
        def run():
            for seed in range(examples):
                test(random.Random(seed))

        return run

    return decorate


def test_the_examples_in_the_specification_are_what_the_encoder_writes():
    full, short = map(bytes.fromhex, (e.replace(" ", "") for e in re.findall(r"Example: `(.*?)`", spec())))
    assert sender().pack([CALL], 10 * RATE) == full
    assert sender().pack([CALL], 10 * RATE, short=True) == short
    assert decode(full) == ("a1b2c3d4", 0xC0FFEE, 7, (Detection(2, 2, 0.8, 0.5),), True, 10, None)
    assert decode(short) == ("a1b2c", 0xEE, 7, (Detection(2, 2, 0.8, None),), True, None, None)


def spec():
    return (ROOT / "docs/formats.md").read_text()


def test_c_and_python_agree_on_their_constants():
    header = (ROOT / "node_runtime/core/link/packet.h").read_text()
    in_c = {name: int(value) for name, value in re.findall(r"PONDEAR_(\w+) = (\d+)", header)}
    assert all(in_c[name] == flag for name, flag in Flag.__members__.items())
    shared = in_c.keys() & vars(packets).keys()
    assert len(shared) == 5
    assert all(in_c[name] == getattr(packets, name) for name in shared)


@pytest.mark.parametrize(
    "record", [CALL, Health(5), Health(5, battery_mv=3000, listened_s=60), CallCount(0, 9, 4095, 249)]
)
def test_every_kind_fits_the_slowest_data_rate(record):
    assert len(sender().pack([record], DAY, short=True)) == 11


calls = st.builds(
    lambda start, length, label, confidence: DetectedEvent(start, start + length, label, confidence / 255),
    *(st.integers(0, most) for most in (100 * DAY, 60 * RATE, 249, 255)),
)


@given(st.lists(calls, min_size=1, max_size=40), st.integers(0, 2**32 - 1), st.integers(0, 2**31))
def test_detections_come_back_in_both_forms(heard, boot, sequence):
    now = 101 * DAY + 17
    full = decode(sender(boot, sequence).pack(heard, now, epoch=1.8e9))
    short = decode(sender(boot, sequence).pack(heard, now, short=True))
    assert (full.boot, full.sequence, full.epoch) == (boot, sequence, 1.8e9)
    assert (short.boot, short.sequence) == (boot % 256, sequence % 4096)
    assert full.records == tuple(((now - h.start) / RATE, *h[2:], (h.end - h.start) / RATE) for h in heard)
    assert short.records == tuple(((now - h.start) // RATE, *h[2:], None) for h in heard)


def test_numbers_run_on_across_packets_and_kinds():
    node = sender(sequence=0)
    batches = [CALL] * 3, [Health(0)], [CALL]
    assert [decode(node.pack(batch, DAY)).sequence for batch in batches] == [0, 3, 4]


def test_a_heartbeat_of_format_1_is_exact_in_full_and_rounded_up_in_short():
    health = Health(RATE, 1, 300, 0, 100_000, 16, 600, Flag.SILENT | Flag.DISK_FULL, 63)
    flags = Flag(0x22)
    assert decode(sender().pack([health], 3 * RATE)).records == (
        Heartbeat(2, flags, -63, 1, 300, 0, 100_000, 16, 600),
    )
    assert decode(sender().pack([health], 0, short=True)).records == (
        Heartbeat(0, flags, -63, 1, 511, 0, 32767, 31, 1023),
    )
    assert decode(sender().pack([Health(0)], 0)).records[0].noise_floor is None
    assert flags.names() == ["silent", "disk_full"]


figure = st.integers(0, 20_000)


@settings(max_examples=300)
@given(
    st.builds(
        Health,
        st.just(0),
        *[figure] * 6,
        st.integers(0, 63),
        st.integers(15, 102),
        st.integers(1020, 16_000),
        st.integers(0, 40) | st.integers(0, 490_000),
    )
)
def test_format_2_is_exact_in_full_and_within_its_stated_steps_in_short(health):
    (full,), (short,) = (decode(sender().pack([health], 0, short=form)).records for form in (False, True))
    assert full == (0, health.flags, -health.floor_db, *health[1:7], health.battery_mv, health.listened_s)
    assert short.flags == health.flags and abs(short.noise_floor - full.noise_floor) <= 1
    assert short[3:8] == tuple(max(n for n in (0, 1, 100, 10_000) if n <= true) for true in full[3:8])
    assert health.interval_s <= short.interval_s <= max(255, 2 * health.interval_s)
    assert abs(short.battery_mv - health.battery_mv) <= (10 if health.battery_mv <= 5000 else 100)
    assert 0 <= health.listened_s - short.listened_s <= health.listened_s // 17
    assert short.listened_s == library().pondear_short_listened_s(health.listened_s)


@pytest.mark.parametrize("short", [False, True])
def test_what_is_unknown_stays_unknown_and_is_not_zero(short):
    def read(**figures):
        return decode(sender().pack([Health(0, **figures)], 0, short=short)).records[0]

    assert read()[-2:] == (None, None)
    assert read(listened_s=0)[-2:] == (None, 0)
    assert read(battery_mv=3000)[-2:] == (3000, None)
    assert read(listened_s=0, flags=Flag.NO_MODEL)[1:3] == (Flag.NO_MODEL, None)


@settings(max_examples=300)
@given(st.integers(0, 24 * DAY), st.integers(0, 24 * DAY), st.integers(1, 4095), st.integers(0, 16))
def test_a_count_is_exact_and_its_interval_covers_its_detections(length, wait, detections, scale):
    length, wait = length >> scale, wait >> scale
    packet = decode(sender().pack([CallCount(5, 5 + length, detections, 9)], 5 + length + wait, short=True))
    (count,) = packet.records
    slack = max(16, count.age / 63)
    assert (count.label, count.detections, packet.exact) == (9, detections, True)
    assert 0 <= count.age - (length + wait) / RATE <= slack
    assert 0 <= wait / RATE - (count.age - count.duration) <= slack


@pytest.mark.parametrize("record", [CALL, CallCount(0, 1, 1, 0)])
def test_an_age_too_great_for_the_short_form_is_flagged(record):
    packet = decode(sender().pack([record], 200 * DAY, short=True))
    assert not packet.exact
    assert 48 * 86400 < packet.records[0].age < 200 * 86400


def test_dating_prefers_the_age_then_an_epoch_and_otherwise_admits_doubt():
    def sent(boot_epoch=None, **how):
        return decode(sender().pack([CALL], 10 * RATE, **how)).sent_at(5000, boot_epoch)

    assert sent(epoch=1000) == (5000, True)
    assert sent(exact=False, epoch=1000) == (1010, True)
    assert sent(exact=False, boot_epoch=2000) == (2010, True)
    assert sent(exact=False) == (5000, False)


def test_an_acknowledgement_names_the_records_and_is_no_packet():
    packet = sender().pack([CALL] * 3, DAY)
    answer = packets.acknowledge(decode(packet))
    assert answer.hex() == "1200c0ffee000000070003"
    assert packets.decode_ack(answer) == Ack(0xC0FFEE, 7, 3)
    for read, data in (decode, answer), (packets.decode_ack, sender().pack([CALL], DAY, short=True)):
        with pytest.raises(PacketError):
            read(data)


def test_a_newer_format_is_refused_by_name():
    with pytest.raises(PacketError, match=r"format 3.*upgrade"):
        decode(b"\x34" + bytes(10))


@seeded(1000)
def test_damaged_packets_are_refused_or_read_as_sane_records(rng):
    records, short = rng.choice(
        [
            ([CALL] * 2, False),
            ([Health(1, listened_s=1)], False),
            ([CALL], True),
            ([CallCount(0, 9, 1, 1)], True),
        ]
    )
    data = bytearray(sender().pack(records, DAY, short=short))
    for _ in range(rng.randint(0, 8)):
        data[rng.randrange(len(data))] = rng.choice([0, 255, rng.randrange(256)])
    if rng.random() < 0.5:
        data = data[: rng.randint(0, 60)] + rng.randbytes(rng.randint(0, 11))
    try:
        packet = decode(bytes(data))
    except PacketError:
        return
    assert packet.records
    assert all(record.age >= 0 for record in packet.records)
    assert packets.decode_ack(packets.acknowledge(packet)).records == len(packet.records)


def test_the_checksum_is_zlibs():
    assert library().pondear_crc32(0, b"123456789", 9) & 0xFFFFFFFF == zlib.crc32(b"123456789")


def awkward(rng):
    alphabet = rng.choice([b"\xc0\xdb\xdc\xdd\x00a", range(256)])
    return bytes(rng.choices(alphabet, k=rng.randint(1, 20)))


@seeded(300)
def test_frames_are_found_among_noise_in_reads_of_any_size(rng):
    names, step = rng.choices(["", "pond-1", "x" * 32], k=rng.randint(0, 6)), rng.randint(1, 50)
    pieces = [(awkward(rng), SerialFrame(name, awkward(rng))) for name in names]
    line = b"".join(noise + encode_frame(*frame) for noise, frame in pieces)
    reader = FrameReader()
    found = [frame for at in range(0, len(line), step) for frame in reader.feed(line[at : at + step])]
    assert found == [frame for _, frame in pieces]


def test_no_flipped_bit_or_cut_passes_or_harms_the_next_frame():
    good = SerialFrame("pond", sender().pack([CALL], DAY))
    line = encode_frame(*good)
    flipped = [
        line[:at] + bytes([line[at] ^ 1 << bit]) + line[at + 1 :]
        for at in range(1, len(line))
        for bit in range(8)
    ]
    for bad in flipped + [line[:cut] for cut in range(2, len(line) - 1)]:
        reader = FrameReader()
        assert reader.feed(bad + line) == [good]
        assert reader.damaged


def test_a_line_without_delimiters_takes_bounded_memory_and_a_bad_name_is_dropped():
    reader = FrameReader()
    for _ in range(100):
        assert reader.feed(b"x" * 10_000) == []
    assert len(reader._rest) < 10_000
    assert reader.feed(encode_frame("=cmd/#", b"a") + encode_frame("ok", b"a")) == [("ok", b"a")]

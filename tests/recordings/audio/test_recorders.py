"""The layouts follow AudioMoth's firmware and app, QutEcoacoustics/emu's readers, and EBU Tech 3285."""

import struct
from datetime import datetime

import av
import numpy as np
import pytest

from pondear import api
from pondear.recordings.audio import reader
from pondear.recordings.audio.header import Header
from pondear.recordings.audio.recorders import NEVER_SET, NO_TIME, is_recorder_folder, origin
from pondear.recordings.results.analysis import analyse_files

MOTH = "Recorded at 04:30:00 02/05/2025 {} by AudioMoth 24A1B2C3D4E5F607 at medium gain."


def chunk(name, content):
    return name + struct.pack("<I", len(content)) + content + bytes(len(content) % 2)


def wav(path, samples=bytes(200), comment=None, **chunks):
    """With a comment, the audio starts at byte 488, as an AudioMoth's does."""
    body = b"WAVE" + chunk(b"fmt ", struct.pack("<HHIIHH", 1, 1, 16000, 32000, 2, 16))
    if comment is not None:
        texts = chunk(b"ICMT", comment.encode().ljust(384, b"\0")) + chunk(b"IART", bytes(32))
        body += chunk(b"LIST", b"INFO" + texts)
    body += chunk(b"data", samples) + b"".join(chunk(name.encode(), data) for name, data in chunks.items())
    path.write_bytes(chunk(b"RIFF", body))
    return path


def wamd(tags):
    return b"".join(struct.pack("<HI", tag, len(text)) + text.encode() for tag, text in tags.items())


def bext(originator, stamp):
    return (bytes(256) + originator.ljust(64, b"\0") + stamp).ljust(602, b"\0")


def read_header(path):
    return reader.probe(path).header


def source(path):
    return origin(read_header(path), path.name)


def began(path):
    return (time := source(path).start) and time.isoformat()


@pytest.mark.parametrize(
    ("name", "comment", "expected"),
    [
        ("20250502_043000.WAV", None, "2025-05-02T04:30:00"),
        ("24A1B2C3D4E5F607_20250502_043000.WAV", None, "2025-05-02T04:30:00"),
        ("POND-3__0__20250502$043000.wav", None, "2025-05-02T04:30:00"),
        ("S4A01234_20250502_043000_000.wav", None, "2025-05-02T04:30:00"),
        ("5E0BE100.WAV", None, "2020-01-01T00:00:00+00:00"),
        ("a.wav", MOTH.format("(UTC)"), "2025-05-02T04:30:00+00:00"),
        ("a.wav", MOTH.format("(UTC-3:30)"), "2025-05-02T04:30:00-03:30"),
        ("20250502_043000.WAV", MOTH.format("(UTC+10)"), "2025-05-02T04:30:00+10:00"),
        ("a.wav", MOTH.format(""), "2025-05-02T04:30:00"),
        ("20250502_043000T.WAV", MOTH.format("(UTC)"), "2025-05-02T04:30:00+00:00"),
        ("043000T.WAV", MOTH.format("(UTC)"), "2025-05-02T04:30:00+00:00"),
        ("20250502_043100.WAV", "Split from 20250502_043000.WAV as file 2 of 5.", "2025-05-02T04:31:00"),
        (
            "20250502_043107_250.WAV",
            "Expanded from 043000T.WAV as file 2 of 5.",
            "2025-05-02T04:31:07.250000",
        ),
        ("20180226_040000_Bar29 [27.2819 90.1361].wav", None, "2018-02-26T04:00:00"),
        ("20180226_040000_+10.1213-075.0015.flac", None, "2018-02-26T04:00:00"),
        ("55063_2024-11-27_T16-47-33.wav", None, "2024-11-27T16:47:33"),
        ("20250502_043000_part2.wav", None, None),
        ("20250502_043000_0012.wav", None, None),
        ("0.91_1_20250502_043000_3.0s_6.0s.wav", None, None),
        ("0.91_20250502_043000_12.34s_0a1b2c3d.wav", None, None),
        ("20240815T211500+1000_Dam_17.flac", None, "2024-08-15T21:15:00+10:00"),
        (
            "S20240815T211500.25+0930_E20240815T221500.5+0930_-27.5+153.1.wav",
            None,
            "2024-08-15T21:15:00.250000+09:30",
        ),
        ("SwiftOne_20240815_211500_-0400.wav", None, "2024-08-15T21:15:00-04:00"),
        ("SwiftOne_20240815_211500(-0400).wav", None, "2024-08-15T21:15:00-04:00"),
        ("2024-08-15-birdnet-21:15:00.wav", None, "2024-08-15T21:15:00"),
        ("Wood_Frog-91-2024-08-15-birdnet-RTSP_2-21_15_00.mp3", None, "2024-08-15T21:15:00"),
        ("pond 2024-08-15 21.15.00.wav", None, "2024-08-15T21:15:00"),
        ("2024_08_15_21h15m00s.wav", None, "2024-08-15T21:15:00"),
        ("REC20240815211500 (1).wav", None, "2024-08-15T21:15:00"),
        ("20240815-211500_north pond.wav", None, "2024-08-15T21:15:00"),
        ("20240815_211500_Zurich.wav", None, "2024-08-15T21:15:00"),
        ("G024_20240815_211500Z.flac", None, "2024-08-15T21:15:00+00:00"),
        ("bubo_bubo_80p_20240815T211500Z.wav", None, "2024-08-15T21:15:00"),
        ("bubo_bubo_100p_20240815T211500Z_86s.wav", None, "2024-08-15T21:15:00"),
        ("0.83_pond_20240815T211500Z.wav", None, "2024-08-15T21:15:00+00:00"),
        ("20240815_0001.wav", None, None),
        ("20251302_043000.wav", None, None),
        ("19700101_000100.WAV", None, None),
        ("5e0be100.wav", None, None),
        ("60123456.WAV", None, None),
    ],
)
def test_names_and_comments(tmp_path, name, comment, expected):
    assert began(wav(tmp_path / name, comment=comment)) == expected


@pytest.mark.parametrize(
    ("stamp", "expected"),
    [
        ("2025-05-02T04:30:00.25+05:30", "2025-05-02T04:30:00.250000+05:30"),
        ("2025-05-02 04:30:00-4:00", "2025-05-02T04:30:00-04:00"),
        ("2025-05-02T04:30:00Z", "2025-05-02T04:30:00+00:00"),
        ("2025-05-02T04:30:00", "2025-05-02T04:30:00"),
    ],
)
def test_guano_outranks_the_name(tmp_path, stamp, expected):
    guano = f"GUANO|Version: 1.0\nTimestamp: {stamp}\n".encode()
    assert began(wav(tmp_path / "20200101_000000.wav", guan=guano)) == expected


@pytest.mark.parametrize("name", ["19700101_000100.WAV", "S4A_20000103_210000.wav"])
def test_a_clock_that_was_never_set_is_named(name):
    found = origin(Header(), name)
    assert (found.start, found.problem, found.unset.month) == (None, NEVER_SET, 1)
    assert origin(Header(found.unset), "20260412_213000.wav").start == datetime(2026, 4, 12, 21, 30)
    assert origin(Header(), "pond.wav").problem == NO_TIME


def test_a_name_that_disagrees_with_its_header_is_reported(tmp_path, make_model):
    path = wav(tmp_path / "20260502_043000.WAV", comment=MOTH.format("(UTC)"))
    assert (source(path).start.year, source(path).named) == (2025, datetime(2026, 5, 2, 4, 30))
    with pytest.warns(UserWarning, match="header says 2025-05-02 04:30:00 and its name 2026-05-02"):
        api.classify(make_model(), path)
    for name in ("20250502_043002.WAV", "20250502T143000+1000.WAV"):
        assert origin(read_header(path), name).named is None


def test_a_song_meter_with_only_wamd(tmp_path):
    tags = {
        0: "\1\0",
        1: "SM4",
        2: "S4A04894",
        5: "2026-04-12 15:00:00.500+00:00",
        0xFFFF: "\0",
        16: "\5" * 99,
    }
    tags |= {20: "WGS84,20.22028,S,150.65228,W", 21: "-1.25C"}
    header = read_header(wav(tmp_path / "MILL_20260412_150000.wav", wamd=wamd(tags)))
    start = datetime.fromisoformat("2026-04-12T15:00:00.5Z")
    assert header == Header(start, "Wildlife Acoustics", "SM4", "S4A04894", -1.25, -20.22028, -150.65228)
    assert Header.from_json(header.to_json()) == header


def test_a_song_meter_with_guano(tmp_path):
    guano = b"Make:Wildlife Acoustics, Inc.\nModel:Song Meter Mini\nSerial:SMA00646\nTemperature Int:0\n"
    guano += b"Timestamp:2020-10-17 13:05:00\nLoc Position:0.0 0.0\n"
    other = wamd({5: "2020-10-17 13:05:00+1:00", 6: ",54.7,N,1.5,W,12"})
    header = read_header(wav(tmp_path / "a.wav", guan=guano, wamd=other))
    start = datetime.fromisoformat("2020-10-17T13:05+01:00")
    assert header == Header(start, "Wildlife Acoustics", "Song Meter Mini", "SMA00646", 0, 54.7, -1.5)


def test_frontier_labs(tmp_path):
    tags = {"RecordingStart": "2021-06-17T08:00:02+1000", "SensorUid": "00000243"}
    with av.open(tmp_path / "a.flac", "w") as file:
        file.metadata.update(tags | {"SensorLocation": "[-18.2656+144.5564]"})
        stream = file.add_stream("flac", rate=16000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 1600), np.int16), "s16", "mono")
        frame.rate = 16000
        file.mux([*stream.encode(frame), *stream.encode(None)])
    start = datetime.fromisoformat("2021-06-17T08:00:02+10:00")
    assert read_header(tmp_path / "a.flac") == Header(
        start, "Frontier Labs", "", "00000243", None, -18.2656, 144.5564
    )
    for name in (
        "20210617T080000+1000_Rec2_-18.2656+144.5564.wav",
        "20210617_080000_Dawn [-18.2656 144.5564].wav",
    ):
        found = origin(Header(), name)
        assert (found.start.hour, found.latitude, found.longitude) == (8, -18.2656, 144.5564)


@pytest.mark.parametrize(
    ("name", "originator", "expected"),
    [
        ("260412_213000.WAV", b"ZOOM F3", "2026-04-12T21:30:00"),
        ("20260410_200000.WAV", b"Some editor", "2026-04-10T20:00:00"),
        ("exported.wav", b"REAPER", None),
    ],
)
def test_broadcast_wav(tmp_path, name, originator, expected):
    assert began(wav(tmp_path / name, bext=bext(originator, b"2026:04:1221-30-00"))) == expected


@pytest.mark.parametrize("name", ["20250502_043000T.WAV", "renamed.wav"])
def test_a_triggered_recording_is_expanded(tmp_path, calls, make_model, name):
    def marker(blocks):
        return np.array([1 if blocks >> bit & 1 else -1 for bit in range(32)] + [0] * 224, "<i2")

    lead, sound = np.zeros(12, "<i2"), (calls(2.048) * 32767).astype("<i2")
    comment = MOTH.format("(UTC)") + " Amplitude threshold was 4%."
    squeezed = np.concatenate([lead, marker(640), sound, marker(1280), sound, marker(64)])
    whole = np.concatenate(
        [lead, np.zeros(640 * 256), sound, np.zeros(1280 * 256), sound, np.zeros(64 * 256)]
    )
    path = wav(tmp_path / name, squeezed.tobytes(), comment)
    assert np.array_equal(reader.read(path, 16000), whole)
    assert np.array_equal(reader.read(path, 16000, start=11, end=33), whole[11 * 16000 : 33 * 16000])
    (result,) = analyse_files(make_model().front_end, [str(path)])
    assert (result.seconds, result.silences, result.notes) == (len(whole) / 16000, (), ())
    assert reader.probe(path).seconds == result.seconds and len(result.events.spans) >= 2


def test_folders_that_recorders_make():
    swift, frontier = "MILL_20260412_213000_-0400.wav", "20260412T213000+1000_Dawn_-18.26+144.55.flac"
    assert all(map(is_recorder_folder, ("Data", "DATA2", "Data_AC", "20260412", "SwiftOne_000", "FOLDER01")))
    assert is_recorder_folder("MILL_2026-04-12", swift) and is_recorder_folder("20260412_Dawn", frontier)
    for name in ("mill", "Pond 12", "pond_001", "20260412_mill", "2026", "Data pond"):
        assert not is_recorder_folder(name, swift) and not is_recorder_folder(name, frontier)


def test_real_recorders(data):
    moth = data / "formats/AudiomothNoBatCalls.WAV"
    assert began(moth) == "2024-09-03T19:31:30+01:00"
    assert (read_header(moth).serial, read_header(moth).temperature) == ("24E144055E080032", 18.7)
    assert began(data / "formats/metadata.wav") == "2020-04-04T10:25:00+00:00"
    assert began(data / "formats/audiomoth_gps.wav") == "2024-05-28T10:00:00+00:00"
    assert began(data / "formats/A101_3.WAV") == "2018-12-31T12:40:06"
    assert began(data / "formats/bwf.wav") is None

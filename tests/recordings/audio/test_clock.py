import struct
from pathlib import Path

import pytest

from pondear.recordings.audio import reader
from pondear.recordings.audio.clock import UNSET_CLOCK, start_time

MOTH = "Recorded at 04:30:00 02/05/2025 {} by AudioMoth 24A1B2C3D4E5F607 at medium gain."


def began(path):
    time = start_time(Path(path), reader.probe(path), [])
    return time and time.isoformat()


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
        ("20250502_043000T.WAV", MOTH.format("(UTC)"), None),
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
def test_names_and_comments(tmp_path, save, name, comment, expected):
    assert began(save(tmp_path / name, [0.0] * 100, comment=comment)) == expected


@pytest.mark.parametrize(
    ("stamp", "expected"),
    [
        ("2025-05-02T04:30:00.25+05:30", "2025-05-02T04:30:00.250000+05:30"),
        ("2025-05-02 04:30:00-4:00", "2025-05-02T04:30:00-04:00"),
        ("2025-05-02T04:30:00Z", "2025-05-02T04:30:00+00:00"),
        ("2025-05-02T04:30:00", "2025-05-02T04:30:00"),
    ],
)
def test_guano_outranks_the_name(tmp_path, save, stamp, expected):
    path, text = (
        save(tmp_path / "20200101_000000.wav", [0.0] * 100),
        f"GUANO|Version: 1.0\nTimestamp: {stamp}\n",
    )
    path.write_bytes(path.read_bytes() + b"guan" + struct.pack("<I", len(text)) + text.encode())
    assert began(path) == expected


@pytest.mark.parametrize("name", ["19700101_000100.WAV", "S4A_20000103_210000.wav"])
def test_a_clock_that_was_never_set_is_named(tmp_path, save, name):
    path, notes = save(tmp_path / name, [0.0] * 100), []
    assert (start_time(path, reader.probe(path), notes), notes) == (None, [UNSET_CLOCK])


def test_real_recorders(data):
    assert began(data / "formats/AudiomothNoBatCalls.WAV") == "2024-09-03T19:31:30+01:00"
    assert began(data / "formats/metadata.wav") == "2020-04-04T10:25:00+00:00"
    assert began(data / "formats/audiomoth_gps.wav") == "2024-05-28T10:00:00+00:00"
    assert began(data / "formats/bwf.wav") is None

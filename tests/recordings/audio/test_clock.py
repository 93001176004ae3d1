import struct
from pathlib import Path

import pytest

from pondear.recordings.audio import reader
from pondear.recordings.audio.clock import start_time

MOTH = "Recorded at 04:30:00 02/05/2025 {} by AudioMoth 24A1B2C3D4E5F607 at medium gain."


def began(path):
    time = start_time(Path(path), reader.probe(path).comment, [])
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


def test_real_recorders(data):
    assert began(data / "formats/AudiomothNoBatCalls.WAV") == "2024-09-03T19:31:30+01:00"
    assert began(data / "formats/metadata.wav") == "2020-04-04T10:25:00+00:00"
    assert began(data / "formats/audiomoth_gps.wav") == "2024-05-28T10:00:00+00:00"
    assert began(data / "formats/bwf.wav") is None

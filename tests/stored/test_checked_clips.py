"""The names in a folder of checked clips are the only record of its verdicts."""

from pondear.gateway.review.checked import CheckedClips

STORED = [
    "toad/toad,0.97_north-pond_20260430T231005Z.wav",
    "-toad/toad,0.80_card_12.50s_1a2b3c4d.wav",
    "-toad/toad,a,b.wav",
    "frog%2C green/toad,a,b.wav",
    "-frog%2C green/frog%2C green,quiet.wav",
    "background/frog%2C green,quiet.wav",
]


def test_the_first_layout(tmp_path):
    for name in STORED:
        (tmp_path / "checked" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "checked" / name).touch()
    checked = CheckedClips(tmp_path)
    assert {clip: checked.heard(*clip) for clip in checked.clips()} == {
        ("toad", "0.97_north-pond_20260430T231005Z.wav"): "toad",
        ("toad", "0.80_card_12.50s_1a2b3c4d.wav"): "",
        ("toad", "a,b.wav"): "frog, green",
        ("frog, green", "quiet.wav"): "background",
    }

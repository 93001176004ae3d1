"""The readers, as the trainer uses them."""

import pytest

from pondear import api

QUICK = {"recipe": "thesis", "rate": 8000}  # no augmentation


@pytest.fixture
def pond(tmp_path, save, calls):
    """Two synthetic species, marked in two recordings of one site."""
    for seed, (name, hz) in enumerate({"low": 700, "high": 2000}.items()):
        save(tmp_path / f"pond/audio/{name}.wav", calls(6, hz=hz, seed=seed))
    rows = [
        f"audio/{name}.wav,{second}.5,{second}.8,{name} frog,pond"
        for name in ("low", "high")
        for second in range(6)
    ]
    (tmp_path / "pond/labels.csv").write_text("\n".join(["file,start,end,label,group", *rows]))
    return tmp_path / "pond"


def test_clips_moved_to_a_new_folder_teach_a_new_class(pond, tmp_path, save, calls):
    first = api.train(pond, **QUICK).with_thresholds({"low frog": 0, "high frog": 0})
    stranger = save(tmp_path / "card/a.wav", calls(8, hz=1200, seed=5))
    api.classify_archive(first, tmp_path / "card", tmp_path / "out.csv", clips=tmp_path / "clips")
    (tmp_path / "clips/newt").mkdir()
    for clip in list((tmp_path / "clips").glob("* frog/*.wav")):
        clip.rename(tmp_path / "clips/newt" / clip.name)
    second = api.train([pond, tmp_path / "clips"], **QUICK).with_thresholds({"newt": 0})
    assert sum(found.label == "newt" for found in api.classify(second, stranger)) >= 7

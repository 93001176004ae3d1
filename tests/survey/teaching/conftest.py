"""A small synthetic season. Its model knows three invented callers, and takes the fourth for one of them."""

import shutil
from contextlib import contextmanager
from functools import cache
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from pondear import api
from pondear.node_runtime.model.about import Credit, Species
from pondear.recordings.results.events import find_events
from pondear.train import demo_pond
from pondear.train.features import background, corpus, settings, stored
from pondear.train.features.examples import Examples, Source
from pondear.train.features.presets import PRESETS
from pondear.train.fit import fitting
from pondear.train.options import Options

KNOWN = "peeper", "triller", "boomer"
AT_SITES = {
    "marsh": ["peeper", "triller", None],
    "mill": ["rattler", "peeper", None],
}  # the boomer is at neither
NIGHTS = 6


@contextmanager
def quick_fitting():
    """Fewer nuisances and steps, which these plain callers do not need."""
    usual = fitting.schedule
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(corpus, "_NUISANCES", 50)
        # A cache of their own, so that these tests neither get nor leave another number of nuisances.
        patch.setattr(corpus, "_nuisance_features", cache(corpus._nuisance_features.__wrapped__))
        patch.setattr(
            fitting, "schedule", lambda *given: fitting.replace(usual(*given), steps=100, batch=128)
        )
        yield


@pytest.fixture(scope="module", autouse=True)
def quick_in_each_module():
    """A wider scope would last for the session, since the folders of tests are not packages."""
    with quick_fitting():
        yield


@pytest.fixture(scope="session")
def first_model():
    front_end, rng = PRESETS["chorus"].front_end(16000), np.random.default_rng(0)
    calls = [
        Examples.of(
            find_events(front_end, [demo_pond.pond_call(name, rng)]).features,
            np.arange(4) == place,
            Source.REHEARSED,
        )
        for place, name in [*enumerate(KNOWN)] * 12
    ]
    with quick_fitting():
        base = stored.without_recordings((*KNOWN, "background"), settings.of_front_end(front_end))
        model = fitting.fit(base.with_examples(*calls), np.arange(0), Options()).model
    return model.with_about(
        species={"peeper": Species("Pseudacris inventa", ("Invented Peeper",))},
        credits=(Credit("A synthesiser", "CC0"),),
        licence="CC0 1.0",
    )


@pytest.fixture(scope="session")
def surveyed(tmp_path_factory, first_model):
    root, rng, truth = tmp_path_factory.mktemp("teaching"), np.random.default_rng(1), {}
    for (site, callers), night in product(AT_SITES.items(), range(NIGHTS)):
        (root / "cards" / site).mkdir(parents=True, exist_ok=True)
        for hour, name in enumerate(callers, 20):
            path = root / "cards" / site / f"202605{night + 10}_{hour}0000.wav"
            sound = (
                demo_pond.pond_call(name, rng, seconds=8) if name else background.nuisance(2, 16000, 8, rng)
            )
            soundfile.write(path, sound, 16000)
            truth[site, path.name] = [name] if name else []
    api.survey(first_model, root / "cards", root / "spring", timezone="UTC", jobs=1, report=lambda _: None)
    return root, truth


@pytest.fixture
def season(surveyed, tmp_path):
    """A copy of the survey in `folder`, and the `truth` of each clip."""
    root, truth = surveyed
    folder = shutil.copytree(root / "spring", tmp_path / "spring")
    return SimpleNamespace(folder=folder, truth=lambda clip: truth[clip.site, clip.file.name])

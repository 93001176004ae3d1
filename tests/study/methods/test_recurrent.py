import numpy as np
import pytest
import torch

from pondear.node_runtime.model.front_end import FrontEnd
from pondear.recordings.results.events import find_events
from pondear.study import frames
from pondear.study.methods.recurrent import WINDOW, FrameModel, gradient_by_distance, windows


def test_frames_follow_a_rising_tone_through_the_cores_own_events():
    time = np.arange(8000) / 16000
    sweep, rng = 8000 * np.sin(2 * np.pi * (500 * time + 4000 * time**2)), np.random.default_rng(0)
    samples = (np.r_[np.zeros(20000), sweep, np.zeros(20000), sweep] + rng.normal(0, 5, 56000)).astype(
        np.int16
    )
    front_end = FrontEnd()
    whole, pieces = (frames.listen(front_end, np.array_split(samples, count)) for count in (1, 37))
    assert whole.spans.tolist() == pieces.spans.tolist() == find_events(front_end, [samples]).spans.tolist()
    for run, same, (start, end) in zip(whole.features, pieces.features, whole.spans, strict=True):
        assert np.array_equal(run, same)
        assert run.shape == ((end - start - front_end.frame) // front_end.hop + 1, front_end.bands)
    loudest = whole.features[-1][2:-2].argmax(axis=1)
    assert (np.diff(loudest) >= 0).all()
    assert loudest[-1] - loudest[0] > 12


def test_a_window_never_reads_into_the_next_event():
    runs = frames.Runs.of([np.full((3, 2), 128, np.uint8), np.full((WINDOW + 5, 2), 192, np.uint8)], 2)
    values, real = windows(runs, np.array([0, 1]), np.array([0, WINDOW]))
    assert real.sum(1).tolist() == [3, 5]
    assert values[:, :6, 0].tolist() == [[1, 1, 1, -1, -1, -1], [2, 2, 2, 2, 2, -1]]


def test_the_gradient_of_a_network_that_halves_its_state_halves_with_each_frame():
    model = FrameModel(torch.nn.RNN(2, 3, batch_first=True, bias=False), 2)
    model.cell.weight_hh_l0.data = torch.eye(3) / 2
    curve = gradient_by_distance(
        model, torch.zeros(2, WINDOW, 2), torch.arange(WINDOW) < torch.tensor([[10], [20]])
    )
    assert curve == [(distance, pytest.approx(0.5**distance)) for distance in range(20)]

"""From scores to labels: the softmax, and classes that are judged each by itself."""

from ctypes import byref, c_size_t, c_void_p
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.binding import Stream, library

RATE = 16000
LABELS = ("a", "b", "c", "background")
SCORES = st.lists(st.integers(-16384, 16384) | st.integers(-600, 600), min_size=4, max_size=4)


def judged(model, *calls):
    stream = Stream(model)
    return [stream.judge_scores(np.array(scores, np.int16).tobytes(), at, at + 100) for scores, at in calls]


@pytest.mark.parametrize("scores", [(0, -256, -512), (-30, 0, -16384), (-900, -900, 0)])
def test_confidence_is_the_softmax(make_model, scores):
    (event,) = judged(make_model(), (scores, 0))
    expected = softmax(np.array(scores) / 256 * np.log(2))
    assert np.frombuffer(event.beliefs, np.uint16) / 32768 == pytest.approx(expected, abs=0.004)
    assert (event.label, event.confidence) == (expected.argmax(), pytest.approx(expected.max(), abs=0.006))


def test_a_bout_settles_a_doubtful_call_but_not_a_clear_or_a_late_one(make_model):
    model = make_model()
    model = replace(model, decision=replace(model.decision, stickiness=15))
    first, doubtful, clear = ((0, -2000, -2000), 0), (-200, 0, -2000), (-2000, 0, -2000)
    assert judged(model, first, (doubtful, RATE))[1].label == 0
    assert judged(model, first, (clear, RATE))[1].label == 1
    assert judged(model, first, (doubtful, 30 * RATE))[1].label == 1


def test_thresholds_decide_and_background_is_never_sent(make_model):
    model = make_model(("a", "b", "background")).with_thresholds({"A": 0.9})
    calls = [(0, -256, -2000), (0, -2000, -2000), (-256, 0, -2000), (-9000, -9000, 0)]
    assert [event.accepted for event in judged(model, *((call, 0) for call in calls))] == [
        False,
        True,
        True,
        False,
    ]


@pytest.fixture(scope="module")
def independent(make_model):
    model = make_model(LABELS)

    def make(**settings):
        usual = {"independent": True, "offsets": (0,) * 4, "thresholds": (0.5,) * 4}
        return replace(model, decision=replace(model.decision, **usual | settings))

    return make


def beliefs(event):
    return np.frombuffer(event.beliefs, np.uint16) / 32768


def sigmoid(scores):
    return pytest.approx(expit(np.array(scores) / 256 * np.log(2)), abs=0.002)


def calls(seconds=3):
    time = np.arange(seconds * RATE) / RATE
    noise = np.random.default_rng(0).normal(0, 30, len(time))
    return (noise + 3000 * np.sin(2 * np.pi * 2000 * time) * (time % 1 > 0.7)).astype(np.int16)


@given(SCORES, st.lists(st.integers(0, 255), min_size=4, max_size=4))
def test_each_class_that_reaches_its_threshold_is_accepted_likeliest_first(independent, scores, thresholds):
    stream = Stream(independent(thresholds=tuple(value / 255 for value in thresholds)))
    event = stream.judge_scores(np.array(scores, np.int16).tobytes(), 0, 100)
    assert beliefs(event) == sigmoid(scores)
    confidences, order = np.floor(255 * beliefs(event) + 0.5), np.argsort(-np.array(scores), kind="stable")
    expected = tuple(c for c in order if confidences[c] >= thresholds[c] and LABELS[c] != "background")
    assert stream.accepted == expected
    assert (event.label, event.accepted) == ((expected or order)[0], bool(expected))
    assert event.confidence == confidences[event.label] / 255


def test_a_score_is_the_logit_times_the_sharpness_plus_the_offset(independent):
    offsets = (-300, 0, 200, 900)
    for event in Stream(independent(sharpness=100, offsets=offsets)).push(calls()):
        assert beliefs(event) == sigmoid(np.frombuffer(event.logits, np.int8) / 16 * 100 + offsets)


def test_evidence_is_carried_up_to_a_cap_and_not_across_a_gap(independent):
    model = independent(carry=128, carry_cap=512)
    first, second, third = (4000, 100, -900, 0), (-400, -100, 300, 0), (0, 0, 0, 0)
    events = judged(model, (first, 0), (second, RATE // 2), (third, RATE), (second, 3 * RATE))
    assert beliefs(events[0]) == sigmoid(first)
    assert beliefs(events[1]) == sigmoid((-144, 0, -300, 0))
    assert beliefs(events[2]) == sigmoid((-72, 0, -150, 0))
    assert beliefs(events[3]) == sigmoid(second)


@pytest.mark.parametrize("block", [1, 256, 100_000])
def test_a_stream_gives_an_event_for_each_label(independent, block):
    stream, sound = Stream(independent(thresholds=(0.0,) * 4, sharpness=50)), calls()
    events = [event for at in range(0, len(sound), block) for event in stream.push(sound[at : at + block])]
    last = stream.flush()
    assert len(events) == 9 and len(last) == 3
    for same in (events[:3], events[3:6], events[6:], last):
        assert sorted(event.label for event in same) == [0, 1, 2]
        assert len({event._replace(label=0, confidence=0) for event in same}) == 1
        assert same[0].confidence >= same[1].confidence >= same[2].confidence


def test_a_program_that_stops_pushing_when_its_block_is_used_up_gets_every_label(independent):
    model, sound, heard = independent(thresholds=(0.0,) * 4), calls(), []
    stream = Stream(model)
    for at in range(0, len(sound), 256):  # every event closes on a block's last sample
        samples, count = c_void_p(sound[at:].ctypes.data), c_size_t(len(sound[at : at + 256]))
        while count.value:
            if library().pondear_push(byref(stream.node), byref(samples), byref(count)):
                heard.append((stream.node.event.start, stream.node.event.label))
    assert heard == [(event.start, event.label) for event in Stream(model).push(sound)]


@pytest.mark.parametrize("offset", [0, -700])
@pytest.mark.parametrize("share", [0.001, 0.1, 1])
def test_near_blank_audio_gets_no_label_from_a_model_that_accepts_all(make_model, independent, share, offset):
    random = np.random.default_rng(0)
    flicker = random.normal(0, 1, 5 * RATE).round() * (random.random(5 * RATE) < share) + offset
    faint_call = 16 * np.sin(np.arange(RATE) / 10) + offset  # -66 dBFS, at 250 Hz
    for model in (make_model(), independent(thresholds=(0.0,) * 4)):
        for sound, accepted in ((flicker, False), (faint_call, True)):
            stream = Stream(model)
            assert {event.accepted for event in stream.push(sound.astype(np.int16)) + stream.flush()} == {
                accepted
            }


@pytest.mark.parametrize(
    "settings", [{"offsets": (0,)}, {"carry": 256}, {"activity": 9}, {"independent": False}]
)
def test_settings_that_do_not_fit_are_refused(independent, settings):
    with pytest.raises(PondearError, match="do not fit"):
        independent(**settings)

"""Models that a release has stored open for good: version 2 of the file, and version 1 of the binary form.

Never write these files again. A later format gets files of its own.
"""

import ctypes
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path

import numpy as np

from pondear.node_runtime.model import structs
from pondear.node_runtime.model.binding import Stream, library
from pondear.node_runtime.model.file import load_model

HERE = Path(__file__).parent
TIME = np.arange(48000)
SOUND = ((TIME * TIME // 7 % 251 - 125) * (1 + 40 * (TIME // 4000 % 4 == 2))).astype(np.int16)
# Start, end, label, confidence and acceptance.
HEARD = [
    (0, 4224, 1, 165, True),
    (0, 4224, 0, 145, True),
    (7808, 13056, 1, 169, True),
    (7808, 13056, 0, 140, True),
    (23808, 29312, 1, 165, True),
    (23808, 29312, 2, 161, True),
]


def test_a_version_2_model_keeps_its_id_and_its_integers():
    model = load_model(HERE / "model-2.pondear")
    events = Stream(model).push(SOUND)
    assert model.id == "0e23e6c0c8701d08"
    assert [(*event[:3], round(255 * event.confidence), event.accepted) for event in events] == HEARD


def test_a_version_1_binary_model_runs_in_place():
    stored, arena = np.fromfile(HERE / "binary-model-1.bin", np.uint8), (ctypes.c_uint32 * 1024)()
    core, model, node = library(), structs.ModelConfig(), structs.NodeState()
    assert (
        core.pondear_load(byref(model), c_void_p(stored.ctypes.data), c_size_t(len(stored)), c_size_t(1024))
        == 0
    )
    core.pondear_init(byref(node), byref(model), arena)
    samples, count, event, heard = c_void_p(SOUND.ctypes.data), c_size_t(len(SOUND)), node.event, []
    while core.pondear_push(byref(node), byref(samples), byref(count)):
        heard.append((event.start, event.end, event.label, event.confidence, event.accepted))
    assert (model.id, heard) == (0x0E23E6C0, HEARD)

"""A node that only logs: the firmware's own C on a model of its flash, with the test as its clock and its ears."""

import ctypes
import struct
import zlib
from array import array
from ctypes import c_int32, c_int64, c_size_t, c_uint32
from pathlib import Path

from pondear.export.templating import TEMPLATES
from pondear.export.toolchain import INCLUDES, NO_HELPERS, compile_c, core_file
from pondear.node_runtime.model.binary import pack_model
from pondear.recordings.flash_log import uf2
from pondear.recordings.flash_log.records import CLIPS_ADDRESS, END_ADDRESS, LOG_ADDRESS, PAGE_BYTES

EXPORTED = 1_798_761_600  # 1 January 2027
FLASH_BYTES = END_ADDRESS - LOG_ADDRESS


def build(folder):
    log, library = TEMPLATES / "board" / "log", folder / "nor.so"
    sources = [Path(__file__).with_name("nor.c"), *sorted(log.glob("*.c"))]
    sources += [core_file(name) for name in ("heartbeat.c", "packet.c", "loader.c")]
    flags = "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-ffunction-sections", "-Wl,--gc-sections"
    log_pages = (CLIPS_ADDRESS - LOG_ADDRESS) // PAGE_BYTES
    pages = f"-DLOG_PAGES={log_pages}", f"-DCLIP_PAGES={FLASH_BYTES // PAGE_BYTES - log_pages}"
    compile_c([*flags, NO_HELPERS, *INCLUDES, f"-I{log}", *pages, *sources, "-o", library])
    loaded = ctypes.CDLL(str(library))
    loaded.board_bytes.restype = c_size_t
    return loaded


def current_uf2(flash):
    """As the bootloader shows it: everything from the first page to the end of the log."""
    return uf2.encode({PAGE_BYTES: b"\xff" * (LOG_ADDRESS - PAGE_BYTES) + flash}, 0x28860045)


class PowerCut(Exception):
    pass


class Nor(ctypes.Structure):
    _fields_ = (
        ("flash", ctypes.c_uint8 * FLASH_BYTES),
        ("power", c_int32),  # writes and erases until it fails
        *((name, c_uint32) for name in ("random", "operations", "erases", "broken_rules")),
    )


class LogNode:
    def __init__(self, library, board=0x1122334455667788, flash=b"\xff" * FLASH_BYTES):
        self.library, self.board, self.now_ms, self.boot, self.first_boot = library, board, 0, 0, 0
        self.memory = ctypes.create_string_buffer(flash, library.board_bytes())
        self.nor = Nor.from_buffer(self.memory)
        self.nor.power, self.nor.random = -1, 1

    def _call(self, name, *arguments):
        if not getattr(self.library, name)(self.memory, *arguments):
            raise PowerCut

    def start(self, model, name="", boot=None, uplink="none", exported=EXPORTED, watchdog=False):
        """After a `watchdog`'s reset the clock carries on. `model` may be packed already."""
        self.boot = self.boot + 1 if boot is None else boot
        if not watchdog:
            self.now_ms, self.first_boot = 0, self.boot
        self._model = model if isinstance(model, bytes | None) else pack_model(model)
        link = self.first_boot & 255, ("none", "serial", "lorawan").index(uplink)
        run = struct.pack(
            "<IIQ8xI8x32s2B2x", self.boot, self.first_boot, self.board, exported, name.encode(), *link
        )
        self._call("start", run, self._model, c_int64(self.now_ms))
        return self

    def listen(self, seconds, share=1.0):
        began_ms, self.now_ms = self.now_ms, self.now_ms + round(1000 * seconds)
        self._call("pass", c_int64(began_ms), c_int64(self.now_ms), round(1000 * share))

    def sleep(self, seconds):
        """Outside its hours."""
        self.listen(seconds, -1)

    def detect(self, label, confidence=0.9, duration=4.0, audio=None):
        """The detection ends now. Its `audio` is offered as a clip."""
        samples, duration_ms = array("h", [] if audio is None else audio), round(1000 * duration)
        start = c_int64(self.now_ms - duration_ms)
        self._call("detect", label, round(255 * confidence), start, duration_ms, bytes(samples), len(samples))

    def set_clock(self, unix_s, source="chime"):
        offset = c_int64(round(1000 * unix_s) - self.now_ms)
        self._call("set_clock", {"network": 1, "chime": 2}[source], offset, c_int64(self.now_ms))

    def modem(self, dev_eui):
        self._call("modem", bytes.fromhex(dev_eui), c_int64(self.now_ms))

    def frame(self, payload):
        self._call("frame", c_uint32(zlib.crc32(payload)), c_int64(self.now_ms))

    def plug_in(self):
        self._call("flush", c_int64(self.now_ms))

    def save(self, path):
        path.write_bytes(current_uf2(bytes(self.nor.flash)))
        return path

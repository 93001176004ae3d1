"""The structs and constants of core/link/, as ctypes sees them."""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_char,
    c_int16,
    c_int32,
    c_int64,
    c_uint8,
    c_uint16,
    c_uint32,
    c_void_p,
)
from enum import IntEnum

from pondear.node_runtime.model.structs import members
from pondear.node_runtime.wire.sender import HeartbeatState, SenderState

MOST_WINDOWS = 48
MOST_ZONE_CHANGES = 8
LEVELS = 128
TICK_MS = 128
LINK_RECORDS = 32
FILLING_MS = 17_280_000

Turn = IntEnum("Turn", "LISTEN PAUSE REST", start=0)
Job = IntEnum("Job", "NONE WAKE SET_UP FIX_RATE JOIN ASK SEND FLUSH READ_TIME SLEEP", start=0)
Outcome = IntEnum(
    "Outcome",
    "DONE PENDING SILENT REJECTED JOIN_FAILED BUSY DUTY_CYCLE NOT_JOINED TOO_LONG REFUSED",
    start=0,
)
Write = CFUNCTYPE(None, c_void_p, c_uint8)


class Output(Structure):
    _fields_ = (("write", Write), ("context", c_void_p))


class TimeOfDay(Structure):
    _fields_ = members(c_int16, "minutes after")


class WindowOfDay(Structure):
    _fields_ = members(TimeOfDay, "start end")


class ZoneChange(Structure):
    _fields_ = (("unix_s", c_uint32), ("utc_offset_s", c_int32))


class HoursConfig(Structure):
    _fields_ = (
        *members(c_uint32, "listen_s period_s"),
        *members(c_int32, "latitude longitude utc_offset_s"),
        ("changes", ZoneChange * MOST_ZONE_CHANGES),
        ("window_count", c_uint32),
        ("windows", WindowOfDay * MOST_WINDOWS),
    )


class RadioConfig(Structure):
    _fields_ = (
        ("budget_ms", c_uint32),
        *members(c_uint8, "modem region spreading_factor sub_band"),
        ("given", c_uint32),
        *members(c_uint8 * 8, "dev_eui join_eui"),
        ("key", c_uint8 * 16),
    )


class LinkConfig(Structure):
    _fields_ = (
        ("hours", HoursConfig),
        ("radio", RadioConfig),
        *members(c_uint32, "heartbeat_ms baud"),
        ("name", c_char * 36),
    )


class BlockFigures(Structure):
    _fields_ = (
        *members(c_uint32, "samples clipped lag_ms dropped_ms"),
        *members(c_uint8, "level_db silent"),
    )


class MonitorState(Structure):
    _fields_ = (
        *members(c_uint8, "state flags reported began shift"),
        ("last_ms", c_int64),
        *members(c_uint32, "rate interval_ms clipped lag_ms dropped_ms listened_s"),
        *members(c_uint32, "part_second unchanged unweighed"),
        ("levels", c_uint16 * LEVELS),
    )


class Calls(Structure):
    _fields_ = (
        ("model", c_uint32),
        *members(c_int32, "first last"),
        *members(c_uint16, "detections sending"),
        *members(c_uint8, "label confidence inexact"),
    )


class BacklogState(Structure):
    _fields_ = (("calls", POINTER(Calls)), *members(c_uint16, "used capacity"))


class AllowanceState(Structure):
    _fields_ = members(c_int64, "full_ms quiet_ms")


class ModemState(Structure):
    _fields_ = (
        *members(c_int64, "deadline_ms time_offset_ms"),
        ("wait_ms", c_uint32),
        *members(c_uint16, "command next"),
        *members(c_uint8, "job outcome so_far lorawan_mode downlink filled"),
        ("line", c_char * 42),
    )


class LoRaWANState(Structure):
    _fields_ = (
        *members(c_uint8, "awake set_up rate_fixed spreading_factor room joined asking unanswered fault"),
        *members(c_uint8, "revision booked_records beat_waits beat_sending sent_state state boot"),
        ("sequence", c_uint16),
        *members(c_uint32, "booked_us backoff_ms beat_model unreported_s"),
        ("radio", c_void_p),
        ("backlog", BacklogState),
        *members(c_int64, "next_ms retry_ms ask_ms beat_sent_ms beat_due_ms"),
        ("allowance", AllowanceState),
        ("beat", HeartbeatState),
        ("modem", ModemState),
    )


class LinkState(Structure):
    _fields_ = (
        *members(c_uint8, "listening has_model"),
        ("battery_mv", c_uint16),
        ("lost", c_uint32),
        ("config", c_void_p),
        *members(c_int64, "began_ms stepped_ms review_ms"),
        ("sender", SenderState),
        ("lorawan", LoRaWANState),
        ("monitor", MonitorState),
    )

"""Lengths of time and dates, as the pages say them."""

from datetime import date

_UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60))


def duration(seconds: float) -> str:
    unit, size = next(((unit, size) for unit, size in _UNITS if seconds >= 2 * size), ("seconds", 1))
    return f"{int(seconds // size):,} {unit}"


def ago(seconds: float) -> str:
    return f"{duration(seconds)} ago" if seconds >= 120 else "just now"


def hours(seconds: float) -> str:
    """In few digits, and 0 only if there was none."""
    if 0 < seconds < 180:
        return "<0.1"
    return f"{seconds / 3600:,.0f}" if seconds >= 36_000 else f"{round(seconds / 3600, 1):g}"


def time_listened(seconds: float) -> str:
    return f"{hours(seconds)} hours" if seconds >= 7200 else duration(max(round(seconds), 1))


def long_date(night: int) -> str:
    day = date.fromordinal(night)
    return f"{day.day} {day:%b %Y}"

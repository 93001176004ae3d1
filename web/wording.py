"""Numbers, lengths of time and dates, as the pages say them."""

from collections.abc import Sequence
from datetime import date, datetime, tzinfo

from pondear.node_runtime.errors import counted
from pondear.node_runtime.model.about import Species

_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60))


def joined(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def listed(names: Sequence[str], things: str) -> str:
    """Names up to three, and counts more."""
    if len(names) > 3:
        return f"{len(names):,} {things}"
    return joined(names)


def duration(seconds: float) -> str:
    unit, size = next(((unit, size) for unit, size in _UNITS if seconds >= 2 * size), ("second", 1))
    return counted(int(seconds // size), unit)


def ago(seconds: float) -> str:
    return f"{duration(seconds)} ago" if seconds >= 120 else "just now"


def few_digits(amount: float) -> str:
    """Rounds a number for a narrow cell. It is 0 only if there was none."""
    if 0 < amount < 0.05:
        return "<0.1"
    return f"{amount:,.0f}" if amount >= 10 else f"{round(amount, 1):g}"


def time_listened(seconds: float) -> str:
    if seconds >= 7200:
        return f"{few_digits(seconds / 3600)} hours"
    return f"{few_digits(seconds / 60)} min" if seconds >= 60 else f"{max(round(seconds), 1)} s"


def long_date(night: int) -> str:
    day = date.fromordinal(night)
    return f"{day.day} {day:%b %Y}"


def night_range(first: int, last: int) -> str:
    if first == last:
        return long_date(first)
    in_one_year = date.fromordinal(first).year == date.fromordinal(last).year
    return f"{long_date(first)[: -5 if in_one_year else None]} to {long_date(last)}"


def moment(time: float, zone: tzinfo | None, form: str = "%Y-%m-%d %H:%M") -> str:
    """Formats a time in a zone, or with none in this machine's."""
    return datetime.fromtimestamp(time, zone).strftime(form)


def common_name(label: str, species: Species | None) -> str:
    return species.common[0] if species and species.common else label


def degrees(readings: Sequence[float]) -> str:
    ends = dict.fromkeys((round(min(readings)), round(max(readings))))
    return f"{' to '.join(map(str, ends))} °C"

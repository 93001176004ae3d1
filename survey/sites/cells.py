"""Reads the names, coordinates, clock errors and dates in sites.csv. A bad cell raises ValueError with the fix."""

import re
from collections.abc import Iterable
from datetime import date, datetime, time

_NUMBER = r"\d+(?:[.,]\d+(?:e[-+]\d\d)?)?"
_DEGREES = re.compile(
    rf"([-+nsew])?\s*({_NUMBER})\s*(?:[°º]\s*(?:({_NUMBER})\s*['\u2032]\s*(?:({_NUMBER})\s*[\"\u2033])?)?)?\s*([nsew])?"
)
_UNIT_S = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_AMOUNT = re.compile(rf"({_NUMBER}) ?(d(?:ays?)?|h(?:ours?|rs?)?|min(?:utes?|s)?|s(?:ec(?:ond)?s?)?)\b ?")
_CLOCK = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?(?:([ap])\.?m\.?)?$")
_LONGEST_ERROR_S = 100 * 366 * 86_400
_MONTHS = "january february march april may june july august september october november december"
MONTH = "|".join(["sept", *(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS.split())])
# Names that a spreadsheet reads as a number, a date or a truth value, such as 007, 12E3, 1-2 and Mar 1.
_VALUE = re.compile(
    rf"'*+(?:(?![-+])(?=.*\d)(?:[-+\d .,:/%()$]|(?<=\d)e|{MONTH})+|true|false)", re.IGNORECASE
)
_WHOLE_NUMBER = re.compile(r"[1-9]\d{0,10}")  # which it saves as it was
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)|(\d{4})(\d\d)(\d\d)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
_DAY_MONTH = re.compile(r"(?P<day>\d\d?)[-. ]*(?P<month>[a-z]{3,})[-., ]*(?P<year>\d{4}|\d\d)")
_MONTH_DAY = re.compile(r"(?P<month>[a-z]{3,})[. ]*(?P<day>\d\d?)[, ]+(?P<year>\d{4})")


def _plain(cell: str) -> str:
    return " ".join(cell.lower().replace("\u2212", "-").replace("\u2013", "-").split())


def _number(text: str | None) -> float:
    return float((text or "0").replace(",", "."))


def protected(name: str) -> str:
    """Puts an apostrophe before a name that a spreadsheet would change, so that it stays text."""
    return f"'{name}" if _VALUE.fullmatch(name) and not _WHOLE_NUMBER.fullmatch(name) else name


def name(cell: str) -> str:
    """Reads the name of a folder or a site, without the apostrophe that protects it."""
    return cell.removeprefix("'") if _VALUE.fullmatch(cell) else cell


def degrees(cell: str, most: int) -> float:
    """Reads a latitude, for which `most` is 90, or a longitude, written as -3.7, 3,7 W or 3°42'0"W."""
    found = _DEGREES.fullmatch(_plain(cell))
    signs = (found[1] or "") + (found[5] or "") if found else ""
    if found and len(signs) < 2 and signs in ("-+ns" if most == 90 else "-+ew"):
        value = _number(found[2]) + _number(found[3]) / 60 + _number(found[4]) / 3600
        if value <= most:
            return -value if signs in ("-", "s", "w") else value
    raise ValueError(f"Write degrees from -{most} to {most}, as in -3.7038.")


def clock_error_s(cell: str) -> float:
    """Reads a length of time such as +1:00:00, -365 days or 2 days 0:05:00. The sign is for all of it."""
    text = _plain(cell).removeprefix("=")
    sign, rest = -1 if text.startswith("-") else 1, re.sub("^[-+] ?", "", text)
    parts = []
    while amount := _AMOUNT.match(rest):
        parts.append(_number(amount[1]) * _UNIT_S[amount[2][0]])
        rest = rest[amount.end() :]
    if clock := _CLOCK.match(rest):
        parts.append(_seconds(clock))
    is_read = clock or (not rest if parts else rest == "0")
    if not is_read or sum(parts) > _LONGEST_ERROR_S:
        raise ValueError(
            "Write how far the recorder's clock was ahead, as +1:00:00, -90 min or -365 days. "
            "In a spreadsheet, type an apostrophe before the sign."
        )
    return sign * float(sum(parts))


def _seconds(clock: re.Match[str]) -> float:
    hours = int(clock[1]) % 12 + 12 * (clock[4] == "p") if clock[4] else int(clock[1])
    return hours * 3600 + int(clock[2]) * 60 + _number(clock[3])


def is_day_first(cells: Iterable[str]) -> bool | None:
    """Tells whether dates such as 4/5/2026 have the day first, if a number above 12 in any of them shows it."""
    dates = [found for cell in cells if (found := _YEAR_LAST.match(_plain(cell)))]
    orders = {int(found[1]) > 12 for found in dates if max(int(found[1]), int(found[3])) > 12}
    return orders.pop() if len(orders) == 1 else None


def date_or_time(cell: str, day_first: bool | None) -> date | datetime:
    """Reads a date, with its time if it has one other than the midnight that spreadsheets add."""
    text, seconds = _plain(cell), 0.0
    if timed := re.fullmatch(r"(.*\d)(?:,? |t)(\d\d?:.*)", text):
        clock = _CLOCK.match(timed[2])
        text, seconds = (timed[1], _seconds(clock)) if clock else ("", 0)
    year, month, day = _date_parts(text, day_first)
    try:
        found = date(year + 2000 * (year < 100), month, day)
        at = time(int(seconds // 3600), int(seconds // 60 % 60), int(seconds % 60))
        if not 1970 < found.year < 2200:
            raise ValueError
    except ValueError:
        raise ValueError("Write a date, as 2026-04-12, or a date and time, as 2026-04-12 18:30.") from None
    return datetime.combine(found, at) if seconds else found


def _date_parts(text: str, day_first: bool | None) -> tuple[int, int, int]:
    """Returns the year, the month and the day, or zeros."""
    if found := _YEAR_FIRST.fullmatch(text):
        year, month, day = map(int, filter(None, found.groups()))
        return year, month, day
    if found := _DAY_MONTH.fullmatch(text) or _MONTH_DAY.fullmatch(text):
        months = [at for at, name in enumerate(_MONTHS.split(), 1) if name.startswith(found["month"])]
        return int(found["year"]), months[0] if months else 0, int(found["day"])
    if found := _YEAR_LAST.fullmatch(text):
        one, other = int(found[1]), int(found[3])
        if found[2] == "." or one == other or max(one, other) > 12:  # dots always follow the day
            day_first = other <= 12
        if day_first is None:
            raise ValueError("The day or the month may come first. Write it as 12 Apr 2026, or 2026-04-12.")
        return (int(found[4]), other, one) if day_first else (int(found[4]), one, other)
    return 0, 0, 0

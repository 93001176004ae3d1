"""Chooses the time zone in which a database counts its nights and hours."""

import logging
import sqlite3
from zoneinfo import ZoneInfo, available_timezones

from tzlocal import get_localzone_name

from pondear.node_runtime.errors import PondearError
from pondear.survey.schema import save_setting, setting
from pondear.survey.totals import recount

log = logging.getLogger(__name__)


def zone_named(name: str | None) -> ZoneInfo:
    """In any letter case. With no name, the machine's."""
    if name is not None:
        spellings = {zone.casefold(): zone for zone in available_timezones()}
        spelling = spellings.get(name.strip().replace(" ", "_").casefold())
        if spelling is None:
            raise PondearError(f"There is no time zone {name!r}. Give one such as America/Manaus, or UTC.")
        return ZoneInfo(spelling)
    try:
        return ZoneInfo(get_localzone_name() or "UTC")
    except (LookupError, ValueError):
        raise PondearError("This machine's time zone has no name. Give one, as in --timezone UTC.") from None


def choose_zone(db: sqlite3.Connection, name: str | None) -> None:
    """Sets the zone, and counts again if it changes. With no name it stays, or is at first the machine's."""
    stored = setting(db, "timezone")
    chosen = stored if stored and name is None else zone_named(name).key
    if chosen != stored:
        log.info("Counting nights and hours in the time zone %s.", chosen)
        save_setting(db, "timezone", chosen)
        recount(db)

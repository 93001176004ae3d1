"""Writes a season as a Darwin Core Archive of sampling events, as GBIF takes them.

An event is a night at a site, and an occurrence is a species that was present then. Doubtful nights are left out,
and so are absences, since a species that was not heard may have been there.
"""

import io
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from urllib.parse import quote
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from pondear.database.settings import setting
from pondear.node_runtime.model.about import Species
from pondear.node_runtime.spreadsheet import to_cell
from pondear.survey.presence import Status
from pondear.survey.tables import decimal, evening
from pondear.web.report.places import position
from pondear.web.report.season import SeasonFacts
from pondear.web.templating import template
from pondear.web.wording import time_listened

_EVENT = (
    *("eventID", "eventDate", "samplingProtocol", "sampleSizeValue", "sampleSizeUnit", "samplingEffort"),
    *("locationID", "locality", "decimalLatitude", "decimalLongitude", "geodeticDatum", "dynamicProperties"),
)
_OCCURRENCE = (
    *("eventID", "occurrenceID", "basisOfRecord", "occurrenceStatus", "scientificName", "vernacularName"),
    *("verbatimIdentification", "identificationVerificationStatus", "identifiedBy", "identificationRemarks"),
    *("organismQuantity", "organismQuantityType"),
)
_VERIFIED = "Heard by a person in a recording of this night."
_UNVERIFIED = "Identified by a model alone. Nobody has checked it by ear."


def archive(season: SeasonFacts, methods: list[str]) -> bytes:
    """Makes the ZIP file, which has the same bytes for the same facts."""
    dataset = f"pondear:{setting(season.db, 'id')}"
    terms = {"events": _EVENT, "occurrences": _OCCURRENCE}
    places = [place for site in season.sites if (place := position(site))]
    about = {"season": season, "dataset": dataset, "methods": methods, "places": places}
    files = {
        "meta.xml": template("report/meta.xml").render(terms),
        "eml.xml": template("report/eml.xml").render(about),
        "event.txt": _table(_EVENT, _events(season, dataset)),
        "occurrence.txt": _table(_OCCURRENCE, _occurrences(season, dataset)),
    }
    with ZipFile(content := io.BytesIO(), "w") as zipped:
        for name, text in files.items():
            zipped.writestr(ZipInfo(name), text.encode(errors="backslashreplace"), ZIP_DEFLATED)
    return content.getvalue()


def _table(terms: tuple[str, ...], rows: Iterable[dict[str, object]]) -> str:
    """Writes a table with tabs. Nothing needs quotes, since `_cell` leaves no tab or line break in a text."""
    cells = ([str(row.get(term, "")) for term in terms] for row in rows)
    return "".join("\t".join(line) + "\n" for line in (terms, *cells))


def _cell(text: str) -> str:
    return to_cell(" ".join(text.split()))


def _identifier(*parts: str) -> str:
    return ":".join((parts[0], *(quote(part, safe="", errors="backslashreplace") for part in parts[1:])))


def _events(season: SeasonFacts, dataset: str) -> Iterator[dict[str, object]]:
    for site in season.sites:
        with_presence = {row.night for record in season.listed(site) for row in record.present}
        location = _identifier(dataset, site.name)
        where: dict[str, object] = {"locationID": location, "locality": _cell(site.name)}
        if place := position(site):
            where |= {"decimalLongitude": decimal(place[0], 6), "decimalLatitude": decimal(place[1], 6)}
            where["geodeticDatum"] = "WGS84"
        for night, seconds in zip(season.nights, season.seconds(site), strict=True):
            if not seconds and night not in with_presence:
                continue
            event = where | {
                "eventID": _identifier(location, evening(night)),
                "eventDate": f"{evening(night)}/{evening(night + 1)}",
                "samplingProtocol": "passive acoustic monitoring",
            }
            if seconds:
                event |= {"sampleSizeValue": decimal(seconds / 60, 3), "sampleSizeUnit": "minute"}
                event["samplingEffort"] = f"{time_listened(seconds)} of sound, between noon and noon"
            if (degrees := season.temperatures.get((site.id, night))) is not None:
                event["dynamicProperties"] = json.dumps({"recorderTemperatureInCelsius": round(degrees, 1)})
            yield event


def _occurrences(season: SeasonFacts, dataset: str) -> Iterator[dict[str, object]]:
    listeners = defaultdict(set)
    for place, verdict in season.dated_verdicts():
        for label in verdict.heard:
            listeners[*place, label].add(verdict.person)
    for row in season.rows:
        if row.status != Status.PRESENT:
            continue
        species, event = season.species(row.label), _identifier(dataset, row.site, evening(row.night))
        people = sorted(filter(None, listeners[row.site_id, row.night, row.label])) if row.confirmed else []
        yield {
            "eventID": event,
            "occurrenceID": _identifier(event, row.label),
            "basisOfRecord": "MachineObservation",
            "occurrenceStatus": "present",
            "scientificName": _cell(_taxon(species)),
            "vernacularName": _cell(season.common_name(row.label)),
            "verbatimIdentification": _cell(species.scientific or row.label),
            "identificationVerificationStatus": "verified" if row.confirmed else "unverified",
            "identifiedBy": _cell(" | ".join(people)),
            "identificationRemarks": _VERIFIED if row.confirmed else _UNVERIFIED,
            "organismQuantity": row.detections or "",
            "organismQuantityType": "acoustic detections" if row.detections else "",
        }


def _taxon(species: Species) -> str:
    """Names a complex by its genus, since it is not known which member called."""
    genera = {member.scientific.partition(" ")[0] for member in species.members}
    return genera.pop() if len(genera) == 1 else species.scientific

"""Taxa and research-grade sounds from version 1 of iNaturalist's API."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from pondear.collect.place import SearchArea
from pondear.collect.records import ArchiveSound, Taxon, audio_suffix
from pondear.collect.service import DAY, HOUR, RateLimit, Service, text_of
from pondear.node_runtime.errors import MALFORMED, Reporter
from pondear.recordings.labels.licences import licence_name

_PAGE = 200
_BELOW_SPECIES = ("subspecies", "variety", "form")


class INaturalist:
    def __init__(self, licences: Collection[str], report: Reporter) -> None:
        self.service = Service(
            "iNaturalist", "https://api.inaturalist.org/v1", "PONDEAR_INATURALIST_URL", report
        )
        self._licences, self._report = licences, report
        self._requests = (RateLimit(1, 1), RateLimit(10_000, DAY))
        self._media = (RateLimit(4.5e9, HOUR, of_bytes=True), RateLimit(23e9, DAY, of_bytes=True))

    def taxa_like(self, name: str) -> list[tuple[Taxon, list[str]]]:
        """Searches for a name or a number, and lists the taxa found, each with its other names."""

        def read(reply: Any) -> list[tuple[Taxon, list[str]]]:
            return [(_taxon(found), _other_names(found)) for found in reply["results"]]

        if name.isdecimal():
            return self.service.search(f"taxa/{int(name)}", {}, self._requests, read)
        query = {"q": name, "per_page": 30, "all_names": "true"}
        return self.service.search("taxa/autocomplete", query, self._requests, read)

    def species_at(self, place: SearchArea, group: Taxon) -> list[Taxon]:
        """Lists the species observed in an area, the commonest first. A complex counts if no member does."""
        listed: list[Taxon] = []
        for page in self._pages("observations/species_counts", group, place, {}):
            listed += [_species(count["taxon"]) for count in page if _is_taxon(count.get("taxon"))]
        above = {number for taxon in listed for number in taxon.ancestors}
        leaves: dict[int, Taxon] = {}
        for taxon in listed:
            is_leaf = taxon.rank == "species" or (taxon.rank == "complex" and taxon.id not in above)
            if is_leaf and (taxon.common or taxon.id not in leaves):
                leaves[taxon.id] = taxon
        return list(leaves.values())

    def sounds(self, taxon: Taxon, place: SearchArea | None = None) -> Iterator[list[ArchiveSound]]:
        """Yields the usable sounds of each page of observations, the newest first."""
        codes = ",".join(licence.lower().replace(" ", "-") for licence in self._licences)
        for page in self._pages("observations", taxon, place, {"sounds": "true", "sound_license": codes}):
            sounds: list[ArchiveSound] = []
            for observation in page:
                with suppress(*MALFORMED):  # an observation that lacks its taxon or user is of no use
                    sounds += self._usable(observation)
            yield sounds

    def download(self, sound: ArchiveSound) -> bytes:
        return self.service.download(sound.download, self._media)

    def _pages(
        self, path: str, taxon: Taxon, place: SearchArea | None, filters: dict[str, str]
    ) -> Iterator[list[dict[str, Any]]]:
        query = {"taxon_id": taxon.id, "quality_grade": "research", "per_page": _PAGE, **filters}
        if place:
            query |= {"lat": place.latitude, "lng": place.longitude, "radius": f"{place.radius_km:g}"}
        seen = 0
        for page in range(1, 10_000 // _PAGE + 1):
            results, total = self.service.search(path, query | {"page": page}, self._requests, _page)
            if not results and seen < total:
                self._report(
                    f"iNaturalist gave an empty page after {seen:,} of {total:,} results for {taxon}. "
                    "Run this again later for the rest."
                )
            yield results
            seen += len(results)
            if not results or seen >= total:
                return

    def _usable(self, observation: dict[str, Any]) -> Iterator[ArchiveSound]:
        """Yields an observation's sounds that may be used. The search ensures only that one has a wanted licence."""
        if observation.get("quality_grade", "research") != "research" or observation.get("spam"):
            return
        login = text_of(observation["user"]["login"])
        name = text_of(observation["user"].get("name")) or login
        page = f"https://www.inaturalist.org/observations/{int(observation['id'])}"
        for rank, sound in enumerate(observation["sounds"]):
            licence, link = licence_name(text_of(sound.get("license_code"))), sound.get("file_url")
            is_flagged = any(not flag.get("resolved") for flag in sound.get("flags") or ())
            if licence not in self._licences or not link or is_flagged or sound.get("hidden"):
                continue
            credit = text_of(sound.get("attribution"))
            if name not in credit and login not in credit:  # that of CC0 names nobody
                credit = ", ".join(filter(None, (name, credit)))
            yield ArchiveSound(
                key=f"inat-{int(sound['id'])}",
                taxon=_species(observation["taxon"]),
                download=self.service.address(link),
                suffix=audio_suffix(link.partition("?")[0]),
                recordist=login,
                full_name=name,
                licence=licence,
                credit=credit,
                url=text_of(observation.get("uri")) or page,
                rank=rank,
            )


def _page(reply: Any) -> tuple[list[dict[str, Any]], int]:
    return [dict(result) for result in reply["results"]], int(reply["total_results"])


def _is_taxon(found: Any) -> bool:
    return isinstance(found, dict) and isinstance(found.get("id"), int) and "name" in found


def _taxon(found: dict[str, Any]) -> Taxon:
    number, rank = int(found["id"]), text_of(found.get("rank"))
    name = text_of(found["name"])
    if rank == "complex" and "complex" not in name.lower():  # it bears the name of one of its members
        name += " complex"
    ancestors = tuple(above for above in found.get("ancestor_ids") or () if above != number)
    return Taxon(number, name, text_of(found.get("preferred_common_name")), rank, ancestors)


def _species(found: dict[str, Any]) -> Taxon:
    """Reads a taxon, and gives its species in place of a subspecies."""
    taxon = _taxon(found)
    if taxon.rank not in _BELOW_SPECIES or not taxon.ancestors:
        return taxon
    binomial = " ".join(taxon.scientific.split()[:2])
    return Taxon(taxon.ancestors[-1], binomial, "", "species", taxon.ancestors[:-1])


def _other_names(found: dict[str, Any]) -> list[str]:
    names = [found["name"], found.get("matched_term"), *(one["name"] for one in found.get("names") or ())]
    return [text_of(name) for name in names if name]

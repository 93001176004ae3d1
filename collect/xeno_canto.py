"""Recordings from version 3 of xeno-canto's API, which needs the user's key."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import count
from typing import Any

from pondear.collect.records import ArchiveSound, Taxon, audio_suffix
from pondear.collect.service import HOUR, RateLimit, Service, text_of
from pondear.node_runtime.errors import MALFORMED, Reporter
from pondear.node_runtime.model.names import binomial_key
from pondear.recordings.labels.licences import licence_name

_RANKS = {"A": 0, "B": 0, "C": 1}  # by quality; an unrated recording comes last
_POOR = ("D", "E")


class XenoCanto:
    def __init__(self, key: str, licences: Collection[str], report: Reporter) -> None:
        self.service = Service(
            "xeno-canto", "https://xeno-canto.org/api/3", "PONDEAR_XENO_CANTO_URL", report, key
        )
        self._licences, self._report = licences, report
        self._requests = (RateLimit(1, 1), RateLimit(1000, HOUR))

    def sounds(self, taxon: Taxon) -> Iterator[list[ArchiveSound]]:
        """Yields the usable sounds of each page. A species that it files in another genus is found by English name."""
        binomial = re.fullmatch(r"([A-Za-z]+) ([a-z-]+)", taxon.scientific)
        if not binomial:  # a complex or a subspecies
            return
        queries = [f"gen:{binomial[1]} sp:{binomial[2]}"]
        if taxon.common:
            queries.append('en:"{}"'.format(taxon.common.replace('"', "")))
        for query in queries:
            is_found = False
            for page in self._pages(query, taxon):
                is_found = True
                sounds: list[ArchiveSound] = []
                for recording in page:
                    with suppress(*MALFORMED):  # a recording that lacks its number or name is of no use
                        sounds += self._usable(recording, taxon)
                yield sounds
            if is_found:
                return

    def download(self, sound: ArchiveSound) -> bytes:
        return self.service.download(sound.download, self._requests)

    def _pages(self, query: str, taxon: Taxon) -> Iterator[list[dict[str, Any]]]:
        for page in count(1):
            asked = {"query": query, "per_page": 500, "page": page}
            recordings, pages, total = self.service.search("recordings", asked, self._requests, _page)
            if recordings:
                yield recordings
            elif total:
                self._report(f"xeno-canto gave an empty page for {taxon}. Run this again later for the rest.")
            if not recordings or page >= pages:
                return

    def _usable(self, recording: dict[str, Any], taxon: Taxon) -> Iterator[ArchiveSound]:
        """Yields the recording if it may be used. A search also finds like names, and files that are withheld."""
        is_taxon = binomial_key(f"{recording['gen']} {recording['sp']}") == binomial_key(taxon.scientific)
        is_sure = recording.get("status", "identified") == "identified" and recording.get("q") not in _POOR
        licence = licence_name(text_of(recording["lic"]))
        if not (is_taxon and is_sure and licence in self._licences and recording.get("file")):
            return
        number, recordist = int(recording["id"]), text_of(recording["rec"])
        also = tuple(filter(None, map(text_of, recording.get("also") or ())))
        yield ArchiveSound(
            key=f"xc-{number}",
            taxon=taxon,
            download=self.service.address(recording["file"]),
            suffix=audio_suffix(recording.get("file-name") or ""),
            recordist=recordist,
            full_name=recordist,
            licence=licence,
            credit=f"{recordist}, xeno-canto",
            url=f"https://xeno-canto.org/{number}",
            also=also,
            rank=_RANKS.get(recording.get("q", ""), 2),
        )


def _page(reply: Any) -> tuple[list[dict[str, Any]], int, int]:
    return [dict(one) for one in reply["recordings"]], int(reply["numPages"]), int(reply["numRecordings"])

"""The queues that draw on a season's stored features: the most useful clips, what was missed, and similar sounds."""

import re
from collections.abc import Iterator
from pathlib import Path

from flask import abort, request

from pondear.database.sites import Site
from pondear.survey.clips import clip_by_key
from pondear.survey.verdicts import Chosen
from pondear.web import current
from pondear.web.listening.examples import TypicalCall
from pondear.web.listening.source import Question, Queue, UnknownClip
from pondear.web.season import cell
from pondear.web.teaching.retraining import Retraining

REFERENCES = "references"  # in the survey's folder: the recordings that were given to search by
REFERENCE_NAME = re.compile(r"[0-9a-f]{16}\.\w{1,5}")
_BATCH = 12  # clips that are asked for at a time, besides those that were skipped
_MOST_SKIPPED = 500
_SEARCHED = 50  # of a species' best clips at a site, for one within a week's cell


def retraining() -> Retraining:
    return current.served().retraining or abort(404)


def _wanted() -> int:
    skipped = (request.get_json(silent=True) or {}).get("skipped")
    return _BATCH + (min(max(skipped, 0), _MOST_SKIPPED) if isinstance(skipped, int) else 0)


def _most_useful() -> Iterator[Question]:
    for clip, reason in retraining().teacher.to_learn(current.db(), _wanted()):
        yield Question(clip.key, clip.suggested or "", reason)


def unheard_pairs() -> list[tuple[Site, str]]:
    """Lists each site with each species that has neither a detection nor a verdict there."""
    chosen = current.selection()
    sites = [site for site in chosen.sites if site.has_cards]
    standings = current.served().standings.exact(chosen.db, sites, chosen.shown)
    labels = [label for label in chosen.labels if label in chosen.listed_species]
    return [
        (site, label)
        for label in labels
        for site, standing in zip(sites, standings, strict=False)
        if label not in standing.species
    ]


def _best_below_threshold(site: Site, label: str, first: int, last: int) -> Iterator[Question]:
    night, most = (first, 1) if first == last else (None, _SEARCHED)
    for clip in retraining().teacher.missed(current.db(), label, site.id, night, most):
        if clip.night and first <= clip.night <= last:
            note = "The model did not name it, but this is the nearest that it heard."
            yield Question(clip.key, label, note)
            return


def _missed() -> Iterator[Question]:
    shown = current.selection().shown
    for site, label in unheard_pairs():
        assert shown
        yield from _best_below_threshold(site, label, *shown)


def _missed_in_cell() -> Iterator[Question]:
    asked = cell.asked()
    if not any(row.checked for row in asked.rows):
        yield from _best_below_threshold(asked.site, asked.label, *asked.nights)


def _reference() -> Path:
    name = request.args.get("reference", "")
    path = current.served().folder / REFERENCES / name
    if not (REFERENCE_NAME.fullmatch(name) and path.is_file()):
        abort(
            400,
            "Choose a sound to search by: a clip's link “Similar sounds”, or a recording on the page Teach.",
        )
    return path


def searched_by() -> Iterator[TypicalCall]:
    """Yields the sound by which the address searches, if it does, to compare each clip with."""
    if key := request.args.get("like"):
        clip = current.served().source.audio(Question(key, request.args.get("as", "")))
        yield TypicalCall("The clip that you search by", clip)
    elif request.args.get("reference"):
        yield TypicalCall("The recording that you search by", _reference(), is_clip=False)


def _similar() -> Iterator[Question]:
    db, label, key = current.db(), request.args.get("as") or None, request.args.get("like")
    example = clip_by_key(db, key, label) if key else _reference()
    if example is None:
        raise UnknownClip(key)
    for clip in retraining().teacher.similar(db, example, _wanted(), label):
        yield Question(clip.key, label or clip.suggested or "")


QUEUES = {
    "teach": Queue(
        "Teaching",
        "The clips from which the model would learn most. Mark each species that you hear, then press B to go on.",
        _most_useful,
        chosen=Chosen.TEACHING,
        stays=True,
        is_slow=True,
    ),
    "missed": Queue(
        "Not heard",
        "For each species that was not heard at a site, the nearest that the model came. A no backs the absence.",
        _missed,
        lambda: len(unheard_pairs()),
        Chosen.MISSED,
        is_slow=True,
    ),
    "missed-in-cell": Queue(
        "Evidence", "The nearest that the model came.", _missed_in_cell, chosen=Chosen.MISSED
    ),
    "similar": Queue(
        "Similar sounds",
        "The season's sounds that are most like the one you chose. Each answer sharpens the search.",
        _similar,
        chosen=Chosen.SIMILAR,
        is_slow=True,
    ),
}

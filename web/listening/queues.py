"""The orders in which a season's clips are asked. To add one, add it to QUEUES."""

import heapq
from collections.abc import Iterable, Iterator
from operator import itemgetter

from flask import g

from pondear.database.pages import clips as stored
from pondear.database.verdicts import Verdict
from pondear.survey.audio import has_audio
from pondear.survey.clips import Clip, clip_judged, evidence
from pondear.survey.presence import Presence
from pondear.survey.verdicts import Chosen, finding
from pondear.web import current
from pondear.web.listening.source import Question, Queue, is_answered
from pondear.web.season import cell
from pondear.web.season.standing import ReviewProgress
from pondear.web.selection import Selection

_MOST_PUT_OFF = 50  # clips on cards that are away, which wait behind those that can be played


def left() -> ReviewProgress:
    """Counts the selection's presences at the sites that have any audio."""
    if "left" not in g:
        g.left = left_in(current.selection())
    found: ReviewProgress = g.left
    return found


def left_in(chosen: Selection) -> ReviewProgress:
    standings = current.served().standings.exact(chosen.db, chosen.sites_with_audio, chosen.shown)
    return ReviewProgress(standings, chosen.labels)


def everywhere(label: str) -> ReviewProgress:
    """Counts one species' presences at every site that has audio, on the nights that are selected."""
    sites, nights = Selection(current.db()).sites_with_audio, current.selection().shown
    return ReviewProgress(current.served().standings.exact(current.db(), sites, nights), [label])


def question_of(verdict: Verdict) -> Question | None:
    """Finds what a verdict answered. One that answered no question is about a species that it names."""
    clip = clip_judged(current.db(), verdict)
    label = verdict.suggested or min(verdict.heard | verdict.ruled_out | verdict.unsure, default="")
    return Question(clip.key, label) if clip else None


def open_clips(row: Presence) -> Iterator[Clip]:
    """Yields a presence's clips that nobody has judged for its species, the best first."""
    db = current.db()
    return (clip for clip in evidence(db, row) if not is_answered(finding(db, clip), row.label))


def playable_first(rows: Iterable[Presence]) -> Iterator[Question]:
    """Asks the best open clip of each presence."""
    put_off: list[Question] = []
    for row in rows:
        if clip := next(open_clips(row), None):
            question = Question(clip.key, row.label)
            if len(put_off) < _MOST_PUT_OFF and not has_audio(current.served().folder, clip):
                put_off.append(question)
            else:
                yield question
    yield from put_off


def _weakness(row: Presence) -> float:
    return -row.strength


def _deciding() -> Iterator[Question]:
    return playable_first(sorted(left().deciding, key=_weakness))


def _sample() -> Iterator[Question]:
    """Asks the sure nights in their random order. Clips without audio keep their turn, so that the sample is fair."""
    for _, row in heapq.merge(*(pair.sure for pair in left().pairs), key=itemgetter(0)):
        if clip := next(open_clips(row), None):
            yield Question(clip.key, row.label)


def _doubtful() -> Iterator[Question]:
    return playable_first(heapq.merge(*(pair.doubtful for pair in left().pairs), key=_weakness))


def _unsure() -> Iterator[Question]:
    """Offers another clip of each night if there is one, and otherwise the same again."""
    for row in heapq.merge(*(pair.unsure for pair in left().pairs), key=_weakness):
        for clip in [*open_clips(row), *evidence(current.db(), row)][:1]:
            yield Question(clip.key, row.label)


def _node_clips() -> list[Question]:
    chosen = current.selection()
    found = stored.unjudged_node_clips(chosen.db, [site.id for site in chosen.sites])
    return [Question(f"n{key}", label) for key, label in found if label in (chosen.query.species or [label])]


QUEUES = {
    "lists": Queue(
        "Species lists",
        "The best clip of each species at each site: the shortest way to lists that can be signed.",
        _deciding,
        lambda: len(left().deciding),
        Chosen.BEST,
    ),
    "sure": Queue(
        "Sure nights",
        "Nights that the rule calls present, in random order. From 20 or more, the report says how often it is right.",
        _sample,
        lambda: left().sure,
        Chosen.RANDOM,
    ),
    "doubtful": Queue(
        "Doubtful nights",
        "Nights with too little evidence to count as present, the likeliest first.",
        _doubtful,
        lambda: left().doubtful,
        Chosen.DOUBTFUL,
    ),
    "unsure": Queue(
        "Unsure",
        "Nights that were set aside, for a second hearing.",
        _unsure,
        lambda: left().unsure,
        is_occasional=True,
    ),
    "nodes": Queue(
        "Nodes' clips",
        "Every clip that the nodes kept and nobody has judged, the most confident first.",
        _node_clips,
        lambda: len(_node_clips()),
        is_occasional=True,
    ),
    "judged": Queue(
        "Judged",
        "Clips that have a verdict, the latest first. A new answer corrects the old one.",
        lambda: filter(None, map(question_of, left().verdicts())),
        lambda: len(left().verdicts()),
    ),
    "cell": Queue(
        "Evidence", "The clips of one cell of the grid.", lambda: playable_first(cell.asked().unsettled())
    ),
}

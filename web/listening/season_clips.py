"""A season's clips, of cards and nodes alike. Their verdicts go into its database."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pondear.database import verdicts as stored
from pondear.database.detections import detections_at
from pondear.database.file import opened
from pondear.node_runtime.errors import PondearError
from pondear.survey import verdicts
from pondear.survey.audio import clip_file
from pondear.survey.clips import Clip, clip_by_key, evidence
from pondear.survey.presence import presences
from pondear.survey.verdicts import Chosen, Finding
from pondear.web import current, wording
from pondear.web.listening import queues
from pondear.web.listening.source import ClipContext, Question, Queue, SavedVerdict, UnknownClip
from pondear.web.season.presence import summed
from pondear.web.selection import Query, Selection

_OVERLAP_S = 0.5  # a detection that begins this near a clip's call is of the same sound


def _clip(key: str, label: str | None = None) -> Clip:
    if clip := clip_by_key(current.db(), key, label or None):
        return clip
    raise UnknownClip(key)


@contextmanager
def _writer() -> Iterator[sqlite3.Connection]:
    path = current.served().database
    assert path
    with opened(path, writing=True) as db:
        try:
            yield db
        except sqlite3.DatabaseError as error:
            raise PondearError(
                f"Nothing was saved: the database cannot be written ({error}). If a survey is running, wait for it."
            ) from None


def _saved_verdicts(said: list[stored.Verdict]) -> Iterator[SavedVerdict]:
    for verdict in said:
        if question := queues.question_of(verdict):
            yield SavedVerdict(verdict.id, verdict.made, verdict.person, question, Finding.of(verdict))


class SeasonClips:
    queues: Mapping[str, Queue] = queues.QUEUES

    def choose(self, query: Query) -> Selection:
        return Selection(current.db(), query)

    def context(self, question: Question) -> ClipContext:
        db, clip = current.db(), _clip(question.clip, question.label)
        confidence = "" if clip.confidence is None else f", confidence {clip.confidence:.2f}"
        if clip.site_id is None or clip.night is None or clip.time is None:
            about = f"Its time is not known, so it settles no night{confidence}."
            return ClipContext(clip.site or "No site", about)
        zone = current.selection().site_by_id[clip.site_id].zone
        rows = list(presences(db, [clip.site_id], [question.label], clip.night, clip.night))
        that_night = f" That night: {summed(rows).words()}." if rows else ""
        about = f"At {wording.moment(clip.time, zone, '%H:%M:%S')}{confidence}.{that_night}"
        reach_s = max(clip.end - clip.start - _OVERLAP_S, _OVERLAP_S)
        beside = detections_at(db, clip.site_id, clip.time - _OVERLAP_S, clip.time + reach_s)
        others = [each for row in rows for each in evidence(db, row)]
        form = "%H:%M" if len({(each.time or 0) // 60 for each in others}) == len(others) else "%H:%M:%S"
        return ClipContext(
            f"{clip.site}, night of {wording.long_date(clip.night)}",
            about,
            [each.label for each in beside if each.label in current.selection().listed_species],
            [(each.key, wording.moment(each.time or 0, zone, form)) for each in others],
            self._links(question, clip, bool(rows)),
        )

    def _links(self, question: Question, clip: Clip, has_presence: bool) -> list[tuple[str, str]]:
        links = []
        if current.served().retraining and clip.recording:
            heard = (self.finding(clip.key) or Finding()).heard
            label = question.label if question.label in heard else min(heard, default=question.label)
            search = current.link("/listen", queue="similar", like=clip.key, **{"as": label})
            links.append(("Similar sounds", search))
        if has_presence:
            links.append(("All its nights here", current.link("/evidence", at=clip.site, of=question.label)))
        return links

    def audio(self, question: Question) -> Path:
        try:
            return clip_file(current.db(), current.served().folder, _clip(question.clip, question.label))
        except ImportError:
            raise PondearError("This gateway cannot cut clips. Use `pondear review` on a laptop.") from None

    def finding(self, clip: str) -> Finding | None:
        return verdicts.finding(current.db(), _clip(clip))

    def verdicts_on(self, clip: str) -> list[SavedVerdict]:
        found = _clip(clip)
        said = stored.on_stretch(current.db(), found.recording, found.start, found.end, found.node_clip)
        return list(_saved_verdicts(list({verdict.id: verdict for verdict in said}.values())))

    def last_verdict(self, person: str) -> SavedVerdict | None:
        return next(_saved_verdicts(stored.last_verdict_by(current.db(), person)), None)

    def judge(self, question: Question, finding: Finding, person: str, chosen: Chosen) -> None:
        clip = _clip(question.clip, question.label)
        with _writer() as db:
            verdicts.judge(db, current.served().folder, clip, *finding, person=person, chosen=chosen)

    def undo(self, verdict: SavedVerdict, person: str) -> None:
        with _writer() as db:
            verdicts.undo(db, current.served().folder, verdict.id, person)

    def confirmed_clips(self, label: str) -> Iterator[Question]:
        for verdict in queues.everywhere(label).verdicts():
            question = queues.question_of(verdict) if label in verdict.heard else None
            if question and label in (self.finding(question.clip) or Finding()).heard:
                yield question

    def best_clips(self, label: str) -> Iterator[Question]:
        strongest = (pair.strongest for pair in queues.everywhere(label).pairs if pair.strongest)
        for row in sorted(strongest, key=lambda row: -row.strength):
            yield from (Question(clip.key, label) for clip in queues.open_clips(row))

"""A survey opened from Python, to read its table and to judge its clips."""

import sqlite3
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pondear.database.file import DATABASE, is_survey, opened
from pondear.database.models import species_names
from pondear.database.sites import sites
from pondear.database.verdicts import Chosen, Verdict
from pondear.node_runtime.errors import PondearError, Reporter
from pondear.node_runtime.model.names import NameMatcher
from pondear.survey import clips, verdicts
from pondear.survey.audio import clip_file
from pondear.survey.clips import Clip
from pondear.survey.presence import CLIPS_OFFERED, Presence, presences
from pondear.survey.results import ResultFiles
from pondear.survey.species import left_out_species, species_list

if TYPE_CHECKING:
    from pondear.survey.teaching.teacher import Teacher


class OpenSurvey:
    """Each verdict is saved at once. The survey's files are written when its `with` block ends."""

    def __init__(self, db: sqlite3.Connection, folder: Path, person: str) -> None:
        self.db, self.folder, self.person = db, folder, person
        self.has_changed = False
        self.chosen: dict[str, Chosen] = {}  # how each clip that was handed out was chosen, by its key

    def presences(self) -> list[Presence]:
        """Lists the rows of presence.csv."""
        return list(presences(self.db))

    def evidence(self, presence: Presence, most: int = CLIPS_OFFERED) -> list[Clip]:
        """Lists the best clips of a presence, best first."""
        return clips.evidence(self.db, presence, most)

    @cached_property
    def _teacher(self) -> "Teacher":
        from pondear.survey.teaching.teacher import Teacher  # a Pi gateway has no NumPy

        return Teacher(self.folder)

    def to_learn(self, n: int = 60) -> list[Clip]:
        """Lists the `n` unjudged clips from whose verdicts the model would learn most, best first.

        They are unlike each other, and unlike those that have been judged.
        """
        return self._handed([each.clip for each in self._teacher.to_learn(self.db, n)], Chosen.TEACHING)

    def missed(
        self, species: str | None = None, site: str | None = None, n: int = CLIPS_OFFERED
    ) -> list[Clip]:
        """Lists the `n` best clips of a species, or of each, at each site where it is not heard, or at `site`."""
        known, site_ids = species_list(self.db), {each.name: each.id for each in sites(self.db)}
        if site is not None and site not in site_ids:
            raise PondearError(f"The survey has no site {site!r}. It has: {', '.join(site_ids)}.")
        labels = known if species is None else [self._label(species)]
        if not {*labels} <= {*known, *left_out_species(self.db)}:
            raise PondearError(f"The survey has no species {species!r}. It has: {', '.join(known)}.")
        found = (self._teacher.missed(self.db, label, site_ids.get(site or ""), n=n) for label in labels)
        return self._handed([clip for its in found for clip in its], Chosen.MISSED)

    def similar(self, like: Clip | Path | str, n: int = 10, species: str | None = None) -> list[Clip]:
        """Lists the `n` unjudged clips of the season that are most like a clip or a recording.

        With `species`, the verdicts on that species so far sharpen the search.
        """
        label = species and self._label(species)
        return self._handed(self._teacher.similar(self.db, like, n, label), Chosen.SIMILAR)

    def _handed(self, clips: list[Clip], chosen: Chosen) -> list[Clip]:
        self.chosen |= dict.fromkeys((clip.key for clip in clips), chosen)
        return clips

    def _label(self, name: str) -> str:
        matcher = NameMatcher([*species_list(self.db), *left_out_species(self.db)], species_names(self.db))
        return matcher.find(name) or name

    def audio(self, clip: Clip) -> Path:
        """Returns a WAV file of the clip, with a little of what came before and after."""
        return clip_file(self.db, self.folder, clip)

    def judge(self, clip: Clip, species: Iterable[str] | str) -> None:
        """Says that these are all the species in the clip. A name that is not a class's is a new species."""
        heard = [self._label(name) for name in ([species] if isinstance(species, str) else species)]
        chosen = self.chosen.get(clip.key, Chosen.BROWSED)
        verdicts.judge(self.db, self.folder, clip, heard, complete=True, person=self.person, chosen=chosen)
        self.has_changed = True

    def undo(self) -> Verdict | None:
        """Takes back the latest verdict, and returns it."""
        self.has_changed = True
        return verdicts.undo(self.db, self.folder, person=self.person)


@contextmanager
def open_survey(
    folder: Path | str,
    *,
    results: ResultFiles,
    person: str = "",
    report: Reporter = warnings.warn,
) -> Iterator[OpenSurvey]:
    """Opens the folder that `pondear survey` wrote. `person` is stored with each verdict."""
    folder = Path(folder)
    if not is_survey(folder):
        raise PondearError(f"There is no survey in {folder}. Give the folder that `pondear survey` wrote.")
    results.check_results(folder)
    with opened(folder / DATABASE, writing=True, option="open_survey", report=report) as db:
        survey = OpenSurvey(db, folder, person)
        try:
            yield survey
        finally:
            if survey.has_changed:
                results.write_results(db, folder)

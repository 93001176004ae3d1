"""Writes a survey's methods from its facts, for the report and for the Darwin Core Archive."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date

from pondear.database.recordings import overlapping_sites
from pondear.node_runtime import RELEASE
from pondear.node_runtime.errors import counted
from pondear.survey.notices import estimated_sites
from pondear.survey.species import left_out_species
from pondear.web.report.season import SeasonFacts
from pondear.web.wording import joined, night_range, time_listened

_RULE = (
    "A species was counted as present on a night when its detections, in separate minutes, were stronger than the "
    "model's false detections would give in the time listened, or when a person heard it. Weaker evidence was "
    "marked as doubtful and is not counted. A species that was not heard may still have been there."
)


def methods(season: SeasonFacts) -> list[str]:
    """Returns the paragraphs."""
    parts = _recording(season), _classifying(season), _checking(season)
    return [" ".join(filter(None, sentences)) for sentences in parts]


def _recording(season: SeasonFacts) -> Iterator[str]:
    if season.effort:
        nights = {night for _, night in season.effort}
        sites = {site for site, _ in season.effort}
        seconds = sum(map(sum, season.effort.values()))
        yield (
            f"Sound was analysed from {counted(len(sites), 'site')} on {counted(len(nights), 'night')} "
            f"({night_range(min(nights), max(nights))}), for {time_listened(seconds)} in all "
            f"and on average {time_listened(seconds / len(season.effort))} a night at a site."
        )
    kinds = Counter(kind for its in season.equipment.values() for kind in its)
    if kinds:
        equipment = [f"{kind} at {counted(sites, 'site')}" for kind, sites in kinds.most_common()]
        yield f"The equipment was: {'; '.join(equipment)}."
    if undated := sum(each.start is None for each in season.recordings):
        yield f"Of {counted(len(season.recordings), 'recording')}, {undated:,} had no usable time and were left out."
    if estimated := estimated_sites(season.db):
        yield f"At {joined(estimated)}, a node's clock was not set, so its dates are only estimates, and may be early."
    if overlapping := overlapping_sites(season.db):
        yield f"Where recorders ran at the same time ({joined(overlapping)}), that time was counted once."
    zones = sorted({str(site.zone) for site in season.sites})
    yield f"A night runs from noon to noon ({joined(zones)}), and has its evening's date."
    if season.temperatures:
        yield "Temperatures are the recorders' own, taken inside their cases."


def _classifying(season: SeasonFacts) -> Iterator[str]:
    names = [f"{model.name} ({model.id[:8]})" if model.name else model.id[:8] for model in season.models]
    by = f", with the model{'s' * (len(names) > 1)} {joined(names)}" if names else ""
    yield f"Calls were identified by pondear {RELEASE}{by}."
    yield from dict.fromkeys(model.about.notice() for model in season.models)
    yield f"The survey listened for {counted(len(season.by_label), 'species', 'species')}, and for no others."
    if left_out := sorted(map(season.common_name, set(left_out_species(season.db)) - set(season.by_label))):
        yield f"These were left out as not expected in the region: {joined(left_out)}."
    yield _RULE


def _checking(season: SeasonFacts) -> Iterator[str]:
    if not season.verdicts:
        yield "Nobody has checked any clip by ear, so every presence is the model's decision."
        return
    clips = defaultdict(set)
    for verdict in season.verdicts:
        clips[verdict.person or "An unnamed listener"].add(verdict.stretch)
    people = [f"{person} judged {counted(len(its), 'clip')}" for person, its in sorted(clips.items())]
    days = [date.fromtimestamp(each.made).toordinal() for each in season.verdicts if each.made]
    when = f" ({night_range(min(days), max(days))})" if days else ""
    yield f"{joined(people)} by ear{when}."
    confirmed = sum(row.confirmed for row in season.rows)
    rejected = sum(row.rejected for row in season.rows)
    unchecked = sum(len(each.present) for its in season.by_label.values() for each in its) - confirmed
    yield (
        f"Counting one for each species, site and night, that confirmed {counted(confirmed, 'presence')} and "
        f"ruled out {rejected:,}, and left {unchecked:,} resting on the model alone."
    )

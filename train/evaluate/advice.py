"""What to do before a model's scores, or its labels, can be trusted."""

from typing import NamedTuple

from pondear.train.evaluate import metrics
from pondear.train.evaluate.results import Results
from pondear.train.features.corpus import Corpus

ENOUGH_GROUPS = 5  # with fewer, some fold has no example of a class to test, and its score is mostly chance
_LEAST_WRONG = 3
_MOST_CULPRITS = 3


class Culprit(NamedTuple):
    """A class to which many of the wrong labels belong. Counts are of all repeats."""

    label: str
    wrong: int
    sent: int
    all_wrong: int  # of every class


def culprits(results: Results) -> list[Culprit]:
    """Finds the classes whose labels are right less often than was asked, those with the most wrong labels first."""
    counts = metrics.transmitted(results)
    wrong = counts.labels - counts.right
    found = [
        Culprit(label, int(wrong[index]), int(counts.labels[index]), int(wrong.sum()))
        for index, label in enumerate(results.classes)
        if wrong[index] >= _LEAST_WRONG * results.repeats
        and counts.right[index] < results.options.wanted_precision * counts.labels[index]
    ]
    return sorted(found, key=lambda culprit: -culprit.wrong)[:_MOST_CULPRITS]


def on_wrong_labels(results: Results) -> list[str]:
    return [
        f"{culprit.wrong:,} of the {culprit.all_wrong:,} wrong labels say {culprit.label}, "
        f"which is right in {1 - culprit.wrong / culprit.sent:.0%} of its labels. "
        "The report lists them, and what a higher threshold would do."
        for culprit in culprits(results)
    ]


def on_data(source: Corpus | Results) -> list[str]:
    """Says what more to record."""
    groups = metrics.groups_by_class(source.labels, source.items)
    lines = [
        f"{label} has {count} independent recording(s), too few to be judged. "
        f"Add at least {ENOUGH_GROUPS - count} more, of other individuals or at other sites."
        for label, count in groups.items()
        if 0 < count < ENOUGH_GROUPS
    ]
    if source.recordings and not any(each.has_background for each in source.recordings):
        lines.append(
            "No background was given, so false labels on the site's own sounds are unmeasured. "
            "Record it without these species, and pass that as --background."
        )
    return lines

"""Joins groups that must stay on one side of a split."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from pondear.node_runtime.errors import PondearError

Group = TypeVar("Group")


def joined_groups(groups: Sequence[Group], links: Iterable[tuple[int, int]]) -> list[Group]:
    """Joins the groups of each linked pair of items under the earlier name, and returns each item's group."""
    parent = {group: group for group in groups}
    order = {group: index for index, group in enumerate(parent)}

    def root(group: Group) -> Group:
        while parent[group] != group:
            parent[group] = parent[parent[group]]
            group = parent[group]
        return group

    for one, other in links:
        first, second = sorted((root(groups[one]), root(groups[other])), key=order.__getitem__)
        parent[second] = first
    return [root(group) for group in groups]


def check_folds(members: Iterable[tuple[str, str]]) -> None:
    """Refuses a group that the data puts in several folds. `members` pairs a group with a fold."""
    first: dict[str, str] = {}
    for group, fold in members:
        if first.setdefault(group, fold) != fold:
            raise PondearError(
                f'The group "{group}" is in the folds {first[group]} and {fold}, so it would be trained on and '
                "tested on. Give each group one fold, or remove the fold column."
            )


def group_folds(groups: Sequence[str], folds: Sequence[str | None], notes: list[str]) -> list[str | None]:
    """Gives each item the first fold that its group has. Copies may have joined groups from several."""
    of_group = {group: fold for group, fold in reversed(list(zip(groups, folds, strict=True))) if fold}
    joined = [of_group.get(group) for group in groups]
    if moved := sum(bool(old) and old != new for old, new in zip(folds, joined, strict=True)):
        notes.append(f"{moved:,} item(s) changed fold, since copies join their group to another.")
    return joined

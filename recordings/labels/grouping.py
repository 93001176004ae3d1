"""Joins groups that must stay on one side of a split."""

from collections.abc import Iterable, Sequence


def joined_groups(groups: Sequence[str], links: Iterable[tuple[int, int]]) -> list[str]:
    """Each item's group, once the groups of each linked pair are joined under the earlier name."""
    parent = {group: group for group in groups}
    order = {group: index for index, group in enumerate(parent)}

    def root(group: str) -> str:
        while parent[group] != group:
            parent[group] = parent[parent[group]]
            group = parent[group]
        return group

    for one, other in links:
        first, second = sorted((root(groups[one]), root(groups[other])), key=order.__getitem__)
        parent[second] = first
    return [root(group) for group in groups]

"""The time that a recording counts as listened, for `classify` and `survey` alike."""

from collections.abc import Iterable

Interval = tuple[float, float]  # from and to, in seconds into a file


def listened(seconds: float, silences: Iterable[Interval], moved_at: float | None = None) -> list[Interval]:
    """Lists the parts of a recording in which the microphone worked, and whose times are true."""
    last = seconds if moved_at is None else min(moved_at, seconds)
    edges = [0.0, *(min(edge, last) for silence in silences for edge in silence), last]
    return [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end]

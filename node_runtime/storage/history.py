"""Dates stored records, across restarts and a clock that was set late or never."""

from collections.abc import Sequence
from itertools import groupby

from pondear.node_runtime.clock import Clock, Stamp
from pondear.node_runtime.storage.segments import QueueEntry, Segment, last_entry


class RunClocks:
    """Corrects the clock's state in stored records by that in the last record of each run."""

    def __init__(self, segments: Sequence[Segment], clock: Clock) -> None:
        self._clock = clock
        runs = (last_entry(list(run)) for _, run in groupby(segments, lambda segment: segment.key[0]))
        self.last_entries = [entry for entry in runs if entry]
        self._origins = {entry.run.number: entry.stamp.origin for entry in self.last_entries}
        self._ends = {entry.stamp.kernel: entry.steady for entry in self.last_entries}
        self._offsets = {e.stamp.kernel: e.stamp.offset for e in self.last_entries if e.stamp.synchronised}

    def stamp(self, entry: QueueEntry) -> Stamp:
        """Returns the entry's stamp, corrected if the clock was set before the machine next went off."""
        final = self._origins.get(entry.run.number, entry.stamp.origin)  # earlier if a pipe outran real time
        stamp = entry.stamp._replace(origin=min(entry.stamp.origin, final))
        if stamp.synchronised:
            return stamp
        if stamp.kernel == self._clock.kernel and self._clock.synchronised():
            self._offsets.setdefault(stamp.kernel, self._clock.stamp().offset)
        if stamp.kernel in self._offsets:
            return stamp._replace(offset=self._offsets[stamp.kernel], synchronised=True)
        return stamp

    def origin(self, entry: QueueEntry) -> tuple[float, bool]:
        """Returns when the entry's run began on our steady clock, and whether that is exact or at the latest."""
        stamp = self.stamp(entry)
        shift, exact = self._clock.carry(stamp, self._ends.get(stamp.kernel, entry.steady))
        return stamp.origin + shift, exact

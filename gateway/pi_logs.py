"""Reads a Pi's log: its state folder, a file of that folder, or the CSV of `pondear node log`."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from pondear.database.nodes.staging import (
    FIGURES,
    Described,
    Item,
    Labels,
    Logged,
    LoggedBeat,
    LoggedCall,
    RunKey,
)
from pondear.node_runtime.clock import Clock
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.structs import CERTAIN
from pondear.node_runtime.storage import segments
from pondear.node_runtime.storage.segments import UNKNOWN_DEVICE, Segment, SentFrame
from pondear.node_runtime.storage.table import DatedEntry, read_log
from pondear.node_runtime.wire.frames import NODE_NAME
from pondear.node_runtime.wire.packets import NO_AUDIO, Flag
from pondear.node_runtime.wire.sender import Health
from pondear.recordings.labels.names import column_key
from pondear.recordings.labels.tables import Table, fault
from pondear.survey.sites.file import SITES

_REQUIRED = ("time", "time_certain", "node", "boot", "sequence", "model")
_COLUMNS = (*_REQUIRED, "label", "confidence", "start", "end", "flags", "frames", "dev_eui", *FIGURES)
_ANSWERS = {"yes": True, "true": True, "no": False, "false": False}
_MISSING = ("", "na", "nan")
_FIX = "Give the file as `pondear node log --all` wrote it, or the node's state folder."


def read(paths: Sequence[Path]) -> Iterator[Iterator[Item]]:
    """Yields each log. Files of one state folder are one log, since the later ones date the earlier."""
    folders: dict[Path, set[Segment]] = {}
    for path in paths:
        if path.is_dir():
            found = [segment for segment in map(segments.segment_at, path.rglob("*.log")) if segment]
            states = {segment.path.parent for segment in found}  # whose tables are those of their clips
            named = (file for file in path.rglob("[!.]*.[cC][sS][vV]") if file.name != SITES)
            tables = sorted(file for file in named if states.isdisjoint(file.parents))
        else:
            found = list(filter(None, [segments.segment_at(path)]))
            tables = [] if found else [path]
        for segment in found:
            folders.setdefault(segment.path.parent, set()).add(segment)
        for table in tables:
            yield _Csv(table).items()
    for stored in folders.values():
        yield _stored_items(sorted(stored))


def _stored_items(stored: list[Segment]) -> Iterator[Item]:
    known = None
    for run, item in read_log(stored, Clock(1, trusted=True)):  # this machine's clock dates a node on it
        if run is not known:
            known, key = run, RunKey(run.node, run.boot)
            if run.labels:
                yield Labels(run.model, run.labels)
            if run.device:
                yield Described(key, run.device)
        yield _logged(key, item) if isinstance(item, DatedEntry) else Described(key, frame=item)


def _logged(key: RunKey, dated: DatedEntry) -> Logged:
    run, sequence, record, _ = dated.entry
    kept: LoggedCall | LoggedBeat
    if isinstance(record, Health):
        kept = LoggedBeat(record.flags, tuple(getattr(record, name) for name in FIGURES))
    else:
        kept = LoggedCall(record.label, (record.end - record.start) / run.rate, record.confidence)
    return Logged(key, sequence, run.model, record[0] / run.rate, dated.time, dated.certain, kept)


@cache
def _flags(text: str) -> int:
    return sum(Flag[name] for name in set(text.upper().split()))


class _Csv:
    def __init__(self, path: Path) -> None:
        self._table = table = Table(path, [column_key(name) for name in _COLUMNS])
        self._at = {name: table.find([column_key(name)]) for name in _COLUMNS}
        if not table.header:
            raise PondearError(f"{path} is empty, or no table. {_FIX}")
        for name in (*_REQUIRED, "flags" if self._at["confidence"] is None else "label"):
            table.require([column_key(name)], f'column "{name}"', _FIX)
        self._line = 0
        self._cells: list[str] = []

    def items(self) -> Iterator[Item]:
        names: dict[int, str] = {}
        for row in self._table.rows():
            self._line, self._cells = row
            key = RunKey(self._like("node", NODE_NAME.pattern), self._whole("boot"))
            if names.setdefault(key.boot, key.node) != key.node:
                raise fault(self._table.path, self._line, f"this boot was {names[key.boot]}'s before. {_FIX}")
            model = self._like("model", "[0-9A-Fa-f]{16}").lower()
            second = self._number("start") if self._given("start") else None
            yield Logged(
                key, self._whole("sequence"), model, second, self._time(), self._certain(), self._record()
            )
            for frame in self._cell("frames").split() if self._given("frames") else ():
                if not (parts := re.fullmatch(r"([0-9a-fA-F]{8})@(\d{1,12}[.,]?\d*)", frame)):
                    raise self._wrong("frames")
                yield Described(key, frame=SentFrame(int(parts[1], 16), float(parts[2].replace(",", "."))))
            if self._given("dev_eui"):
                yield Described(key, self._device())

    def _device(self) -> str:
        if self._cell("dev_eui").lower() == UNKNOWN_DEVICE:
            return UNKNOWN_DEVICE
        return self._like("dev_eui", "(?:[0-9A-Fa-f]{2}:){7}[0-9A-Fa-f]{2}").replace(":", "").upper()

    def _record(self) -> LoggedCall | LoggedBeat:
        if self._at["flags"] is None or any(map(self._given, ("label", "confidence", "end"))):
            confidence, duration = self._number("confidence"), self._number("end") - self._number("start")
            for name, holds in (
                ("label", self._cell("label")),
                ("confidence", 0 <= confidence <= 1),
                ("end", duration >= 0),
            ):
                if not holds:
                    raise self._wrong(name)
            return LoggedCall(self._cell("label"), round(duration, 4), round(confidence * CERTAIN) / CERTAIN)
        try:
            flags = _flags(self._cell("flags")) if self._given("flags") else 0
        except KeyError:
            raise self._wrong("flags") from None
        return LoggedBeat(
            flags, tuple(self._whole(name, -NO_AUDIO) if self._given(name) else None for name in FIGURES)
        )

    def _cell(self, name: str) -> str:
        at = self._at[name]
        return "" if at is None else self._cells[at]

    def _given(self, name: str) -> bool:
        return self._cell(name).lower() not in _MISSING

    def _like(self, name: str, pattern: str) -> str:
        if not re.fullmatch(pattern, self._cell(name)):
            raise self._wrong(name)
        return self._cell(name)

    def _number(self, name: str) -> float:
        value = self._table.numbers.read(self._cell(name), self._line, name)
        if abs(value) >= 1 << 32:
            raise self._wrong(name)
        return value

    def _whole(self, name: str, least: int = 0) -> int:
        """Reads a whole number. A boot that a spreadsheet has shortened to 1.83E+09 is refused."""
        value = self._number(name)
        if value < least or not value.is_integer() or (name == "boot" and "e" in self._cell(name).lower()):
            raise self._wrong(name)
        return int(value)

    def _time(self) -> float:
        try:
            moment = datetime.fromisoformat(self._cell("time").upper().replace("/", "-").removesuffix(" UTC"))
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except (ValueError, OverflowError):
            raise self._wrong("time") from None

    def _certain(self) -> bool:
        if (answer := _ANSWERS.get(self._cell("time_certain").lower())) is None:
            raise self._wrong("time_certain")
        return answer

    def _wrong(self, name: str) -> PondearError:
        return fault(
            self._table.path, self._line, f"{name} is {self._cell(name)[:60]!r}, which no node writes. {_FIX}"
        )

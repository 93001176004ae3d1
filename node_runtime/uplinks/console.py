"""Standard output: a JSON line for each detection. Heartbeats go to standard error."""

import json
import logging
import os
from queue import SimpleQueue

from pondear.node_runtime.clock import Clock
from pondear.node_runtime.health import heartbeat_figures
from pondear.node_runtime.model.file import Model
from pondear.node_runtime.wire.sender import DetectedEvent, Health
from pondear.node_runtime.workers import Worker

MOST_WAITING = 5000
_STDOUT = 1
log = logging.getLogger("pondear")


class Console:
    """Prints from a thread of its own, so that a slow reader never stalls a microphone."""

    def __init__(self, model: Model, clock: Clock) -> None:
        self._model, self._rate = model, clock.rate
        self._records: SimpleQueue[DetectedEvent | Health | None] = SimpleQueue()  # None ends it
        self._added = self._printed = self.lost = 0
        self.printer = Worker(self._keep_printing)

    @property
    def waiting(self) -> int:
        return self._added - self._printed

    def add(self, record: DetectedEvent | Health) -> None:
        if self.waiting < MOST_WAITING:
            self._added += 1
            self._records.put(record)
        else:
            self.lost += 1

    def close(self) -> None:
        self._records.put(None)
        self.printer.wait(2)

    def _keep_printing(self) -> None:
        while record := self._records.get():
            self._print(record)
            self._printed += 1

    def _print(self, record: DetectedEvent | Health) -> None:
        if isinstance(record, Health):
            log.info("Heartbeat: " + json.dumps({**heartbeat_figures(record), "model": self._model.id}))
            return
        detection = {
            "start": round(record.start / self._rate, 4),
            "end": round(record.end / self._rate, 4),
            "label": self._model.labels[record.label],
            "confidence": round(record.confidence, 4),
        }
        line = f"{json.dumps(detection)}\n".encode()
        while line:  # past Python's buffer, whose lock a blocked thread would hold at exit
            line = line[os.write(_STDOUT, line) :]

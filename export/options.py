"""The options of an export, and the draft in which its folder is made."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from pondear.export.templating import write_texts
from pondear.node_runtime.model.about import CREDITS_FILE, credits_text
from pondear.node_runtime.model.file import Model
from pondear.node_runtime.outputs import Outputs


class ExportOptions(NamedTuple):
    output: Path
    config: Path | None
    microphone_rate: int | None
    overwrite: bool

    @contextmanager
    def draft(self, model: Model | None, editable: Sequence[str]) -> Iterator[Path]:
        """Yields a folder with the model's credits. Its files move to the output once all are written."""
        with Outputs("export", overwrite=self.overwrite).folder(self.output, editable=editable) as draft:
            if model and (text := credits_text(model.about)):
                write_texts(draft, {CREDITS_FILE: text})
            yield draft

"""Keeps each method's result on each fold, so that a study resumes and its experiments share work."""

import json
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

import joblib

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.files import replacing
from pondear.study.trial import Effort, Method, Result
from pondear.train.features.corpus import Corpus

_FOLDER = ".pondear-study"
_FORMAT = 1  # it is part of each name, so results in another format are computed afresh


@dataclass(frozen=True)
class Store:
    """A result is named by all that it depends on, so other data or settings never pick it up."""

    folder: Path
    setting: str

    @classmethod
    def open(cls, output: Path, corpus: Corpus, effort: Effort) -> "Store":
        check_output(output)
        (output / _FOLDER).mkdir(parents=True, exist_ok=True)
        changed = [recording.path.stat().st_mtime_ns for recording in corpus.recordings]
        data = repr(corpus.recordings) if corpus.recordings else corpus.data
        setting = (_FORMAT, version("pondear"), data, changed, repr(corpus.options), repr(effort))
        return cls(output / _FOLDER, joblib.hash(setting))

    def _path(self, fold: str, method: Method) -> Path:
        return self.folder / f"{joblib.hash(f'{self.setting} {fold} {method!r}')}.json"

    def read(self, fold: str, method: Method) -> Result | None:
        try:
            return Result(**json.loads(self._path(fold, method).read_bytes()))
        except (FileNotFoundError, ValueError):
            return None

    def write(self, fold: str, method: Method, result: Result) -> None:
        with replacing(self._path(fold, method)) as partial:
            partial.write_text(json.dumps(asdict(result)))


def check_output(output: Path) -> None:
    """Refuses a place where a study would overwrite someone's files."""
    if output.exists() and not (output / _FOLDER).is_dir() and (not output.is_dir() or any(output.iterdir())):
        raise PondearError(f"{output} exists, and holds no earlier study. Choose a new or empty folder.")

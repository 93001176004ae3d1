"""Keeps each method's result on each fold, so that a study resumes and its experiments share work."""

import hashlib
import json
from dataclasses import asdict, dataclass
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

import joblib

from pondear.node_runtime.files import replacing
from pondear.study.fold import FoldResult, Method, Workload
from pondear.train.features.corpus import Corpus

_FOLDER = ".pondear-study"
_PACKAGES = ("study", "train", "recordings", "node_runtime")
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "torch")


@dataclass(frozen=True)
class ResultStore:
    """Results on disk. Each is named by a hash of its data, settings and code, so a stale one is never read."""

    folder: Path
    setting: str

    @classmethod
    def open(cls, output: Path, corpus: Corpus, effort: Workload) -> "ResultStore":
        (output / _FOLDER).mkdir(parents=True, exist_ok=True)
        changed = [recording.path.stat().st_mtime_ns for recording in corpus.recordings]
        data = repr(corpus.recordings) if corpus.recordings else corpus.data
        setting = (code_digest(), data, changed, repr(corpus.options), repr(effort))
        return cls(output / _FOLDER, joblib.hash(setting))

    def _path(self, fold: str, method: Method) -> Path:
        return self.folder / f"{joblib.hash(f'{self.setting} {fold} {method!r}')}.json"

    def read(self, fold: str, method: Method) -> FoldResult | None:
        try:
            return FoldResult(**json.loads(self._path(fold, method).read_bytes()))
        except (FileNotFoundError, ValueError):
            return None

    def write(self, fold: str, method: Method, result: FoldResult) -> None:
        with replacing(self._path(fold, method)) as partial:
            partial.write_text(json.dumps(asdict(result)))


def code_digest() -> str:
    """Hashes the code and libraries that results depend on: the study, the trainer, the readers and the core."""
    digest = hashlib.sha256(" ".join(map(version, _LIBRARIES)).encode())
    for package in _PACKAGES:
        for path in sorted(Path(str(files(f"pondear.{package}"))).rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                digest.update(path.read_bytes())
    return digest.hexdigest()

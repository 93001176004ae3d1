"""The folder of checked clips, laid out as DATA for `train`. It is also the record of a clip's verdict.

A clip lies in the folder of what was heard. If that is not what the model said, it also lies in `-LABEL`,
which says that the species is absent. Its name starts with the model's label and a comma.
"""

import shutil
from collections import defaultdict
from pathlib import Path
from urllib.parse import unquote

from pondear.gateway.review.items import NO
from pondear.node_runtime.clip_tag import CHECKED, CLIPS_MARKER, folder_name
from pondear.node_runtime.files import replacing


class CheckedClips:
    """A clip is known by the model's label and the name of its file."""

    def __init__(self, parent: Path) -> None:
        self.folder = parent / CHECKED
        self._files: dict[tuple[str, str], list[Path]] = defaultdict(list)
        for file in sorted(self.folder.glob("[!.]*/[!.]*,*")):
            label, _, name = file.name.partition(",")
            self._files[unquote(label), name].append(file)

    def clips(self) -> list[tuple[str, str]]:
        return list(self._files)

    def named(self, label: str, ending: str) -> list[str]:
        return [name for each, name in self._files if each == label and name.endswith(ending)]

    def file(self, label: str, name: str) -> Path | None:
        return next((file for file in self._files.get((label, name), ()) if file.is_file()), None)

    def heard(self, label: str, name: str) -> str | None:
        folders = [file.parent.name for file in self._files.get((label, name), ())]
        return next((unquote(each) for each in folders if not each.startswith("-")), NO) if folders else None

    def examples(self, species: str) -> list[Path]:
        folder = folder_name(species)
        return [file for files in self._files.values() for file in files if file.parent.name == folder]

    def save(self, source: Path, label: str, name: str, heard: str) -> None:
        """Takes the place of an earlier verdict. `source` may be that verdict's file."""
        folders = [] if heard == NO else [folder_name(heard)]
        if heard != label:
            folders.append(f"-{folder_name(label)}")
        files = [self.folder / folder / f"{folder_name(label)},{name}" for folder in folders]
        for file in files:
            copy_clip(source, file)
        (self.folder / CLIPS_MARKER).touch()
        self._keep_only(label, name, files)

    def remove(self, label: str, name: str) -> None:
        self._keep_only(label, name, [])
        del self._files[label, name]

    def _keep_only(self, label: str, name: str, files: list[Path]) -> None:
        for old in set(self._files[label, name]) - set(files):
            old.unlink(missing_ok=True)
        self._files[label, name] = files


def copy_clip(source: Path, path: Path) -> None:
    """A file that is there already stays as it is."""
    if not path.exists():
        with replacing(path) as partial:
            shutil.copyfile(source, partial)

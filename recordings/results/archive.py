"""Lists the recordings of an archive."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from pondear.node_runtime.clip_tag import CLIPS_MARKER
from pondear.node_runtime.errors import PondearError
from pondear.recordings.audio.discovery import audio_files
from pondear.recordings.results.clips import is_clip


def list_recordings(sources: Sequence[Path], without: Path | None = None) -> list[str]:
    """Lists each file once, however often it is named.

    Clips that were cut into a folder are passed over, unless they are all that a source holds. The folder
    `without` counts only if it is itself named.
    """
    files: dict[Path, str] = {}

    @cache
    def holds_clips(folder: Path) -> bool:
        return (folder / CLIPS_MARKER).exists() or (folder != folder.parent and holds_clips(folder.parent))

    for source in sources:
        found = {file: Path(os.path.realpath(file)) for file in audio_files(source)}
        if without and not source.resolve().is_relative_to(left_out := without.resolve()):
            found = {file: real for file, real in found.items() if not real.is_relative_to(left_out)}
        recordings = [file for file in found if not (holds_clips(file.parent) and is_clip(file))]
        for file in recordings or found:
            files.setdefault(found[file], str(file))
    if not files:
        raise PondearError(
            f"There is no audio in {', '.join(map(str, sources))}. Give recordings, or their folder."
        )
    return list(files.values())

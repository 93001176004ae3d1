"""Takes the clips that were fetched from a Pi into its gateway's database, so that they can settle presences."""

import re
import sqlite3
from collections import Counter
from datetime import datetime
from pathlib import Path
from urllib.parse import unquote

from pondear.database.models import respelt
from pondear.database.pages import clips, nodes
from pondear.database.settings import transaction
from pondear.node_runtime.clip_tag import CHECKED
from pondear.node_runtime.errors import PondearError, Reporter
from pondear.node_runtime.storage.clips import NAME
from pondear.recordings.audio.discovery import audio_files
from pondear.survey.audio import name_endings
from pondear.survey.clips import clip_by_key
from pondear.survey.verdicts import Chosen, finding, judge
from pondear.web.listening import sound
from pondear.web.listening.folder_verdicts import ClipName, FolderVerdicts


def _store(db: sqlite3.Connection, node: int, label: str, name: re.Match[str], file: Path) -> int:
    """Stores a clip unless it is there, and returns its id."""
    time = datetime.fromisoformat(f"{name['time']}Z").timestamp()
    kept = clips.NodeClipKey(node, time, name["clock"] == "Z", respelt(db, [label])[0])
    if key := clips.stored_with_audio(db, kept):
        return key
    start, end = sound.whole_clip(file).call or (0, 1)
    return clips.store(db, kept, end - start, float(name["confidence"]), file.read_bytes())


def add_clips(db: sqlite3.Connection, folder: Path, report: Reporter) -> None:
    """Stores a folder's clips, each once, with the verdicts that they were given without the database."""
    known, earlier = {node["name"]: node["id"] for node in nodes.all_nodes(db)}, FolderVerdicts(folder)
    unchecked = (file for file in audio_files(folder) if CHECKED not in file.relative_to(folder).parts)
    files = [(ClipName(unquote(file.parent.name), file.name), file) for file in unchecked]
    judged = {name: copy for name in earlier.clips() if (copy := earlier.file(name))}
    keys, counts = {}, Counter[str]()
    with transaction(db):
        for name, file in [*files, *judged.items()]:
            if parts := NAME.fullmatch(name.name):
                counts[parts["node"]] += 1
                try:
                    if parts["node"] in known:
                        keys[name] = _store(db, known[parts["node"]], name.label, parts, file)
                except (PondearError, OSError, ValueError) as error:
                    report(f"{file} is left out: {error}")
    for name in judged:
        if name in keys and (clip := clip_by_key(db, f"n{keys[name]}")):
            if finding(db, clip) is None:
                judge(db, folder, clip, *earlier.findings[name], chosen=Chosen.EARLIER)
            earlier.rename(name, name_endings(db, clip)[0])
    unknown = [
        f"The database has no node {node!r}, so its {count:,} clip(s) are left out. Import its log with "
        "`pondear gateway import`, or leave out --database."
        for node, count in counts.items()
        if node not in known
    ]
    if unknown and len(unknown) == len(counts):
        raise PondearError(" ".join(unknown))
    for message in unknown:
        report(message)

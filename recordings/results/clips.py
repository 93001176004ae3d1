"""Cuts a spread of detections into a folder per label, to be checked by ear and trained on."""

import heapq
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

from pondear.node_runtime.clip_tag import (
    CLIPS_MARKER,
    LEAD_SECONDS,
    TAIL_SECONDS,
    ClipTag,
    clip_bytes,
    clip_tag,
    folder_name,
)
from pondear.node_runtime.files import replacing
from pondear.node_runtime.model.file import BACKGROUND
from pondear.recordings.audio import reader
from pondear.recordings.audio.decoder import Decoder
from pondear.recordings.audio.discovery import audio_files
from pondear.recordings.audio.provenance import content_id
from pondear.recordings.parallel import progress
from pondear.recordings.results.detections import FileDetection, FileResult

_Heap = list[tuple[int, int, FileDetection]]  # each detection after its rank and its random draw
_BINS = 20  # of confidence
_IDENTITY = re.compile(r"\d+\.\d\ds_[0-9a-f]{8}(?=\.wav$)")


class ClipPicker:
    """Holds a bounded sample of the detections: at most `per_label` for each label and band of confidence."""

    def __init__(self, labels: tuple[str, ...], per_label: int) -> None:
        self._labels, self._per_label = labels, per_label
        self._bins: dict[str, dict[int, _Heap]] = defaultdict(lambda: defaultdict(list))  # by label and band

    def add(self, result: FileResult) -> None:
        taken: Counter[tuple[str, int]] = Counter()
        name = Path(result.file).name
        draws = ((zlib.crc32(ascii((name, d.start)).encode()), d) for d in result.detections(self._labels))
        for draw, detection in sorted(draws):
            band = min(int(detection.confidence * _BINS), _BINS - 1)
            taken[detection.label, band] += 1
            # Any recording's first pick outranks every recording's second.
            heap, entry = self._bins[detection.label][band], (-taken[detection.label, band], draw, detection)
            (heapq.heappush if len(heap) < self._per_label else heapq.heappushpop)(heap, entry)

    def chosen(self) -> Iterator[FileDetection]:
        """Takes from each band in turn, each time from the recording that has given the fewest."""
        for _, bins in sorted(self._bins.items()):
            bands = [[entry[2] for entry in sorted(heap, reverse=True)] for _, heap in sorted(bins.items())]
            wanted = min(self._per_label, sum(map(len, bands)))
            if wanted < len(bands):
                bands = [bands[round(i * (len(bands) - 1) / max(wanted - 1, 1))] for i in range(wanted)]
            used: Counter[str] = Counter()
            turns = (band for band in cycle(bands) if band)
            for _ in range(wanted):
                band = next(turns)
                detection = band.pop(min(range(len(band)), key=[used[d.file] for d in band].__getitem__))
                used[detection.file] += 1
                yield detection

    def save(self, folder: Path, channel: int | None) -> int:
        """Cuts the chosen clips, and returns how many are new. No call is cut into `folder` twice.

        So a clip that a person has moved, renamed or deleted stays so. The marker file lists those calls.
        A call with several labels gets a clip under each, to be judged by itself.
        """
        for label in {*self._labels, BACKGROUND}:
            (folder / folder_name(label)).mkdir(parents=True, exist_ok=True)
        present = {found[0] for file in audio_files(folder) if (found := _IDENTITY.search(file.name))}
        written = 0
        with (folder / CLIPS_MARKER).open("a+", encoding="ascii", errors="replace", buffering=1) as marker:
            marker.seek(0)
            listed = set(marker.read().split())
            marker.writelines(f"{identity}\n" for identity in sorted(present - listed))
            for detection in progress(sorted(self.chosen()), "Cutting clips"):
                source = Path(detection.file)
                identity = f"{detection.start:.2f}s_{content_id(source)[:8]}"
                if identity in present or identity in listed:
                    continue
                name = f"{detection.confidence:.2f}_{source.stem[:48]}_{identity}.wav"
                path = folder / folder_name(detection.label) / name
                cut_clip(source, detection.start, detection.end, path, channel=channel)
                marker.write(f"{identity}\n")
                written += 1
        return written


def is_clip(path: Path) -> bool:
    """Whether pondear cut this file, by its name, or by its tag if it has been renamed."""
    try:
        return bool(_IDENTITY.search(path.name) or clip_tag(reader.probe(path).comment))
    except reader.UnreadableAudio:
        return False


def cut_clip(
    source: Path, start: float, end: float, path: Path, *, channel: int | None = None, site: str = ""
) -> ClipTag:
    """Writes the call from `start` to `end` seconds to `path`, with some audio round it.

    It is 16-bit mono at the source's own rate, so that a later model may use any band.
    """
    decoder, first = Decoder(source), max(start - LEAD_SECONDS, 0)
    info = decoder.info
    blocks = reader.convert(decoder.blocks(channel, first, end + TAIL_SECONDS), info.rate)
    samples = b"".join(block.data for block in blocks)
    # A clip of a clip belongs with the first recording.
    origin = clip_tag(info.comment) or ClipTag(content_id(source), 0, 0)
    tag = ClipTag(origin.source, start - first, end - first, site or origin.site)
    with replacing(path, durable=False) as partial:
        partial.write_bytes(clip_bytes(samples, info.rate, tag))
    return tag

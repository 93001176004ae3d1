"""Cuts a spread of detections into a folder per label, to be checked by ear and trained on."""

import heapq
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import av

from pondear.node_runtime.files import replacing
from pondear.node_runtime.model.file import BACKGROUND
from pondear.recordings.audio import reader
from pondear.recordings.audio.discovery import audio_files
from pondear.recordings.audio.provenance import CLIPS_MARKER, ClipTag, clip_tag, content_id
from pondear.recordings.parallel import progress
from pondear.recordings.results.detections import Detection, FileResult

_BINS = 20  # of confidence
_LEAD_SECONDS = 1.5  # gives the gate a noise floor, and the ear a context
_TAIL_SECONDS = 0.5
# What some file system forbids, what would hide the folder, and the escape character itself.
_UNSAFE = re.compile(
    r'[\x00-\x1f<>:"/\\|?*%]|^[.~$@ ]|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$)).', re.IGNORECASE
)
_IDENTITY = re.compile(r"\d+\.\d\ds_[0-9a-f]{8}(?=\.wav$)")


class ClipPicker:
    """Holds a bounded sample of the detections: at most `per_label` for each label and band of confidence."""

    def __init__(self, labels: tuple[str, ...], per_label: int) -> None:
        self._labels, self._per_label = labels, per_label
        self._bins: dict[str, dict[int, list[tuple[int, int, Detection]]]] = defaultdict(
            lambda: defaultdict(list)
        )

    def add(self, result: FileResult) -> None:
        taken: Counter[tuple[str, int]] = Counter()
        name = Path(result.file).name
        shuffled = sorted(
            (zlib.crc32(ascii((name, d.start)).encode()), d) for d in result.detections(self._labels)
        )
        for luck, detection in shuffled:
            band = min(int(detection.confidence * _BINS), _BINS - 1)
            taken[detection.label, band] += 1
            # Any recording's first pick outranks every recording's second.
            heap, entry = self._bins[detection.label][band], (-taken[detection.label, band], luck, detection)
            (heapq.heappush if len(heap) < self._per_label else heapq.heappushpop)(heap, entry)

    def chosen(self) -> Iterator[Detection]:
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
        """Returns how many clips are new. One that is anywhere in `folder` already is left alone."""
        for label in {*self._labels, BACKGROUND}:
            (folder / folder_name(label)).mkdir(parents=True, exist_ok=True)
        (folder / CLIPS_MARKER).touch()
        present = {found[0] for file in audio_files(folder) if (found := _IDENTITY.search(file.name))}
        written = 0
        for detection in progress(sorted(self.chosen()), "Cutting clips"):
            source = Path(detection.file)
            content = content_id(source)
            identity = f"{detection.start:.2f}s_{content[:8]}"
            if identity not in present:
                present.add(identity)
                name = f"{detection.confidence:.2f}_{source.stem[:48]}_{identity}.wav"
                _cut(detection, content, channel, folder / folder_name(detection.label) / name)
                written += 1
        return written


def folder_name(label: str) -> str:
    return _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", label)


def _cut(detection: Detection, content: str, channel: int | None, path: Path) -> None:
    """Writes 16-bit mono at the source's own rate, so that a later model may use any band."""
    source = Path(detection.file)
    info, start = reader.probe(source), max(detection.start - _LEAD_SECONDS, 0)
    samples = reader.read(source, info.rate, channel=channel, start=start, end=detection.end + _TAIL_SECONDS)
    earlier = clip_tag(info.comment)  # a clip of a clip belongs with the first recording
    tag = ClipTag(earlier.source if earlier else content, detection.start - start, detection.end - start)
    frame = av.AudioFrame.from_ndarray(samples[None], format="s16", layout="mono")
    frame.rate = info.rate
    with replacing(path) as partial, av.open(f"file:{partial}", "w", format="wav") as clip:
        clip.metadata["comment"] = str(tag)
        stream = clip.add_stream("pcm_s16le", rate=info.rate, layout="mono")
        clip.mux([*stream.encode(frame), *stream.encode(None)])

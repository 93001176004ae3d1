"""Where work runs (this machine's cores or a Dask cluster), and how its progress is shown."""

import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

from pondear.node_runtime.errors import PondearError

T = TypeVar("T")
R = TypeVar("R")

_LOG_SECONDS = 30
_SHARING_SECONDS = 1.5  # less work than this is done before workers would have started


def run_all(
    function: Callable[[T], R],
    items: Iterable[T],
    *,
    scheduler: str | None = None,
    jobs: int | None = None,
    ordered: bool = True,
) -> Iterator[R]:
    """Yields `function(item)` for each item. On a cluster, a lost worker's tasks are run again elsewhere."""
    if scheduler is None and jobs == 1:
        yield from map(function, items)
        return
    if scheduler is None:
        yield from _on_cores(function, items, jobs, ordered)
        return
    try:
        from pondear.recordings.cluster import on_cluster
    except ImportError as error:
        raise PondearError("--scheduler needs Dask. Install it: pip install 'dask[distributed]'") from error
    yield from on_cluster(scheduler, function, items, ordered)


def _on_cores(function: Callable[[T], R], items: Iterable[T], jobs: int | None, ordered: bool) -> Iterator[R]:
    """Runs the tasks on worker processes, which later calls use again."""
    import joblib

    # joblib replaces a worker that grows after its first task, as by importing torch, and warns of a leak.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
    setup = {"initializer": _tie_to_parent, "initargs": (os.getpid(),)}
    tasks = (joblib.delayed(partial(function, item))() for item in items)
    try:
        with joblib.parallel_config(backend="loky", n_jobs=jobs or -1, inner_max_num_threads=1, **setup):
            yield from joblib.Parallel(return_as="generator" if ordered else "generator_unordered")(tasks)
    except BrokenExecutor as error:
        raise PondearError(
            "A worker was killed, perhaps for lack of memory. Free some, and run again."
        ) from error


def prefetched(items: Iterator[T]) -> Iterator[T]:
    """Makes the next few items on another thread while the last are used."""

    def batch() -> list[T]:
        return list(islice(items, 8))

    with ThreadPoolExecutor(1) as helper:
        coming = helper.submit(batch)
        while ready := coming.result():
            coming = helper.submit(batch)
            yield from ready


def worth_sharing(files: Sequence[str | Path]) -> bool:
    """Estimates whether decoding these files takes long enough to repay starting workers."""
    seconds = 0.0
    for path in map(Path, files if len(files) > 1 else ()):
        bytes_per_second = 5e8 if path.suffix.lower() == ".wav" else 1e7
        seconds += 0.002 + (path.stat().st_size / bytes_per_second if path.exists() else 0)
        if seconds > _SHARING_SECONDS:
            return True
    return False


def _tie_to_parent(parent: int) -> None:
    """Makes a worker leave Ctrl-C to its parent, and end when the parent does, even if that is killed."""

    def watch() -> None:
        if sys.platform == "win32":  # where a process keeps its parent's number for good
            import _winapi

            handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, parent)
            _winapi.WaitForSingleObject(handle, _winapi.INFINITE)
        while sys.platform != "win32" and os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yields the items, with a bar on standard error, or a line now and then if that is not a terminal."""
    if not sys.stderr.isatty():
        yield from _logged(items, description, total)
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield from bar.track(items, total=total, description=description)


def _logged(items: Iterable[T], description: str, total: int | None) -> Iterator[T]:
    last = time.monotonic()
    for count, item in enumerate(items, 1):
        yield item
        if time.monotonic() - last > _LOG_SECONDS:
            print(f"{description}: {count:,}" + (f" of {total:,}" if total else ""), file=sys.stderr)
            last = time.monotonic()

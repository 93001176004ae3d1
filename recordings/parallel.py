"""Where work runs (this machine's cores or a Dask cluster), and how its progress is shown."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from pondear.node_runtime.errors import PondearError

T = TypeVar("T")

_CONNECT_SECONDS = 10
_WORKER_WAIT_SECONDS = 60


@contextmanager
def workers(scheduler: str | None = None, jobs: int | None = None) -> Iterator[None]:
    """Inside this block, a plain `joblib.Parallel()` uses `jobs` cores (all by default), or the cluster."""
    import joblib

    if scheduler is None:
        with joblib.parallel_config(backend="loky", n_jobs=jobs or -1, inner_max_num_threads=1):
            yield
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise PondearError("--scheduler needs Dask. Install it with: pip install 'pondear[dask]'") from error
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise PondearError(
            f"No Dask scheduler answers at {scheduler}. Give the address that `dask scheduler` prints, "
            "or leave out --scheduler to use this machine."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_WAIT_SECONDS)
        except TimeoutError as error:
            raise PondearError(
                f"The scheduler has no workers. Start one with: dask worker {scheduler}"
            ) from error
        with joblib.parallel_config(backend="dask", n_jobs=-1):
            yield


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yields the items, with a bar on standard error if that is a terminal."""
    if not sys.stderr.isatty():
        yield from items
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield from bar.track(items, total=total, description=description)

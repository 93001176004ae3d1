"""Runs tasks on a Dask cluster. Importing this needs `dask[distributed]`."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from distributed import Client, KilledWorker, wait
from distributed.comm.core import CommClosedError

from pondear.node_runtime.errors import PondearError

T = TypeVar("T")
R = TypeVar("R")

_CONNECT_SECONDS = 10
_WORKER_WAIT_SECONDS = 60
_TASKS_PER_THREAD = 4  # are handed over at a time, so that memory stays flat


def on_cluster(address: str, function: Callable[[T], R], items: Iterable[T], ordered: bool) -> Iterator[R]:
    """Yields the tasks' results. The scheduler keeps each task's data, so a lost worker's go to the others."""
    waiting = iter(items)
    running: list[Any] = []
    with _connected(address) as client:
        try:
            while True:
                room = _TASKS_PER_THREAD * max(sum(client.nthreads().values()), 1) - len(running)
                for item in islice(waiting, max(room, 0)):
                    running.append(client.submit(partial(function, item), pure=False))
                if not running:
                    return
                wait(running[:1] if ordered else running, return_when="FIRST_COMPLETED")  # type: ignore[no-untyped-call]
                for future in running[:1] if ordered else [future for future in running if future.done()]:
                    running.remove(future)
                    yield future.result()
        except (KilledWorker, CancelledError, CommClosedError) as error:
            raise PondearError(
                f"The cluster lost a task ({type(error).__name__}). Check that its scheduler is up and its "
                "workers have this version of pondear and enough memory, then run the command again."
            ) from error


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        client: Any = Client(address, timeout=_CONNECT_SECONDS)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise PondearError(
            f"No Dask scheduler answers at {address}. Give the address that `dask scheduler` prints, "
            "or leave out --scheduler to use this machine."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_WAIT_SECONDS)
        except TimeoutError as error:
            raise PondearError(f"The scheduler has no workers. Start one: dask worker {address}") from error
        yield client

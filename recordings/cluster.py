"""Connects joblib to a Dask cluster. Importing this needs the `dask` extra."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import joblib
from distributed import Client
from joblib._dask import DaskDistributedBackend

from pondear.node_runtime.errors import PondearError

_CONNECT_SECONDS = 10
_WORKER_WAIT_SECONDS = 60


class _Backend(DaskDistributedBackend):  # type: ignore[misc]
    """Mends two habits of joblib's own backend.

    That one works on the client if the cluster has one thread, and waits for ever for a lost task.
    """

    def effective_n_jobs(self, n_jobs: int) -> int:
        return max(2, int(super().effective_n_jobs(n_jobs)))

    def submit(self, func: Any, callback: Callable[[Any], None]) -> Any:
        def pass_on_failure(done: Any) -> None:
            if error := done.exception():
                callback(error)

        future = super().submit(func, callback)
        future.add_done_callback(pass_on_failure)
        return future

    def retrieve_result_callback(self, out: Any) -> Any:
        if isinstance(out, BaseException):
            raise PondearError(
                f"The cluster lost a task ({type(out).__name__}). Check that its scheduler is up and its "
                "workers have this version of pondear and enough memory, then run the command again."
            )
        return super().retrieve_result_callback(out)


@contextmanager
def on_cluster(address: str) -> Iterator[None]:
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
        with joblib.parallel_config(backend=_Backend(client=client), n_jobs=-1):
            yield

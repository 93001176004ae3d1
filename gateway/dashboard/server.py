"""The dashboard under the calls that the service still makes."""

from collections.abc import Callable
from pathlib import Path

from pondear.gateway.dashboard import app


class Dashboard(app.Dashboard):
    def __init__(
        self, address: tuple[str, int], path: Path, problems: Callable[[], list[str]], notice: str
    ) -> None:
        super().__init__(path, *address, problems=problems, notice=notice)

    def serve_forever(self, _: float) -> None:
        self.start()

    def shutdown(self) -> None:
        pass

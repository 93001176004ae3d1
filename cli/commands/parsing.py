"""Makes Typer's commands plainer: their help names no Python type, and a place may be pasted from a map."""

import re
from typing import Any

from typer.core import TyperArgument, TyperCommand

_LATITUDE = re.compile(r"-?[\d.]+,")


class PlainCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Joins `40.4, -3.7`, as a map copies it, which the shell has split in two."""
        words: list[str] = []
        for word in args:
            if words[-2:-1] == ["--near"] and _LATITUDE.fullmatch(words[-1]):
                words[-1] += word
            else:
                words.append(word)
        return super().parse_args(ctx, words)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        needed = [each for each in self.params if each.required or isinstance(each, TyperArgument)]
        return [*(_as_typed(each, each.opts[:1]) for each in needed), "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        parameters: list[Any] = self.get_params(ctx)
        for each in parameters:
            text, title = each.help, "Arguments" if isinstance(each, TyperArgument) else "Options"
            if each.default is not None and not isinstance(each.default, bool):
                text = f"{text.removesuffix('.')} (default: {each.default})."
            names = each.secondary_opts if each.default is True else each.opts  # as in --no-report
            sections.setdefault(each.rich_help_panel or title, []).append((_as_typed(each, names), text))
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows)


def _as_typed(parameter: Any, names: list[str]) -> str:
    """Gives `MODEL` for an argument, and `-o, --output DIR` for an option."""
    if isinstance(parameter, TyperArgument):
        return str(parameter.metavar)
    return f"{', '.join(names)} {parameter.metavar or ''}".strip()

"""Rebuilds the built-in wildlife, and the shipped models with their cards: python -m pondear.models DATA [NAME...]."""

import argparse
import sys
from pathlib import Path

from pondear.models import recipes, wildlife

NAMES = ["wildlife", *recipes.RECIPES]


def say(message: str) -> None:
    print(message, file=sys.stderr)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m pondear.models", description="Run it in a checkout.")
    parser.add_argument("data", type=Path, help="the folder of data sets that docs/accuracy.md describes")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}; all by default")
    parser.add_argument("-o", "--output", type=Path, help="where to write them, in place of the checkout")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"there is no shipped model {', '.join(sorted(unknown))}")
    for name in arguments.names or NAMES:
        if name == "wildlife":
            wildlife.rebuild(
                arguments.data.resolve(), arguments.output or Path("train/features/wildlife_rows"), say
            )
        else:
            recipes.rebuild(name, arguments.data.resolve(), arguments.output or Path("models"), say)

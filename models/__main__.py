"""Rebuilds shipped models and their cards: python -m pondear.models DATA [NAME...] [-o FOLDER]."""

import argparse
import sys
from pathlib import Path

from pondear.models.recipes import RECIPES, rebuild

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        prog="python -m pondear.models", description="Rebuild the shipped models."
    )
    parser.add_argument("data", type=Path, help="the folder of data sets that docs/accuracy.md describes")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(RECIPES)}; all by default")
    parser.add_argument("-o", "--output", type=Path, default=Path("models"), help="where to write them")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(RECIPES):
        parser.error(f"there is no shipped model {', '.join(sorted(unknown))}")
    for name in arguments.names or RECIPES:
        rebuild(
            name, arguments.data.resolve(), arguments.output, lambda message: print(message, file=sys.stderr)
        )

"""The frame, style and figures of a page that needs no other file."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from pondear.node_runtime.outputs import Outputs

TEMPLATES = Path(__file__).with_name("templates")
GREEN, ORANGE, BLUE, GREY = "#14685a", "#c2571a", "#3b6fb6", "#8a9794"
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a label may hold $
    "svg.fonttype": "none",  # the browser draws the text, with fonts for every script
    "svg.hashsalt": "pondear",
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans"],
    "axes.prop_cycle": cycler(color=[GREEN, ORANGE, BLUE, GREY, "#8e5aa8", "#b39b1e"]),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8edeb",
    "legend.frameon": False,
}


@contextmanager
def drawing(width: float, height: float) -> Iterator[Figure]:
    """Yields a figure of this many inches. Draw it and call `figure_html` inside the block."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph")  # Matplotlib only measures the text
        yield Figure(figsize=(width, height), layout="constrained")


def image_html(content: bytes, kind: str, description: str) -> Markup:
    encoded = base64.b64encode(content).decode()
    return Markup('<img src="data:image/{};base64,{}" alt="{}">').format(kind, encoded, description)


def figure_html(figure: Figure, description: str) -> Markup:
    """Returns an `img` element that holds the figure."""
    drawn = io.BytesIO()
    figure.savefig(drawn, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return image_html(drawn.getvalue(), "svg+xml", description)


def write_page(outputs: Outputs, path: Path, template: Path, **values: Any) -> None:
    """Fills a template, which may lie in any folder and extend base.html. Values are escaped."""
    environment = Environment(
        loader=FileSystemLoader([template.parent, TEMPLATES]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = lambda share, digits=0: f"{share:.{digits}%}"
    environment.filters["thousands"] = lambda number: f"{number:,.0f}"
    with outputs.text(path) as file:
        file.writelines(environment.get_template(template.name).generate(values))

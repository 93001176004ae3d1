"""Sets up Jinja alike for the served pages and for the report, which needs no server."""

import re
from contextlib import suppress
from datetime import date
from pathlib import Path

import jinja2
from jinja2.bccache import Bucket

from pondear.node_runtime import RELEASE
from pondear.node_runtime.errors import counted
from pondear.web import wording
from pondear.web.marks import MARKS

TEMPLATES = Path(__file__).with_name("templates")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_FILTERS = {
    "n": "{:,}".format,
    "percent": "{:.0%}".format,
    "day": date.fromordinal,
    "ago": wording.ago,
    "counted": counted,
    "degrees": wording.degrees,
    "few_digits": wording.few_digits,
    "long_date": wording.long_date,
    "night_range": lambda nights: wording.night_range(*nights),
    "moment": wording.moment,
    "time_listened": wording.time_listened,
    "sign": lambda mark: MARKS[mark][0],
    "meaning": lambda mark: MARKS[mark][1],
    "xml_text": lambda text: _NOT_XML.sub(" ", text),
    "zip": zip,
}


class _BytecodeCache(jinja2.BytecodeCache):
    """Keeps compiled templates in the user's temporary folder. If it cannot be used, that costs only time.

    Jinja checks that the folder is the user's own, and it is asked at each use: a system may clear the folder
    while a gateway runs, and another user may then make it.
    """

    _PATTERN = f"pondear-{RELEASE}-{jinja2.__version__}-%s"

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, RuntimeError):
            jinja2.FileSystemBytecodeCache(pattern=self._PATTERN).load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, RuntimeError):
            jinja2.FileSystemBytecodeCache(pattern=self._PATTERN).dump_bytecode(bucket)


def configure(environment: jinja2.Environment) -> jinja2.Environment:
    """Adds the filters and the cache of compiled templates."""
    environment.autoescape = environment.trim_blocks = environment.lstrip_blocks = True
    environment.undefined = jinja2.StrictUndefined
    environment.filters.update(_FILTERS)
    environment.bytecode_cache = _BytecodeCache()
    return environment


template = configure(jinja2.Environment(loader=jinja2.FileSystemLoader(TEMPLATES))).get_template

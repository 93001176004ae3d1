"""The node's entry on a Pi."""

import sys

from pondear.node_runtime.daemon.command_line import main
from pondear.node_runtime.errors import PondearError, last_words

try:
    sys.exit(main(sys.argv[1:]))
except (PondearError, OSError) as error:
    sys.exit(last_words(error))

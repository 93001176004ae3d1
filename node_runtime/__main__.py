"""The node's entry on a Pi."""

import sys

from pondear.node_runtime.daemon.command_line import main
from pondear.node_runtime.errors import PondearError, error_message

try:
    sys.exit(main(sys.argv[1:]))
except (PondearError, OSError) as error:
    sys.exit(f"pondear: {error_message(error)}")

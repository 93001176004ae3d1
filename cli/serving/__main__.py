import sys

from pondear.node_runtime.errors import PondearError, error_message
from pondear.serving.pi import main

try:
    main(sys.argv[1:])
except (PondearError, OSError) as error:
    sys.exit(f"pondear: {error_message(error)}")

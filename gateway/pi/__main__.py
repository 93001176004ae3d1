import sys

from pondear.gateway.pi.command_line import main
from pondear.node_runtime.errors import PondearError, last_words

try:
    main(sys.argv[1:])
except (PondearError, OSError) as error:
    sys.exit(last_words(error))

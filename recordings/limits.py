"""The sizes past which input is refused. docs/data.md lists them."""

MAX_HOURS = 100  # of one file; a full 4 GB WAV at 8 kHz holds 75
MIN_RATE = 1_000
MAX_RATE = 1_000_000
MAX_ROWS = 2_000_000
MAX_COLUMNS = 4_200  # 4,096 features, and room for labels and notes
MAX_CELLS = 50_000_000
MAX_TABLE_BYTES = 1 << 30

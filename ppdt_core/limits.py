"""The largest inputs accepted. docs/limits.md gives the reasons."""

MAX_ROWS = 10_000_000
MAX_COLUMNS = 1_000
MAX_CLASSES = 1_000
MAX_CATEGORIES = 32_768
MAX_BINS = 32_768
MAX_DEPTH = 200
MAX_PARTIES = 64
MAX_CONCURRENT_RUNS = 4

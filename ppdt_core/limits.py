"""The largest inputs accepted. docs/limits.md gives the reasons."""

MAX_ROWS = 10_000_000  # of a table in memory, and so of vertical work
MAX_POOLED_ROWS = 1_000_000_000  # of all horizontal parties together
MAX_ROWS_TIMES_CLASSES = 400_000_000_000  # leaves a count 20 fraction bits
MAX_COLUMNS = 1_000
MAX_CLASSES = 1_000
MAX_NUMBERED_CLASSES = 10  # A label with more numbers is a quantity, unless stated to be nominal.
MAX_EXPONENT = 198  # The largest weight or outcome is within 2 to this power, either way.
MAX_CATEGORIES = 32_768
MAX_BINS = 32_768
MAX_DEPTH = 200
MAX_BOOST = 1_000
MAX_BOOSTED_NODES = 500_000  # if every tree were full
MAX_BOOSTED_DEPTH = 8  # a leaf's number is one byte
MAX_FOLDS = 20
MAX_VERSIONS = 10  # that are kept of one model
MAX_PARTIES = 64
MAX_INVITATION_BYTES = 1_000_000
MAX_CONCURRENT_RUNS = 4  # besides predictions
MAX_OPEN_PREDICTIONS = 32
MAX_RECORDS_WAITING = 10_000  # in a session
MAX_COUNTS_PER_NODE = 2_000_000  # bins of all columns, times classes
MAX_UNION_POINTS = 2_000_000  # a party's padded values, in curve points of 30 bytes
MAX_ID_BYTES = 1_000  # of an ID to predict
MAX_COMMUTATIVE_ROWS = 100_000
MAX_HTTP_RECORDS = 1_000  # of one call over HTTP
MAX_HTTP_BYTES = 2_000_000

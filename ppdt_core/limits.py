"""The largest inputs accepted, and why. docs/reference/limits.md lists them for users.

Shares are numbers modulo 2^64, and that sets the limits on rows. With n < 2^30 rows and k classes,
a count has f fraction bits. f is the most, up to 32, that the first two of these bounds allow:

- A party's sum of weights, n * 2^f, must fit 2^53, so that a double holds it exactly.
- A side's weight is compared with its minimum at 10 * k * n * 2^f, which must fit 2^62.
- The charge for a column's cuts is at most 16 * 2^28 * 2^30, which is 2^62.
- A boosted node's sum of gradients is n * 2^15, times the ranges of a weight and an outcome, and
  must fit 2^61. The two ranges have up to 18 and 12 bits, and 16 together at a billion rows.
- A quantile's rank times the bins is at most 2^15 * n, which fits 2^45.
- The AUC's pairs are doubled, and multiplied by 10 for each digit: 5 * n^2 fits 2^63.
- The sum of log losses, 37 * 2^20 * n, fits 2^56.

With two classes, f is 32 at a million rows and 23 at a billion. It is never below 20, which the
reference trees need. Whole counts are exact at any size, but two errors grow with the rows:

- A class weight is rounded to f bits, and without a floor so is each part of a divided row. A test
  with missing values can therefore move a count by about 2^-(f+1) for every row that it divides.
  That is 60 rows in a billion.
- Each term of a gain is within 2^-27, whatever the node weighs. At a billion rows that is the gain
  from a few rows, so a category of 2 rows can lose although J48 would choose it.

tests/party/training/test_billion_rows.py checks this arithmetic on made-up counts.
"""

# Of a table in memory. Vertical work and predictions by ID hold every row, even of one in place.
MAX_ROWS = 10_000_000
MAX_POOLED_ROWS = 1_000_000_000  # of all horizontal parties together, for training or held out
MAX_ROWS_TIMES_CLASSES = 400_000_000_000  # This leaves a count 20 fraction bits.
MAX_COMMUTATIVE_ROWS = 100_000  # Every row costs cipher work at every node.
MAX_COLUMNS = 1_000
MAX_CLASSES = 1_000  # More classes leave a count fewer fraction bits.
MAX_NUMBERED_CLASSES = 10  # A label with more numbers is a quantity, unless stated to be nominal.
# The largest weight or outcome is within 2 to this power, either way, because the parties agree on
# its power of 4 from a fixed list.
MAX_EXPONENT = 198
# A bin's number takes 15 bits of the label of a winning test.
MAX_CATEGORIES = 32_768
MAX_BINS = 32_768
# The bins of all columns, times the classes. One node's counts must fit in memory.
MAX_COUNTS_PER_NODE = 2_000_000
# A party's padded values, in curve points of 30 bytes. Each costs cipher work at every party.
MAX_UNION_POINTS = 2_000_000

MAX_DEPTH = 200
MAX_BOOST = 1_000
MAX_BOOSTED_DEPTH = 8  # A leaf's number is one byte.
# If every tree were full. Every party keeps the nodes in memory, and an export is one reply.
MAX_BOOSTED_NODES = 500_000
MAX_FOLDS = 20  # Each fold is a whole training.
MAX_VERSIONS = 10  # Each kept version of a model has its own list of training IDs.

MAX_PARTIES = 64
MAX_INVITATION_BYTES = 1_000_000  # A site must treat an invitation as hostile.
# Each run at a daemon has its own memory.
MAX_CONCURRENT_RUNS = 4  # besides predictions
MAX_OPEN_PREDICTIONS = 32  # A session takes one, or two if it gives reasons.

MAX_RECORDS_WAITING = 10_000  # in a session
MAX_ID_BYTES = 1_000  # of an ID to predict
MAX_VALUES_BYTES = 65_536  # of the values that come with one record, as JSON
# One call over HTTP is kept small, because other callers wait behind it.
MAX_HTTP_RECORDS = 1_000
MAX_HTTP_BYTES = 2_000_000
MAX_HTTP_HEAD_BYTES = 65_536  # of a request's path and headers

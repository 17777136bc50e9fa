"""The rows of agreeing on horizontal tables, and of training one tree on them."""

from ppdt_core.disclosure.row import Audience, Disclosure, Gravity, Topic, When
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.learning.options import Partition

COLUMNS = Disclosure(
    number=12,
    topic=Topic.COLUMNS,
    audience=Audience.DATA_PARTIES,
    meaning="each other's column names and types",
    plain="the names of the columns",
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.TRAIN, Purpose.UNION, Purpose.CHECK, partition=Partition.HORIZONTAL),
)

UNION_SIZES = Disclosure(
    number=13,
    topic=Topic.UNION_SIZES,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "for each column, the largest set of values and the longest value that any party has, "
        "rounded up to a power of two, and whether there are more values than the limit"
    ),
    plain="the rough sizes of the others' lists of columns or values",
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.TRAIN, Purpose.UNION, partition=Partition.HORIZONTAL),
)

NAME_LIST_SIZES = Disclosure(
    number=14,
    topic=Topic.UNION_SIZES,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "if their column names differ, each party's number of columns and its longest name, "
        "rounded up to a power of two"
    ),
    plain=UNION_SIZES.plain,
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.TRAIN, Purpose.UNION, Purpose.CHECK, partition=Partition.HORIZONTAL),
    since=2,
)

VALUES = Disclosure(
    number=115,
    topic=Topic.VALUES,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "the pooled classes and categories, but not who has each. Under a floor, only those that "
        "so many rows of one party have, and which declared classes are such. Without a floor, "
        "also the numeric values (real records' values), unless the topology declares cuts"
    ),
    plain=(
        "the categories that several people at one site share, and round numbers that divide each "
        "numeric column into groups (without a floor: every value, even one person's rare "
        "diagnosis or exact income), but not whose they are"
    ),
    gravity=Gravity.RECORDS,
    when=When(Purpose.TRAIN, Purpose.UNION, partition=Partition.HORIZONTAL),
    since=3,
)

QUANTILES = Disclosure(
    number=116,
    topic=Topic.QUANTILES,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "under a floor, each numeric column's round or declared cuts, and for a bin that could not "
        "be divided, a round range within it whose rows keep the floor. Without a floor, the "
        "value at each quantile of a column with more than max_bins values"
    ),
    plain=VALUES.plain,
    gravity=Gravity.RECORDS,
    when=When(Purpose.TRAIN, partition=Partition.HORIZONTAL),
    since=3,
)

WINNERS = Disclosure(
    number=18,
    topic=Topic.WINNERS,
    audience=Audience.DATA_PARTIES,
    meaning="each unpruned node's winning column, and the non-empty bins on either side of its cut",
    plain="every question in the model, and the real values on either side of each dividing line",
    gravity=Gravity.GROUPS,
    when=When(Purpose.TRAIN, partition=Partition.HORIZONTAL, boosted=False),
)

NODE_COUNTS = Disclosure(
    number=19,
    topic=Topic.NODE_COUNTS,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "each unpruned node's pooled class counts and share of its parent's weight, from which "
        "the weight of the rows that lack the tested value can follow, and whether there are any"
    ),
    plain="how many people in each group have each outcome, over all the tables together",
    gravity=Gravity.GROUPS,
    when=When(Purpose.TRAIN, partition=Partition.HORIZONTAL, boosted=False),
    since=2,
)

RAISED_COUNTS = Disclosure(
    number=20,
    topic=Topic.NODE_COUNTS,
    audience=Audience.DATA_PARTIES,
    meaning="the class counts of a node's rows sent down its largest branch",
    plain=NODE_COUNTS.plain,
    gravity=Gravity.GROUPS,
    when=When(Purpose.TRAIN, partition=Partition.HORIZONTAL, raising=True),
)

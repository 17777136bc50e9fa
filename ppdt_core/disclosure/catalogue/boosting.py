"""The rows that apply only to boosted trees, from training to export."""

from ppdt_core.disclosure.row import Audience, Condition, Disclosure, Gravity, Topic, When
from ppdt_core.jobs.job import Purpose
from ppdt_core.learning.options import Partition

TREE_SHAPES = Disclosure(
    number=59,
    topic=Topic.SHAPE,
    audience=Audience.MINER,
    meaning="each tree's shape, and the party responsible for each node",
    plain="the model's layout and who holds each part, which can hint at the columns used",
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.TRAIN, boosted=True),
    since=2,
)

VERTICAL_WINNERS = Disclosure(
    number=65,
    topic=Topic.WINNERS,
    audience=Audience.HOLDERS,
    meaning=(
        "each node's winning party, column and cut or category, as serial numbers, and which side "
        "missing values take"
    ),
    plain="whose column each question uses, by number and not by name",
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.TRAIN, partition=Partition.VERTICAL, boosted=True),
    since=2,
)

SCALE = Disclosure(
    number=100,
    topic=Topic.TABLE_SIZE,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "whether the rows have weights, and the least powers of 4 above the largest weight and, in "
        "regression, the largest outcome, but not whose those are"
    ),
    plain="roughly how large the weights and any numeric outcome can be",
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.TRAIN, partition=Partition.HORIZONTAL, boosted=True),
    since=3,
)

HORIZONTAL_WINNERS = Disclosure(
    number=101,
    topic=Topic.WINNERS,
    audience=Audience.DATA_PARTIES,
    meaning="each node's test, and which side missing values take",
    plain="every question in the model",
    gravity=Gravity.GROUPS,
    when=When(Purpose.TRAIN, partition=Partition.HORIZONTAL, boosted=True),
    since=3,
)

HORIZONTAL_LEAVES = Disclosure(
    number=102,
    topic=Topic.NODE_COUNTS,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "where each score starts, any weights of the classes, and each leaf's value; no count is "
        "opened, but an early leaf can imply its counts"
    ),
    plain="the score of each group in the model, which reflects the outcomes in that group",
    gravity=Gravity.GROUPS,
    when=When(Purpose.TRAIN, partition=Partition.HORIZONTAL, boosted=True),
    since=3,
)

OWN_NODES = Disclosure(
    number=103,
    topic=Topic.OWN_NODES,
    audience=Audience.DATA_PARTIES,
    meaning="each tree's shape, each node's party, and its own tests, but no count, score or leaf",
    plain="each tree's layout and its own questions, but no outcome and no score",
    gravity=Gravity.GROUPS,
    when=When(Purpose.TRAIN, partition=Partition.VERTICAL, boosted=True),
    since=3,
)

WEIGHT_BOUND = Disclosure(
    number=104,
    topic=Topic.COLUMN_SIZES,
    audience=Audience.HOLDERS,
    meaning="whether the rows have weights, and the least power of 4 above the largest",
    plain="roughly how large any weights can be",
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.TRAIN, partition=Partition.VERTICAL, boosted=True),
    since=3,
    implied=True,  # It is part of the messages of vertical.COLUMN_SIZES.
)

WORK_SIZES = Disclosure(
    number=105,
    topic=Topic.WORK_SIZES,
    audience=Audience.DEALER,
    meaning=(
        "the size of each computation: the numbers of rows and classes, each column's number of "
        "bins, the bound on the weights, and each tree's shape"
    ),
    plain="the size of each calculation, which outlines the data and the model",
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.TRAIN, boosted=True),
    since=3,
)

SCORING_WORK_SIZES = Disclosure(
    number=68,
    topic=Topic.WORK_SIZES,
    audience=Audience.DEALER,
    meaning="the number of records, and each tree's shape",
    plain=WORK_SIZES.plain,
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.PREDICT, Purpose.EVALUATE, partition=Partition.VERTICAL, boosted=True),
    since=2,
)

SCORES = Disclosure(
    number=69,
    topic=Topic.SCORES,
    audience=Audience.CLASS_PARTIES,
    meaning=(
        "(only the first of them) which records another party lacks, and each other record's "
        "scores but no path; one that knows the leaves' scores can work paths back from them"
    ),
    plain=(
        "each person's score, from which their answers may be worked out, and who is missing from "
        "another's table"
    ),
    gravity=Gravity.PEOPLE,
    when=When(Purpose.PREDICT, partition=Partition.VERTICAL, boosted=True),
    or_when=When(
        Purpose.EVALUATE, partition=Partition.VERTICAL, boosted=True, only_if=Condition.OPENS_IDS
    ),
    since=2,
)

EXPORT = Disclosure(
    number=70,
    topic=Topic.EXPORT,
    audience=Audience.MINER,
    meaning="every tree, with its leaves' scores and its sample's counts",
    plain="the whole model: every question, and the outcomes counted in each group",
    gravity=Gravity.GROUPS,
    when=When(Purpose.EXPORT, boosted=True),
    since=2,
)

REASONS = Disclosure(
    number=84,
    topic=Topic.REASONS,
    audience=Audience.MINER,
    meaning="for each record, the four columns that moved its score most, and by how much",
    plain="the four columns that counted most for each person",
    gravity=Gravity.PEOPLE,
    when=When(Purpose.PREDICT, boosted=True, only_if=Condition.EXPLAIN),
    since=2,
)

TESTED_COLUMNS = Disclosure(
    number=85,
    topic=Topic.REASONS,
    audience=Audience.MINER,
    meaning="the names of each party's tested columns",
    plain="the names of the columns that the model uses",
    gravity=Gravity.TECHNICAL,
    when=When(
        Purpose.PREDICT, partition=Partition.VERTICAL, boosted=True, only_if=Condition.EXPLAIN
    ),
    since=2,
    implied=True,  # It is part of the reply of REASONS.
)

TESTS_OF_ONE_COLUMN = Disclosure(
    number=86,
    topic=Topic.REASONS,
    audience=Audience.HOLDERS,
    meaning="which tests are of one column, as they did in training",
    plain=VERTICAL_WINNERS.plain,
    gravity=Gravity.TECHNICAL,
    when=When(
        Purpose.PREDICT, partition=Partition.VERTICAL, boosted=True, only_if=Condition.EXPLAIN
    ),
    since=2,
)

REASONS_WORK_SIZES = Disclosure(
    number=87,
    topic=Topic.WORK_SIZES,
    audience=Audience.DEALER,
    meaning="the number of tested columns",
    plain=WORK_SIZES.plain,
    gravity=Gravity.TECHNICAL,
    when=When(
        Purpose.PREDICT, partition=Partition.VERTICAL, boosted=True, only_if=Condition.EXPLAIN
    ),
    since=2,
    implied=True,  # It follows from the requests of SCORING_WORK_SIZES.
)

PARTIAL_SCORES = Disclosure(
    number=90,
    topic=Topic.SCORES,
    audience=Audience.CLASS_PARTIES,
    meaning=(
        "(only the first of them) a record's scores, even if it or another party lacks that record"
    ),
    plain="the score even of a person whom it or another does not know",
    gravity=Gravity.PEOPLE,
    when=When(
        Purpose.PREDICT,
        partition=Partition.VERTICAL,
        boosted=True,
        only_if=Condition.UNKNOWN_AS_MISSING,
    ),
    since=2,
)

"""The rows that apply only to boosted trees, from training to export."""

from ppdt_core.disclosure.row import Audience, Condition, Disclosure, Gravity, Topic, When
from ppdt_core.jobs.kinds import Purpose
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
    number=91,
    topic=Topic.TABLE_SIZE,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "whether the rows have weights, and powers of 4 that bound the weights and, in regression, "
        "the outcomes; under a floor, one row sets them only if it lies far beyond the others"
    ),
    plain="roughly how large the weights and any numeric outcome can be",
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.TRAIN, partition=Partition.HORIZONTAL, boosted=True),
    since=3,
)

HORIZONTAL_WINNERS = Disclosure(
    number=92,
    topic=Topic.WINNERS,
    audience=Audience.DATA_PARTIES,
    meaning="each node's test, and which side missing values take",
    plain="every question in the model",
    gravity=Gravity.GROUPS,
    when=When(Purpose.TRAIN, partition=Partition.HORIZONTAL, boosted=True),
    since=3,
)

HORIZONTAL_LEAVES = Disclosure(
    number=93,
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
    number=94,
    topic=Topic.OWN_NODES,
    audience=Audience.DATA_PARTIES,
    meaning="each tree's shape, each node's party, and its own tests, but no count, score or leaf",
    plain="each tree's layout and its own questions, but no outcome and no score",
    gravity=Gravity.GROUPS,
    when=When(Purpose.TRAIN, partition=Partition.VERTICAL, boosted=True),
    since=3,
)

WEIGHT_BOUND = Disclosure(
    number=95,
    topic=Topic.COLUMN_SIZES,
    audience=Audience.HOLDERS,
    meaning="whether the rows have weights, and a power of 4 that bounds them",
    plain="roughly how large any weights can be",
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.TRAIN, partition=Partition.VERTICAL, boosted=True),
    since=3,
    implied=True,  # It is part of the messages of vertical.COLUMN_SIZES.
)

WORK_SIZES = Disclosure(
    number=96,
    topic=Topic.WORK_SIZES,
    audience=Audience.DEALER,
    meaning=(
        "the size of each computation: the numbers of rows and classes, each column's number of "
        "bins and whether it is numeric, the bound on the weights, and each tree's shape"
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
    number=99,
    topic=Topic.PREDICTIONS,
    audience=Audience.MINER,
    meaning=(
        "each record's exact scores, which no party sees and from which a model like this one can "
        "be learned in time; in regression, their unit, which bounds the outcomes"
    ),
    plain=(
        "each person's exact score; scores are what the model is worth, and many of them can be "
        "used to imitate it"
    ),
    gravity=Gravity.PEOPLE,
    when=When(Purpose.PREDICT, partition=Partition.VERTICAL, boosted=True),
    since=3,
    implied=True,  # It is part of the reply of prediction.PREDICTIONS.
)

EXPORT = Disclosure(
    number=100,
    topic=Topic.EXPORT,
    audience=Audience.MINER,
    meaning=(
        "every tree, with each node's value, sum of Hessians and gain, from which its number of "
        "rows can be worked out; of a model that was boosted by sampling, its samples' counts"
    ),
    plain="the whole model: every question, and each group's score and size",
    gravity=Gravity.GROUPS,
    when=When(Purpose.EXPORT, boosted=True),
    since=3,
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
    number=101,
    topic=Topic.REASONS,
    audience=Audience.MINER,
    meaning=(
        "the names of the tested columns, with their parties on vertical data, and in regression "
        "the unit of the moves, which bounds the outcomes"
    ),
    plain="the names of the columns that the model uses",
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.PREDICT, boosted=True, only_if=Condition.EXPLAIN),
    since=3,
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

IMPORTANCE = Disclosure(
    number=102,
    topic=Topic.IMPORTANCE,
    audience=Audience.MINER,
    meaning="each party's part of the gains of all tests, to the nearest percent",
    plain="how much each organisation's columns add to the model, as a percentage",
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.IMPORTANCE, partition=Partition.VERTICAL, boosted=True),
    since=3,
)

STORED_WORK_SIZES = Disclosure(
    number=103,
    topic=Topic.WORK_SIZES,
    audience=Audience.DEALER,
    meaning=(
        "(only if it has a table) the size of each computation, which follows from its piece of "
        "the model and the number of any records"
    ),
    plain=WORK_SIZES.plain,
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.IMPORTANCE, partition=Partition.VERTICAL, boosted=True),
    or_when=When(
        Purpose.PREDICT, partition=Partition.HORIZONTAL, boosted=True, only_if=Condition.EXPLAIN
    ),
    since=3,
)

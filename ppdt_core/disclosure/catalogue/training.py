"""The result of a training, for each role."""

from ppdt_core.disclosure.catalogue import general
from ppdt_core.disclosure.row import Audience, Condition, Disclosure, Gravity, Model, Topic, When
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.learning.options import Partition, Protocol

SHAPE = Disclosure(
    topic=Topic.SHAPE,
    audience=Audience.MINER,
    meaning=(
        "Each tree's shape, as grown and as pruned, and the party responsible for each node. A "
        "node's number of branches can name its column to a miner that knows or declares how many "
        "categories each has."
    ),
    plain=("the model's layout and who holds each part, which can hint at the columns"),
    gravity=Gravity.TECHNICAL,
    when=[When(Purpose.TRAIN)],
)

BINS = Disclosure(
    topic=Topic.VALUES,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "The classes and categories that some party has in at least as many rows as the floor, but "
        "not who has each. For each column, the most values that one party pools and the longest, "
        "rounded up to a power of two, and whether there are too many. Under a floor, each numeric "
        "column's round or declared cuts. For a bin that could not be divided, a range within it "
        "whose rows keep the floor. If those rows share one value, the range gives that value."
    ),
    plain=("the categories and the ranges of numbers that occur, but not whose"),
    gravity=Gravity.GROUPS,
    when=[
        When(Purpose.TRAIN, Purpose.DESCRIBE, partition=Partition.HORIZONTAL),
        When(Purpose.CHECK, partition=Partition.HORIZONTAL, only_if=Condition.COMPARES_VALUES),
    ],
)

MODEL = Disclosure(
    topic=Topic.MODEL,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "Every node's test, with its branch for missing values, even if it is pruned later. Of one "
        "tree, each node's pooled class counts. Of boosted trees, each leaf's value, where each "
        "score starts, any class weights, and powers of 4 that bound any weights and numeric "
        "outcomes. Boosting opens no count, but an early leaf can imply its counts. In a "
        "validation, the differences between the folds' models can describe groups below the floor "
        "and, with `--by-site`, each site's own counts. A model with a site and one "
        "`--without-party` give that site's counts likewise, though it never sees the second job. "
        "In an evaluation, a site that did not train the model gets only its options, classes, "
        "tests, tested columns' categories and leaves' scores, and of one tree without a floor "
        "each branch's part of its node. A leaf's proportions can imply its counts."
    ),
    plain=("the whole model: every question, and each group's outcomes or score"),
    plain_by_model={
        Model.ONE_TREE: "the whole model: every question, and each group's outcomes",
        Model.BOOSTED: "the whole model: every question, and each group's score",
        Model.REGRESSION: "the whole model: every question, and each group's score",
    },
    gravity=Gravity.GROUPS,
    when=[
        When(Purpose.TRAIN, partition=Partition.HORIZONTAL),
        When(Purpose.EVALUATE, partition=Partition.HORIZONTAL, only_if=Condition.IS_EXTERNAL),
    ],
)

OWN_NODES = Disclosure(
    topic=Topic.OWN_NODES,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "Each finished tree's shape, each node's party, and the tests of its own columns. Of one "
        "tree without a floor, also which branches of those tests are empty. In a validation, the "
        "gain from its own columns with its interval, under `partner_gain` of every party with the "
        "class."
    ),
    plain=("the model's layout, and the questions about its own columns"),
    gravity=Gravity.GROUPS,
    when=[When(Purpose.TRAIN, partition=Partition.VERTICAL)],
)

WINNERS = Disclosure(
    topic=Topic.WINNERS,
    audience=Audience.HOLDERS,
    meaning=(
        "Every node's test as serial numbers: its party, its column, its cut or categories, and "
        "its branch for missing values. Of one tree, also which nodes pruning keeps, and which are "
        "empty. For reasons, only which tests are of one column, as in training."
    ),
    plain=general.COLUMN_SIZES.plain,
    gravity=Gravity.TECHNICAL,
    when=[
        When(Purpose.TRAIN, partition=Partition.VERTICAL, protocol=Protocol.SHARES),
        When(
            Purpose.PREDICT, partition=Partition.VERTICAL, boosted=True, only_if=Condition.EXPLAIN
        ),
    ],
)

ROUTES = Disclosure(
    topic=Topic.ROUTING,
    audience=Audience.HOLDERS,
    meaning=(
        "Which rows of a shuffled list reach each node, even if it is pruned later. That amounts "
        "to each node's number of rows."
    ),
    plain=("how many people are in each group, but is not told who"),
    gravity=Gravity.GROUPS,
    when=[
        When(Purpose.TRAIN, partition=Partition.VERTICAL, protocol=Protocol.SHARES, boosted=False)
    ],
)

CLASS_COUNTS = Disclosure(
    topic=Topic.NODE_COUNTS,
    audience=Audience.CLASS_PARTIES,
    meaning=(
        "The tree's shape and each node's class counts. The first such party gets them before "
        "pruning. Without a floor it also gets the counts that subtree raising tries and, under "
        "class weights, the counts and parts by which rows are divided."
    ),
    plain=("how many people in each group have each outcome"),
    gravity=Gravity.GROUPS,
    when=[
        When(Purpose.TRAIN, partition=Partition.VERTICAL, protocol=Protocol.SHARES, boosted=False)
    ],
)

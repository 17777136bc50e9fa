"""The result of a training, for each role."""

from ppdt_core.disclosure.catalogue import general
from ppdt_core.disclosure.row import Audience, Condition, Disclosure, Gravity, Model, Topic, When
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.learning.options import Partition, Protocol

SHAPE = Disclosure(
    topic=Topic.SHAPE,
    audience=Audience.MINER,
    points=[
        "The miner learns each tree's shape, before and after pruning, and the party responsible "
        "for each node. A node's number of branches can name its column to a miner that knows or "
        "declares how many categories each has.",
    ],
    plain=("the model's layout and who holds each part, which can hint at the columns"),
    gravity=Gravity.TECHNICAL,
    when=[When(Purpose.TRAIN)],
)

BINS = Disclosure(
    topic=Topic.VALUES,
    audience=Audience.DATA_PARTIES,
    points=[
        "Each party learns the classes and categories that some party has in at least k rows, but "
        "not who has each.",
        "For each column, it learns whether too many values are pooled, the most that one party "
        "pools and the length of the longest. Both numbers are rounded up to a power of two.",
        "Under a floor, it learns each numeric column's round or declared cuts. The parties find "
        "round cuts by searching ever narrower ranges of numbers. If they find no cut inside a "
        "bin, each party learns the last range that they searched there. The rows in that range "
        "keep the floor. If those rows share one value, the range gives that value.",
    ],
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
    points=[
        "Each party learns every node's test and its branch for missing values, even if the node "
        "is pruned later. For one tree, it learns each node's pooled class counts.",
        "For boosted trees, it learns each leaf's value, the starting scores, any class weights, "
        "and powers of 4 that bound any weights and numeric outcomes. In the first rounds of "
        "boosting, a leaf's value can imply its counts.",
        "Comparing a validation's models can describe groups smaller than the floor. Comparing "
        "models with and without a site (`--by-site`, `--without-party`) gives that site's "
        "counts, even if the site never sees the second job.",
        "A site that only evaluates a model gets its options, classes, tests, tested columns' "
        "categories and leaves' scores, which can imply counts. For one tree without a floor, it "
        "also gets each branch's proportion of its node.",
    ],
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
    points=[
        "Each party learns each finished tree's shape, each node's party, and the tests on its "
        "own columns. For one tree without a floor, it learns which branches of those tests are "
        "empty.",
        "If every party with the class sets `partner_gain`, a validation tells each party the "
        "gain from its own columns, with an interval.",
    ],
    plain=("the model's layout, and the questions about its own columns"),
    gravity=Gravity.GROUPS,
    when=[When(Purpose.TRAIN, partition=Partition.VERTICAL)],
)

WINNERS = Disclosure(
    topic=Topic.WINNERS,
    audience=Audience.HOLDERS,
    points=[
        "The holders learn every node's test as serial numbers: its party, column, cut or "
        "categories, and branch for missing values. For one tree, they learn which nodes are "
        "empty and which survive pruning.",
        "`--explain` shows the holders which tests share a column, as the training did.",
    ],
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
    points=[
        "The holders see which rows of a shuffled list reach each node, even one that is pruned "
        "later. That amounts to each node's number of rows.",
    ],
    plain=("how many people are in each group, but is not told who"),
    gravity=Gravity.GROUPS,
    when=[
        When(Purpose.TRAIN, partition=Partition.VERTICAL, protocol=Protocol.SHARES, boosted=False)
    ],
)

CLASS_COUNTS = Disclosure(
    topic=Topic.NODE_COUNTS,
    audience=Audience.CLASS_PARTIES,
    points=[
        "These parties learn the tree's shape and each node's class counts. The first of them "
        "gets the counts before pruning.",
        "Without a floor, the first also gets the counts that subtree raising tries. With class "
        "weights too, it gets the counts and proportions by which rows are divided.",
    ],
    plain=("how many people in each group have each outcome"),
    gravity=Gravity.GROUPS,
    when=[
        When(Purpose.TRAIN, partition=Partition.VERTICAL, protocol=Protocol.SHARES, boosted=False)
    ],
)

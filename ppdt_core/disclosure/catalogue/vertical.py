"""The rows of agreeing on vertical tables, and of training one tree on shares of them."""

from ppdt_core.disclosure.row import Audience, Condition, Disclosure, Gravity, Topic, When
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.learning.options import Partition, Protocol

UNION_SIZES = Disclosure(
    number=21,
    topic=Topic.UNION_SIZES,
    audience=Audience.DATA_PARTIES,
    meaning="each party's number of items in a union and its longest, rounded up to a power of two",
    plain="the rough sizes of the others' lists of columns or values",
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.TRAIN, Purpose.UNION, Purpose.CHECK, partition=Partition.VERTICAL),
)

COLUMN_NAMES = Disclosure(
    number=22,
    topic=Topic.COLUMNS,
    audience=Audience.DATA_PARTIES,
    meaning="the pooled column names, but not who has each",
    plain="the names of the columns",
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.TRAIN, Purpose.CHECK, partition=Partition.VERTICAL),
)

CLASS_AGREEMENT = Disclosure(
    number=36,
    topic=Topic.CLASS_AGREEMENT,
    audience=Audience.CLASS_PARTIES,
    meaning=(
        "whether their class columns agree, but not where they differ; the first of them also "
        "learns whose agree"
    ),
    plain="whether its outcome column agrees with any other's, but not for whom",
    gravity=Gravity.GROUPS,
    when=When(Purpose.TRAIN, partition=Partition.VERTICAL),
)

CLASS_AGREEMENT_ON_SHARES = Disclosure(
    number=37,
    topic=Topic.CLASS_AGREEMENT,
    audience=Audience.HOLDERS,
    meaning="whether the class columns of several parties agree, but not where they differ",
    plain="whether the organisations' outcome columns agree, but not for whom",
    gravity=Gravity.GROUPS,
    when=When(Purpose.TRAIN, partition=Partition.VERTICAL, only_if=Condition.HIDES_IDS),
    since=2,
)

COLUMN_SIZES = Disclosure(
    number=38,
    topic=Topic.COLUMN_SIZES,
    audience=Audience.HOLDERS,
    meaning=(
        "each party's columns by serial number, with their numbers of bins and whether they are "
        "numeric or binned"
    ),
    plain="how many columns each has, and of what kind",
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.TRAIN, partition=Partition.VERTICAL, protocol=Protocol.SHARES),
)

ROUTES = Disclosure(
    number=39,
    topic=Topic.ROUTING,
    audience=Audience.HOLDERS,
    meaning="which shuffled rows reach each unpruned node, which amounts to their number",
    plain="how many people are in each group",
    gravity=Gravity.GROUPS,
    when=When(Purpose.TRAIN, partition=Partition.VERTICAL, protocol=Protocol.SHARES, boosted=False),
)

DIVIDED_ROWS = Disclosure(
    number=40,
    topic=Topic.ROUTING,
    audience=Audience.HOLDERS,
    meaning=(
        "with a floor of 1, which shuffled rows lack each tested value, the proportions in which "
        "they are divided, and every leaf that they reach, also in what subtree raising tries"
    ),
    plain=(
        "without a floor, each person's answers to the tree's questions, in a shuffled list "
        "without identifiers; an unusual person may still be recognised"
    ),
    gravity=Gravity.RECORDS,
    when=When(Purpose.TRAIN, partition=Partition.VERTICAL, protocol=Protocol.SHARES, boosted=False),
)

WINNERS = Disclosure(
    number=41,
    topic=Topic.WINNERS,
    audience=Audience.HOLDERS,
    meaning="each unpruned node's winning party, column and cut, as serial numbers",
    plain="whose column each question uses, by number and not by name",
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.TRAIN, partition=Partition.VERTICAL, protocol=Protocol.SHARES, boosted=False),
)

OWN_NODES = Disclosure(
    number=42,
    topic=Topic.OWN_NODES,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "the pruned tree's shape, each node's party and its own tests; with a floor of 1, also "
        "which of their branches are empty, and for its own cuts, pruned or not, the depth and the "
        "non-empty bins on either side"
    ),
    plain="the tree's layout, and its own questions",
    gravity=Gravity.GROUPS,
    when=When(Purpose.TRAIN, partition=Partition.VERTICAL, boosted=False),
)

CLASS_COUNTS = Disclosure(
    number=43,
    topic=Topic.NODE_COUNTS,
    audience=Audience.CLASS_PARTIES,
    meaning="the unpruned tree's shape, and each node's class counts",
    plain="how many people in each group have each outcome",
    gravity=Gravity.GROUPS,
    when=When(Purpose.TRAIN, partition=Partition.VERTICAL, protocol=Protocol.SHARES, boosted=False),
)

UNION_VALUES = Disclosure(
    number=53,
    topic=Topic.UNION_RESULT,
    audience=Audience.DATA_PARTIES,
    meaning="the pooled values of the column that the miner names",
    plain="every value in a column that the analyst names, but not whose it is",
    gravity=Gravity.RECORDS,
    when=When(Purpose.UNION, partition=Partition.VERTICAL),
)

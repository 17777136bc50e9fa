"""The rows that do not depend on how the data is partitioned."""

from ppdt_core.disclosure.row import Audience, Disclosure, Gravity, Topic, When
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.learning.options import Protocol

STATUS = Disclosure(
    number=7,
    topic=Topic.STATUS,
    audience=Audience.EVERYONE,
    meaning=(
        "whether a party has a table and the class, each step's time and progress, each party's "
        "rounds and its traffic to within 2%, and the kind of any failure or refusal, such as "
        "whose columns differ or which rule a job breaks; the number of warnings about each table"
    ),
    plain="the job's settings, roles, progress and any refusal",
    gravity=Gravity.TECHNICAL,
    when=When(*Purpose),
    since=2,
)

JOB = Disclosure(
    number=8,
    topic=Topic.JOB,
    audience=Audience.EVERYONE,
    meaning="the job, each party's role in it, and each policy's least branch, overlap and bin",
    plain=STATUS.plain,
    gravity=Gravity.TECHNICAL,
    when=When(*Purpose),
)

TABLE_SIZE = Disclosure(
    number=10,
    topic=Topic.TABLE_SIZE,
    audience=Audience.EVERYONE,
    meaning=(
        "the pooled numbers of rows, columns, classes and bins, and which columns are numeric or "
        "binned, by position"
    ),
    plain="the total numbers of people and columns",
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.TRAIN),
)

TREE_SHAPE = Disclosure(
    number=11,
    topic=Topic.SHAPE,
    audience=Audience.MINER,
    meaning=(
        "the tree's shape as grown and as pruned, and the party responsible for each node; the "
        "number of a node's branches can hint at its column"
    ),
    plain="the model's layout and who holds each part, which can hint at the columns used",
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.TRAIN, boosted=False),
    since=2,
)

UNION_OVERLAPS = Disclosure(
    number=15,
    topic=Topic.UNION_OVERLAPS,
    audience=Audience.FIRST_PARTY,
    meaning="how many of a union's items each group of parties has in common, but not which",
    plain="how many column names or values the tables share",
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.TRAIN, Purpose.UNION, Purpose.CHECK),
)

WORK_SIZES = Disclosure(
    number=49,
    topic=Topic.WORK_SIZES,
    audience=Audience.DEALER,
    meaning=(
        "the size of each computation, which under a floor follows from each column's number of "
        "bins and the tree's shape; with a floor of 1, also how many nodes are searched and, in "
        "vertical training, its groups of rows of one node and weight"
    ),
    plain="the size of each calculation, which outlines the data and the model",
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.TRAIN, Purpose.UNION, protocol=Protocol.SHARES, boosted=False),
)

COUNT_RANGES = Disclosure(
    number=50,
    topic=Topic.WORK_SIZES,
    audience=Audience.DEALER,
    meaning=(
        "with a floor of 1, how many values the counts of each node can take, as a power of two "
        "from 64 to 1,024, and in horizontal training the numbers of branches at the nodes where "
        "tested values are missing"
    ),
    plain=WORK_SIZES.plain,
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.TRAIN, protocol=Protocol.SHARES, boosted=False),
    since=2,
    implied=True,  # It follows from the requests of WORK_SIZES.
)

TRAFFIC = Disclosure(
    number=51,
    topic=Topic.STATUS,
    audience=Audience.MINER,
    meaning=(
        "with a floor of 1, from the traffic and rounds, roughly how many nodes have few rows or "
        "are searched below a test of 100 or more branches, whether that test has the most of any "
        "column, and whether tested values are missing"
    ),
    plain="roughly how many groups are small",
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.TRAIN, protocol=Protocol.SHARES, boosted=False),
    since=2,
    implied=True,  # It follows from the figures of STATUS.
)

UNION_RESULT = Disclosure(
    number=52,
    topic=Topic.UNION_RESULT,
    audience=Audience.MINER,
    meaning="the pooled values of the column it names",
    plain="every value in a column that the analyst names, but not whose it is",
    gravity=Gravity.RECORDS,
    when=When(Purpose.UNION),
)

EXPORT = Disclosure(
    number=58,
    topic=Topic.EXPORT,
    audience=Audience.MINER,
    meaning="the whole tree with its class counts",
    plain="the whole model: every question, and the outcomes counted in each group",
    gravity=Gravity.GROUPS,
    when=When(Purpose.EXPORT, boosted=False),
)

SETUP = Disclosure(
    number=112,
    topic=Topic.STATUS,
    audience=Audience.MINER,
    meaning=(
        "before a run, each party's release and least branch, whom it names for each role, when "
        "its certificate expires, which peers it can reach, whether it sets `seed`, and whether it "
        "lets this miner validate"
    ),
    plain="how each organisation has set ppdt up, but nothing from its table",
    gravity=Gravity.TECHNICAL,
    when=When(*Purpose),
    since=3,
    implied=True,  # It is part of the replies to Describe and Inspect, which leave under STATUS.
)

MEMORY_REFUSAL = Disclosure(
    number=113,
    topic=Topic.STATUS,
    audience=Audience.EVERYONE,
    meaning=(
        "if a party refuses for lack of memory, its limit, its estimate and the `--max-bins` that "
        "would fit, which depend on the numbers of rows and IDs and on each column's bins"
    ),
    plain=STATUS.plain,
    gravity=Gravity.TECHNICAL,
    when=When(Purpose.TRAIN, Purpose.EVALUATE),
    since=3,
    implied=True,  # It is part of the text of a failure, which leaves under STATUS.
)

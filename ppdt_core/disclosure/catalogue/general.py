"""The job, its progress and the public sizes."""

from ppdt_core.disclosure.row import Audience, Condition, Disclosure, Gravity, Topic, When
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.learning.options import Partition, Protocol

STATUS = Disclosure(
    topic=Topic.STATUS,
    audience=Audience.EVERYONE,
    meaning=(
        "The job, each party's role in it, and its consent to each step. Each policy's least "
        "branch, overlap and bin. If IDs are matched or asked for, how each party reads them: its "
        "`id_format`, the names of an ID's several columns, and the form of any dates in them. "
        "Which versions of a model each party keeps, and for what it has released each. "
        "In a description, whether any table has changed since the last. "
        "How each party is set up: its release, its floor, the roles that it names, whether it has "
        "a table, the class, a `group` or a `seed`, which peers it reaches, when its certificate "
        "expires, whether it has a relay and whether this miner may validate. Each step's time and "
        "progress, whether a party is kept waiting for its table, and the number of warnings "
        "about each table. Each party's rounds, and its traffic to within 2%. These are withheld "
        "for one tree under a floor, and without a floor they hint at small nodes, wide tests and "
        "missing values. "
        "Whether each check passes, and the kind of any failure or refusal: a broken rule, too few "
        "rows, a rare class, a single class or outcome, columns that differ, or a party's held-out "
        "classes being coded otherwise. Which parties measure some numeric column on another "
        "scale; only they learn the column. If class columns disagree, the first party with the "
        "class learns whose, but nobody learns where. A party that lacks memory states its limit, "
        "its estimate and the `--max-bins` that would fit, or how many of a validation's models it "
        "can hold at once. "
        "A miner that runs a relay also sees each site's network address, and "
        "who sends how many bytes to whom, and when. That can show any size that shapes the "
        "traffic: of each party's columns, pooled values and IDs, of names, and of the groups of "
        "records that reach a node of one tree. Training under a floor then takes the same bytes "
        "whatever the nodes' sizes, though its timing can hint at them."
    ),
    plain=("the job's settings, its progress or why it stopped, and the size of the data"),
    gravity=Gravity.TECHNICAL,
    when=[When(*Purpose)],
)

TABLE_SIZE = Disclosure(
    topic=Topic.TABLE_SIZE,
    audience=Audience.EVERYONE,
    meaning=(
        "The pooled numbers of rows, columns, classes and bins. Which columns are numeric or "
        "binned, by position. In an evaluation, only the number of classes, and whether the tree "
        "divides a row that lacks a value. A site that did not train the model also learns its "
        "floor, and how many numeric columns it tests."
    ),
    plain=STATUS.plain,
    gravity=Gravity.TECHNICAL,
    when=[
        When(Purpose.TRAIN),
        When(
            Purpose.EVALUATE, partition=Partition.VERTICAL, protocol=Protocol.SHARES, boosted=False
        ),
        When(Purpose.EVALUATE, partition=Partition.HORIZONTAL, only_if=Condition.IS_EXTERNAL),
    ],
)

COLUMNS = Disclosure(
    topic=Topic.COLUMNS,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "On horizontal data, each party's column names and types. On vertical data, the pooled "
        "column names, with those that a study filters by, but not who has each. Where names are "
        "pooled, each party's number of them and its longest, rounded up to a power of two."
    ),
    plain=("the names of all the columns, and roughly how many each table has"),
    gravity=Gravity.TECHNICAL,
    when=[
        When(Purpose.TRAIN, Purpose.CHECK),
        When(Purpose.UNION, Purpose.DESCRIBE, partition=Partition.HORIZONTAL),
        When(
            Purpose.UNION, Purpose.OVERLAP, partition=Partition.VERTICAL, only_if=Condition.IN_STUDY
        ),
    ],
)

UNION_OVERLAPS = Disclosure(
    topic=Topic.UNION_OVERLAPS,
    audience=Audience.FIRST_PARTY,
    meaning=(
        "How many of the names or values in a union each group of parties has in common, but not "
        "which."
    ),
    plain=("how many column names or values the tables have in common"),
    gravity=Gravity.TECHNICAL,
    when=[
        When(Purpose.TRAIN, Purpose.UNION, Purpose.CHECK, Purpose.DESCRIBE),
        When(Purpose.OVERLAP, partition=Partition.VERTICAL, only_if=Condition.IN_STUDY),
    ],
)

ID_COUNTS = Disclosure(
    topic=Topic.ID_SETS,
    audience=Audience.DATA_PARTIES,
    meaning=(
        "How many IDs all the parties have in common, even if a party then refuses. Whether all "
        "have the same IDs, and each party's number of them, rounded up. Under hidden matching, "
        "how many columns each party brings, and the holders see which places of a shuffled list "
        "matched. An `overlap` among parties that name no holders shows the exact numbers of IDs, "
        "and some of the overlaps between the sets. Under a study's filter, all these numbers "
        "are of the rows that pass it, so they show how many people meet the others' conditions."
    ),
    plain=("how many people are in all the tables, and roughly how many in each"),
    gravity=Gravity.GROUPS,
    when=[
        When(
            Purpose.TRAIN, Purpose.EVALUATE, partition=Partition.VERTICAL, protocol=Protocol.SHARES
        ),
        When(Purpose.OVERLAP),
    ],
)

COLUMN_SIZES = Disclosure(
    topic=Topic.COLUMN_SIZES,
    audience=Audience.HOLDERS,
    meaning=(
        "Each party's columns by serial number, with their numbers of bins and whether they are "
        "numeric, and how many are binned. The number of classes. Whether the rows have weights, "
        "and a power of 4 that bounds them."
    ),
    plain=("column sizes and all questions, without names or values"),
    gravity=Gravity.TECHNICAL,
    when=[When(Purpose.TRAIN, partition=Partition.VERTICAL, protocol=Protocol.SHARES)],
)

WORK_SIZES = Disclosure(
    topic=Topic.WORK_SIZES,
    audience=Audience.DEALER,
    meaning=(
        "The size of each computation. That shows the numbers of rows, records, classes and tested "
        "columns, each column's number of bins and whether it is numeric, the bound on the "
        "weights, and each tree's shape. Matching adds the smallest party's number of IDs, as the "
        "parties were told it. Evaluating one vertical tree adds whether it divides rows and, "
        "under hidden matching, each party's number of branches to within 16. Training one tree "
        "without a floor adds which nodes are searched, their rough numbers of rows, and where "
        "tested values are missing or rows are divided. Reasons add how many records are explained."
    ),
    plain=("each step's size, which outlines the data and the model"),
    gravity=Gravity.TECHNICAL,
    when=[
        When(Purpose.TRAIN, Purpose.UNION, protocol=Protocol.SHARES),
        When(Purpose.CHECK, partition=Partition.HORIZONTAL, only_if=Condition.COMPARES_VALUES),
        When(Purpose.OVERLAP, Purpose.DESCRIBE),
        When(Purpose.EVALUATE, partition=Partition.HORIZONTAL),
        When(Purpose.EVALUATE, partition=Partition.VERTICAL, protocol=Protocol.SHARES),
        When(Purpose.PREDICT, Purpose.IMPORTANCE, partition=Partition.VERTICAL, boosted=True),
        When(
            Purpose.PREDICT, partition=Partition.HORIZONTAL, boosted=True, only_if=Condition.EXPLAIN
        ),
    ],
)

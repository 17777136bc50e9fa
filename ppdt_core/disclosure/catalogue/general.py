"""The job, its progress and the public sizes."""

from ppdt_core.disclosure.row import Audience, Condition, Disclosure, Gravity, Topic, When
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.learning.options import Partition, Protocol

STATUS = Disclosure(
    topic=Topic.STATUS,
    audience=Audience.EVERYONE,
    points=[
        "Everyone learns the job, each party's role, and each party's consent to each step.",
        "Each party states its version of ppdt, its `min_branch`, `min_overlap` and "
        "`min_bin_size`, the roles that it names, the peers that it reaches and when its "
        "certificate expires. It says whether it has a table, the class, a `group`, a `seed` or a "
        "relay, and whether this miner may validate.",
        "If a job uses IDs, each party states its `id_format`, the names of an ID's several "
        "columns and the form of any dates in them.",
        "Each party says which versions of a model it keeps, and for which uses it has released "
        "them. `describe` shows whether any table has changed since the last description.",
        "Each party reports each step's time and progress, whether it is waiting for its table, "
        "and how many warnings its table has.",
        "Except for one tree under a floor, each party reports its rounds of messages, and its "
        "traffic to within 2%. Without a floor, those figures hint at small nodes, wide tests and "
        "missing values.",
        "Everyone learns whether each check passes, and the kind of any failure or refusal: a "
        "broken rule, too few rows, a rare class, a single class or outcome, columns that differ, "
        "or held-out classes that are coded differently.",
        "Everyone learns which parties measure some column on another scale, but only those "
        "parties learn the column. If several vertical parties have the class and disagree, the "
        "first of them learns whose column differs, but not in which rows.",
        "A party that lacks memory states its limit, its estimate, and the `--max-bins` or the "
        "number of a validation's models that would fit.",
        "A miner that runs a relay sees each site's network address, and who sends how many bytes "
        "to whom, and when. That traffic can show each party's numbers of columns, bins, pooled "
        "values and IDs, the lengths of names, and how many records reach a node of one tree. In "
        "a training under a floor, only the timing hints at the nodes' sizes.",
    ],
    plain=("the job's settings, its progress or why it stopped, and the size of the data"),
    gravity=Gravity.TECHNICAL,
    when=[When(*Purpose)],
)

TABLE_SIZE = Disclosure(
    topic=Topic.TABLE_SIZE,
    audience=Audience.EVERYONE,
    points=[
        "A training shows the pooled numbers of rows, columns, classes and bins, and the "
        "positions of the numeric and binned columns.",
        "An evaluation shows the number of classes, and whether the tree divides rows that lack a "
        "value. A site that did not train the model also learns the model's floor and how many "
        "numeric columns it tests.",
    ],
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
    points=[
        "Horizontal parties learn each other's column names and types.",
        "Vertical parties learn the pooled column names, including those that a study filters by. "
        "They are not told who has each, but if only two parties have tables, each can tell which "
        "names are the other's.",
        "Pooling names shows how many each party has and the length of its longest, both rounded "
        "up to a power of two.",
    ],
    plain=("the names of all the columns, and how many each table has"),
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
    points=[
        "When names or values are pooled, this party learns how many each group of parties has in "
        "common, but not which.",
    ],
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
    points=[
        "Each party learns how many IDs all have in common, even if a party then refuses. It "
        "learns whether all have the same IDs, and each party's number of IDs, rounded up.",
        "Hidden matching shows exactly how many columns each party brings. The holders see which "
        "places of a shuffled list matched.",
        "An invitation always names holders. If a party.yaml written by hand names none, "
        "`overlap` shows the exact numbers of IDs, and the sizes of some overlaps between "
        "parties.",
        "Under a study's filter, these numbers show how many people meet the other parties' "
        "conditions.",
    ],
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
    points=[
        "The holders learn each party's columns by serial number, with each column's number of "
        "bins and whether it is numeric, and how many are binned. They may be able to guess a "
        "column's name.",
        "They learn the number of classes, whether rows have weights, and a power of 4 that "
        "bounds the weights.",
    ],
    plain=("every question, as in “column 2, cut 3”, and each column's size"),
    gravity=Gravity.TECHNICAL,
    when=[When(Purpose.TRAIN, partition=Partition.VERTICAL, protocol=Protocol.SHARES)],
)

WORK_SIZES = Disclosure(
    topic=Topic.WORK_SIZES,
    audience=Audience.DEALER,
    points=[
        "The dealer learns the size of each computation. The sizes show each tree's shape, the "
        "bound on the weights, each column's number of bins and whether it is numeric, and the "
        "numbers of rows, records, explained records, classes and tested columns.",
        "Matching shows the smallest party's number of IDs, as the parties were told it.",
        "Evaluating one vertical tree shows whether it divides rows and, under hidden matching, "
        "each party's number of branches to within 16.",
        "Training one tree without a floor shows which nodes are searched, their rough sizes, and "
        "where tested values are missing or rows are divided.",
    ],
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

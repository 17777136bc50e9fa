"""The results of comparing and describing the parties' tables."""

from ppdt_core.disclosure.row import Audience, Disclosure, Gravity, Topic, When
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.learning.options import Partition

UNION = Disclosure(
    topic=Topic.UNION_RESULT,
    audience=Audience.MINER_AND_DATA_PARTIES,
    points=[
        "The miner and the parties learn the named column's values that some party has in at least "
        "k rows, but not who has each. Without a floor, that is every value.",
        "The parties learn the most values that one of them pools and the length of the longest, "
        "rounded up to a power of two. A vertical party learns those sizes for the others "
        "together, which shows whether another has the column.",
    ],
    plain=("the values in a column that the analyst names"),
    gravity=Gravity.RECORDS,
    when=[When(Purpose.UNION)],
)

DESCRIPTION = Disclosure(
    topic=Topic.DESCRIPTION,
    audience=Audience.MINER_AND_DATA_PARTIES,
    points=[
        "The miner and the parties learn the number of rows with an outcome, in all and in each "
        "class. For those groups, they learn each numeric column's mean, standard deviation and "
        "quartiles, and whether its count of missing values is suppressed.",
        "The miner also learns the column names, the common categories with their counts, and the "
        "counts of missing values. With `--by-site` it gets all this for each site, and each site "
        "learns whether its numeric figures are given.",
        "A figure about too few rows is visibly suppressed, with any figure that would give it "
        "away. Another job's counts can still give it away, and one far outlier can show in a "
        "mean.",
    ],
    plain=("counts and averages of each column, for groups of people"),
    gravity=Gravity.GROUPS,
    when=[When(Purpose.DESCRIBE, partition=Partition.HORIZONTAL)],
)

OVERLAP = Disclosure(
    topic=Topic.OVERLAP_RESULT,
    audience=Audience.MINER,
    points=[
        "The miner learns how many IDs all the parties have in common.",
    ],
    plain=("how many people are in all the tables"),
    gravity=Gravity.GROUPS,
    when=[When(Purpose.OVERLAP)],
)

"""The results of comparing and describing the parties' tables."""

from ppdt_core.disclosure.row import Audience, Disclosure, Gravity, Topic, When
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.learning.options import Partition

UNION = Disclosure(
    topic=Topic.UNION_RESULT,
    audience=Audience.MINER_AND_DATA_PARTIES,
    meaning=(
        "The values of the named column that some party has in at least as many rows as the floor, "
        "but not who has each. Without a floor that is every value. The parties also learn the "
        "most values that one of them pools and the longest, rounded up to a power of two. On "
        "vertical data each learns those sizes of the others taken together, and so whether "
        "another has the column."
    ),
    plain=("the values in a column that the analyst names"),
    gravity=Gravity.RECORDS,
    when=[When(Purpose.UNION)],
)

DESCRIPTION = Disclosure(
    topic=Topic.DESCRIPTION,
    audience=Audience.MINER_AND_DATA_PARTIES,
    meaning=(
        "The number of rows with an outcome, in all and in each class. For those groups, each "
        "numeric column's mean, standard deviation and quartiles, and whether its missing values "
        "are suppressed. The miner also gets the column names, the common categories, their "
        "counts and the missing values. With `--by-site` it gets all this of each site, which "
        "learns whether its own numeric figures are given. A figure about too few rows for the "
        "floor is suppressed, with any that would give it away, and that is seen. One far outlier "
        "can show in a mean. Another job's counts can give away a suppressed one."
    ),
    plain=("counts and averages of each column, for groups of people"),
    gravity=Gravity.GROUPS,
    when=[When(Purpose.DESCRIBE, partition=Partition.HORIZONTAL)],
)

OVERLAP = Disclosure(
    topic=Topic.OVERLAP_RESULT,
    audience=Audience.MINER,
    meaning=("The number of IDs that all the parties have."),
    plain=("how many people are in all the tables"),
    gravity=Gravity.GROUPS,
    when=[When(Purpose.OVERLAP)],
)

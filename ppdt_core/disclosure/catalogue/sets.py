"""The results of comparing the parties' tables."""

from ppdt_core.disclosure.row import Audience, Disclosure, Gravity, Topic, When
from ppdt_core.jobs.kinds import Purpose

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

OVERLAP = Disclosure(
    topic=Topic.OVERLAP_RESULT,
    audience=Audience.MINER,
    meaning=("The number of IDs that all the parties have."),
    plain=("how many people are in all the tables"),
    gravity=Gravity.GROUPS,
    when=[When(Purpose.OVERLAP)],
)

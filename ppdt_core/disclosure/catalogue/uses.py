"""The results of using a model, and of testing one."""

from ppdt_core.disclosure.row import Audience, Condition, Disclosure, Gravity, Model, Topic, When
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.learning.options import Partition, Protocol

PREDICTIONS = Disclosure(
    topic=Topic.PREDICTIONS,
    audience=Audience.MINER,
    points=[
        "The parties see the IDs that are asked for. The miner learns each record's exact class "
        "probabilities or predicted number, and in time can imitate the model. In a vertical "
        "regression, it learns the scale of the scores, which bounds the outcomes.",
        "The miner learns which parties have each ID, and how many records each handled at each "
        "step. If several horizontal parties have an ID, it receives every answer, though none is "
        "printed.",
        "The miner learns which records a party cannot read and which it refuses. A refusal shows "
        "that the party's training table had that ID, and so that the model may have been trained "
        "on the record.",
        "Under `predict_values`, the miner gets answers for values that it chooses for one party. "
        "It can then find that party's tests, guess its columns' names, types and formats, and "
        "learn more of one person's rows at the other parties. Those parties see which records "
        "come with values, which party gets them, and which parties allow values.",
        "With `--explain`, the miner gets the classes' names once a record is charged, even if "
        "none is scored.",
    ],
    plain=(
        "the prediction for each person it asks about, and which organisations know that person. "
        "The organisations see who was asked about. Many predictions let it imitate the model"
    ),
    gravity=Gravity.PEOPLE,
    when=[When(Purpose.PREDICT)],
)

PARTIAL_PREDICTIONS = Disclosure(
    topic=Topic.PREDICTIONS,
    audience=Audience.MINER,
    points=[
        "For a record that some parties lack, the miner gets a prediction from the other parties' "
        "columns alone.",
        "One tree also shows whether the record is missing at a party that owns no test. If every "
        "party lacks the record, the miner gets the answer for an empty row.",
    ],
    plain=("a prediction for a person whom only some organisations know, from their data alone"),
    gravity=Gravity.PEOPLE,
    when=[
        When(Purpose.PREDICT, partition=Partition.VERTICAL, only_if=Condition.UNKNOWN_AS_MISSING)
    ],
)

RECORD_PATHS = Disclosure(
    topic=Topic.RECORD_PATHS,
    audience=Audience.DATA_PARTIES,
    points=[
        "Each party learns which of its own nodes each record reaches. The party with the leaves' "
        "classes learns the record's leaf. Without a floor, the tree also shows when a tested "
        "value is missing.",
        "That party and the root's owner learn which records do not start down the tree. A record "
        "does not start if a party refuses it or cannot read it, or if a party that owns a test "
        "lacks the record. The two are not told which party or why. Under `--if-unknown missing`, "
        "only refused and unreadable records do not start.",
        "An evaluation tells the party with the classes who has a `group`, and roughly how many "
        "rows a person has on average.",
    ],
    plain=(
        "which of its questions each person reaches, and so some answers to the others' "
        "questions. A party with the outcome also learns the person's final group. That party and "
        "the party with the first question learn who is missing from another's table"
    ),
    gravity=Gravity.PEOPLE,
    when=[
        When(Purpose.PREDICT, partition=Partition.VERTICAL, boosted=False),
        When(Purpose.EVALUATE, partition=Partition.VERTICAL, protocol=Protocol.COMMUTATIVE),
    ],
)

REASONS = Disclosure(
    topic=Topic.REASONS,
    audience=Audience.MINER,
    points=[
        "For one tree, the miner learns a record's answer at every test that it reaches, with the "
        "test's node, column, party, and threshold or category.",
        "For boosted trees, the miner learns the four columns that moved a record's score most, "
        "overall or towards a class that it names, and by exactly how much. It gets the name and "
        "party of every tested column and, in regression, a scale that bounds the outcomes.",
        "The parties see which records are explained, and the serial number of any class that is "
        "named.",
    ],
    plain=(
        "what decided each person's prediction: answers such as “income is above 30,000”, or the "
        "four columns that counted most"
    ),
    plain_by_model={
        Model.ONE_TREE: (
            "what decided each person's prediction: answers such as “income is above 30,000”"
        ),
        Model.BOOSTED: (
            "what decided each person's prediction: the four columns that counted most"
        ),
        Model.REGRESSION: (
            "what decided each person's prediction: the four columns that counted most"
        ),
    },
    gravity=Gravity.PEOPLE,
    when=[When(Purpose.PREDICT, only_if=Condition.EXPLAIN)],
)

CONFUSION = Disclosure(
    topic=Topic.EVALUATION,
    audience=Audience.MINER,
    points=[
        "The miner learns the classes and the pooled confusion matrix, whose cells can be below "
        "the floor. In regression it learns the number of rows, RMSE, MAE and R2, which a "
        "validation gives for up to 10 rounds.",
        "An evaluation shows which sites are left out. It shows which parties have trained on some "
        "of their held-out rows, and whether an outcome is too large to score. The miner can get "
        "separate figures for a site that did not train the model.",
    ],
    plain=(
        "the possible outcomes, and how often each was predicted rightly or wrongly. For a "
        "predicted number, it learns the average error"
    ),
    plain_by_model={
        Model.ONE_TREE: (
            "the possible outcomes, and how often each was predicted rightly or wrongly"
        ),
        Model.BOOSTED: (
            "the possible outcomes, and how often each was predicted rightly or wrongly"
        ),
        Model.REGRESSION: "how far off the predicted numbers are on average",
    },
    gravity=Gravity.GROUPS,
    when=[When(Purpose.EVALUATE, Purpose.VALIDATE)],
)

FIGURES = Disclosure(
    topic=Topic.FIGURES,
    audience=Audience.MINER,
    points=[
        "The miner learns the pooled accuracy, log loss and each class's AUC, which a boosted "
        "validation gives for up to 10 rounds. It learns the Brier score, and each class's KS and "
        "calibration slope with its error.",
        "For up to 16 bands (ranges of scores) and up to 10 deciles (tenths of the rows), it "
        "learns the number of rows, mean score and class counts. It also learns the bands' bounds. "
        "Unless there is only one, each has at least 10 rows and keeps the floor. Subtracting "
        "bands from deciles leaves no group below the floor.",
        "With three or more classes, one class's bands can differ by a few rows from another's, "
        "or from the confusion matrix. The difference shows those rows' classes.",
        "The miner learns the mean number of rows per person, weighted by rows, to the nearest "
        "power of √2. A vertical validation gives it each gain from joining, with an interval.",
    ],
    plain=("how good the predictions are, overall and for groups of ten or more with like scores"),
    plain_by_model={
        Model.REGRESSION: "how good the predictions are",
    },
    gravity=Gravity.GROUPS,
    when=[When(Purpose.EVALUATE, Purpose.VALIDATE, only_if=Condition.GIVES_SCORES)],
)

OWNERS_FIGURES = Disclosure(
    topic=Topic.FIGURES,
    audience=Audience.CLASS_PARTIES,
    points=[
        "An evaluation gives the first of these parties the same figures as the miner.",
        "A validation gives each of them the pooled class counts, accuracy, AUC, log loss, Brier "
        "score, KS, calibration slope and sum of scores, or a regression's figures. If the other "
        "horizontal parties have only a few dozen rows, their classes can be solved for.",
        "A vertical party also learns its own and any partner's gain from joining, with intervals.",
    ],
    plain=("how many people have each outcome, and how good the predictions are"),
    plain_by_model={
        Model.REGRESSION: "how good the predictions are",
    },
    gravity=Gravity.GROUPS,
    when=[
        When(Purpose.EVALUATE, partition=Partition.VERTICAL, protocol=Protocol.SHARES),
        When(Purpose.VALIDATE),
    ],
)

SITE_FIGURES = Disclosure(
    topic=Topic.SITE_FIGURES,
    audience=Audience.MINER,
    points=[
        "The miner learns each site's own class counts, accuracy, AUC, log loss, Brier score, KS, "
        "calibration slope and sum of scores. In regression it learns each site's number of rows, "
        "RMSE, MAE and R2.",
        "If some site has 1 to k − 1 rows of a class, the miner gets only each site's number of "
        "rows and two figures for each class that has k rows there: the AUC, and the count "
        "rounded to a power of two.",
    ],
    plain=(
        "how many of each organisation's people have each outcome, and how well they are predicted"
    ),
    plain_by_model={
        Model.REGRESSION: (
            "how many people each organisation has, and how well they are predicted"
        ),
    },
    gravity=Gravity.GROUPS,
    when=[
        When(
            Purpose.VALIDATE,
            Purpose.EVALUATE,
            partition=Partition.HORIZONTAL,
            only_if=Condition.BY_SITE,
        )
    ],
)

IMPORTANCE = Disclosure(
    topic=Topic.IMPORTANCE,
    audience=Audience.MINER,
    points=[
        "The miner learns each party's percentage of the gains of all tests, as a whole number.",
    ],
    plain=("how much each organisation's columns add to the model, as a percentage"),
    gravity=Gravity.TECHNICAL,
    when=[When(Purpose.IMPORTANCE, partition=Partition.VERTICAL, boosted=True)],
)

EXPORT = Disclosure(
    topic=Topic.EXPORT,
    audience=Audience.MINER,
    points=[
        "The miner gets the whole model. One tree comes with its class counts.",
        "Boosted trees come with every category of each tested column, and each node's value, "
        "gain and sum of Hessians, which gives away its number of rows. A boosted model stored by "
        "an earlier version of ppdt can also have counts of its sampled rows.",
        "The miner learns how each party read each tested column: the header, the forms of "
        "numbers and dates, and the value labels and entries of `missing` and `values` that bear "
        "on the tests.",
    ],
    plain=(
        "the whole model: every question, and each group's size and its outcomes or score, "
        "with the names and codes that each organisation uses for the columns in those questions"
    ),
    plain_by_model={
        Model.ONE_TREE: (
            "the whole model: every question, and each group's size and outcomes, with the "
            "names and codes that each organisation uses for the columns in those questions"
        ),
        Model.BOOSTED: (
            "the whole model: every question, and each group's size and score, with the names "
            "and codes that each organisation uses for the columns in those questions"
        ),
        Model.REGRESSION: (
            "the whole model: every question, and each group's size and score, with the names "
            "and codes that each organisation uses for the columns in those questions"
        ),
    },
    gravity=Gravity.GROUPS,
    when=[When(Purpose.EXPORT)],
)

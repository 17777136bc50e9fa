"""Every row of the disclosure table for a reader who knows nothing of trees or cryptography.

A row is a person, the class an outcome, a test a question and a node a group. A finding names the
rows that it covers by their first words, and completes the sentence "Somebody learns ...".
"""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from ppdt_core.disclosure.catalogue import Audience, Entry


class Gravity(IntEnum):
    PEOPLE = 0  # who can be named
    RECORDS = 1  # single ones, without their identifiers
    GROUPS = 2
    TECHNICAL = 3


class Finding(NamedTuple):
    gravity: Gravity
    words: str  # {yours} stands for the reader's organisation, as in "the bank's"
    openings: tuple[str, ...]


def _graded(gravity: Gravity, *findings: tuple[str, ...]) -> list[Finding]:
    return [Finding(gravity, words, tuple(openings)) for words, *openings in findings]


_ABOUT_PEOPLE = _graded(
    Gravity.PEOPLE,
    (
        "which of its own people (customers or patients, say) are also {yours}: the identifier "
        "of everyone who is in all the tables",
        "the IDs that all parties have",
    ),
    (
        "counts so detailed that it may work out each person's outcome, and their answers to "
        "the questions on others' columns",
        "its own columns' counts by value",
    ),
    (
        "the prediction for each person it asks about, and which organisations know that person; "
        "they in turn see who was asked about",
        "each record's class probabilities",
    ),
    (
        "each person's answer to every question put about them, such as “income is above 30,000”",
        "each record's outcome at every test",
    ),
    ("the four columns that counted most for each person", "for each record, the four columns"),
    (
        "a prediction for a person whom only some organisations know, from their data alone",
        "the class probabilities of a record that only some",
    ),
    (
        "which of its questions each person reaches, and so some of their answers to the others' "
        "questions; it may also learn their final group, and who is missing from another's table",
        "which of its own nodes each record reaches",
    ),
    (
        "which of its questions a person reaches, even one whom it or another does not know",
        "which of its own nodes a record reaches",
    ),
    (
        "each person's score, from which their answers may be worked out, and who is missing "
        "from another's table",
        "(only the first of them) which records",
    ),
    (
        "the score even of a person whom it or another does not know",
        "(only the first of them) a record's scores",
    ),
    (
        "each tree's layout and its own questions. If one of those singles out a person, it "
        "knows that they were sampled and, if it does the computing, most likely their outcome",
        "each tree's shape, each node's party, and its own tests",
    ),
)

_ABOUT_RECORDS = _graded(
    Gravity.RECORDS,
    (
        "each person's outcome and answers to the tree's questions, in a shuffled list without "
        "identifiers; an unusual person may still be recognised",
        "each shuffled, anonymous row's class",
        "each anonymous row's leaf in every branch",
    ),
    (
        "the outcomes and answers of a secret sample of people for each tree, in a "
        "shuffled list without identifiers; an unusual person may still be recognised",
        "for each tree, under a shuffle of its own",
        "the size of each tree's sample",
    ),
    (
        "the outcome and answers of each person left out for testing, in a shuffled list",
        "for each fold, under a shuffle of its own",
        "the model's tests as serial numbers and its class counts",
        "each anonymous held-out row's class",
    ),
    (
        "the scores of each person left out for testing, in shuffled lists, and how many have "
        "each outcome; an unusual person may still be recognised",
        "each fold's class counts",
        "the model's tests as serial numbers and its baselines",
    ),
    (
        "the values that occur in each column, even one person's rare diagnosis or exact income, "
        "but not whose they are (for a column of many numbers, evenly spread ones; for a column "
        "whose values the analyst lists beforehand, none)",
        "the pooled classes, categories and numeric values",
        "for a column with more than max_bins values",
    ),
    (
        "every value in a column that the analyst names, but not whose it is",
        "the pooled values of the column it names",
        "the pooled values of the column that the miner names",
    ),
    (
        "how many of the people tested have each score, but not who they are",
        "how many of the pooled held-out rows have each score, in",
        "how many of the pooled held-out rows have each score after",
    ),
    (
        "the outcomes of very small groups, by comparing the models of the different tests",
        "the differences between the folds' counts",
    ),
)

_ABOUT_GROUPS = _graded(
    Gravity.GROUPS,
    (
        "each organisation's own totals for many groups, by comparing the models built with and "
        "without it",
        "the counts of a model trained without each site",
    ),
    (
        "how many of each organisation's people have each outcome, and how well they are predicted",
        "each site's own class counts",
    ),
    (
        "the whole model: every question, and the outcomes counted in each group",
        "the whole tree with its class counts",
        "every tree, with its leaves' scores",
    ),
    (
        "every question in the model, and the real values on either side of each dividing line",
        "each unpruned node's winning column",
    ),
    ("every question in the model", "each node's test, and which side"),
    (
        "how many people in each group have each outcome, over all the tables together",
        "each unpruned node's pooled class counts",
        "the class counts of a node's rows sent down",
        "each unpruned node's party and class counts",
    ),
    (
        "how many people have each outcome, overall and in each group of each tree's sample",
        "the pooled class counts and, for each tree",
    ),
    ("how many people in each group have each outcome", "each final node's class counts"),
    (
        "how many people each table has and how many they share, even if the job is then refused",
        "whether the sets of IDs are the same",
        "the sizes of the sets of IDs",
        "each party's number of IDs",
    ),
    ("how many people are in all the tables", "the number of IDs that all parties have"),
    (
        "the tree's layout, its own questions, and how many people gave each answer to those",
        "the pruned tree's shape and each node's party",
    ),
    (
        "how useful its own columns are beside the others'",
        "at every node, whether each of its own columns",
    ),
    (
        "the possible outcomes, and how often each was predicted rightly or wrongly",
        "the classes, the pooled confusion matrix",
        "the classes, and the confusion matrix",
    ),
    (
        "how good the predictions are, overall and for groups of ten or more with like scores",
        "the pooled AUC and log loss and",
        "the accuracy, AUC and log loss after",
        "(only the first of them) every figure",
    ),
    (
        "how many people have each outcome, and how good the predictions are overall",
        "the pooled class counts, accuracy",
    ),
    ("how many of the shared people have each outcome", "the class counts of the common records"),
    ("roughly how rare an outcome is", "from the traffic, roughly how large"),
    (
        "whether its outcome column agrees with any other's, but not for whom",
        "whether their class columns agree",
    ),
    (
        "whether the organisations' outcome columns agree, but not for whom",
        "whether the class columns of several parties agree",
    ),
)

_TECHNICAL = _graded(
    Gravity.TECHNICAL,
    (
        "the model's layout and who holds each part, which can hint at the columns used",
        "the tree's shape as grown",
        "each tree's shape, and the party responsible",
    ),
    (
        "the names of the columns",
        "each other's column names",
        "the pooled column names",
    ),
    ("the names of the columns that the model uses", "the names of each party's tested columns"),
    ("the total numbers of people and columns", "the pooled numbers of rows"),
    (
        "the job's settings, roles, progress and any refusal",
        "whether a party has a table and the class",
        "the job, each party's role",
        "each party's id_format",
    ),
    (
        "the rough sizes of the others' lists of columns or values",
        "for each column, the largest set of values",
        "if their column names differ",
        "each party's number of items in a union",
    ),
    ("roughly how many groups are small", "from the traffic and rounds"),
    ("how many column names or values the tables share", "how many of a union's items"),
    (
        "how many columns each has, and of what kind",
        "each party's columns by serial number",
        "how many columns each party still considers",
        "each party's number of columns that",
    ),
    (
        "whose column each question uses, by number and not by name",
        "each unpruned node's winning party",
        "each node's winning party",
        "which tests are of one column",
    ),
    (
        "the size of each calculation, which outlines the data and the model",
        "the size of each computation: each column's number of bins, the numbers",
        "the size of each computation: each column's number of bins, the number of",
        "the number of records, and each tree's shape",
        "how many values the counts of each node",
        "the number of rows in each fold",
        "the smallest number of IDs",
        "the number of held-out records",
        "the number of tested columns",
    ),
)

FINDINGS = (*_ABOUT_PEOPLE, *_ABOUT_RECORDS, *_ABOUT_GROUPS, *_TECHNICAL)  # the gravest first


def findings(listed: Iterable[Entry]) -> list[tuple[Audience, Finding]]:
    """Who learns what, the gravest first. A row without plain words is an error, never left out."""
    found = dict.fromkeys((entry.audience, _finding(entry)) for entry in listed)
    return sorted(found, key=lambda each: FINDINGS.index(each[1]))


def _finding(entry: Entry) -> Finding:
    (finding,) = (each for each in FINDINGS if entry.meaning.startswith(each.openings))
    return finding

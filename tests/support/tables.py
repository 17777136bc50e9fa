"""Small tables that each turn on one rule of the tree, and the public tables."""

import csv
import gzip
from functools import cache
from textwrap import dedent

import numpy as np

from ppdt_core.learning.options import TrainingOptions
from ppdt_core.tables.table import MISSING, NominalColumn, NumericColumn, Table
from tests.support.reference import INDEX, REFERENCE


def table_from(header, rows, numeric=()):
    """A table whose last column is the class. None is a missing value."""
    *features, label = (
        (_numeric if name in numeric else _nominal)(name, [row[position] for row in rows])
        for position, name in enumerate(header)
    )
    return Table(len(rows), tuple(features), label)


def _numeric(name, cells):
    return NumericColumn(
        name, np.array([np.nan if cell is None else float(cell) for cell in cells])
    )


def _nominal(name, cells):
    values = tuple(sorted(set(cells) - {None}))
    codes = {value: code for code, value in enumerate(values)} | {None: MISSING}
    return NominalColumn(name, values, np.array([codes[cell] for cell in cells], np.int32))


@cache
def reference_table(name):
    entry = INDEX[name]
    path = REFERENCE / entry["file"]
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        header, *rows = (row[1:] for row in csv.reader(file))  # the first column is an ID
    cells = [[None if cell == "?" else cell for cell in row] for row in rows]
    return table_from(header, cells, entry["numeric_columns"])


# J. R. Quinlan's teaching example.
WEATHER = table_from(
    ["outlook", "temperature", "humidity", "windy", "play"],
    [
        ("sunny", 85, 85, "FALSE", "no"),
        ("sunny", 80, 90, "TRUE", "no"),
        ("overcast", 83, 86, "FALSE", "yes"),
        ("rainy", 70, 96, "FALSE", "yes"),
        ("rainy", 68, 80, "FALSE", "yes"),
        ("rainy", 65, 70, "TRUE", "no"),
        ("overcast", 64, 65, "TRUE", "yes"),
        ("sunny", 72, 95, "FALSE", "no"),
        ("sunny", 69, 70, "FALSE", "yes"),
        ("rainy", 75, 80, "FALSE", "yes"),
        ("sunny", 75, 70, "TRUE", "yes"),
        ("overcast", 72, 90, "TRUE", "yes"),
        ("overcast", 81, 75, "FALSE", "yes"),
        ("rainy", 71, 91, "TRUE", "no"),
    ],
    numeric=["temperature", "humidity"],
)

RULE_TABLES = {}  # name -> (Table, TrainingOptions)
RULE_TREES = {}  # name -> the expected tree, as `render.as_text` prints it


def _rule(name, table, tree, **options):
    RULE_TABLES[name] = (table, TrainingOptions(**options))
    RULE_TREES[name] = dedent(tree).strip()


def _counted(features, counts):
    """A table from {"cell cell class": number of such rows}. `?` is missing; `x` is numeric."""
    rows = [
        [None if cell == "?" else cell for cell in row.split()]
        for row, count in counts.items()
        for _ in range(count)
    ]
    return table_from([*features.split(), "class"], rows, numeric=["x"])


# Three values in ten rows is exactly 30%, so `code` is many-valued. It predicts the class, but
# the constant column is not admissible, which leaves no gain to average.
_CODES = {"a k no": 3, "b k yes": 4, "c k no": 3}
_rule("many-valued-alone", _counted("code constant", _CODES), ": no (10.0/4.0)")

_SPLIT_BY_CODE = """
    code = a: no (3.0)
    code = b: yes (4.0)
    code = c: no (3.0)
"""
# Without the constant column every column is many-valued, so none counts as such.
_rule("all-many-valued", _counted("code", {"a no": 3, "b yes": 4, "c no": 3}), _SPLIT_BY_CODE)
# An eleventh row, even without a class, brings three values under 30%.
_rule(
    "classless-row-counts-as-a-row",
    _counted("code constant", _CODES | {"a k ?": 1}),
    _SPLIT_BY_CODE,
)
# `noise` is admissible with a gain of 0.05, which is then the average. `code` beats its ratio.
_rule(
    "many-valued-wins",
    _counted("code noise", {"a u no": 3, "b u yes": 1, "b v yes": 3, "c v no": 3}),
    _SPLIT_BY_CODE,
)
# `code` has gain 1 and ratio 0.39, `a` gain 0.65 and ratio 0.67. With `code` in the average,
# `a` would fall below it and lose. Under a = p only `code` is admissible.
_rule(
    "many-valued-not-averaged",
    _counted(
        "code a",
        {"1 p yes": 2, "2 p yes": 2, "3 p yes": 2}
        | {"4 p no": 1, "4 q no": 1, "5 q no": 2, "6 q no": 2},
    ),
    """
    a = p: yes (7.0/1.0)
    a = q: no (5.0)
    """,
    pruning="none",
)

# The only possible cut separates the classes, but needs a gap of more than 1e-5.
_rule("gap-too-small", _counted("x", {"1 no": 4, "1.000005 yes": 4, "2 ?": 1}), ": no (8.0/4.0)")
_SPLIT_AT_ONE = """
    x <= 1: no (4.0)
    x > 1: yes (4.0)
"""
_rule("gap-wide-enough", _counted("x", {"1 no": 4, "1.00002 yes": 4}), _SPLIT_AT_ONE)
# Here the whole column lies within that gap, which then shrinks. J48 would give one leaf.
_rule("column-within-the-gap", _counted("x", {"1 no": 4, "1.000005 yes": 4}), _SPLIT_AT_ONE)

# The cut between 1 and 9 has its midpoint at 5. The table's last value up to there is 4.
_rule(
    "classless-row-gives-threshold",
    _counted("x", {"1 no": 4, "4 ?": 1, "6 ?": 1, "9 yes": 4}),
    """
    x <= 4: no (4.0)
    x > 4: yes (4.0)
    """,
)
_rule(
    "classless-row-gives-branch",
    _counted("a", {"p no": 3, "q yes": 4, "r ?": 5}),
    """
    a = p: no (3.0)
    a = q: yes (4.0)
    a = r: yes (0.0)
    """,
)

# Both branches of `a` weigh 6. The grown tree is estimated at 1.24 + 1.00 + 2.17 = 4.41 errors,
# all rows under the test of `b` at 2.04 + 2.39 = 4.43, and a single leaf at 4.64. So that test
# is raised if it is in the last branch, and otherwise nothing changes.
_rule(
    "raising-tie-subtree-last",
    _counted("a b", {"p u yes": 1, "p v yes": 5, "q u no": 2, "q v no": 1, "q v yes": 3}),
    """
    b = u: no (3.0/1.0)
    b = v: yes (9.0/1.0)
    """,
    pruning="raise",
)
_rule(
    "raising-tie-subtree-first",
    _counted("a b", {"q u yes": 1, "q v yes": 5, "p u no": 2, "p v no": 1, "p v yes": 3}),
    """
    a = p
    |   b = u: no (2.0)
    |   b = v: yes (4.0/1.0)
    a = q: yes (6.0)
    """,
    pruning="raise",
)

# `a` gains 0.38 and `b` 0.16. No row has p and w: that leaf takes its parent's majority, which
# is neither the root's nor the first class.
EMPTY_BRANCH = _counted("a b", {"p u no": 3, "p v yes": 4, "q u no": 2, "q v no": 8, "q w no": 2})
_WITH_EMPTY_LEAF = """
    a = p
    |   b = u: no (3.0)
    |   b = v: yes (4.0)
    |   b = w: yes (0.0)
    a = q: no (12.0)
"""
_rule("empty-branch", EMPTY_BRANCH, _WITH_EMPTY_LEAF)
_rule("id3-empty-branch", EMPTY_BRANCH, _WITH_EMPTY_LEAF, algorithm="id3")

# `b` is `a` with its values in the opposite order, so only rounding can tell their gains apart.
# It would favour the same one in both column orders; the first must win each time.
_MIRRORED = {"p w no": 1, "p w yes": 2, "q v no": 1, "q v yes": 2, "r u no": 8, "r u yes": 6}
_rule(
    "id3-tie",
    _counted("a b", _MIRRORED),
    """
    a = p: yes (3.0/1.0)
    a = q: yes (3.0/1.0)
    a = r: no (14.0/6.0)
    """,
    algorithm="id3",
)
_rule(
    "id3-tie-columns-swapped",
    _counted("b a", {f"{row[2]} {row[0]}{row[3:]}": count for row, count in _MIRRORED.items()}),
    """
    b = u: no (14.0/6.0)
    b = v: yes (3.0/1.0)
    b = w: yes (3.0/1.0)
    """,
    algorithm="id3",
)
# Exclusive or: neither column gains anything by itself.
_rule(
    "id3-no-gain",
    _counted("a b", {"p u no": 1, "p v yes": 1, "q u yes": 1, "q v no": 1}),
    ": no (4.0/2.0)",
    algorithm="id3",
)

# The known rows go 6 to 2, so the row without a value goes 0.75 to 0.25.
_rule(
    "missing-value",
    _counted("x", {"1 no": 6, "2 yes": 2, "? yes": 1}),
    """
    x <= 1: no (6.75/0.75)
    x > 1: yes (2.25)
    """,
)
_rule(
    "columns-without-values",
    table_from(
        ["no category", "no number", "x", "class"],
        [(None, None, 1, "no")] * 4 + [(None, None, 2, "yes")] * 4,
        numeric=["no number", "x"],
    ),
    _SPLIT_AT_ONE,
)

# The class changes after 5. Four bins end at 3, 6, 9 and 12, and the best of those cuts is 6.
# A further cut at 3 saves no error and is collapsed.
_ONE_TO_TWELVE = _counted("x", {f"{x} {'no' if x <= 5 else 'yes'}": 1 for x in range(1, 13)})
_rule(
    "binned",
    _ONE_TO_TWELVE,
    """
    x <= 6: no (6.0/1.0)
    x > 6: yes (6.0)
    """,
    max_bins=4,
)
_rule(
    "as-many-bins-as-values",
    _ONE_TO_TWELVE,
    """
    x <= 5: no (5.0)
    x > 5: yes (7.0)
    """,
    max_bins=12,
)

_OUTLOOK_ONLY = """
    outlook = overcast: yes (4.0)
    outlook = rainy: yes (5.0/2.0)
    outlook = sunny: no (5.0/2.0)
"""
_rule("max-depth-0", WEATHER, ": yes (14.0/5.0)", max_depth=0)
_rule("max-depth-1", WEATHER, _OUTLOOK_ONLY, max_depth=1, pruning="none")
# Five rows cannot fill two branches of three.
_rule("min-leaf-3", WEATHER, _OUTLOOK_ONLY, min_leaf=3, pruning="none")
_rule(
    "min-leaf-1",
    _counted("a", {"p no": 1, "q yes": 2}),
    """
    a = p: no (1.0)
    a = q: yes (2.0)
    """,
    min_leaf=1,
    pruning="none",
)
# A side needs 0.1 * 100 / 2 = 5 rows here.
_rule("side-too-light", _counted("x", {"1 no": 4, "2 yes": 96}), ": yes (100.0/4.0)")
# 0.1 * 700 / 2 = 35 is above min_leaf, so the cap of 25 applies, although it is below min_leaf.
_rule(
    "side-minimum-capped",
    _counted("x", {"1 no": 26, "2 yes": 674}),
    """
    x <= 1: no (26.0)
    x > 1: yes (674.0)
    """,
    min_leaf=30,
)

# At confidence 0.5 an estimate is the errors plus a half: 1.5 + 2.5 against 4.5 for one leaf.
# At 0.1 it is 3.07 + 3.74 against 6.58.
_WEAK_SPLIT = _counted("a", {"p no": 1, "p yes": 5, "q no": 3, "q yes": 2})
_rule(
    "confidence-high",
    _WEAK_SPLIT,
    """
    a = p: yes (6.0/1.0)
    a = q: no (5.0/2.0)
    """,
    confidence=0.5,
)
_rule("confidence-low", _WEAK_SPLIT, ": yes (11.0/4.0)", confidence=0.1)


def random_case(seed):
    """A small table with some structure, noise and gaps, and options to train on it."""
    rng = np.random.default_rng(seed)
    id3 = seed % 5 == 0
    rows, classes = int(rng.integers(12, 150)), int(rng.integers(2, 5))
    columns, numeric, signal = {}, [], np.zeros(rows)
    for position in range(rng.integers(2, 6)):
        levels = int(rng.choice([2, 3, 4, 6] if id3 else [2, 3, 5, 12]))
        codes = rng.integers(0, levels, rows)
        signal += rng.normal(size=levels).cumsum()[codes] * rng.random()
        if not id3 and rng.random() < 0.5:
            numeric.append(f"c{position}")
            cells = np.sort(rng.normal(size=levels) * 10.0 ** rng.integers(-5, 4))[codes].tolist()
        else:
            cells = [f"v{code}" for code in codes]
        gaps = rng.random(rows) < (0 if id3 else rng.choice([0, 0, 0.1, 0.4]))
        columns[f"c{position}"] = [None if gap else c for c, gap in zip(cells, gaps, strict=True)]
    ranks = (signal + rng.normal(size=rows) * 0.3).argsort().argsort()
    columns["class"] = [None if rng.random() < 0.02 else f"k{r * classes // rows}" for r in ranks]
    options = TrainingOptions(
        algorithm="id3" if id3 else "c45",
        pruning=("none", "replace", "raise")[seed % 3],
        min_leaf=int(rng.choice([1, 2, 2, 4])),
        max_bins=int(rng.choice([4, 255, 255])),
        max_depth=3 if seed % 7 == 0 else None,
    )
    return table_from(list(columns), list(zip(*columns.values(), strict=True)), numeric), options

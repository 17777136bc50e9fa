"""A forest as JSON for programs and as text for people.

The JSON is a public format, and this is its specification. A threshold of a date column is in days
since 1970-01-01, and its test repeats it as text under "date".

One tree
--------
The file is the root node, with "version" and the name of the class column under "label".

    {"leaf": class, "weight": number, "counts": {class: number}}
    {"column": name, "branches": {value: node}}
    {"column": name, "threshold": number, "le": node, "gt": node}

In version 1, a row with a missing value goes down every branch, in proportion to the branches'
weights. Counts can therefore have fractions.

A tree with tests that was trained under a floor has version 2, in which rows stay whole. A test of
a threshold then has "missing", which is "le" or "gt". A test of categories has "others", which is
the key of the branch that also takes missing values and every value that is not a key. Two tests
of one column may list different categories. If training told two spellings apart and the tree
lists only one, the root names that column under "case_sensitive".

Boosted trees
-------------
    kind, version   "boosted" and 2. One tree has no "kind".
    link            "logistic" for two classes, "softmax" for more, "identity" for a regression.
    label, classes  The label's name, and the classes in code point order. A regression has none.
    categories      The categories of each tested nominal column.
    dates           The tested columns that are dates.
    rounds          The number of trees for each score.
    baselines       Where each score starts, by class. Of two classes, only the second has a score.
                    A regression's one score is under its label.
    trees           Under the same keys as the baselines, a list with each round's root.

    {"score": number, "cover": number}
    {"column": name, "threshold": number, "missing": side, "left": node, "right": node}
    {"column": name, "category": value, "missing": side, "left": node, "right": node}
    {"column": name, "missing": "left", "left": node, "right": node}

A row goes left if its value is at most the threshold, or is the category. A missing value, or one
that is not under "categories", goes to the side that "missing" names: "left" or "right". The last
form tests only for that. A score is its baseline plus the leaves that the row reaches, and the link
turns the scores into the prediction.

Each test also has a "cover", a "gain", and the "score" that it would add as a leaf. As in XGBoost,
a cover is the sum of the training rows' Hessians. In a regression without weights, that is the
number of rows. A horizontal party's own copy has only the leaves' scores, because the other numbers
stay shared until an export.

Boosted trees that 745a494 trained are written as version 1, which has no "link". Only their leaves
have numbers: "score", and the "counts" of the sampled rows without the class and with it. A class's
probability is the logistic function of its score. With three or more classes, these probabilities
are divided by their sum.

Readings
--------
A model of either kind has version 3 if it says how its table was read, and is otherwise laid out as
above. The root then has "readings" by column. Columns that horizontal parties read differently are
under "site_readings", by column and party. That is the only place where the file names a party.
A reading has those fields of `ppdt_core.tables.column_reading.ColumnReading` that are not at their
defaults.

Only tested columns have a reading. It holds settings, declared labels and the forms of numbers and
dates, however few cells had a form, but no other fact about the rows. An entry of "values" is left
out if the model does not name its category, so that a rare category stays unnamed. For the same
reason, a word that the label has is left out for a column without it. Any other entry is there as
the steward wrote it, however few rows it changed.
"""

from collections.abc import Iterator
from typing import Any

from ppdt_core.exports.importance import share_lines
from ppdt_core.exports.wording import counted
from ppdt_core.model.counts import EPSILON, errors, majority
from ppdt_core.model.forest import Forest, Missing, Nodes, TreeNode, children_in
from ppdt_core.model.importance import importance
from ppdt_core.model.links import LinkFunction, log_odds_link
from ppdt_core.model.paths import OR_MISSING, OR_OTHERS
from ppdt_core.text import ordered_text, printable, signed_text

JSON_VERSION = 1
BOOSTED_KIND = "boosted"
# Boosted trees that name their link function, and whose nodes have covers and gains.
LINKED_JSON_VERSION = 2
# One tree whose tests keep rows whole. A reader of version 1 would divide them.
WHOLE_ROW_JSON_VERSION = 2
# Either kind, if it says how its table was read. An earlier reader would ignore that.
READINGS_JSON_VERSION = 3


def as_json(forest: Forest) -> dict[str, Any]:
    readings = _readings(forest)
    if not forest.is_boosted:
        version = WHOLE_ROW_JSON_VERSION if forest.is_whole_row_tree else JSON_VERSION
        header: dict[str, Any] = {"version": version, "label": forest.label}
        if forest.case_sensitive:
            header["case_sensitive"] = list(forest.case_sensitive)
        return header | readings | _nested_tree(forest)
    names = forest.score_names
    return {
        "kind": BOOSTED_KIND,
        **_version_and_link(forest),
        "label": forest.label,
        "classes": list(forest.classes),
        "categories": {name: list(forest.categories[name]) for name in sorted(forest.categories)},
        "dates": sorted(forest.dates),
        **readings,
        "rounds": forest.rounds,
        "baselines": dict(zip(names, forest.baselines, strict=True)),
        "trees": {
            name: [_nested_boosted_tree(forest, tree) for tree in forest.trees_of(score)]
            for score, name in enumerate(names)
        },
    }


def _readings(forest: Forest) -> dict[str, Any]:
    """With the version that they need. Both are left out if there are none."""
    fields = {"readings", "site_readings"}
    found = forest.model_dump(mode="json", include=fields, exclude_defaults=True)
    ordered = {field: dict(sorted(by_column.items())) for field, by_column in found.items()}
    return {"version": READINGS_JSON_VERSION, **ordered} if found else {}


def _version_and_link(forest: Forest) -> dict[str, Any]:
    if forest.has_samples and forest.link is log_odds_link(len(forest.classes)):
        return {"version": JSON_VERSION}
    return {"version": LINKED_JSON_VERSION, "link": forest.link.value}


def _nested_tree(forest: Forest) -> dict[str, Any]:
    """Nested nodes, each in one of three forms. A test of a date also has "date".

    {"leaf": class, "weight": weight, "counts": {class: weight}}
    {"column": name, "branches": {value: node}}
    {"column": name, "threshold": number, "le": node, "gt": node}

    If the tests keep rows whole, the second form also has "others", and the third "missing". Each
    is the key of the branch that takes the rows that have no branch of their own.
    """
    (tree,) = forest.trees
    children = children_in(tree)

    def entry(number: int, parent: TreeNode) -> dict[str, Any]:
        node = tree[number]
        if node.column is None:
            return {
                "leaf": _leaf_class(forest, node, parent),
                "weight": node.weight,
                "counts": dict(zip(forest.classes, node.counts or (), strict=True)),
            }
        below = [entry(child, node) for child in children[number]]
        if node.is_multiway:
            branches = dict(zip(forest.categories[node.column], below, strict=True))
            return {"column": node.column, "branches": branches}
        if node.listed is not None:
            branches = dict(zip(node.listed, below, strict=True))
            others = node.listed[node.others or 0]
            return {"column": node.column, "others": others, "branches": branches}
        test = _test_entry(forest, node)
        if node.missing_branch is not None:
            test["missing"] = ("le", "gt")[node.missing_branch]
        return {**test, "le": below[0], "gt": below[1]}

    return entry(0, tree[0])


def _nested_boosted_tree(forest: Forest, tree: Nodes) -> dict[str, Any]:
    children = children_in(tree)

    def entry(number: int) -> dict[str, Any]:
        node = tree[number]
        figures = node.model_dump(include={"cover", "gain"}, exclude_none=True)
        if node.score is not None:
            figures = {"score": node.score, **figures}
        if node.column is None:
            if forest.has_samples:
                figures["counts"] = [int(count) for count in node.counts or (0, 0)]
            return figures
        side = "left" if node.missing is Missing.LEFT else "right"
        left, right = map(entry, children[number])
        return {
            **_test_entry(forest, node),
            "missing": side,
            **figures,
            "left": left,
            "right": right,
        }

    return entry(0)


def _test_entry(forest: Forest, node: TreeNode) -> dict[str, Any]:
    entry = node.model_dump(include={"column", "threshold", "category"}, exclude_none=True)
    if node.threshold is not None and node.column in forest.dates:
        entry["date"] = ordered_text(node.threshold, dates=True)
    return entry


def as_text(forest: Forest) -> str:
    """One tree as J48 prints it. Boosted trees follow a summary. There is no final newline."""
    if not forest.is_boosted:
        return "\n".join(map(printable, tree_lines(forest, forest.trees[0])))
    unit = "" if forest.link in (LinkFunction.IDENTITY, LinkFunction.SOFTMAX) else " in log odds:"
    lines = [
        f"Boosted trees that predict {forest.label}: {counted(forest.rounds, 'round')}, "
        f"{counted(len(forest.trees), 'tree')}.",
        f"A score is{unit} its start, plus the leaf that a row reaches in each of its trees.",
    ]
    if forest.link is LinkFunction.SOFTMAX:
        lines.append("The softmax of the classes' scores gives their probabilities.")
    if forest.has_samples:
        lines.append(
            "A leaf's (3 of 8) says that 8 rows of its tree's sample reached it, 3 with the class."
        )
    lines += baseline_lines(forest)
    if shares := importance(forest):
        lines += ["", "Column importance", *share_lines(shares)]
    return "\n".join(map(printable, [*lines, *forest_lines(forest)]))


def baseline_lines(forest: Forest) -> Iterator[str]:
    # A party's piece may know the names without the baselines, or the other way round.
    for name, start in zip(forest.score_names, forest.baselines, strict=False):
        yield f"The score of {name} starts at {_score_text(forest, start)}."


def _score_text(forest: Forest, score: float) -> str:
    """A regression's scores are in the outcome's unit, which may be of any size."""
    return signed_text(score, digits=6) if forest.is_regression else f"{score:+.3f}"


def forest_lines(forest: Forest) -> Iterator[str]:
    """Every boosted tree, each under an empty line and its title."""
    for number, tree in enumerate(forest.trees):
        yield from ("", tree_title(forest, number), *tree_lines(forest, tree))


def tree_title(forest: Forest, number: int) -> str:
    if not forest.score_names:
        return f"Tree {number + 1}"
    name = forest.score_names[forest.adds_to[number]]
    return f"Tree {number + 1}: round {number // forest.score_count + 1}, score of {name}"


def tree_lines(forest: Forest, tree: Nodes) -> Iterator[str]:
    """A line for each branch. What a party's piece lacks is shown as its owner's."""
    children = children_in(tree)

    def lines(number: int, indent: str) -> Iterator[str]:
        node = tree[number]
        own = conditions(forest, node)
        for branch, child in enumerate(children[number]):
            text = own[branch] if own else f"[{node.party}'s node {number}, branch {branch + 1}]"
            if children[child]:
                yield indent + text
                yield from lines(child, indent + "|   ")
            else:
                yield indent + text + _leaf_text(forest, tree[child], node)

    if children[0]:
        yield from lines(0, "")
    else:
        subject = "every row" if forest.is_boosted else ""
        yield subject + _leaf_text(forest, tree[0], tree[0])


def conditions(forest: Forest, node: TreeNode) -> list[str] | None:
    """The condition of each of a node's branches, if the forest has its test."""
    if node.column is None:
        return None
    if node.is_multiway:
        return [f"{node.column} = {value}" for value in forest.categories[node.column]]
    if node.listed is not None:
        return [
            f"{node.column} = {value}{OR_OTHERS if branch == node.others else ''}"
            for branch, value in enumerate(node.listed)
        ]
    if node.threshold is not None:
        value = ordered_text(node.threshold, dates=node.column in forest.dates)
        sides = [f"{node.column} {sign} {value}" for sign in ("<=", ">")]
    elif node.category is not None:
        sides = [f"{node.column} {sign} {node.category}" for sign in ("=", "!=")]
    else:
        return [f"{node.column} is missing", f"{node.column} is known"]
    if node.missing_branch is not None:
        sides[node.missing_branch] += OR_MISSING
    return sides


def _leaf_text(forest: Forest, leaf: TreeNode, parent: TreeNode) -> str:
    if forest.is_boosted:
        if leaf.score is None:
            return ": [a leaf]"
        sample = f" ({leaf.counts[1]:.0f} of {sum(leaf.counts):.0f})" if leaf.counts else ""
        return f": {_score_text(forest, leaf.score)}{sample}"
    if not leaf.counts:
        return f": [{leaf.party}'s leaf]"
    weights, wrong = f"{round(leaf.weight, 2)}", errors(leaf.counts)
    if wrong > EPSILON:
        weights += f"/{round(wrong, 2)}"
    return f": {_leaf_class(forest, leaf, parent)} ({weights})"


def _leaf_class(forest: Forest, leaf: TreeNode, parent: TreeNode) -> str:
    source = parent if leaf.is_empty else leaf
    return forest.classes[majority(source.counts or ())]

"""A tree as one SQL expression that DuckDB and SQLite both run."""

from collections.abc import Iterator, Sequence

from ppdt_core.exports import sql_text
from ppdt_core.exports.paths import Category, Condition, Place, places, tightest
from ppdt_core.model.prediction import tested_features
from ppdt_core.model.tree import Tree

# SQLite's parser overflows at about 16 nested CASEs, and the user's query needs room too.
MAX_NESTING = 10


def as_sql(tree: Tree) -> str:
    """A row's class, or NULL if a test on its path meets a NULL or an unseen category."""
    root, classes = places(tree)[0], [sql_text.string(name) for name in tree.schema.classes]
    if not root.children:
        return f"CASE WHEN 1 = 1 THEN {classes[root.predicted]} END"
    warnings = sql_text.renamings(feature.name for feature in tested_features(tree))
    return "\n".join([*warnings, "CASE", *_whens(root, classes), "END"])


def _whens(parent: Place, classes: Sequence[str]) -> Iterator[str]:
    depth = len(parent.path)
    indent = "  " * (depth + 1)
    # The innermost CASE takes all that is below it, with one WHEN for each leaf.
    for place in _leaves(parent) if depth + 1 == MAX_NESTING else parent.children:
        test = " AND ".join(map(_test, tightest(place.path[depth:])))
        if place.children:
            yield f"{indent}WHEN {test} THEN CASE"
            yield from _whens(place, classes)
            yield f"{indent}END"
        else:
            yield f"{indent}WHEN {test} THEN {classes[place.predicted]}"


def _leaves(place: Place) -> Iterator[Place]:
    if not place.children:
        yield place
    for child in place.children:
        yield from _leaves(child)


def _test(condition: Condition) -> str:
    if isinstance(condition, Category):
        value = sql_text.string(condition.value)
    else:
        threshold = float(condition.feature.edges[condition.cut])
        value = sql_text.ordered(threshold, dates=condition.feature.dates)
    return f"{sql_text.identifier(condition.feature.name)} {condition.operator} {value}"

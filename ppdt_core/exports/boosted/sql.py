"""Boosted trees as one SQL expression that DuckDB and SQLite both run."""

from collections.abc import Iterator

from ppdt_core.exports import sql_text
from ppdt_core.exports.boosted.render import Nodes, children_in
from ppdt_core.exports.sql_text import Spelling
from ppdt_core.limits import MAX_DEPTH
from ppdt_core.model.ensemble import Ensemble, EnsembleNode

# Above this score, two classes' probabilities are a near tie, which goes to the first.
_CERTAIN = 13


def as_sql(model: Ensemble) -> str:
    """A row's class. A NULL or an unseen category goes where a missing value does."""
    scores = score_sums(model, Spelling())
    classes = [sql_text.string(name) for name in model.classes]
    if len(classes) == 2:
        lines = [f"CASE WHEN {scores[0]} > 0 THEN {classes[1]} ELSE {classes[0]} END"]
    else:
        # The two share no function for the greatest, and comparing pairs would repeat each score.
        lines = [
            "CASE (WITH scores (place, score) AS (VALUES",
            ",\n".join(f"({place}, {score})" for place, score in enumerate(scores)),
            ") SELECT place FROM scores",
            f"ORDER BY CASE WHEN score < {_CERTAIN} THEN score ELSE {_CERTAIN} END DESC, place",
            "LIMIT 1)",
            *(f"  WHEN {place} THEN {name}" for place, name in enumerate(classes)),
            "END",
        ]
    return "\n".join([*sql_text.renamings(model.features()), *lines])


def score_sums(model: Ensemble, spelling: Spelling, nesting: int = MAX_DEPTH) -> list[str]:
    """Each of the model's scores, in brackets, with at most `nesting` CASEs in each other."""
    trees, step = (
        [_tree(model, tree, spelling, nesting) for tree in model.trees],
        len(model.baselines),
    )
    return [
        sql_text.chained([spelling.number(start), *trees[k::step]])
        for k, start in enumerate(model.baselines)
    ]


def _tree(model: Ensemble, tree: Nodes, spelling: Spelling, nesting: int) -> str:
    children = children_in(tree)

    def cases(number: int, depth: int) -> Iterator[tuple[list[str], str]]:
        """Tests and the score if all hold. The first such case counts, and the last has no test."""
        while children[number]:
            # A comparison with NULL is not true, so ELSE is the side that missing values take.
            left, right = children[number]
            test = _off_the_missing_side(model, tree[number], spelling)
            taken, number = (right, left) if tree[number].missing_left else (left, right)
            if depth < nesting:
                yield [test], value(taken, depth + 1)
            else:
                yield from (([test, *tests], score) for tests, score in cases(taken, depth))
        yield [], spelling.number(tree[number].score or 0.0)

    def value(number: int, depth: int) -> str:
        *tested, (_, otherwise) = cases(number, depth)
        if not tested:
            return otherwise
        indent = "  " * depth
        whens = (f"{indent}  WHEN {' AND '.join(tests)} THEN {score}" for tests, score in tested)
        return "\n".join(["CASE", *whens, f"{indent}  ELSE {otherwise}", f"{indent}END"])

    return value(0, 1)


def _off_the_missing_side(model: Ensemble, node: EnsembleNode, spelling: Spelling) -> str:
    name = node.column or ""
    if node.threshold is not None:
        operator = ">" if node.missing_left else "<="
        return spelling.compared(name, operator, node.threshold, dates=name in model.dates)
    if name not in model.categories:
        return spelling.is_known(name, dates=name in model.dates)
    if node.category is not None and not node.missing_left:
        return spelling.equals(name, node.category)
    # They are listed, since an unseen category counts as missing.
    return spelling.among(name, [each for each in model.categories[name] if each != node.category])

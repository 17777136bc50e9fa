"""One tree's number for a row, where each test has a side that missing values take."""

from collections.abc import Iterator

from ppdt_core.exports.sql.spelling import Spelling
from ppdt_core.model.forest import Forest, Missing, Nodes, TreeNode, children_in


def sided_formula(forest: Forest, tree: Nodes, spelling: Spelling, nesting: int) -> str:
    """At most `nesting` CASEs enclose each other in it."""
    children = children_in(tree)

    def cases(number: int, depth: int) -> Iterator[tuple[list[str], str]]:
        """Tests and the score if all hold. The first such case counts, and the last has no test."""
        while children[number]:
            # A comparison with NULL is not true, so ELSE is the side that missing values take.
            left, right = children[number]
            test = _off_the_missing_side(forest, tree[number], spelling)
            if tree[number].missing is Missing.LEFT:
                taken, number = right, left
            else:
                taken, number = left, right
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


def _off_the_missing_side(forest: Forest, node: TreeNode, spelling: Spelling) -> str:
    """The condition of the branch that missing values do not take."""
    name = node.column or ""
    if node.threshold is not None:
        operator = ">" if node.missing is Missing.LEFT else "<="
        return spelling.compared(name, operator, node.threshold, dates=name in forest.dates)
    if name not in forest.categories:
        return spelling.is_known(name, dates=name in forest.dates)
    if node.category is not None and node.missing is Missing.RIGHT:
        return spelling.equals(name, node.category)
    # The other categories are listed, since an unseen category counts as missing.
    return spelling.among(name, [each for each in forest.categories[name] if each != node.category])

"""What one tree gives for a row, where each test names the branch that missing values take."""

from collections.abc import Iterator, Mapping

from ppdt_core.exports.sql.conditions import Conditions
from ppdt_core.model.forest import Forest, Missing, Nodes, TreeNode, children_in


def sided_formula(
    forest: Forest, tree: Nodes, leaves: Mapping[int, str], columns: Conditions, nesting: int
) -> str:
    """`leaves` has each leaf's SQL, by its number. At most `nesting` CASEs enclose each other."""
    children = children_in(tree)

    def cases(number: int, depth: int) -> Iterator[tuple[list[str], str]]:
        """Tests and the result if all hold. The first such case counts. The last has no test."""
        while children[number]:
            # A comparison with NULL is not true, so ELSE is the branch that missing values take.
            node, branches = tree[number], list(children[number])
            number = branches.pop(node.missing_branch or 0)
            for taken, test in zip(branches, _other_branches(forest, node, columns), strict=True):
                if depth < nesting:
                    yield [test], value(taken, depth + 1)
                else:
                    yield from (([test, *tests], score) for tests, score in cases(taken, depth))
        yield [], leaves[number]

    def value(number: int, depth: int) -> str:
        *tested, (_, otherwise) = cases(number, depth)
        if not tested:
            return otherwise
        indent = "  " * depth
        whens = (f"{indent}  WHEN {' AND '.join(tests)} THEN {score}" for tests, score in tested)
        return "\n".join(["CASE", *whens, f"{indent}  ELSE {otherwise}", f"{indent}END"])

    return value(0, 1)


def _other_branches(forest: Forest, node: TreeNode, columns: Conditions) -> list[str]:
    """The conditions of the branches that missing values do not take."""
    if node.listed is None:
        return [_off_the_missing_side(forest, node, columns)]
    name = node.column or ""
    return [columns.among(name, [each]) for k, each in enumerate(node.listed) if k != node.others]


def _off_the_missing_side(forest: Forest, node: TreeNode, columns: Conditions) -> str:
    name = node.column or ""
    if node.threshold is not None:
        operator = ">" if node.missing is Missing.LEFT else "<="
        return columns.compared(name, operator, node.threshold, dates=name in forest.dates)
    if name not in forest.categories:
        return columns.is_known(name)
    if node.category is not None and node.missing is Missing.RIGHT:
        return columns.among(name, [node.category])
    # The other categories are listed, since an unseen category counts as missing.
    return columns.among(name, [each for each in forest.categories[name] if each != node.category])

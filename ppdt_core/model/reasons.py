"""Why a record got its prediction: the rule that applied, or the columns that moved its score."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.model import moves
from ppdt_core.model.forest import Forest, TreeNode
from ppdt_core.model.paths import Condition, condition_text, conditions_of, tightest
from ppdt_core.model.prediction import Branches, Router, Rows, arrivals, outputs, predicted
from ppdt_core.model.schema import Feature
from ppdt_core.tables.table import MISSING, Table
from ppdt_core.text import signed_text

NO_REASON = "no column bears on this record"


class Visit(NamedTuple):
    """Some records at one test."""

    number: int  # of the test's node
    test: TreeNode
    feature: Feature
    records: NDArray[Any]
    branches: Branches


def reasons(forest: Forest, table: Table) -> list[str]:
    """A line of text for each row. The forest must be whole."""
    forest.require_whole()
    return _moves(forest, table) if forest.is_boosted else _rules(forest, table)


def _moves(forest: Forest, table: Table) -> list[str]:
    winners = predicted(outputs(forest, table))
    keys = moves.largest(moves.moves(forest, table, winners))
    columns = list(forest.features())
    return moves_text(keys, columns, winners, len(forest.classes), moves.unit_of(forest))


def _rules(forest: Forest, table: Table) -> list[str]:
    (tree,) = forest.trees
    router = Router(forest, table)

    def visit(number: int, rows: Rows) -> Visit:
        test = tree[number]
        feature = router.features[test.column or ""]
        return Visit(number, test, feature, rows, router.branches(test, rows))

    reached = arrivals(tree, table.rows, router.route(tree))
    visits = (visit(each.node, each.rows) for each in reached if tree[each.node].branches)
    return list(map(rule_text, rule_parts(visits, table.rows)))


def rule_parts(visits: Iterable[Visit], records: int) -> list[dict[int, str]]:
    """What is true of each record, for each column, by the number of the column's first test.

    A test that keeps rows whole gives the condition of the record's branch, and so does not tell
    whether the record has that branch's own value, another one or none.
    """
    met: list[dict[str, tuple[int, list[Condition]]]] = [{} for _ in range(records)]
    lacking: dict[str, str] = {}
    for place, test, feature, reaching, branches in visits:
        absence = "missing or unseen" if test.is_multiway else "missing"
        lacking[feature.name] = f"{feature.name} is {absence}"
        conditions = conditions_of(test, feature) if len(reaching) else []
        for record, branch in zip(reaching.tolist(), branches.tolist(), strict=True):
            _, own = met[record].setdefault(feature.name, (place, []))
            if branch != MISSING:
                own.append(conditions[branch])
    return [
        {
            place: " AND ".join(map(condition_text, tightest(own))) or lacking[name]
            for name, (place, own) in columns.items()
        }
        for columns in met
    ]


def rule_text(parts: Mapping[int, str]) -> str:
    return " AND ".join(parts[place] for place in sorted(parts)) or NO_REASON


def moves_text(
    keys: NDArray[np.int64],
    columns: Sequence[str],
    winners: NDArray[np.intp],
    classes: int,
    unit: float = moves.SAMPLED_UNIT,
) -> list[str]:
    """A plus is towards the predicted class, or with no classes towards a larger number."""

    def line(own: list[int], sign: float) -> str:
        parts = []
        for key in own:
            column, move = moves.read_key(key, unit)
            if move:
                amount = f"{sign * move:+.3f}" if classes else signed_text(move, digits=4)
                parts.append(f"{columns[column]} {amount}")
        return "; ".join(parts) or NO_REASON

    # Two classes have only the second's score.
    signs = 2 * winners - 1 if classes == 2 else np.ones(len(winners))
    return [line(own, sign) for own, sign in zip(keys.tolist(), signs.tolist(), strict=True)]

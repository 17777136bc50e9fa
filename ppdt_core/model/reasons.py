"""Why a record got its class: the rule that applied, or the columns that moved its score."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.model import moves
from ppdt_core.model.forest import Forest, TreeNode
from ppdt_core.model.paths import Condition, condition_text, conditions_of, tightest
from ppdt_core.model.prediction import Branches, Router, Rows, arrivals, predicted, stages
from ppdt_core.model.schema import Feature
from ppdt_core.tables.table import MISSING, Table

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
    winners = predicted(next(stages(forest, table, [forest.rounds])))
    keys = moves.largest(moves.moves(forest, table, winners))
    return moves_text(keys, list(forest.features()), winners, len(forest.classes))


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
    """What is true of each record, for each column, by the number of the column's first test."""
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
    keys: NDArray[np.int64], columns: Sequence[str], winners: NDArray[np.intp], classes: int
) -> list[str]:
    """A plus is towards the predicted class. Two classes have only the second's score."""
    signs = 2 * winners - 1 if classes == 2 else np.ones(len(winners))
    return [
        "; ".join(
            f"{columns[k]} {sign * move:+.3f}" for k, move in map(moves.read_key, own) if move
        )
        or NO_REASON
        for own, sign in zip(keys.tolist(), signs.tolist(), strict=True)
    ]

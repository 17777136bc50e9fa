"""Why a record got its prediction: the rule that applied, or the columns that moved its score.

Every node of a boosted tree has a score, and each change of it along a record's path is credited to
the column just tested. With two classes an effect is in log odds. With more, it is in the class's
score before the softmax. One tree gives its rule and no effects, since effects would show the
classes at its inner nodes.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.model import moves
from ppdt_core.model.aims import Aims, Explain, aim_of, explained_classes
from ppdt_core.model.forest import Forest, TreeNode
from ppdt_core.model.paths import Condition, condition_text, conditions_of, tightest
from ppdt_core.model.prediction import Branches, Router, Rows, arrivals, outputs, predicted
from ppdt_core.model.schema import Feature
from ppdt_core.tables.table import MISSING, Table
from ppdt_core.text import signed_text

NO_REASON = "no column bears on this record"


class Reason(NamedTuple):
    """What one column did to a record's prediction.

    In boosted trees, `effect` is how far the `column` moved the score. In one tree, `condition` is
    what the rule says of the column, such as "age > 30 AND age <= 45". The other field is None.
    """

    column: str
    # Boosted trees have an effect: in log odds, or in regression in the outcome's unit.
    effect: float | None = None
    # One tree has a condition instead. An effect would show the classes at its inner nodes.
    condition: str | None = None

    def as_json(self) -> dict[str, str | float | None]:
        found = {"column": self.column, "effect": self.effect}
        return found if self.condition is None else {**found, "condition": self.condition}


class Visit(NamedTuple):
    """Some records at one test."""

    number: int  # of the test's node
    test: TreeNode
    feature: Feature
    records: NDArray[Any]
    branches: Branches


def reasons(forest: Forest, table: Table, explain: Explain = True) -> list[str]:
    """A line of text for each row. The forest must be whole."""
    return [reasons_text(own, forest.classes) for own in effects(forest, table, explain)]


def effects(forest: Forest, table: Table, explain: Explain = True) -> list[list[Reason]]:
    """Each row's reasons. The forest must be whole."""
    return aimed_effects(forest, table, np.full(table.rows, aim_of(explain, forest.classes)))


def aimed_effects(forest: Forest, table: Table, aims: Aims) -> list[list[Reason]]:
    """As `effects`, with an aim for each row."""
    forest.require_whole()
    if not forest.is_boosted:
        return _rules(forest, table)
    winners = predicted(outputs(forest, table))
    moved = moves.moves(forest, table, explained_classes(aims, winners))
    keys, columns = moves.first_keys(moved, aims, forest.score_count), list(forest.features())
    return read_moves(keys, columns, aims, winners, len(forest.classes), moves.unit_of(forest))


def _rules(forest: Forest, table: Table) -> list[list[Reason]]:
    (tree,) = forest.trees
    router = Router(forest, table)

    def visit(number: int, rows: Rows) -> Visit:
        test = tree[number]
        feature = router.features[test.column or ""]
        return Visit(number, test, feature, rows, router.branches(test, rows))

    reached = arrivals(tree, table.rows, router.route(tree))
    visits = (visit(each.node, each.rows) for each in reached if tree[each.node].branches)
    return list(map(in_order, rule_parts(visits, table.rows)))


def rule_parts(visits: Iterable[Visit], records: int) -> list[dict[int, Reason]]:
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
            place: Reason(
                name, condition=" AND ".join(map(condition_text, tightest(own))) or lacking[name]
            )
            for name, (place, own) in columns.items()
        }
        for columns in met
    ]


def in_order(parts: Mapping[int, Reason]) -> list[Reason]:
    return [parts[place] for place in sorted(parts)]


def read_moves(
    keys: NDArray[np.int64],
    columns: Sequence[str],
    aims: Aims,
    winners: NDArray[np.intp],
    classes: int,
    unit: float,
) -> list[list[Reason]]:
    """The reasons in the keys that `moves.first_keys` describes. A plus is towards the aim."""

    def of_record(own: list[int], sign: int) -> list[Reason]:
        moved = (moves.read_key(key, unit) for key in own)
        return [Reason(columns[column], sign * move) for column, move in moved if move]

    # Two classes have only the second's score.
    to_winner = 2 * winners - 1 if classes == 2 else 1
    return list(map(of_record, keys.tolist(), np.where(aims < 0, to_winner, -1).tolist()))


def reasons_text(own: Sequence[Reason], classes: Sequence[str]) -> str:
    """One record's reasons on a line. A regression has no `classes`, and effects of any size."""
    conditions = [each.condition for each in own if each.condition]
    amounts = [
        f"{column} {f'{effect:+.3f}' if classes else signed_text(effect, digits=4)}"
        for column, effect, _ in own
        if effect is not None
    ]
    return " AND ".join(conditions) or "; ".join(amounts) or NO_REASON

"""Why a record got its class: the rule that applied, or the columns that moved its score."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppdt_core.exports.paths import Condition, condition_text, conditions_of, tightest
from ppdt_core.model import moves
from ppdt_core.model.ensemble import Ensemble
from ppdt_core.model.prediction import descend, predicted, route_by
from ppdt_core.model.schema import Feature
from ppdt_core.model.tree import Split, Tree
from ppdt_core.tables.table import MISSING, Table

NO_REASON = "no column bears on this record"


class Visit(NamedTuple):
    """Some records at one test."""

    place: int  # rises level by level
    feature: Feature
    cut: int | None
    records: NDArray[Any]
    branches: NDArray[np.int32]  # or MISSING


def reasons(model: Tree | Ensemble, table: Table) -> list[str]:
    """For a whole model."""
    if isinstance(model, Ensemble):
        winners = predicted(model.probabilities(table))
        keys = moves.largest(moves.moves(model, table, winners))
        return moves_text(keys, list(model.features()), winners, len(model.classes))
    route, visits = route_by(model, table), list[Visit]()

    def noting(level: Sequence[tuple[Split, NDArray[np.intp]]]) -> Sequence[NDArray[np.int32]]:
        for (split, rows), branches in zip(level, found := route(level), strict=True):
            feature = model.schema.features[split.column]
            visits.append(Visit(len(visits), feature, split.cut, rows, branches))
        return found

    descend(model.root, table.rows, noting)
    return list(map(rule_text, rule_parts(visits, table.rows)))


def rule_parts(visits: Iterable[Visit], records: int) -> list[dict[int, str]]:
    """What is true of each record, column by column, at the place of the column's first test."""
    met: list[dict[str, tuple[int, list[Condition]]]] = [{} for _ in range(records)]
    lacking: dict[str, str] = {}
    for place, feature, cut, reaching, branches in visits:
        lacking[feature.name] = f"{feature.name} is missing" + " or unseen" * (cut is None)
        conditions = conditions_of(feature, cut) if len(reaching) else []
        for record, branch in zip(reaching.tolist(), branches.tolist(), strict=True):
            _, own = met[record].setdefault(feature.name, (place, []))
            own += [] if branch == MISSING else [conditions[branch]]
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

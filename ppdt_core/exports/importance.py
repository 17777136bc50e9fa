"""The importance of a model's columns and parties, as Python has it and as it is printed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from ppdt_core.exports.wording import percent
from ppdt_core.model.forest import Forest
from ppdt_core.model.importance import total_gains
from ppdt_core.text import printable


class ColumnGain(NamedTuple):
    column: str
    party: str | None  # None unless the model came from vertical parties
    gain: float  # of all the column's tests together
    share: float  # of all columns' gains


@dataclass(frozen=True)
class Importance:
    """Each of `columns` has a `column`, a `party`, a `gain` and a `share` of all the gains.

    `parties` has each vertical party's share, and `as_json()` gives both. If the model may not be
    exported, there are only `parties`.
    """

    columns: Sequence[ColumnGain] = ()  # largest first; none if the model was not exported
    parties: Mapping[str, float] = field(default_factory=dict)  # each one's share of the gains

    @classmethod
    def of(cls, forest: Forest) -> Self:
        gains = total_gains(forest)
        total = sum(gains.values()) or 1.0
        owners = {test.column: test.party or None for test in forest.tests()}
        columns = [
            ColumnGain(name, owners[name], each, each / total) for name, each in gains.items()
        ]
        shares: dict[str, float] = defaultdict(float)
        for column in columns:
            if column.party:
                shares[column.party] += column.share
        return cls(columns, dict(sorted(shares.items(), key=lambda item: (-item[1], item[0]))))

    def as_json(self) -> dict[str, Any]:
        return {"columns": [each._asdict() for each in self.columns], "parties": dict(self.parties)}

    def __str__(self) -> str:
        by_column = {
            f"{each.column} ({each.party})" if each.party else each.column: each.share
            for each in self.columns
        }
        tables = {"Column importance": by_column, "Party importance": self.parties}
        blocks = (
            "\n".join([title, *map(printable, share_lines(shares))])
            for title, shares in tables.items()
            if shares
        )
        return "\n\n".join(blocks) or "The model has no tests."


def share_lines(shares: Mapping[str, float]) -> list[str]:
    return [f"{percent(share):>7}  {name}" for name, share in shares.items()]

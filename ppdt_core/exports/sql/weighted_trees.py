"""One tree's number for a row, where a missing value goes down every branch by weight.

A CASE that had the subtrees under its WHENs and again under ELSE would double at each level. So
each subtree is written once, as a term of a sum: 0 for a row that is known to go elsewhere, and
otherwise its number, times its share if the value is missing.
"""

from collections.abc import Sequence

from ppdt_core.exports.sql.conditions import Conditions
from ppdt_core.exports.sql.forks import Fork, Step, cut_up
from ppdt_core.exports.sql.spelling import chained
from ppdt_core.model.schema import NominalFeature

_LONGEST_BARE_SUM = 8
# A tree too deep to nest is cut into parts this many times lower, and those again if need be.
_PARTS = 3


class WeightedFormula:
    def __init__(self, columns: Conditions, nesting: int) -> None:
        self._columns, self._nesting = columns, nesting
        self._zero, self._one = columns.number(0), columns.number(1)

    def of(self, root: Fork | float) -> str:
        if not isinstance(root, Fork):
            return self._columns.number(root)
        return chained(self._terms(root, self._nesting))

    def _terms(self, fork: Fork, room: int) -> list[str]:
        """At most `room` subtrees' CASEs enclose each other in these."""
        if fork.height > room:
            rest, parts = cut_up(fork, max(room - 1, fork.height // _PARTS) if room > 1 else 0)
            terms = self._terms(rest, room) if isinstance(rest, Fork) else []
        else:
            parts = [
                (((fork, branch),), branch.below)
                for branch in fork.branches
                if isinstance(branch.below, Fork)
            ]
            terms = self._leaves(fork)
        return terms + [self._reached(way, part, room) for way, part in parts]

    def _leaves(self, fork: Fork) -> list[str]:
        """One term for all the leaves right below the fork, unless they are 0."""
        keys: dict[float, list[str]] = {}
        mean = 0.0
        for branch in fork.branches:
            number = 0.0 if isinstance(branch.below, Fork) else branch.below
            keys.setdefault(number, []).extend(branch.keys)
            mean += branch.share * number
        if not any(keys):
            return []
        spelled = self._columns.number
        whens = " ".join(f"WHEN {self._test(fork, keys[n])} THEN {spelled(n)}" for n in keys)
        return [f"CASE {whens} ELSE {spelled(mean)} END"]

    def _reached(self, way: Sequence[Step], part: Fork, room: int) -> str:
        exits, factors = [], []
        for fork, branch in way:
            if others := [k for each in fork.branches if each is not branch for k in each.keys]:
                exits.append(f"WHEN {self._test(fork, others)} THEN {self._zero}")
            here, share = self._test(fork, branch.keys), self._columns.number(branch.share)
            factors.append(f"CASE WHEN {here} THEN {self._one} ELSE {share} END")
        terms = self._terms(part, room - 1)
        # Brackets take room in SQLite's parser.
        total = "\n+ ".join(terms) if len(terms) <= _LONGEST_BARE_SUM else chained(terms)
        gated = f"CASE {' '.join(exits)} ELSE\n{total}\nEND" if exits else f"({total})"
        return f"{gated} * {chained(factors, ' * ') if len(factors) > 1 else factors[0]}"

    def _test(self, fork: Fork, keys: Sequence[str]) -> str:
        feature = fork.feature
        if isinstance(feature, NominalFeature):
            return self._columns.among(feature.name, keys)
        if len(keys) > 1 or fork.threshold is None:
            return self._columns.is_known(feature.name)
        return self._columns.compared(feature.name, keys[0], fork.threshold, dates=feature.dates)

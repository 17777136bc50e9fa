"""Each common row's class or outcome, and its weight, as boosting needs them at the holders."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ppdt_core.learning.boosting.arithmetic import CLASS_WEIGHT_BITS, ONE, Arithmetic
from ppdt_party.boosting.baselines import class_weights
from ppdt_party.matching.target_columns import DIGIT_BITS, finest
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.exact import numbers_of_columns, rounded_down, rounded_off
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.training.vertical.columns import SharedColumns
from ppdt_party.training.vertical.shared_bins import blocks_of


@dataclass(frozen=True)
class SharedTargets:
    """Only the holders have these. None of their methods opens anything."""

    is_class: (
        XorShares  # (classes, rows). In regression, all rows with an outcome are of one class.
    )
    outcomes: Shares  # scaled. Of two classes, the second has `ONE`. With more, all have 0.
    weights: Shares  # whole numbers; all 1 unless rows or classes are weighted
    is_used: XorShares  # whether a row has a label and some weight, and is not held out

    @classmethod
    def of(cls, engine: Engine, arithmetic: Arithmetic, columns: SharedColumns) -> Self:
        """The reverse of `target_columns`, on shares."""
        one_hots = engine.one_hots([columns.classes]).parity().transpose()
        rows, fine = one_hots.shape[1], finest(arithmetic)
        outcomes = Shares.zeros(rows)
        weights = engine.constant(np.full(rows, 1 << arithmetic.weight_bits))
        for block in blocks_of(rows) if arithmetic.classes == 2 else []:
            (outcomes[block],) = keep_numbers(engine, one_hots[1, block], engine.constant(ONE))
        for block in blocks_of(rows) if columns.digits else []:
            digits = numbers_of_columns(engine, [column[block] for column in columns.digits])
            numbers = list(digits[::2] + (digits[1::2] << DIGIT_BITS))
            if arithmetic.is_regression:
                outcome = numbers.pop(0) - engine.constant(fine.outcome_range)
                spare_bits = fine.outcome_bits - arithmetic.outcome_bits
                outcomes[block] = rounded_down(engine, outcome, spare_bits)
            if numbers:
                # Rounding up keeps every row that has any weight.
                spare_bits = fine.weight_bits - arithmetic.weight_bits
                weights[block] = -rounded_down(engine, -numbers[0], spare_bits)
        return cls(one_hots[:-1], outcomes, weights, engine.negated(one_hots[-1]))

    def without(self, is_held_out: XorShares) -> Self:
        """Only rows that are used can be held out."""
        return replace(self, is_used=self.is_used ^ is_held_out)

    def used_rows(self, engine: Engine) -> Shares:
        """(1,): how many there are."""
        blocks = (self.is_used[block] for block in blocks_of(len(self.weights)))
        ones = (engine.as_numbers(each[None]) for each in blocks)
        return Shares.stack([each.sum(axis=1) for each in ones]).sum(axis=0)

    def totals(self, engine: Engine, arithmetic: Arithmetic) -> Shares:
        """What `baselines` takes."""
        totals = Shares.zeros(arithmetic.classes or 2)
        for block in blocks_of(len(self.weights)):
            weights = keep_numbers(engine, self.is_used[block], self.weights[block])
            if arithmetic.is_regression:
                bits = arithmetic.weight_bits + 1
                weighted = engine.multiply_narrow(weights, bits, self.outcomes[block])
                totals += Shares.concatenate([weights, weighted]).sum(axis=1)
            else:
                totals += keep_numbers(engine, self.is_class[:, block], weights)[0].sum(axis=1)
        return totals

    def balanced(self, engine: Engine, arithmetic: Arithmetic) -> Self:
        """With each row's weight multiplied by its class's."""
        by_class = class_weights(engine, arithmetic, self.totals(engine, arithmetic))
        weights = Shares.zeros(len(self.weights))
        for block in blocks_of(len(weights)):
            own = keep_numbers(engine, self.is_class[:, block], by_class[:, None])[0].sum(axis=0)
            products = engine.multiply_narrow(self.weights[block], arithmetic.weight_bits + 1, own)
            weights[block] = rounded_off(engine, products, CLASS_WEIGHT_BITS)
        return replace(self, weights=weights)

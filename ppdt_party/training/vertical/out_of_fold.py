"""A validation of boosted trees, at the holders. No row's fold, score or class is opened.

Each row is held out by one fold. So the holders keep for each row the scores that this fold gave
it, and tally all the rows together, when every fold has been trained.
"""

from collections.abc import Callable, Sequence

from ppdt_core.learning.boosting.arithmetic import Arithmetic
from ppdt_core.metrics.tally import Tally, new_tallies, rounds_shown
from ppdt_party.figures.held_rows import tally_in_blocks
from ppdt_party.figures.shared_errors import errors_of_rows, sums_of_errors
from ppdt_party.figures.shared_gain import ranked_by_fold, squared_by_fold
from ppdt_party.figures.shared_tally import SharedSums, SharedTally, sums_of
from ppdt_party.mpc.sharing.engine import Engine
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.mpc.sharing.shares import Shares, XorShares
from ppdt_party.training.vertical.held_out import SharedFold
from ppdt_party.training.vertical.shared_bins import blocks_of
from ppdt_party.training.vertical.shared_targets import SharedTargets

_TALLYING_BYTES = 180_000_000  # mostly the leaves of one batch of point functions


def holder_bytes(rows: int, scores: int, rounds: int, classes: int, folds: int) -> int:
    """The memory that a validation needs beyond that of a training."""
    steps = sum(
        each.steps.nbytes for each in new_tallies(classes, rounds) if isinstance(each, Tally)
    )
    kept_scores = 8 * len(rounds_shown(rounds)) * scores * rows
    return _TALLYING_BYTES + kept_scores + folds * (steps + 2 * rows)


class OutOfFold:
    """In every method, gives: the holders, shares. Learns: nobody anything."""

    def __init__(
        self,
        arithmetic: Arithmetic,
        targets: SharedTargets,
        folds: Sequence[SharedFold],
        rounds: Sequence[int],
    ) -> None:
        """The scores are kept as they are after each of these `rounds`."""
        self._arithmetic, self._targets, self._rounds = arithmetic, targets, rounds
        self._scores = Shares.zeros(len(rounds), arithmetic.scores, len(targets.is_used))
        self._in_fold = [fold.held for fold in folds]
        self._tallies: list[SharedTally] = []

    def keep(self, engine: Engine, fold: SharedFold, rounds_done: int, scores: Shares) -> None:
        """After each round of each fold, on its `engine`, with the (scores, rows) `scores`."""
        if rounds_done not in self._rounds:
            return
        kept = self._scores[self._rounds.index(rounds_done)]
        for block in blocks_of(len(fold.held)):
            # Another fold may add to `kept` during this call, so `kept` is read only afterwards.
            own = keep_numbers(engine, fold.held[block], *scores[:, block])
            kept[:, block] += own

    def tallying(self) -> list[Callable[[Engine], None]]:
        """After the last fold: all the work that must be done, in any order, before the sums."""
        arithmetic, is_class = self._arithmetic, self._targets.is_class
        if arithmetic.is_regression:
            return []
        none_unseen = XorShares.concatenate([is_class, is_class.blank(1)])
        in_fold = XorShares.stack(self._in_fold)
        self._tallies, blocks = tally_in_blocks(
            arithmetic.link, self._scores, none_unseen, arithmetic.rounds, in_fold
        )
        return blocks

    def sums(self, engine: Engine, outcome_exponent: Shares) -> SharedSums:
        arithmetic, targets = self._arithmetic, self._targets
        if not arithmetic.is_regression:
            return sums_of(engine, self._tallies, arithmetic.floor)
        exponent = outcome_exponent - engine.constant(arithmetic.outcome_range.bit_length() - 1)
        scores, in_fold = self._scores[:, 0], XorShares.stack(self._in_fold)
        errors = errors_of_rows(
            engine, scores, targets.outcomes, targets.is_used, exponent, in_fold
        )
        return sums_of_errors(engine, errors)

    def sums_by_fold(self, engine: Engine) -> Shares:
        """The whole model's `squared_by_fold` or `ranked_by_fold`."""
        if not self._arithmetic.is_regression:
            return ranked_by_fold(engine, self._tallies[-1])
        errors = self._targets.outcomes - self._scores[-1, 0]
        counted = [engine.all_of([each, self._targets.is_used]) for each in self._in_fold]
        return squared_by_fold(engine, errors, counted)

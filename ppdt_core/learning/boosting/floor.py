"""What a floor above 1 adds to boosting. `ppdt_party.boosting.floor` does the same on shares.

1. The rows that are trained on keep the floor, and so does each side of every test.
2. Missing values take their usual side, unless the rows that lack the value keep the floor too.
   Otherwise the side could show that a single row lacks it.
3. A cut lies halfway through any run of bins that are empty at its node. At the start of the run,
   it would show that the bin just below it has a row.
4. A round whose sample does not keep the floor adds nothing to the scores.

The rows that count are those of the round's sample that have a label and some weight. The usual
side is the left of a cut, and that of the other categories. It is fixed, because choosing the
larger side would show a party without the class which side is riskier.
"""

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import RefusedError
from ppdt_core.learning.boosting.candidates import Candidates, TwoWay
from ppdt_core.learning.floor import floor_terms


def group_terms(
    candidates: Candidates, by_slot: NDArray[np.int64], floor: int
) -> NDArray[np.int64]:
    """(2, groups, nodes): one party's `floor_terms`, from its (slots, nodes) rows.

    The groups are each candidate's left side, then each one's right side, and then each column's
    missing values. Unlike a histogram, a node's terms are not the sum of its children's.
    """
    running = np.pad(by_slot.cumsum(axis=0), ((1, 0), (0, 0)))
    terms = running[candidates.term_stops] - running[candidates.term_starts]
    left = terms[candidates.value_terms] + terms[candidates.missing_terms]
    right = running[candidates.first_column_slots] - left
    return floor_terms(np.concatenate([left, right, by_slot[candidates.missing_slots]]), floor)


def allowed_candidates(candidates: Candidates, keeps: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """(candidates, nodes), from whether each of the groups of `group_terms` keeps the floor."""
    left, right, missing = np.split(keeps, [len(candidates), 2 * len(candidates)])
    return np.asarray(
        left & right & (missing[candidates.columns] | ~candidates.moves_missing[:, None])
    )


def centred(candidates: Candidates, winner: int, by_slot: NDArray[np.int64]) -> TwoWay | None:
    """The winner's test. Of the cuts that divide the node's rows alike, it has the middle one."""
    test = candidates.tests[winner]
    if test is None or not candidates.is_cut[winner]:
        return test
    above = by_slot[candidates.slots_above[winner] : candidates.missing_slots[test.column]]
    empty_bins = int(np.append(above > 0, True).argmax())
    return test._replace(stop=test.stop + empty_bins // 2)


def too_few_to_train(floor: int, *, by_party: bool) -> RefusedError:
    """It names no party, since nobody may learn whose rows are few."""
    cause = f"Fewer than {floor:,} of the rows to train on have a label and some weight."
    if by_party:
        cause = (
            f"The rows to train on do not keep the floor of {floor:,}. If several parties have "
            f"some, there must be {2 * floor:,}, of which each party counts for at most {floor:,}."
        )
    return RefusedError(
        f"{cause} The floor is the highest of --min-branch and the parties' policy.min_branch.",
        fix="Train on more rows, or without a party that has only a few. A validation needs that "
        "many rows outside each fold.",
        shareable=True,
    )


def rare_class(floor: int) -> RefusedError:
    return RefusedError(
        f"Some class has fewer than {floor:,} of the rows to train on, which is the floor. Its "
        "starting score and its trees would describe those few rows.",
        fix="Map rare classes to one under table.values, or list them under table.missing. A "
        "validation needs that many rows of each class outside each fold.",
        shareable=True,
    )

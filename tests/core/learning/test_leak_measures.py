"""The benchmarks of inference and membership claim certainty only where they have it."""

import numpy as np
import pytest

from benchmarks import inference, membership
from benchmarks.membership import Bound, at_most, deduce
from ppdt_core.tables.table import NominalColumn, Table


def column(name: str, codes: list[int]) -> NominalColumn:
    return NominalColumn(name, tuple("abc"[: max(codes) + 1]), np.array(codes, np.int32))


def table_of(*groups: tuple[int, int, int, int]) -> Table:
    """Each group is so many rows, and their two values and class."""
    first, second, classes = np.repeat(
        [k[1:] for k in groups], [k[0] for k in groups], 0
    ).T.tolist()
    return Table(len(classes), (column("x", first), column("y", second)), column("class", classes))


def test_the_holder_without_the_class_sees_the_same_if_the_classes_are_exchanged() -> None:
    table = table_of((9, 0, 0, 0), (7, 0, 1, 1), (12, 1, 0, 1), (6, 1, 1, 1), (2, 1, 1, 0))
    trial = inference.trial_of(table, np.arange(table.rows))
    without, with_class = trial.holders(0.5)
    assert without.root.counts.tolist() == [36]
    assert {len(node.counts) for node in without.root.walk()} == {1}
    assert with_class.root.counts.tolist() == [11, 25]
    assert not without.classes.any()
    inference.require_symmetry(trial)


def test_an_unsplit_leaf_proves_one_class_only_if_no_mixture_would_gain_nothing() -> None:
    # Under x = a, y gives branches of 5 and 6 rows, which no mixture fills in equal proportions.
    # Under x = b they have 6 and 6, and are in fact half and half.
    table = table_of(
        (5, 0, 0, 0), (6, 0, 1, 0), (3, 1, 0, 0), (3, 1, 0, 1), (3, 1, 1, 0), (3, 1, 1, 1)
    )
    trial = inference.trial_of(table, np.arange(table.rows))
    assert inference.Study(trial, 1).alike_rows() == 11
    assert inference.Study(trial, 0.5).alike_rows() == 0  # it lacks y


def test_a_party_with_only_the_class_is_certain_of_the_rows_that_a_pure_branch_excludes() -> None:
    table = table_of((20, 0, 0, 0), (5, 1, 0, 0), (15, 1, 0, 1), (2, 0, 0, 0), (2, 1, 0, 1))
    trial = inference.trial_of(table, np.arange(40))
    assert {figures[-1] for figures in inference.score_tests(trial, 1)} == {15}


def test_one_deduction_of_membership_leads_to_the_next() -> None:
    bounds = [Bound(np.array([2, 3]), 1), at_most(np.arange(3), 2), Bound(np.arange(2), 2)]
    inside, outside = deduce([*bounds, Bound(np.array([4, 5]), 1)], 6)
    assert np.flatnonzero(inside).tolist() == [0, 1, 3]
    assert np.flatnonzero(outside).tolist() == [2]


@pytest.mark.parametrize("floor", [1, 5])
def test_a_branch_as_large_as_it_could_be_shows_that_its_records_are_common(floor: int) -> None:
    table = table_of((6, 0, 0, 1), (20, 1, 0, 0))
    found = [each[:2] for each in membership.one_tree(table, np.arange(26) < 16, floor)]
    assert found == [(6, 0)] * 4  # those 6 are also all of their class

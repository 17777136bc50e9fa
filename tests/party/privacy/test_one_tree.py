"""What the training of one tree shows under the default floor. Each test fails at 745a494."""

import numpy as np
import pytest

from ppdt_core.errors import RefusedError
from ppdt_core.learning.options import TrainingOptions, with_changes
from ppdt_core.tables.table import Table
from tests.support import predicting
from tests.support.federation import Federation, by_columns, by_rows, with_ids
from tests.support.tables import table_from

FLOOR = TrainingOptions(min_branch=5, pruning="none", match="hidden")


def test_the_counts_do_not_single_out_the_one_patient_whose_age_is_missing():
    def counts(age):
        rows = [(30, "well")] * 12 + [(70, "ill")] * 17
        table = table_from(["age", "class"], [*rows, *rows, (age, "well")], ["age"])
        model = Federation(by_rows(table, 2)).train(FLOOR)
        return [node.counts for node in model.trees[0]]

    # Had the row been divided, it alone would have put a fraction into the count of its class.
    assert counts(None) == counts(70) == [(34, 25), (0, 24), (34, 1)]


def test_a_branch_of_five_rows_of_which_four_are_mine_is_not_made():
    shared = [("common", "well")] * 20 + [("other", "ill")] * 10
    mine, theirs = [*shared, *[("odd", "ill")] * 4], [*shared, ("odd", "ill")]
    # Rows without a class are in no branch, but would let either party name the category.
    unlabelled = [("odd", None)] * 5
    tables = [table_from(["ward", "class"], [*own, *unlabelled]) for own in (mine, theirs)]

    (tree,) = Federation(tables).train(FLOOR).trees

    assert [sum(node.counts) for node in tree] == [65, 45, 20]


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_holder_without_the_class_is_shown_the_same_whatever_the_classes_are(
    monkeypatch, class_weight
):
    options = with_changes(FLOOR, {"class_weight": class_weight})

    def shown_to_p1(ill_of_first, ill_of_second):
        """p1 has the column and p2 the class. Only the class counts differ between the runs."""
        rows = [("a", "ill" if n < ill_of_first else "well") for n in range(40)]
        rows += [("b", "ill" if n < ill_of_second else "well") for n in range(20)]
        table, ids = table_from(["x", "class"], rows), list(map(str, range(60)))
        tables = [Table(60, table.features, None), Table(60, (), table.label)]
        federation = Federation([with_ids(each, ids) for each in tables], "vertical")
        shown = []

        def observe(link, row, value):
            if link.me == "p1" and row.topic in ("routing", "winners", "own-nodes", "node-counts"):
                # The order of the rows is a fresh shuffle's.
                is_opened = isinstance(value, list) and all(hasattr(v, "shape") for v in value)
                shown.append([np.sort(v, None).tolist() for v in value] if is_opened else value)

        monkeypatch.setattr("ppdt_party.mpc.link.Link.observe", observe)
        federation.train(options)
        return shown, federation.piece("p1").forest

    (first, piece), (second, other_piece) = shown_to_p1(5, 18), shown_to_p1(33, 0)
    assert [[0] * 40 + [1] * 20] in first  # so the routes were recorded
    assert first == second
    assert piece == other_piece


def test_a_hidden_evaluation_does_not_show_whether_the_one_record_of_a_class_is_common():
    rows = [("a", "u", "ill")] * 20 + [("b", "u", "well")] * 20
    federation = Federation(by_columns(table_from(["x", "y", "class"], rows), 2), "vertical")
    federation.train(FLOOR)
    with_odd_one = table_from(["x", "y", "class"], [*rows, ("a", "u", "odd")])
    federation.tables = dict(zip(federation.tables, by_columns(with_odd_one, 2), strict=True))

    with pytest.raises(RefusedError, match="Some class has fewer than 5 rows in p2's held-out"):
        predicting.opened(federation, "evaluate")

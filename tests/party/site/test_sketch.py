"""How many rows two tables differ by, going by their sketches alone."""

from dataclasses import replace

import numpy as np
import pytest

from ppdt_core.tables.reading import TableSettings
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import MISSING, NumericColumn
from ppdt_party.site.files import open_table
from ppdt_party.site.in_memory import LoadedTable
from ppdt_party.site.sketch import SketchKey, few_rows_apart
from tests.support.engines import ENGINES, with_dates_and_fractions
from tests.support.federation import mixed, with_ids

KEY, FLOOR = SketchKey("seeded", 256), 5
TABLE = with_dates_and_fractions(mixed(rows=300, classes=2))
LABELLED = np.flatnonzero(TABLE.label.codes != MISSING)
UNLABELLED = np.flatnonzero(TABLE.label.codes == MISSING)


def apart(one, other=TABLE, *, with_ids=False):
    sketches = (LoadedTable(each).sketch(KEY, with_ids=with_ids) for each in (one, other))
    return few_rows_apart(*sketches, FLOOR)


def removed(table, rows):
    return table.at(np.delete(np.arange(table.rows), rows))


def doubled(table, rows):
    return table.at(np.concatenate([np.arange(table.rows), rows]))


def with_classes(table, rows, change):
    codes = table.label.codes.copy()
    codes[rows] = change(codes[rows])
    return replace(table, label=replace(table.label, codes=codes))


def reclassified(table, rows):
    return with_classes(table, rows, lambda codes: 1 - codes)


def unlabelled(table, rows):
    return with_classes(table, rows, lambda _: MISSING)


def remeasured(table, rows):
    *others, dose = table.features
    numbers = dose.numbers.copy()
    numbers[rows] = np.nan_to_num(numbers[rows]) + 1e-9
    return replace(table, features=(*others, replace(dose, numbers=numbers)))


def shuffled(table):
    table = table.at(np.random.default_rng(0).permutation(table.rows))
    return with_ids(
        replace(table, features=table.features[::-1]), list(map(str, range(table.rows)))
    )


def renamed(table):
    features = tuple(replace(each, name=f"new {each.name}") for each in table.features)
    return replace(table, features=features, label=replace(table.label, name="outcome"))


def narrower(table):
    return replace(table, features=table.features[2:])


def wider(table):
    return replace(table, features=(*table.features, NumericColumn("n", np.arange(table.rows) / 7)))


@pytest.mark.parametrize("disguise", [shuffled, renamed, narrower, wider])
@pytest.mark.parametrize("change", [removed, doubled, reclassified, unlabelled, remeasured])
def test_only_a_difference_below_the_floor_is_reported(change, disguise):
    of_one_class = np.flatnonzero(TABLE.label.codes == 0)
    found = [apart(disguise(change(TABLE, of_one_class[:rows]))) for rows in (0, 1, 4, 5, 60)]
    assert found == [0, 1, 4, 0, 0]


def test_rows_without_a_class_count_and_cannot_cover_up_one_with_a_class():
    assert apart(removed(TABLE, UNLABELLED[:2])) == 2
    assert apart(removed(TABLE, UNLABELLED[:9])) == 0
    assert apart(removed(TABLE, [*UNLABELLED[:9], LABELLED[0]])) == 1


def test_two_rows_that_trade_their_classes_have_both_changed():
    rows = [np.flatnonzero(TABLE.label.codes == code)[0] for code in (0, 1)]
    assert apart(reclassified(TABLE, rows)) == 2


def test_under_new_names_changes_that_nearly_cancel_pass_for_a_near_repeat():
    rows = [
        *np.flatnonzero(TABLE.label.codes == 0)[:31],
        *np.flatnonzero(TABLE.label.codes == 1)[:30],
    ]
    changed = reclassified(TABLE, rows)
    assert (apart(changed), apart(renamed(changed)) > 0) == (0, True)


def test_another_table_of_the_same_size_is_not_near():
    assert apart(with_dates_and_fractions(mixed(rows=300, classes=2, seed=1), seed=1)) == 0


def test_ids_count_only_where_they_are_matched():
    first, second, *rest = row_ids(TABLE)
    for ids, rows in ([["new", second, *rest], 1], [[second, first, *rest], 2]):
        changed = with_ids(TABLE, ids)
        assert (apart(changed), apart(changed, with_ids=True)) == (0, rows)
    assert apart(with_ids(TABLE, [f"n{each}" for each in row_ids(TABLE)]), with_ids=True) == 0


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("has_label", [True, False])
def test_an_engine_makes_the_sketch_that_memory_does(engines, engine, has_label, as_if_large):
    extremes = NumericColumn("far", np.resize([-1e300, -2.5, -1e-30, 0, 3e17, 1e19], TABLE.rows))
    label = TABLE.label if has_label else None
    table = replace(TABLE, features=(*TABLE.features, extremes), label=label)
    in_place = open_table(TableSettings(**engines.store(engine, table)))
    # The engine keeps a date to the second, so the last bits of its days may differ from TABLE's.
    seen = replace(table.features[3], numbers=np.rint(table.features[3].numbers * 86_400) / 86_400)
    table = replace(table, features=(*table.features[:3], seen, *table.features[4:]))
    expected = LoadedTable(table).sketch(KEY, with_ids=True)
    assert in_place.sketch(KEY, with_ids=True) == expected.model_copy(
        update={"rows_with_ids": None}
    )

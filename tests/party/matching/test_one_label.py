"""A secure run stops if all its rows have one class, or one outcome."""

import numpy as np
import pandas as pd
import pytest

from ppdt_core.errors import DataError, RefusedError
from ppdt_core.jobs.job import Declared
from ppdt_core.learning.options import TrainingOptions, with_changes
from ppdt_core.learning.suitability import LabelRange
from ppdt_core.tables.reading import TableSettings, read_table
from ppdt_party.site.files import open_table
from tests.support.federation import Federation

TREE = TrainingOptions(max_depth=1)
BOOSTED = TrainingOptions(boost=1, max_depth=1)
REGRESSION = with_changes(BOOSTED, {"objective": "regression"})


@pytest.fixture
def table(tmp_path):
    def read(ids, column="x", **others):
        frame = pd.DataFrame({"id": ids, column: np.array(ids) % 4, **others})
        frame.to_csv(path := tmp_path / "table.csv", index=False)
        roles = {"label": "y" if "y" in others else None, "weight": "w" if "w" in others else None}
        return read_table(TableSettings(path=path, id="id", **roles))

    return read


@pytest.mark.parametrize(
    ("options", "label", "dealer"), [(TREE, "well", True), (REGRESSION, -2.5, False)]
)
def test_horizontal_sites_with_one_label_between_them_stop(table, options, label, dealer):
    sites = Federation([table(range(20), y=label), table(range(20, 40), y=label)], dealer=dealer)
    for run in (sites.train, sites.validate):
        with pytest.raises(DataError, match="nothing to learn"):
            run(options)


def test_an_outcome_of_minus_zero_is_zero(table):
    sites = Federation([table(range(20), y=0.0), table(range(20, 40), y=0.0)])
    sites.tables["p2"].outcome.numbers[:] = -0.0
    with pytest.raises(DataError, match="nothing to learn"):
        sites.train(REGRESSION)


def test_a_class_that_is_only_declared_or_weighs_nothing_does_not_count(table):
    sites = Federation([table(range(20), y="well"), table(range(20, 40), y="well")])
    with pytest.raises(DataError, match="one class"):
        sites.train(TREE, declared=Declared(classes=("ill", "well")))
    sites = Federation(
        [table(range(20), y="well", w=1), table(range(20), y=["well", "ill"] * 10, w=[1, 0] * 10)]
    )
    with pytest.raises(DataError, match="one class"):
        sites.train(BOOSTED)


@pytest.mark.parametrize(("options", "labels"), [(TREE, "ab"), (REGRESSION, (1, 1 + 2**-40))])
def test_each_horizontal_site_may_have_one_label_if_they_differ(table, options, labels):
    tables = [table(range(20), y=label) for label in labels]
    assert Federation([*tables, table(range(20), y=None)]).train(options).trees


@pytest.mark.parametrize(("options", "label"), [(TREE, "well"), (REGRESSION, 7)])
def test_a_vertical_class_owner_with_one_label_stops_before_any_matching(table, options, label):
    sites = Federation([table(range(20), "z"), table(range(20), y=label)], "vertical")
    with pytest.raises(DataError, match=r"p2's rows .* nothing to learn"):
        sites.open("train", model="m", training=options)


@pytest.mark.parametrize(
    ("options", "match", "dealer"),
    [
        (TREE, "open", True),
        pytest.param(TREE, "hidden", False, marks=pytest.mark.slow),
        (BOOSTED, "hidden", True),
        (REGRESSION, "open", True),
        (REGRESSION, "hidden", True),
    ],
)
def test_common_records_with_one_label_stop(table, options, match, dealer):
    labelled = table(range(30), y=[0] * 20 + [1] * 10)
    sites = Federation([table(range(-5, 20), "z"), labelled], "vertical", dealer=dealer)
    with pytest.raises(DataError, match=r"common records .* nothing to learn"):
        sites.train(with_changes(options, {"match": match, "min_branch": 5}))


@pytest.mark.parametrize(
    "partition", ["horizontal", pytest.param("vertical", marks=pytest.mark.slow)]
)
def test_the_refusal_of_too_few_rows_does_not_say_whether_they_share_a_label(table, partition):
    def refusal(few):
        if partition == "horizontal":
            tables, options = [table(range(20), y=1), table(range(3), y=few)], REGRESSION
        else:
            labelled = table(range(30), y=[*few, *[None] * 17, *[1, 2] * 5])
            tables = [table(range(-5, 20), "z"), labelled]
            options = with_changes(TREE, {"match": "hidden"})
        with pytest.raises(RefusedError) as raised:
            Federation(tables, partition).train(with_changes(options, {"min_branch": 5}))
        return str(raised.value)

    assert refusal([1, 1, 1]) == refusal([1, 1, 2])


@pytest.mark.parametrize("in_place", [False, True])
def test_the_range_of_labels_is_of_the_rows_that_have_weight(tmp_path, in_place):
    frame = pd.DataFrame({"x": range(5), "y": [9, 3, None, 5, 1], "w": [0, 1, 1, 2, 0]})
    frame.astype("Int64").to_csv(path := tmp_path / "table.csv", index=False)
    dataset = open_table(TableSettings(path=path, label="y", weight="w", in_place=in_place))
    assert dataset.in_place == in_place
    assert dataset.label_range(REGRESSION) == LabelRange(2, 3, 5)
    assert dataset.label_range(BOOSTED) == LabelRange(2, 1, 2)
    assert dataset.label_range(BOOSTED, ("0", "1", "3", "5", "9")) == LabelRange(2, 2, 3)

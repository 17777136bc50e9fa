"""The plain trainer on each party's table."""

import json

import numpy as np
import pytest

from ppdt_core.exports.render import as_json
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.metrics.folds import train_in_the_clear
from ppdt_core.model.sites import with_tables
from ppdt_miner.validation import validate_in_the_clear
from tests.party.privacy.cases import Case
from tests.support.commands import miner
from tests.support.plain_model import plain_table


def written(folder, *tables):
    paths = [folder / f"{number}.csv" for number in range(len(tables))]
    for path, lines in zip(paths, tables, strict=True):
        path.write_text("\n".join(lines) + "\n")
    return paths


def test_a_category_needs_enough_rows_in_one_horizontal_table(tmp_path):
    lines = ["colour,class", *["red,a"] * 10, *["blue,b"] * 10, *["green,b"] * 3]
    flags = ["--label", "class", "--min-branch", 5, "--boost", 1, "--format", "json"]

    def plain(*tables):
        paths = written(tmp_path, *tables)
        return miner("plain", *paths, "--partition", "horizontal", *flags).stdout

    assert "green" in plain(lines + lines[1:])
    assert "red" in (apart := plain(lines, lines))
    assert "green" not in apart


def test_vertical_tables_are_joined_by_id(tmp_path):
    first = ["id,code", *(f"{k},{k % 2}" for k in range(30))]
    second = ["id,class", *(f"{k},{'ab'[k % 2]}" for k in range(39, 9, -1))]
    flags = ["--partition", "vertical", "--label", "class", "--nominal", "code", "--format", "json"]

    tree = json.loads(miner("plain", *written(tmp_path, first, second), *flags).stdout)

    leaves = {name: (each["leaf"], each["weight"]) for name, each in tree["branches"].items()}
    assert leaves == {"0": ("a", 10), "1": ("b", 10)}


@pytest.mark.parametrize(
    ("second", "flags", "cause"),
    [
        (["id,x,class", "1,2,a"], [], "need a partition"),
        (["id,y,class", "1,2,a"], ["--partition", "horizontal"], "Only one of tables 1 and 2"),
        (["id,x", "1,2"], ["--partition", "vertical"], "More than one table has the column"),
        (["id,y", "9,2"], ["--partition", "vertical"], "No ID is in every table"),
        (["id,y", "1,2"], ["--partition", "vertical", "--ignore", "z"], "No table has a column"),
        (["id,y", "1,2"], ["--partition", "vertical", "--min-branch", 2], "rows of the class 'a'"),
    ],
)
def test_tables_that_do_not_fit_get_the_cause(tmp_path, second, flags, cause):
    paths = written(tmp_path, ["id,x,class", "1,1,a", "2,2,b"], second)
    result = miner("plain", *paths, "--label", "class", *flags, status=2)
    assert cause in result.stderr


@pytest.mark.parametrize("match", ["open", "hidden"])
def test_unmatched_records_give_only_bins_and_scales(match):
    federation = Case("vertical", 2, classes=0, weighted=True).federation()
    stated = {"boost": 1, "max_depth": 2, "max_bins": 6, "objective": "regression"}
    table, options = plain_table(federation, TrainingOptions(**stated, min_branch=5, match=match))

    expected = with_tables(train_in_the_clear(table, options), list(federation.tables.values()))
    assert as_json(federation.train(options)) == as_json(expected)
    common = np.intersect1d(*(each.ids[0].values for each in federation.tables.values()))
    assert validate_in_the_clear(table, options, 2, 1).rows == len(common)

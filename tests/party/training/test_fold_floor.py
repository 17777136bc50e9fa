"""A fold of a few rows would show those rows, as the difference between two models."""

import threading

import numpy as np
import pandas as pd
import pytest

from ppdt_core.errors import RefusedError
from ppdt_core.learning.options import TrainingOptions, with_changes
from ppdt_core.learning.sampling import Dice
from ppdt_core.metrics.folds import fold_keys
from ppdt_core.tables.reading import TableSettings
from ppdt_party.runs import validate
from ppdt_party.site.files import open_table
from ppdt_party.training import fold_floor
from tests.support.engines import POSTGRES, SPARK
from tests.support.federation import Federation
from tests.support.people import read

SEED, FOLDS = 3, 3
TREE = TrainingOptions(max_depth=0, min_branch=5)
BOOSTED = TrainingOptions(boost=1, max_depth=0, min_branch=5)


def with_folds(sizes, prefix="R"):
    """Under the seed, the folds have these numbers of rows. Each has two more without a class."""
    names = np.array([f"{prefix}{number}" for number in range(300)])
    drawn = Dice(fold_keys(SEED), len(names), names.tolist()).folds(FOLDS)
    parts = [
        pd.DataFrame(
            {"id": names[drawn == fold][: size + 2], "y": [None, None, *"ab" * 30][: size + 2]}
        )
        for fold, size in enumerate(sizes)
    ]
    frame = pd.concat(parts, ignore_index=True)
    return frame.assign(x=frame.index % 2, z=frame.index % 3, household=frame.id)


def assert_refused_before_any_model(sites, options):
    with pytest.raises(RefusedError, match=r"fold.*floor.*describe those few rows"):
        sites.validate(options, folds=FOLDS)
    assert not any(reply.nodes for reply in sites.replies)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "match", "group", "dealer"),
    [
        (TREE, "hidden", "household", True),
        (BOOSTED, "open", None, True),
        (BOOSTED, "hidden", "household", False),
        (TREE, "open", None, False),
    ],
)
def test_every_vertical_fold_needs_the_floor(tmp_path, options, match, group, dealer):
    def sites(last_fold):
        frame = with_folds([20, 20, last_fold])
        first = frame[["id", "x", *([group] if group else [])]][1:]
        tables = [
            read(first, tmp_path / "first.csv", id="id", group=group),
            read(frame[["id", "z", "y"]], tmp_path / "second.csv", id="id"),
        ]
        return Federation(tables, "vertical", dealer=dealer, seed=SEED)

    options = with_changes(options, {"match": match})
    assert sites(5).validate(options, folds=FOLDS).rows == 45
    for last_fold in (4, 0):
        assert_refused_before_any_model(sites(last_fold), options)


def horizontal(folder, *sizes, **settings):
    frames = (with_folds(each, f"S{site}-")[["id", "x", "y"]] for site, each in enumerate(sizes))
    return Federation([read(each, folder / "part.csv", id="id") for each in frames], **settings)


@pytest.mark.slow
@pytest.mark.parametrize(("options", "dealer"), [(TREE, True), (BOOSTED, False)])
def test_no_site_can_subtract_its_rows_from_a_fold_and_be_left_with_a_few(
    tmp_path, options, dealer
):
    def sites(*last_fold):
        sizes = ([12, 12, each] for each in last_fold)
        return horizontal(tmp_path, *sizes, dealer=dealer, seed=SEED)

    for kept in [(20, 5), (5, 0), (20, 3, 2)]:
        assert sites(*kept).validate(options, folds=FOLDS).rows == 24 * len(kept) + sum(kept)
    for few in [(20, 4), (1, 0), (20, 2, 2)]:
        assert_refused_before_any_model(sites(*few), options)


def test_a_site_draws_again_while_a_fold_has_few_of_its_rows(tmp_path, monkeypatch):
    sites = horizontal(tmp_path, [20, 20, 20], [20, 20, 1])
    # Each site's first draw is the seed's, and its second is another.
    draws = {name: iter([SEED, SEED + 1]) for name in sites.sites}
    real = fold_floor.horizontal_fold_keys
    own = threading.local()

    def drawn(engine, *arguments):
        own.draws = draws[engine.link.me]
        return real(engine, *arguments)

    monkeypatch.setattr(validate, "horizontal_fold_keys", drawn)
    monkeypatch.setattr(fold_floor, "fold_keys", lambda _: fold_keys(next(own.draws)))
    assert sites.validate(TREE, folds=FOLDS).rows == 101
    assert [list(draws[name]) for name in ("p1", "p2")] == [[SEED + 1], []]


@pytest.mark.parametrize("engine", ["parquet", POSTGRES, SPARK])
def test_a_table_in_place_counts_its_folds_without_blank_or_weightless_rows(engine, engines):
    source = engines.made_by(
        engine,
        "SELECT 'R' || k AS id, k % 2 AS x, k % 5 AS w, "
        "CASE k % 3 WHEN 0 THEN 'a' WHEN 1 THEN 'b' END AS y FROM range(60) t(k)",
    )
    table = open_table(TableSettings(**source, id="id", label="y", weight="w"))
    counted = [f"R{k}" for k in range(60) if k % 5 and k % 3 < 2]
    expected = np.bincount(Dice(fold_keys(SEED), len(counted), counted).folds(FOLDS))
    assert table.in_place
    assert table.rows_by_fold(BOOSTED, fold_keys(SEED), FOLDS).tolist() == expected.tolist()

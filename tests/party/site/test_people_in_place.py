"""A table that stays in its engine keeps the same rows together as one in memory."""

import numpy as np
import pandas as pd
import pytest

from ppdt_core.errors import ConfigError, DataError
from ppdt_core.metrics.folds import fold_keys, folds_of
from ppdt_core.model.schema import NumericFeature
from ppdt_core.tables.design_effect import factor_of, step_of_table
from ppdt_core.tables.reading import TableSettings
from ppdt_party.site.dataset import FoldChoice
from ppdt_party.site.files import open_table
from ppdt_party.site.in_place import draws
from tests.support.engines import ENGINES, POSTGRES
from tests.support.people import (
    categories,
    measurements,
    oversampled,
    read,
    resampled,
    residents,
    visits,
)

KEYS, FOLDS = fold_keys(5), 4


def placed(engines, engine, frame, path, **settings):
    frame.to_json(path, orient="records")
    source = engines.made_by(engine, f"SELECT * FROM '{path}'")
    return open_table(TableSettings(**source, label="y", **settings))


def folds_by(table, column):
    """Each row's fold, beside its number in that column."""
    view = table._view([NumericFeature(column, np.zeros(1))], table.categories("y"))
    rows = view.of_fold(FoldChoice(FOLDS, FOLDS, KEYS, None), held=False).select([0])
    found = pd.DataFrame(table.db.rows(f"SELECT x0, fold FROM {rows}"), columns=[column, "fold"])
    return found.astype(float).sort_values([column, "fold"], ignore_index=True)


def untidy_visits():
    """A patient's later visits spell the ID in other ways, and a few rows lack it."""
    frame = visits().assign(row=lambda each: each.index, clinic=lambda each: each.index % 60 % 3)
    number = frame.patient.str[1:].astype(int) + 1
    frame["patient"] = [
        [f"{n}", f"00{n}", f" {n}.0", f"+{n}"][visit]
        for n, visit in zip(number, frame.visit, strict=True)
    ]
    frame.loc[number > 57, "patient"] = None
    return frame, number.clip(upper=58)


@pytest.mark.parametrize("engine", ["parquet", POSTGRES])
def test_the_folds_are_those_in_memory(engines, engine, tmp_path):
    frame, _ = untidy_visits()
    for settings in (
        {"id": "patient", "id_format": "number"},
        {"id": ("patient", "visit"), "id_format": "number", "group": ("patient", "clinic")},
        {"id": "record", "group": "patient"},
    ):
        table = placed(engines, engine, frame, tmp_path / "t.json", **settings)
        expected = folds_of(read(frame, tmp_path / "t.csv", **settings), KEYS, FOLDS)
        assert folds_by(table, "row").fold.tolist() == expected.tolist()
        in_memory = step_of_table(read(frame, tmp_path / "t.csv", **settings))
        assert table.design_step(with_copies=True) == in_memory


@pytest.mark.parametrize("engine", ENGINES)
def test_the_engine_keeps_together_people_who_are_too_many_to_fetch(
    engines, engine, tmp_path, monkeypatch
):
    monkeypatch.setattr(draws, "MOST_REPRODUCED", 10)
    frame, person = untidy_visits()
    spellings = {
        "number": frame.patient,
        "digits": [f"{'a-'[: n % 3]}{each}/" for n, each in enumerate(person)],
        "caseless": [f"{'pP'[n // 60 % 2]}{each}" for n, each in enumerate(person)],
        "email": [
            ("Al <p{}@gmail.com>", "P.{}+x@googlemail.com")[n // 60 % 2].format(each)
            for n, each in enumerate(person)
        ],
    }
    for form, spelled in spellings.items():
        own, settings = frame.assign(patient=spelled), {"id": "patient", "id_format": form}
        table = placed(engines, engine, own, tmp_path / "t.json", **settings)
        folds = folds_by(table, "row").fold
        assert factor_of(table.design_step(with_copies=False)) == 4
        assert (folds.groupby(person).nunique() == 1).all()
        assert folds.nunique() == FOLDS


@pytest.mark.parametrize("engine", ["parquet", POSTGRES])
def test_copies_share_a_fold_and_rows_that_are_alike_by_chance_do_not(engines, engine, tmp_path):
    copied = oversampled(measurements().assign(x0=np.arange(1, 301.0)))
    crowded = pd.concat([copied, copied[:400].assign(x0=0, x1=0, x2=0)])
    for frame, crowds in ((copied, []), (crowded, [0])):
        table = placed(engines, engine, frame, tmp_path / "t.json")
        spread = folds_by(table, "x0").groupby("x0").fold.nunique()
        assert spread.index[spread > 1].tolist() == crowds

    coarse = categories(2000, 2, 3).assign(x=np.arange(2000) % 2, y=lambda each: each.x0)
    found = folds_by(placed(engines, engine, coarse, tmp_path / "t.json"), "x")
    assert found.value_counts().tolist() == pytest.approx([250] * 8, abs=60)


@pytest.mark.parametrize("engine", ["parquet", POSTGRES])
def test_too_many_blanks_are_refused(engines, engine, tmp_path):
    frame, settings = visits(), {"id": "record", "group": "patient"}
    frame.loc[:59, "patient"] = [None, " "] * 30
    placed(engines, engine, frame, tmp_path / "t.json", **settings).require_people("it")
    frame.loc[60, "patient"] = ""
    with pytest.raises(DataError, match="name no person"):
        placed(engines, engine, frame, tmp_path / "t.json", **settings).require_people("it")


@pytest.mark.parametrize("engine", ["parquet", POSTGRES])
def test_dependent_columns_make_no_copies_and_unclear_ones_stop(engines, engine, tmp_path):
    table = placed(engines, engine, residents(2000, 8, plans=3), tmp_path / "t.json")
    assert folds_by(table, "code").value_counts().tolist() == pytest.approx([62] * 32, abs=35)
    with pytest.raises(ConfigError, match="same features"):
        placed(engines, engine, resampled(), tmp_path / "t.json").require_people("it")

"""Which rows share a fold: those of one group or ID, and without either, copies."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from ppdt_core.errors import ConfigError, DataError
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.learning.pooled_table import pooled_table
from ppdt_core.metrics.folds import fold_keys, folds_of
from ppdt_core.tables.people import people
from ppdt_core.tables.reading import TableSettings, read_table
from ppdt_miner.validation import validate_in_the_clear
from ppdt_party.site.overview import table_overview
from tests.support.people import (
    categories,
    measurements,
    oversampled,
    read,
    resampled,
    residents,
    visits,
)

KEYS = fold_keys(1)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.csv"


def assert_people(table, expected):
    """The same rows are together, whatever they are called."""
    found, expected = (pd.factorize(np.array(each))[0] for each in (people(table), expected))
    assert found.tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("settings", "features"),
    [
        ({"id": "patient", "columns": {"record": "ignore"}}, ["visit"]),
        ({"id": ("patient", "visit"), "group": "Patient", "columns": {"record": "ignore"}}, []),
        ({"id": "record", "group": "patient"}, ["visit"]),
        (
            {"group": "who", "rename": {"patient": "who"}, "columns": {"record": "ignore"}},
            ["visit"],
        ),
    ],
)
def test_a_persons_rows_share_a_fold_and_their_name_is_no_feature(path, settings, features):
    table = read(frame := visits(), path, **settings)
    assert [each.name for each in table.features] == ["height", "mass", *features, "pulse"]
    assert_people(table, frame.patient)
    first, second = (folds_of(table, fold_keys(None), 5) for _ in range(2))
    assert (pd.Series(first).groupby(frame.patient).nunique() == 1).all()
    assert (first != second).mean() > 0.3


def test_a_group_of_several_columns_names_one_person(path):
    frame = visits().assign(clinic=lambda each: each.index % 7)
    table = read(frame, path, id="record", group=("patient", "clinic"))
    assert_people(table, frame.groupby(["patient", "clinic"]).ngroup())


def test_only_the_ids_own_columns_are_read_by_its_format(path):
    frame = pd.DataFrame({"id": ["A-7", "7", "8", "9"], "ward": list("aabc"), "y": list("pqpq")})
    assert_people(read(frame, path, id_format="digits"), [0, 0, 1, 2])
    assert_people(read(frame, path, id_format="digits", group="ward"), frame.ward)
    assert_people(read(frame, path, group=()), frame.index)


def test_a_groups_codes_are_not_replaced_by_their_labels(tmp_path):
    frame = pd.DataFrame({"home": [1.0, 2.0, 3.0], "x": [1.0, 2.0, 3.0], "y": list("pqp")})
    path = tmp_path / "table.sav"
    pyreadstat.write_sav(frame, path, variable_value_labels={"home": {1: "flat", 2: "house"}})
    assert people(read_table(TableSettings(path=path, label="y", group="home"))) == list("123")


def test_rows_with_a_blank_group_stay_together_unless_they_are_too_many(path):
    frame = visits()
    frame.loc[frame.patient.isin(["P1", "P2"]), "patient"] = None
    assert_people(read(frame, path, id="record", group="patient"), frame.patient.fillna("-"))
    frame.loc[:70, "patient"] = None
    with pytest.raises(DataError, match="quarter of the rows of the table name no person"):
        folds_of(read(frame, path, id="record", group="patient"), KEYS, 5)


def test_the_steward_is_told_that_an_id_of_several_columns_needs_a_group(path):
    table = read(visits(), path, id=("patient", "visit"))
    assert "a validation will stop. Set `group`" in table_overview(table)
    with pytest.raises(ConfigError, match="several columns"):
        folds_of(table, KEYS, 5)
    stated = read(visits(), path, id=("patient", "visit"), group="patient")
    assert "will stop" not in table_overview(stated)
    assert stated.digest != table.digest  # So an approval of the one is none of the other.


def test_a_group_must_be_a_column_without_another_role(path):
    with pytest.raises(DataError, match="no group column 'person'"):
        read(visits(), path, group="person")
    with pytest.raises(ValueError, match="named twice in `group`"):
        read(visits(), path, group="Y")


def test_a_table_for_a_model_may_lack_the_group_or_have_it_tested(path):
    visits().to_csv(path, index=False)
    assert read_table(TableSettings(path=path, group="home"), only=["mass"]).groups is None
    tested = read_table(TableSettings(path=path, group="visit"), only=["visit"])
    assert [each.name for each in tested.features] == ["visit"]


def with_gaps(frame):
    return frame.mask(np.random.default_rng(1).random(frame.shape) < 0.2)


@pytest.mark.parametrize(
    "features",
    [
        measurements(),
        with_gaps(measurements(columns=5)),
        measurements(columns=1).join(categories(300, 2, 2).add_prefix("c")),
        categories(300, 10, 4),
        categories(300, 5, 4),
    ],
    ids=["numbers", "gaps", "one fine column", "many categories", "fewer categories"],
)
def test_copied_rows_are_one_person(path, features):
    frame = oversampled(features)
    assert_people(read(frame, path), frame.groupby([*features], dropna=False).ngroup())


def test_row_names_do_not_hide_copies_but_an_id_settles_it(path):
    frame = oversampled(features := measurements())
    frame.to_csv(path)
    table = read_table(TableSettings(path=path, label="y"))
    assert_people(table, frame.groupby([*features]).ngroup())
    assert_people(read(frame.assign(id=frame.index), path), frame.index)


def by_rule(features, noise=0.0):
    """The class needs two columns at once, so it cannot be told of a combination never seen."""
    is_flipped = np.random.default_rng(2).random(len(features)) < noise
    return features.assign(y=np.where((features.x0 == features.x1) ^ is_flipped, "a", "b"))


def passengers():
    rng = np.random.default_rng(3)
    deck = rng.choice(["first", "second", "third", "crew"], 2000, p=[0.15, 0.13, 0.32, 0.4])
    is_man, is_child = (rng.random((2, 2000)) < [[0.6], [0.08]]) & (deck != "crew")
    is_saved = rng.random(2000) < np.where(is_man & ~is_child, 0.2, 0.7)
    return pd.DataFrame({"deck": deck, "man": is_man, "child": is_child, "y": is_saved})


@pytest.mark.parametrize(
    "frame",
    [
        by_rule(categories(2000, 2, 2)),
        by_rule(categories(2000, 2, 2), noise=0.2),
        by_rule(categories(1500, 5, 4)),
        by_rule(categories(100, 3, 3)),
        pd.get_dummies(by_rule(categories(2000, 3, 5)), columns=["x0", "x1", "x2"]),
        by_rule(categories(2000, 3, 5), noise=0.1).assign(a=lambda f: f.x0, b=lambda f: f.x1),
        by_rule((measurements(2000, 20) > 1.6).astype(int)),
        passengers(),
    ],
    ids=["binary", "noisy", "coarse", "small", "one-hot", "redundant", "sparse", "passengers"],
)
def test_rows_that_are_alike_by_chance_get_ordinary_folds(path, frame):
    assert frame.duplicated().mean() > 0.4
    assert_people(read(frame, path), frame.index)


@pytest.mark.parametrize(
    "frame",
    [
        residents(1000, 30),
        residents(1000, 20, plans=4),
        residents(200, 40, plans=5),
        by_rule(categories(2000, 3, 5)).assign(a=lambda f: f.x0, b=lambda f: f.x1),
        by_rule(categories(600, 4, 4)).assign(a=lambda f: f.x0 + f.x2, b=lambda f: f.x1 + f.x3),
    ],
    ids=["one category", "two", "few rows of each", "twice", "derived"],
)
def test_columns_that_follow_from_others_make_no_copies(path, frame):
    assert_people(read(frame, path), frame.index)


@pytest.mark.parametrize(
    "frame",
    [
        oversampled(residents(300, 200, plans=100).drop(columns="y")),
        oversampled(measurements().assign(name=[f"N{n}" for n in range(300)])),
        pd.concat([categories(300, 9, 2).assign(x=np.arange(300) / 7, y=["a", "b"] * 150)] * 2),
        resampled(60),
    ],
    ids=["dependent columns", "names", "all twice", "bootstrap"],
)
def test_copies_are_found_though_one_column_decides_others(path, frame):
    assert_people(read(frame, path), frame.groupby([*frame.drop(columns="y")]).ngroup())


@pytest.mark.parametrize("frame", [resampled(), residents(300, 150)], ids=["places", "cities"])
def test_rows_that_may_or_may_not_be_copies_stop_until_a_group_says(path, frame):
    with pytest.raises(ConfigError, match=r"same features.*`group: \[\]`"):
        folds_of(read(frame, path), KEYS, 5)
    assert len(set(folds_of(read(frame, path, group=()), KEYS, 5))) == 5


def test_two_binary_columns_keep_their_figures(path):
    frame = categories(2000, 2, 2)
    frame["y"] = (frame.x0 == "v1") & (frame.x1 == "v1")
    assert validate_in_the_clear(read(frame, path), TrainingOptions(), 5, None).accuracy == 1


def test_a_crowd_of_equal_rows_is_spread_though_copies_are_not(path):
    copied = oversampled(features := measurements())
    frame = pd.concat([copied, copied[:400].assign(x0=0, x1=0, x2=0)], ignore_index=True)
    expected = [*copied.groupby([*features]).ngroup(), *range(-400, 0)]
    assert_people(read(frame, path), expected)


def test_several_tables_name_their_people_as_their_parties_would(path):
    frame, options = visits(), TrainingOptions()
    halves = [read(each, path, id="record", group="patient") for each in (frame[:99], frame[99:])]
    assert_people(
        pooled_table(halves, Partition.HORIZONTAL, options, for_folds=True), frame.patient
    )

    bank = read(frame[["record", "height", "y"]], path, id="record")
    clinic = read(frame[["record", "patient", "mass"]][9:], path, id="record", group="patient")
    joined = pooled_table([bank, clinic], Partition.VERTICAL, options, for_folds=True)
    assert people(joined)[:-9] == frame[9:].sort_values("record").patient.tolist()
    with pytest.raises(DataError, match="disagree"):
        pooled_table(
            [replace(bank, groups=bank.ids), clinic], Partition.VERTICAL, options, for_folds=True
        )

"""IDs that are stored as floats or as dates."""

import numpy as np
import pandas as pd
import pytest

from ppdt_core.errors import DataError
from ppdt_core.tables.reading import TableSettings
from ppdt_core.tables.row_ids import row_ids
from ppdt_party.site.files import open_table
from tests.support.engines import POSTGRES, SPARK
from tests.support.reading import read
from tests.support.saving import SOURCES, read_saved, saved

SINGLES = [(source, np.float32, 24) for source in ("dta", "parquet", "parquet in place")]
DOUBLES = [(each, np.float64, 53) for each in SOURCES if each != "xlsx"]  # which has 16 digits


@pytest.mark.parametrize(("source", "kind", "bits"), SINGLES + DOUBLES)
def test_whole_floats_are_exact_up_to_their_precision_and_stop_above_it(
    tmp_path, source, kind, bits
):
    exact = [7, 10**7, 2 ** (bits - 1) + 1, 2**bits - 1, 2**bits]
    frame = pd.DataFrame({"id": np.array(exact, kind), "x": 1})
    assert row_ids(read_saved(tmp_path, source, frame)) == list(map(str, exact))

    # From 1e16 pandas writes an exponent to CSV, which the next test has.
    for rounded in (2**bits + 2, -(2**bits) - 2 if "csv" in source else -3 * 2**bits):
        frame = pd.DataFrame({"id": np.array([7, rounded], kind), "x": 1})
        with pytest.raises(DataError, match=rf"'id'.*up to {2**bits:,}.*as text or integers"):
            read_saved(tmp_path, source, frame)


@pytest.mark.parametrize("source", ["csv", "csv in place", "xlsx"])
def test_long_ids_that_were_floats_when_they_were_saved_stop(tmp_path, source):
    with pytest.raises(DataError, match="may have been rounded"):
        read_saved(tmp_path, source, pd.DataFrame({"id": [1, 123456789012345678.0], "x": 1}))


@pytest.mark.parametrize("source", ["csv", "parquet", "db", "parquet in place"])
def test_long_integers_and_large_floats_in_other_columns_are_read(tmp_path, source):
    frame = pd.DataFrame({"id": [2**53 + 1, 2**60 + 1], "x": np.float32([1e9, 1e20])})
    assert row_ids(read_saved(tmp_path, source, frame)) == list(map(str, frame["id"]))


@pytest.mark.parametrize("engine", ["parquet", POSTGRES, SPARK])
@pytest.mark.parametrize(("kind", "bits"), [("FLOAT4", 24), ("FLOAT8", 53)])
def test_a_rounded_id_in_the_last_row_of_a_database_stops(engines, engine, kind, bits, monkeypatch):
    monkeypatch.setattr("ppdt_party.site.in_place.columns.OUTLINE_ROWS", 10)
    query = f"SELECT ({2**bits} - 48 + range * 2)::{kind} AS id, 1 AS x FROM range(26)"
    source = engines.made_by(engine, query)
    for in_place in {True, engine == "spark"}:
        with pytest.raises(DataError, match=f"up to {2**bits:,}"):
            open_table(TableSettings(**source | {"in_place": in_place}))


@pytest.mark.parametrize(
    ("source", "form"),
    [
        *((source, None) for source in SOURCES),
        ("csv", "%d/%m/%Y"),
        ("csv in place", "%m/%d/%Y"),
        ("dta", "%d%b%Y"),
    ],
)
def test_a_date_in_an_id_is_in_iso_form(tmp_path, source, form):
    days = pd.Series(pd.to_datetime(["2021-03-04", "2021-04-03", "2021-12-25"]))
    frame = pd.DataFrame({"person": ["a", "a", "b"], "day": days.dt.strftime(form or "%F")})
    frame = frame if form else frame.assign(day=days)

    table = read_saved(tmp_path, source, frame, id=["person", "day"], columns={"day": "date"})

    assert row_ids(table) == ["a|2021-03-04", "a|2021-04-03", "b|2021-12-25"]


def test_in_place_the_whole_column_settles_the_order_of_day_and_month(tmp_path, monkeypatch):
    monkeypatch.setattr("ppdt_party.site.in_place.columns.OUTLINE_ROWS", 10)
    monkeypatch.setattr("ppdt_party.site.in_place.fetching._IDS_A_BATCH", 12)
    days = pd.Series(pd.date_range("2021-02-11", periods=3).repeat(12))
    frame = pd.DataFrame({"n": range(36), "day": days.dt.strftime("%m/%d/%Y"), "x": 1})
    source = saved(tmp_path, "csv in place", frame)

    table = open_table(TableSettings(**source, id=["n", "day"], columns={"day": "date"}))

    found = [each for batch in table.id_batches() for each in batch]
    assert found == [f"{n}|{day:%F}" for n, day in enumerate(days)]


@pytest.mark.parametrize(
    ("cell", "cause"), [("02/03/2021", "could be swapped"), ("none", "not a date.*Correct")]
)
def test_a_doubtful_date_in_an_id_stops(tmp_path, cell, cause):
    with pytest.raises(DataError, match=cause):
        read(tmp_path, f"id,x\n01/02/2021,1\n{cell},2\n", columns={"id": "date"})


@pytest.mark.parametrize("source", ["csv", "csv in place"])
def test_integers_that_have_had_a_blank_are_read_as_integers(tmp_path, source):
    frame = pd.DataFrame({"id": [11, 110, None, -2, 0, 1], "x": 1})
    assert row_ids(read_saved(tmp_path, source, frame)) == ["11", "110", "", "-2", "0", "1"]


@pytest.mark.parametrize("engine", ["parquet", POSTGRES])
def test_in_place_the_whole_column_settles_whether_ids_are_floats(engines, engine, monkeypatch):
    monkeypatch.setattr("ppdt_party.site.in_place.columns.OUTLINE_ROWS", 10)
    monkeypatch.setattr("ppdt_party.site.in_place.fetching._IDS_A_BATCH", 12)

    def ids_with(last):
        cell = f"CASE WHEN range < 25 THEN range || '.0' ELSE '{last}' END"
        source = engines.made_by(engine, f"SELECT {cell} AS id, 1 AS x FROM range(26)")
        return {i for batch in open_table(TableSettings(**source)).id_batches() for i in batch}

    assert ids_with("25.0") == set(map(str, range(26)))
    assert ids_with("7") == {"7", *(f"{n}.0" for n in range(25))}
    with pytest.raises(DataError, match="may have been rounded"):
        ids_with(f"{2**53 + 2}.0")

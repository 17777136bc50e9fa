"""Tables that other tools wrote, and that an engine would misread or choke on."""

import re
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ppdt_core.tables.reading.cells import literal
from ppdt_party.site.in_place import cells
from ppdt_party.site.sketch import SketchKey
from tests.party.site.test_reading_in_place import opened
from tests.support.engines import ENGINES, POSTGRES
from tests.support.trees import cells_of


@pytest.mark.parametrize("in_place", [True, False])
def test_nan_is_missing_though_the_files_statistics_leave_it_out(in_place, tmp_path, as_if_large):
    dose = np.random.default_rng(0).normal(size=400)
    dose[::5] = np.nan
    flat = np.where(np.isnan(dose), np.nan, 1.0)
    columns = {"dose": dose, "single": dose.astype(np.float32), "flat": flat, "y": ["a", "b"] * 200}
    pq.write_table(pa.table(columns), path := tmp_path / "t.parquet", row_group_size=100)
    assert pq.read_metadata(path).row_group(0).column(0).statistics.has_min_max

    table = opened({"path": path, "in_place": in_place}, label="y")

    assert [table.missing_cells(name) for name in ("dose", "single", "flat")] == [80] * 3
    probes = np.array([-1, 0, 1, 9.0])
    assert table.ranks("dose")(probes).tolist() == [(dose < each).sum() for each in probes]
    assert [np.isnan(each.numbers).sum() for each in table.table().features] == [80] * 3


@pytest.mark.parametrize("name", ["file_row_number", "File_Row_Number", "rowid", "filename"])
def test_a_column_may_have_a_name_that_duckdb_uses(tmp_path, name):
    frame = pd.DataFrame({name: [7, 7, 9, 7], "y": list("aaba")})
    frame.to_parquet(path := tmp_path / "t.parquet")
    table = opened({"path": path, "in_place": True}, label="y")
    assert cells_of(table.table())[name] == frame[name].tolist()
    assert table.db.rows(f"SELECT {table.db.position} FROM cells") == [(n,) for n in range(4)]


@pytest.mark.parametrize("engine", ["parquet", POSTGRES])
def test_a_code_that_only_looks_like_a_date_can_be_missing(engines, engine, as_if_large):
    codes = ["9999-99-99", "2023-02-29", "1900-02-29", "2021-04-31", "2020-00-00"]
    days = pd.date_range("2000-02-01", periods=95)
    texts = [*days.strftime("%Y-%m-%d"), *codes]
    source = engines.made_by(engine, f"SELECT unnest({texts}) AS seen, 'a' AS y")

    table = opened(source, label="y", missing=codes)

    assert table.missing_cells("seen") == len(codes)
    expected = (days - pd.Timestamp("1970-01-01")).days.tolist()
    assert table.distinct_numbers("seen", 200).tolist() == expected


def test_postgres_is_given_exactly_the_days_that_exist():
    def exists(*parts):
        try:
            return bool(date(*parts))
        except ValueError:
            return False

    every_day = [(y, m, d) for y in (2023, 2024) for m in range(100) for d in range(40)]
    for parts in [*every_day, *((year, 2, 29) for year in range(1000, 10_000))]:
        text = "{}-{:02}-{:02}".format(*parts)
        assert bool(re.fullmatch(cells._REAL_DATE, text)) == exists(*parts), text


@pytest.mark.parametrize("engine", [pytest.param("parquet", marks=pytest.mark.slow), POSTGRES])
def test_many_nominal_columns_need_no_join_each(engines, engine, monkeypatch):
    rng = np.random.default_rng(0)
    words = {f"w{n}": rng.choice(list("pqrs"), 30).tolist() for n in range(200)}
    listed = ", ".join(f"unnest({cells}) AS {name}" for name, cells in words.items())
    table = opened(engines.made_by(engine, f"SELECT {listed}, 'a' AS y"), label="y")
    queries, batches = [], table.db.batches
    monkeypatch.setattr(table.db, "batches", lambda query: queries.append(query) or batches(query))

    fetched = cells_of(table.table())
    table.sketch(SketchKey("seeded", 256), with_ids=False)

    assert {name: fetched[name] for name in words} == words
    assert max(query.count("JOIN") for query in queries) == 1  # the sketch's own
    if engine == "postgres":
        [(process,)] = table.db.rows("SELECT pg_backend_pid()")
        peak = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{process}/status").read_text())
        assert int(peak[1]) < 200_000


@pytest.mark.parametrize("engine", ENGINES)
def test_short_and_long_lookups_give_exact_numbers_for_exact_texts(engines, engine):
    texts = ["a", "A", "a ", "é", "e\u0301", "🙂", '"', "\\u0041", "NULL", "null", "1.0", "[1]", ""]
    listed = ", ".join(map(literal, [*texts, "absent"]))
    source = engines.made_by(engine, f"SELECT unnest([{listed}, NULL]) AS t, 'a' AS y")
    db = opened(source, label="y", columns={"t": "ignore"}).db
    for padding in (0, 100):
        cells = [*texts, *(f"more {n}" for n in range(padding))]
        rng = np.random.default_rng(padding)
        numbers = {cell: rng.normal() * 10.0 ** rng.integers(-300, 300) for cell in cells}
        number, join = db.look_up(db.text_of.format("c0"), numbers, "found")
        found = db.rows(f"SELECT c0, {number} FROM {db.relation} {join}")
        assert dict(found) == {text: numbers.get(text) for text in [*texts, "absent", None]}

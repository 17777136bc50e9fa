"""Random tables with every type of column, written and loaded with the tools that people use."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat

from ppdt_core.tables.reading import TableSettings
from tests.support.engines import SERVER, on_server
from tests.support.sql_engines import copy_to_postgres

ROWS = 90
LEVELS = 4
_COLUMNS = 4
_HEADERS = ["dose", "Site", "größe", "order", "v1", "step1", "Body mass", "in %"]
_DATE_FORMS = [
    *("%d/%m/%Y", "%m/%d/%Y %H:%M", "%-d.%-m.%Y", "%d %b %Y", "%B %-d, %Y", "%Y/%m/%d %H:%M:%S"),
    *("%m/%d/%Y %-I:%M %p", "%a, %d %b %Y %H:%M:%S +0530", "%d%b%Y:%H:%M:%S", "%Y年%-m月%-d日"),
]


@dataclass
class Column:
    """A cell for each level of the hidden quantity that the outcome follows, and one for a gap."""

    levels: list
    gap: object = None
    dtype: object = object
    stated: str | None = None
    missing: tuple = ()
    values: dict = field(default_factory=dict)
    labels: dict = field(default_factory=dict)
    settings: dict = field(default_factory=dict)


@dataclass
class RawTable:
    settings: TableSettings
    loaders: dict[str, Callable[[], pd.DataFrame]]


def _pick(rng, options):
    return options[rng.integers(len(options))]


def _decimals(rng):
    digits = int(rng.integers(1, 4))
    return sorted(
        k / 10**digits for k in rng.choice(range(-40, 400), LEVELS, replace=False).tolist()
    )


def _moments(rng, *, apart=None):
    start = datetime(_pick(rng, [1931, 1969, 2000, 2020]), _pick(rng, [2, 9, 11, 12]), 27, 11)
    step = apart or timedelta(days=1, minutes=int(rng.integers(90)))
    return [start + k * step for k in range(LEVELS)]


def doubles(rng):
    return Column(sorted(rng.normal(size=LEVELS) * 10.0 ** rng.integers(-3, 9)), dtype=float)


def measurements(rng):
    """With so few digits that pandas reads their text exactly."""
    return Column([float(f"{each:.7g}") for each in doubles(rng).levels], dtype=float)


def singles(rng):
    return Column(_decimals(rng), dtype=np.float32)


def singles_with_a_code(rng):
    return Column(_decimals(rng), -99.9, np.float32, missing=("-99.9",))


def exact_decimals(rng):
    return Column([Decimal(f"{each:.3f}") for each in _decimals(rng)])


def integers_with_a_code(rng):
    code = _pick(rng, [-999, 9999])
    return Column([0, 3, 10, 200], code, _pick(rng, [int, float]), missing=(str(code),))


def numbers_among_words(rng):
    levels = ["<0.5", " 2", "10.25 ", "1e2"]
    gap = _pick(rng, ["?", "NA", "not done", ""])
    return Column(levels, gap, missing=("not done",), values={"<0.5": "0.25"})


def recoded_numbers(rng):
    return Column([88, 2, 5, 7], dtype=float, values={"88": "0", "7": "88"})


def decimal_commas(rng):
    return Column([str(each).replace(".", ",") for each in _decimals(rng)], _pick(rng, [None, "?"]))


def grouped_digits(rng):
    mark = _pick(rng, [",", " ", "'"])
    levels = [f"{each:,}".replace(",", mark) for each in (-1200.5, 950, 12_000, 1_250_000.75)]
    return Column([each.replace("-", "−") for each in levels], settings={"thousands": mark})


def words(rng):
    return Column(["north", " Köln", "São Paulo\u00a0", "it's"], _pick(rng, [None, "?", "NA", " "]))


def words_in_two_cases(rng):
    return Column(["aa", "Aa", "AA", "b"], settings={"case_sensitive": True})


def recoded_words(rng):
    values = {"M": "male", "m": "male", "F": "female", "U": None}
    return Column(["M", "m", "F", "other"], _pick(rng, ["U", "-"]), missing=("-",), values=values)


def filled_blanks(rng):
    return Column([None, None, "some", "much"], "?", values={"": "zero"})


def booleans(rng):
    return Column([False, False, True, True], _pick(rng, [None, False]))


def words_for_booleans(rng):
    no, yes = _pick(rng, [("no", "yes"), ("FALSE", "TRUE"), ("False", "True"), ("f", "t")])
    return Column([no, no, yes, yes], _pick(rng, [None, no]))


def codes(rng):
    levels = _pick(rng, [[1, 2, 3, 10], [0, 7, 250.5, 30_000_000]])
    return Column(levels, _pick(rng, [None, 99]), float, "nominal", missing=("99",))


def padded_codes(rng):
    return Column(["01", "02", "007", "10"], _pick(rng, [None, "10"]), stated="nominal")


def recoded_codes(rng):
    return Column([1, 2, 3, 4], dtype=float, values={"1": "a", "2": "a", "3": "b", "4": "c"})


def labelled_codes(rng):
    labels = {1: "never", 2: "seldom", 3: "often", 4: "always", 9: "refused"}
    return Column([1, 2, 3, 4], 9, float, missing=("refused",), labels=labels)


def days(rng):
    return Column([each.date() for each in _moments(rng)])


def days_as_categories(rng):
    return Column([each.date() for each in _moments(rng)], stated="nominal")


def times(rng):
    return Column(_moments(rng, apart=timedelta(seconds=1)), dtype="datetime64[us]")


def zoned_times(rng):
    moments = _moments(rng, apart=timedelta(seconds=1, milliseconds=300))
    return Column([each.replace(tzinfo=UTC) for each in moments], dtype="datetime64[us, UTC]")


def times_with_offsets(rng):
    zones = [timezone(timedelta(minutes=each)) for each in (840, -210, 0, -600)]
    moments = (each.replace(tzinfo=UTC) for each in _moments(rng, apart=timedelta(minutes=20)))
    return Column([m.astimezone(z).isoformat() for m, z in zip(moments, zones, strict=True)])


def days_with_a_code(rng):
    code = _pick(rng, ["9999-12-31", "9999-99-99", "1900-01-01"])
    return Column([str(each.date()) for each in _moments(rng)], code, missing=(code,))


def spelled_dates(rng):
    form = _pick(rng, _DATE_FORMS)
    return Column([each.strftime(form) for each in _moments(rng)])


def dates_in_a_stated_form(rng):
    form = _pick(rng, ["%d/%m/%y", "%Y%m%d", "%y-%b-%d %Hh%M"])
    levels = [each.strftime(form) for each in _moments(rng)]
    return Column(levels, stated="date", settings={"date_format": form, "first_year": 1930})


_ANYWHERE = [
    *(measurements, integers_with_a_code, numbers_among_words, recoded_numbers, grouped_digits),
    *(words_in_two_cases, recoded_words, filled_blanks, words_for_booleans, codes, padded_codes),
    *(recoded_codes, days, times, times_with_offsets, days_with_a_code, spelled_dates),
    *(dates_in_a_stated_form, words, days_as_categories),
]
_TYPED = [doubles, singles, singles_with_a_code, booleans, exact_decimals, zoned_times]


def _csv(frame, folder, _):
    frame.to_csv(path := folder / "t.csv", index=False)
    return {"path": path}, {
        "pandas": lambda: pd.read_csv(path),
        "text": lambda: pd.read_csv(path, dtype=str, keep_default_na=False),
    }


def _csv_with_commas(frame, folder, _):
    marks = {"sep": ";", "decimal": ","}
    frame.to_csv(path := folder / "t.csv", index=False, **marks)
    return {"path": path, "decimal": ","}, {
        "pandas": lambda: pd.read_csv(path, **marks),
        "text": lambda: pd.read_csv(path, sep=";", dtype=str),
    }


def _parquet(frame, folder, _):
    # Unlike pandas, pyarrow keeps a NaN as it is.
    columns = {
        name: pa.array(cells, from_pandas=cells.dtype.kind != "f") for name, cells in frame.items()
    }
    pq.write_table(pa.table(columns), path := folder / "t.parquet")
    return {"path": path}, {
        "pandas": lambda: pd.read_parquet(path),
        "duckdb": lambda: duckdb.read_parquet(str(path)).df(),
    }


def _workbook(frame, folder, _):
    frame.to_excel(path := folder / "t.xlsx", index=False)
    return {"path": path}, {"pandas": lambda: pd.read_excel(path)}


def _stata(frame, folder, labels):
    # pyreadstat would write every float with eight bytes.
    path, dated = folder / "t.dta", frame.select_dtypes("datetime")
    frame.to_stata(
        path,
        write_index=False,
        version=118,
        value_labels=labels,
        convert_dates=dict.fromkeys(dated, "tc"),
    )
    return {"path": path}, {
        "pyreadstat": lambda: pyreadstat.read_dta(path)[0],
        "pandas": lambda: pd.read_stata(path),
    }


def _spss(frame, folder, labels):
    pyreadstat.write_sav(frame, path := folder / "t.sav", variable_value_labels=labels)
    return {"path": path}, {
        "codes": lambda: pyreadstat.read_sav(path)[0],
        "labels": lambda: pd.read_spss(path),
    }


def _sqlite(frame, folder, _):
    with closing(sqlite3.connect(path := folder / "t.db")) as db:
        frame.to_sql("t", db, index=False)
        loaded = pd.read_sql("SELECT * FROM t", db)
    return {"path": path, "query": "SELECT * FROM t"}, {"pandas": loaded.copy}


def _postgres(frame, folder, _):
    name = f"raw_{abs(hash(folder))}"
    with on_server() as db:
        copy_to_postgres(db, name, frame)
    return {"postgres": SERVER, "query": f"SELECT * FROM {name}"}, {"as stored": frame.copy}


def _but(kinds, *unwanted):
    return [each for each in kinds if each not in unwanted]


# For each source: its writer, the columns that are special to it, and the others that it can hold.
SOURCES = {
    "csv": (_csv, [booleans, codes], _ANYWHERE),
    "parquet": (_parquet, _TYPED, _ANYWHERE),
    "commas": (
        _csv_with_commas,
        [decimal_commas],
        _but(_ANYWHERE, numbers_among_words, grouped_digits, codes),
    ),
    "stata": (
        _stata,
        [singles, singles_with_a_code, labelled_codes],
        _but(_ANYWHERE, days, days_as_categories),
    ),
    "workbook": (_workbook, [booleans, days], _ANYWHERE),
    "spss": (_spss, [labelled_codes], _ANYWHERE),
    "sqlite": (_sqlite, [booleans], _ANYWHERE),
    "postgres": (_postgres, _TYPED, _ANYWHERE),
}


def random_table(source, rng, folder, classes, kinds=None):
    """The column `y` has so many classes, or with none it is a quantity."""
    write, special, usual = SOURCES[source]
    if kinds is None:
        first = _pick(rng, special)
        kinds = [first, *rng.choice(_but(usual, first), _COLUMNS - 1, replace=False)]
    if dates_in_a_stated_form in kinds:  # a table has one order of day and month
        kinds = _but(kinds, spelled_dates)
    names = _HEADERS[:-2] if source in ("stata", "spss") else _HEADERS
    cells, labels, outcome = {}, {}, rng.normal(size=ROWS) / 4
    settings = {"columns": {}, "values": {}, "rename": {}, "missing": ("", "?", "NA")}
    for header, kind in zip(rng.permutation(names).tolist(), kinds, strict=False):
        column, levels = kind(rng), rng.permutation(ROWS) % (LEVELS + 1)
        outcome += rng.permutation(LEVELS + 1)[levels]
        choices = [*column.levels, column.gap]
        cells[header] = pd.Series([choices[k] for k in levels], dtype=column.dtype)
        name = header
        if rng.random() < 0.3:
            name = settings["rename"][header] = f"{kind.__name__}"
        settings["columns"] |= {name: column.stated} if column.stated else {}
        settings["values"] |= {name: column.values} if column.values else {}
        settings["missing"] += column.missing
        settings |= column.settings
        labels |= {header: column.labels} if column.labels else {}
    ranks = outcome.argsort().argsort()
    cells["y"] = [f"c{k}" for k in ranks * classes // ROWS] if classes else outcome.round(2)
    place, loaders = write(pd.DataFrame(cells), folder, labels)
    return RawTable(TableSettings(label="y", **settings | place), loaders)

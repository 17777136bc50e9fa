"""Chooses the source that a table's settings describe."""

from collections.abc import Iterator, Set
from contextlib import contextmanager

from ppdt_core.errors import ConfigError, DataError
from ppdt_core.tables.reading.arff import load_arff
from ppdt_core.tables.reading.cells import Cells, connect
from ppdt_core.tables.reading.databases import load_postgres, load_sqlite
from ppdt_core.tables.reading.delimited import load_delimited
from ppdt_core.tables.reading.narrowing import Wanted
from ppdt_core.tables.reading.parquet import open_parquet
from ppdt_core.tables.reading.settings import PARQUET, SQLITE, WORKBOOKS, TableSettings
from ppdt_core.tables.reading.statistical import STATISTICAL, load_statistical
from ppdt_core.tables.reading.workbook import load_workbook

_ARFF = (".arff", ".arff.gz")
_OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")


@contextmanager
def open_cells(
    settings: TableSettings,
    expected: Set[str],
    wanted: Wanted | None = None,
    *,
    by_record: bool = False,
) -> Iterator[Cells]:
    """`expected` has the keys of columns that help to recognise a header under titles.

    A query gives at least the `wanted` rows. With `by_record`, a bad line is no error.
    """
    path, query, decimal = settings.path, settings.query, settings.decimal
    if settings.spark:
        raise ConfigError(
            "A table in Spark is only counted in place, and this command needs its rows.",
            fix="Give it a file, such as a sample of the table.",
        )
    with connect() as db:
        if path is None:
            assert settings.postgres  # TableSettings requires both
            assert query
            yield load_postgres(db, settings.postgres, query, decimal, wanted)
        elif query is not None:
            yield load_sqlite(db, path, query, decimal, wanted)
        elif (suffix := path.suffix.lower()) in PARQUET:
            with open_parquet(db, path, decimal) as cells:
                yield cells
        elif suffix in WORKBOOKS:
            yield load_workbook(db, path, settings, expected)
        elif path.name.lower().endswith(_ARFF):
            yield load_arff(db, path, settings)
        elif suffix in STATISTICAL:
            yield load_statistical(db, path, settings)
        elif suffix in SQLITE:
            raise ConfigError(
                f"{path} is named like a SQLite database, but there is no query.",
                fix="Set `query` (--query), such as SELECT * FROM patients.",
            )
        elif suffix in _OTHER_WORKBOOKS:
            raise DataError(
                f"{path} is a kind of workbook that cannot be read.", fix="Save it as xlsx or CSV."
            )
        else:
            yield load_delimited(db, path, settings, expected, by_record=by_record)

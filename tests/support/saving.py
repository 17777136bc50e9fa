"""A data frame, saved in each kind of source by the tool that people use for it."""

import sqlite3
from contextlib import closing

import pyreadstat

from ppdt_core.tables.reading import TableSettings
from ppdt_party.site.files import open_table


def _to_sqlite(frame, path):
    with closing(sqlite3.connect(path)) as db:
        frame.to_sql("t", db, index=False)


_WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path, index=False),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "dta": lambda frame, path: frame.to_stata(path, write_index=False),
    "sav": pyreadstat.write_sav,
    "xpt": pyreadstat.write_xport,
    "db": _to_sqlite,
}
SOURCES = [*_WRITERS, "csv in place", "parquet in place"]


def saved(folder, source, frame, name="t"):
    """The settings that read it."""
    suffix, *in_place = source.split()
    path = folder / f"{name}.{suffix}"
    path.unlink(missing_ok=True)
    _WRITERS[suffix](frame, str(path))
    query = "SELECT * FROM t" if suffix == "db" else None
    return {"path": path, "in_place": bool(in_place), "query": query}


def read_saved(folder, source, frame, **settings):
    return open_table(TableSettings(**saved(folder, source, frame), **settings)).table()

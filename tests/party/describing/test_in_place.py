"""A table in place gives a description the same answers as pandas."""

import numpy as np
import pandas as pd
import pytest

from ppdt_core.tables.reading import TableSettings
from ppdt_core.tables.reading.sessions import Sessions
from ppdt_party.site.in_place import cells
from ppdt_party.site.in_place.table import open_in_place
from tests.party.describing.cohorts import clinic, sites_of
from tests.support.engines import Engines, needs_postgres


@pytest.mark.parametrize("of_class", [None, "yes"])
def test_a_sample_and_the_categories_are_those_of_the_class(tmp_path, monkeypatch, of_class):
    monkeypatch.setattr(cells, "MOST_LISTED", 100)
    frame = clinic(300, 0).assign(offset=lambda f: 1e9 + np.sqrt(f.index) - 7)
    frame["seen"] = pd.to_datetime(19_000 + frame.index % 40, unit="D")
    frame.to_csv(path := tmp_path / "site.csv", index=False)
    rows = frame[frame.outcome == of_class] if of_class else frame.dropna(subset="outcome")
    rows = rows.assign(seen=19_000 + rows.index % 40)

    sessions = Sessions()
    with sessions.at_work():
        settings = TableSettings(path=path, label="outcome", in_place=True)
        table = open_in_place("the table", settings, None, None)
        assert table.category_rows("ward", of_class) == rows.ward.value_counts().to_dict()
        for name in ("age", "offset", "seen"):
            found, known = table.sample(name, of_class), rows[name].dropna()
            assert found.rows == len(known)
            assert float(found.mean) == pytest.approx(known.mean(), rel=1e-14)
            assert float(found.squares / (found.rows - 1)) == pytest.approx(known.var(), rel=1e-9)
            assert found.commonest == tuple(known.value_counts().iloc[:2])
            assert found.ranks(np.array([known.median()])) == (known < known.median()).sum()
    sessions.close()


@pytest.mark.slow
@needs_postgres
def test_sites_in_postgres_and_in_a_file_give_the_description_of_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(cells, "MOST_LISTED", 100)
    frames = [clinic(200, seed) for seed in range(2)]
    for frame in frames:
        frame.insert(0, "far", np.sqrt(frame.index) * np.where(frame.index % 2, 1e150, 1e-150))
    expected, sites = sites_of(frames).describe(by_site=True), sites_of(frames)
    Engines(tmp_path, None).place(sites, "postgres", "parquet")

    assert str(sites.describe(by_site=True)) == str(expected)

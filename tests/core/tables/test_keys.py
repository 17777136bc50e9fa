"""IDs that are written under one key, and compared under another."""

import numpy as np
import pandas as pd
import pytest

from ppdt_core.tables.keys import Key, rearranged, with_iso_dates
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import DateSpelling
from tests.support.saving import read_saved


@pytest.mark.parametrize("seed", range(3))
def test_rearranged_ids_are_those_of_a_table_that_lists_its_columns_so(tmp_path, seed):
    rng = np.random.default_rng(seed)
    cells = ["".join(rng.choice(list("a|\\"), rng.integers(0, 4))) for _ in range(300)]
    frame = pd.DataFrame(np.reshape(cells, (100, 3)), columns=list("pqr")).assign(x=1)
    source, target = "pqr", ["qpr", "qrp", "rpq"][seed]

    written, expected = (
        row_ids(read_saved(tmp_path, "csv", frame, id=list(order))) for order in (source, target)
    )

    assert rearranged(written, source, target) == expected


@pytest.mark.parametrize(
    ("spellings", "asked", "expected"),
    [
        ([DateSpelling(day_first=True)], ["01/02/2021", "x"], ["2021-02-01", "x"]),
        ([DateSpelling(), DateSpelling(day_first=False)], ["01/02/2021"], ["2021-01-02"]),
        ([DateSpelling()], ["01/02/2021", "01/13/2021"], ["2021-01-02", "2021-01-13"]),
        ([DateSpelling("%Y%m%d"), DateSpelling(day_first=True)], ["20210201"], ["2021-02-01"]),
        ([DateSpelling("%d/%m/%y", 1930)], ["01/02/31"], ["1931-02-01"]),
        ([DateSpelling()], ["01/02/2021", "2021-03-04"], [None, "2021-03-04"]),
        ([DateSpelling("%d/%m/%Y"), DateSpelling("%m/%d/%Y")], ["01/02/2021"], [None]),
        ([DateSpelling("%d/%m/%Y")], ["01/02/2021", "01/13/2021"], [None, "2021-01-13"]),
    ],
)
def test_dates_that_are_asked_for_are_read_in_one_way_or_not_at_all(spellings, asked, expected):
    key = Key(dates=(tuple(spellings),))
    assert with_iso_dates(asked, key) == expected

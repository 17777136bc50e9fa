import math

import pytest

from ppdt_core.errors import DataError
from ppdt_core.model.record_values import ValuesReader
from ppdt_core.tables.column_reading import ColumnReading
from tests.support.boosted_models import fork, leaf, model_of


def test_a_cell_is_read_as_the_sites_that_can_read_it_agree():
    sites = {"north": ColumnReading(missing=("-9", "refused")), "south": ColumnReading()}
    tree = (fork("age", threshold=30.0), leaf(-1.0), leaf(1.0))
    reader = ValuesReader(model_of(tree, site_readings={"age": sites}))
    assert reader.row({"other": "x", "Age": " 31"}) == [31]
    assert math.isnan(*reader.row({"age": "refused"}))
    with pytest.raises(DataError, match="north and south read the column 'age' differently"):
        reader.row({"age": -9})

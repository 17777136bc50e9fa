"""A column is split as well in one unit as in another, however small its numbers are."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from ppdt_core.exports.render import as_text
from ppdt_core.learning import plain
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.tables.reading import TableSettings, read_table
from tests.support.commands import miner
from tests.support.federation import federation
from tests.support.plain_model import plain_model
from tests.support.tables import table_from

slow = pytest.mark.slow


@pytest.fixture
def assays(tmp_path):
    """A concentration in moles, whose middle range is toxic."""
    rng = np.random.default_rng(0)
    picomoles = rng.choice([1234, 2345, 3456, 4567, 5678, 6789], 150)
    frame = pd.DataFrame(
        {
            "moles": [float(f"{each}e-12") for each in picomoles],
            "batch": rng.choice(["p", "q"], 150),
            "toxic": np.where((picomoles > 3000) & (picomoles < 5000), "yes", "no"),
        }
    )
    frame.to_csv(tmp_path / "assays.csv", index=False)
    return frame, tmp_path / "assays.csv"


def test_tiny_thresholds_are_found_printed_and_exported_whole(assays):
    frame, path = assays
    text = miner("plain", path, "--label", "toxic").stdout
    assert "moles <= 2.345e-09" in text
    assert "moles > 4.567e-09" in text

    sql = miner("plain", path, "--label", "toxic", "--format", "sql").stdout.strip().rstrip(";")
    with closing(sqlite3.connect(":memory:")) as db:
        frame.to_sql("assays", db)
        scored = [each for (each,) in db.execute(f"SELECT {sql} FROM assays")]
    assert scored == frame.toxic.tolist()


@pytest.mark.parametrize("partition", ["horizontal", "vertical"])
@pytest.mark.parametrize(
    ("floor", "boost", "engine"),
    [
        (1, 0, None),
        pytest.param(1, 0, "parquet", marks=slow),
        pytest.param(5, 0, "parquet", marks=slow),
        pytest.param(1, 1, None, marks=slow),
        pytest.param(5, 1, None, marks=slow),
    ],
)
def test_a_secure_run_splits_tiny_values_as_the_plain_trainer_does(
    assays, engines, partition, floor, boost, engine
):
    frame, path = assays
    sites = federation(read_table(TableSettings(path=path, label="toxic")), partition, 2)
    options = TrainingOptions(min_branch=floor, boost=boost, max_depth=2)
    expected = plain_model(sites, options)
    found = (engines.place(sites, engine) if engine else sites).train(options)
    assert as_text(found) == as_text(expected)
    low, high = found.features()["moles"].edges
    assert (frame.moles.between(low, high, inclusive="right") == (frame.toxic == "yes")).all()


def test_errors_of_rounding_are_no_reason_to_split():
    table = table_from(["x", "class"], [(0.3, "no"), (0.1 + 0.2, "yes")] * 10, ["x"])
    assert as_text(plain.train(table, TrainingOptions())).strip() == ": no (20.0/10.0)"

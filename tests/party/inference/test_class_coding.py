"""Held-out classes that are coded otherwise than in training."""

import numpy as np
import pandas as pd
import pytest

from ppdt_core.errors import DataError
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.tables.reading import TableSettings, read_table
from ppdt_party.site.files import open_for
from tests.support.commands import edit_yaml, party, split
from tests.support.evaluating import evaluate
from tests.support.federation import Federation

AS_TRAINED = ["stays"] * 40 + ["leaves"] * 20


def written(path, classes, column="tenure"):
    columns = {"id": range(60), column: np.arange(60) // 10}
    pd.DataFrame(columns | ({"y": classes} if classes else {})).to_csv(path, index=False)
    return TableSettings(path=path, id="id", label="y" if classes else None)


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    """Evaluates a model of either partition, with these classes in p2's held-out table."""
    folder, trained = tmp_path_factory.mktemp("tables"), {}
    whole = read_table(written(folder / "whole.csv", AS_TRAINED))
    unlabelled = read_table(written(folder / "other.csv", None, "visits"))
    for partition, tables in (("horizontal", [whole] * 3), ("vertical", [unlabelled, whole])):
        trained[partition] = Federation(tables, partition)
        trained[partition].train(TrainingOptions(max_depth=1))

    def run(partition, classes, **settings):
        sites, held_out = trained[partition], written(folder / "held.csv", classes)
        held_out = held_out.model_copy(update=settings)
        sites.sites["p2"].tables.holdout = lambda piece: open_for(held_out, piece)
        return evaluate(sites)

    return run


@pytest.mark.parametrize(
    ("partition", "classes", "settings"),
    [
        ("horizontal", [0] * 40 + [1] * 20, {}),
        ("vertical", [False] * 40 + [True] * 20, {}),
        ("horizontal", ["stays"] * 55 + ["left"] * 5, {"in_place": True}),
        ("horizontal", [*AS_TRAINED[:50], *"SSSSSLLLLL"], {}),
        ("horizontal", list(map(str.upper, AS_TRAINED)), {"case_sensitive": True}),
    ],
    ids=["numbers", "vertical", "one class", "some rows", "another case"],
)
def test_another_coding_stops_and_names_the_party(evaluated, partition, classes, settings, caplog):
    with pytest.raises(DataError, match="p2's held-out table seem to be coded otherwise") as raised:
        evaluated(partition, classes, **settings)
    assert raised.value.shareable
    assert "leaves" not in str(raised.value)
    assert "training are leaves, stays" in caplog.text


def test_another_letter_case_is_the_same_class(evaluated):
    found = evaluated("horizontal", list(map(str.upper, AS_TRAINED)), in_place=True)
    assert (found.accuracy, found.auc, found.left_out) == (1, 1, [])


@pytest.mark.parametrize("partition", ["horizontal", "vertical"])
def test_a_few_rows_of_a_new_class_are_scored_and_mentioned(evaluated, partition):
    found = evaluated(partition, ["dies"] * 6 + AS_TRAINED[6:])
    assert (found.accuracy, found.auc) == (1 - 6 / found.rows, 1)
    assert "did not see the class of 6 of the rows" in str(found)


@pytest.mark.slow
def test_a_steward_finds_another_coding_before_any_run(tmp_path):
    written(tmp_path / "all.csv", ["stays", "leaves"] * 30)
    split(tmp_path / "run", "--id", "id", table=tmp_path / "all.csv", label="y")
    config = next((tmp_path / "run").glob("party1*/party.yaml"))
    edit_yaml(config, lambda settings: settings.update(holdout_table=str(tmp_path / "held.csv")))

    def checked(classes, status=0):
        written(tmp_path / "held.csv", classes)
        return party("check", config, status=status).stderr

    assert "holdout_table has the classes 0, 1" in checked([0, 1] * 30, status=2)
    assert "Warning: holdout_table has the classes moves" in checked(
        [*AS_TRAINED[20:], *["moves"] * 20]
    )
    assert "holdout_table" not in checked(["Stays", "LEAVES"] * 30)

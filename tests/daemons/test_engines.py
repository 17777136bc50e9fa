"""Real daemons whose tables stay in DuckDB, PostgreSQL and Spark."""

import json
from dataclasses import replace

import numpy as np

from ppdt_core.exports.render import as_json
from ppdt_core.learning import plain
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.tables.table import NumericColumn
from ppdt_miner import Miner
from ppdt_miner.rehearsal.simulation import Rehearsal
from tests.support.commands import Daemons, edit_yaml, party
from tests.support.engines import ON_SPARK, needs_postgres
from tests.support.federation import by_rows
from tests.support.reference import assert_same_tree, needs_reference
from tests.support.tables import reference_table

pytestmark = [*ON_SPARK, needs_postgres, needs_reference]
NAMES = ["party1", "party2", "party3"]


def test_three_engines_train_one_tree(engines, tmp_path):
    labor, options = reference_table("labor"), TrainingOptions(pruning="raise")
    # As days, which only the first year's wage increase, the root's column, is turned into.
    features = tuple(
        NumericColumn(each.name, np.rint(each.numbers * 1000), dates=True)
        if each.name == "wage-increase-first-year"
        else each
        for each in labor.features
    )
    table, folder = replace(labor, features=features), tmp_path / "sites"
    topology = Rehearsal(table, Partition.HORIZONTAL, 3, options, folder).lay_out()
    lenient = {"local_values": [each.name for each in features]}
    for name, engine, own in zip(
        NAMES, ["spark", "postgres", "parquet"], by_rows(table, 3), strict=True
    ):
        settings = engines.store(engine, own, **lenient)
        edit_yaml(folder / name / "party.yaml", lambda config, s=settings: config.update(table=s))
    assert "19 rows, in place in PostgreSQL" in party("check", folder / "party2/party.yaml").stdout

    with Daemons(folder, NAMES):
        (miner := Miner(topology)).train("m")
        found = json.loads(miner.export("m").export("json"))
    assert_same_tree(found, as_json(expected := plain.train(table, options)))
    assert expected.trees[0][0].column in expected.dates

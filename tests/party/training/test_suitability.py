"""Labels, weights and constraints that do not suit a job stop it before values are pooled."""

from dataclasses import replace

import numpy as np
import pytest

from ppdt_core.errors import PpdtError
from ppdt_core.jobs.job import Declared
from ppdt_core.learning.boosting.plain import boost
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.net.config import PartyConfig
from ppdt_core.settings import load_settings
from ppdt_core.tables.reading import read_table
from ppdt_miner.rehearsal.cutting import cut
from ppdt_miner.rehearsal.folder import lay_out
from ppdt_party.oversight.quotas import Quotas
from tests.support.federation import Federation, with_ids
from tests.support.reading import cells, read

ROWS = 48
BOOST = TrainingOptions(boost=1, max_depth=1)
REGRESSION = TrainingOptions(boost=1, max_depth=1, objective="regression")
AMOUNTS = [7000.25 + n % 12 for n in range(ROWS)]


def table_of(folder, labels="ny" * (ROWS // 2), weights=None, **settings):
    rows = zip(range(ROWS), labels, weights or [1] * ROWS, strict=True)
    text = "x,Kind,y,w\n" + "".join(f"{n % 5},{'pq'[n % 2]},{y},{w}\n" for n, y, w in rows)
    role = {"weight": "w"} if weights else {"columns": {"w": "ignore"}}
    return read(folder, text, label="y", **role | settings)


def parties_of(table, partition):
    tables = []
    for part in cut(table, Partition(partition), 2):
        fields = {name: getattr(part, name) for name in ("features", "label", "outcome", "weights")}
        tables.append(with_ids(replace(table, **fields).at(part.rows), list(map(str, part.rows))))
    return Federation(tables, partition)


def refusal(parties, options, **fields):
    with pytest.raises(PpdtError) as caught:
        parties.train(options, **fields)
    assert caught.value.shareable
    return str(caught.value)


@pytest.mark.parametrize("partition", ["horizontal", "vertical"])
@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ({}, REGRESSION, "A regression needs numbers"),
        ({"labels": AMOUNTS}, BOOST, "add --objective regression."),
        ({"labels": AMOUNTS}, TrainingOptions(), "add --objective regression --boost 30."),
        ({"weights": [7000] * ROWS}, TrainingOptions(), "Add --boost 30"),
    ],
)
def test_unsuitable_targets_cost_no_run(tmp_path, partition, content, options, message):
    parties = parties_of(table_of(tmp_path, **content), partition)
    told = refusal(parties, options)
    assert message in told
    assert "700" not in told
    assert [Quotas(site).usage().runs for site in parties.sites.values()] == [0, 0, 0]


def test_declared_classes_are_nominal_and_do_not_go_with_a_regression(tmp_path):
    parties = parties_of(table_of(tmp_path, AMOUNTS), "horizontal")
    declared = Declared(classes=sorted(set(map(str, AMOUNTS))))
    assert "declares classes" in refusal(parties, REGRESSION, declared=declared)
    assert (
        parties.train(TrainingOptions(max_depth=0), declared=declared).classes == declared.classes
    )


@pytest.mark.parametrize("partition", ["horizontal", "vertical"])
def test_no_union_lists_outcomes(tmp_path, partition):
    with pytest.raises(PpdtError, match="outcomes are never listed"):
        parties_of(table_of(tmp_path, AMOUNTS), partition).union("Y")


@pytest.mark.parametrize("partition", ["horizontal", "vertical"])
@pytest.mark.parametrize(
    ("monotone", "message"),
    [("x:+,z:-", "'z', which is not"), ("y:+", "'y', which is not"), ("x:+,kind:-", "no order")],
)
def test_monotone_needs_an_ordered_feature(tmp_path, partition, monotone, message):
    parties = parties_of(table_of(tmp_path), partition)
    told = refusal(parties, TrainingOptions(boost=1, monotone=monotone))
    assert message in told
    assert not any(private in told for private in ("Kind", "p1", "p2"))


def test_weights_too_unequal_to_round(tmp_path):
    def table(weights):
        text = "x,y,w\n" + "".join(f"{n % 3},{'ny'[n % 2]},{w}\n" for n, w in enumerate(weights))
        return read(tmp_path, text, label="y", weight="w")

    # The step is 1 here, so whole numbers lose nothing, and each 0.01 gains 0.99.
    assert boost(table([20_000] + [1] * 999), BOOST).rounds == 1
    uneven = table([20_000] + [0.01] * 999)
    with pytest.raises(PpdtError, match=r"too unequal.*Cap"):
        boost(uneven, BOOST)
    assert "in p2's table are too unequal" in refusal(parties_of(uneven, "vertical"), BOOST)
    # Each party's own weights are even, but the first one's set the step for both.
    apart = Federation([uneven.at(np.arange(1)), uneven.at(np.arange(1, 1000))])
    assert "in the parties' tables are too unequal" in refusal(apart, BOOST)


@pytest.mark.parametrize("partition", list(Partition))
def test_a_rehearsal_gives_outcomes_and_weights_to_the_parties_with_the_label(tmp_path, partition):
    weights = [n / 7 for n in range(ROWS)]
    table = table_of(tmp_path, [f'"{y:,}"' for y in AMOUNTS], weights, thousands=",")
    parts = cut(table, partition, 2)
    topology = lay_out(parts, partition, REGRESSION, tmp_path / "out")
    assert "max_bins" not in topology.read_text()
    for number, part in enumerate(parts, start=1):
        own = read_table(
            load_settings(PartyConfig, tmp_path / f"out/party{number}/party.yaml").table
        )
        if partition is Partition.VERTICAL and number == 1:
            assert (own.label, own.weights, len(own.features)) == (None, None, 1)
        else:
            assert cells(own.outcome) == [AMOUNTS[row] for row in part.rows]
            assert cells(own.weights) == [weights[row] for row in part.rows]

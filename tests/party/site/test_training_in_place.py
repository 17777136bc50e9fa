"""Work on tables in place gives what the plain trainer gives on the pooled table."""

import hashlib
from dataclasses import replace

import numpy as np
import pytest

from ppdt_core.exports.render import as_json
from ppdt_core.learning import plain, plain_boosting
from ppdt_core.learning.boosting import DRAW_BITS
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.learning.sampling import sampling_keys
from ppdt_core.metrics.evaluation import Evaluation, Validation
from ppdt_core.metrics.folds import cross_validate, fold_keys, tally_rows
from ppdt_core.metrics.tally import Sums, Tally
from ppdt_core.model.prediction import probabilities
from ppdt_core.tables.reading import TableSettings
from ppdt_core.tables.table import NumericColumn
from ppdt_party.site.files import open_table
from ppdt_party.site.in_place import table as in_place
from tests.support.engines import ENGINES, POSTGRES
from tests.support.evaluating import evaluate
from tests.support.federation import Federation, by_rows, federation, mixed, with_ids
from tests.support.reference import assert_same_tree, needs_reference, weka_tree
from tests.support.tables import RULE_TABLES, random_case, reference_table, table_from

BOOSTED = TrainingOptions(boost=3, max_depth=2)
slow = pytest.mark.slow


def assert_as_plain(sites, table, options):
    assert_same_tree(as_json(sites.train(options)), as_json(plain.train(table, options)))


def with_dates_and_fractions(table, seed=0):
    """Two more columns, with gaps, in which nearly every value is different."""
    rng, classes = np.random.default_rng(seed), table.label.codes
    gaps = np.where(rng.random((2, table.rows)) < 0.1, np.nan, 0)
    seconds = rng.integers(0, 4e7, table.rows) + 2e7 * (classes == 1) - 3e7
    more = (
        NumericColumn("seen", seconds / 86_400 + gaps[0], dates=True),
        NumericColumn("dose", rng.normal(classes == 0, 1) + gaps[1]),
    )
    return replace(table, features=(*table.features, *more))


@pytest.mark.parametrize("engine", ["parquet", POSTGRES])
@pytest.mark.parametrize("seed", [*range(3), *(pytest.param(n, marks=slow) for n in range(3, 15))])
def test_random_tables(engines, engine, seed):
    table, options = random_case(seed)
    assert_as_plain(engines.place(Federation(by_rows(table, 3)), engine, engine), table, options)


@slow
@pytest.mark.parametrize("name", RULE_TABLES)
def test_each_rule(engines, name):
    table, options = RULE_TABLES[name]
    assert_as_plain(engines.place(Federation(by_rows(table, 3)), "parquet", "csv"), table, options)


@pytest.mark.parametrize("engine", [*ENGINES, "csv"])
def test_quantiles_dates_and_weights_where_values_are_too_many_to_list(
    engines, engine, as_if_large
):
    table = with_dates_and_fractions(mixed(240))
    options = TrainingOptions(max_bins=8, max_depth=3, class_weight="balanced")
    assert_as_plain(engines.place(federation(table, "horizontal"), engine), table, options)


@slow
@needs_reference
@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", ["labor", "vote"])
def test_wekas_tree(engines, engine, name):
    sites = engines.place(Federation(by_rows(reference_table(name), 3)), engine)
    found = sites.train(TrainingOptions(pruning="raise"))
    assert_same_tree(as_json(found), weka_tree(name, "raised"))


@pytest.mark.parametrize("engine", ENGINES)
def test_seeded_boosting(engines, engine):
    table = with_dates_and_fractions(mixed(classes=2 if engine == "spark" else 3))
    found = engines.place(federation(table, "horizontal", seed=1), engine).train(BOOSTED)
    expected = probabilities(plain_boosting.boost(table, BOOSTED, 1), table)
    assert np.ptp(expected) > 0.1
    assert probabilities(found, table) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("engine", ENGINES)
def test_an_engines_draws_are_sha256_of_the_secret_and_the_id(engines, engine, monkeypatch):
    class Sha256Dice:
        def __init__(self, keys, rows, ids):
            self.keys, self.ids = keys, ids

        def throw(self, number, scored):
            use = b"".join(self.keys) + f"{number} {scored}".encode()
            secret = hashlib.sha256(use).hexdigest()[:32]
            hashes = (hashlib.sha256((secret + each).encode()).hexdigest() for each in self.ids)
            return np.array([int(each[:8], 16) % 2**DRAW_BITS for each in hashes])

    monkeypatch.setattr(in_place, "MOST_REPRODUCED", 0)
    monkeypatch.setattr(plain_boosting, "Dice", Sha256Dice)
    table, options = mixed(classes=2), TrainingOptions(boost=2, max_depth=1)
    expected = plain_boosting.boost(table, options, 1)
    own = open_table(TableSettings(**engines.store(engine, table)))
    schema = plain.grow(table, options)[0]
    starts = [round(each * 2**plain_boosting.boosting.SCORE_BITS) for each in expected.baselines]
    sampler = own.counter(schema, 20).sampler(sampling_keys(1), starts, by_id=True)
    found = plain_boosting.boost_sampled(schema, sampler, starts, table.rows, options)
    assert probabilities(found, table) == pytest.approx(probabilities(expected, table), abs=1e-9)


@pytest.mark.parametrize("engine", ENGINES)
def test_equal_rows_without_ids_get_draws_of_their_own(engines, engine):
    table = table_from(["a", "class"], [("p", "no"), ("q", "yes")] * 500)
    table = with_ids(table, [str(n) if n > 450 else "" for n in range(1000)])
    own = open_table(TableSettings(**engines.store(engine, table)))
    counter = own.counter(plain.grow(table, TrainingOptions())[0], 20)
    sampler = counter.sampler(sampling_keys(1), [0], by_id=False)
    first, again, second = (sampler.class_counts(sampler.draw(n))[0].tolist() for n in (0, 0, 1))
    assert first == again != second
    assert [*first, *second] == pytest.approx([250] * 4, abs=60)


@pytest.mark.parametrize("engine", ["parquet", POSTGRES])
@pytest.mark.parametrize("options", [TrainingOptions(max_depth=3), BOOSTED], ids=["tree", "boost"])
def test_validation_jointly_and_alone(engines, engine, options):
    table = mixed(classes=2)
    memory, placed = (federation(table, "horizontal", seed=1) for _ in range(2))
    expected = Sums.of(cross_validate(table, options, 2, fold_keys(1), 1))
    found = engines.place(placed, engine).validate(options, folds=2)
    assert str(found) == str(
        Validation.of_folds(table.label.values, expected, options.boost, folds=2)
    )
    alone = [
        each.sites["p1"].tables.training().cross_validate(options, 2, fold_keys(1), 1, lambda: None)
        for each in (memory, placed)
    ]
    assert len({str(Evaluation.of(table.label.values, Sums.of(each[-1:]))) for each in alone}) == 1


def test_validation_by_site(engines):
    memory, placed = (federation(mixed(), "horizontal") for _ in range(2))
    options = TrainingOptions(max_depth=2)
    found = engines.place(placed, "parquet").validate(options, by_site=True)
    assert str(found) == str(memory.validate(options, by_site=True))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("options", [TrainingOptions(), BOOSTED], ids=["tree", "boost"])
def test_evaluation(engines, engine, options):
    table = with_dates_and_fractions(mixed())
    (sites := federation(table, "horizontal")).train(options)
    tally_rows([tally := Tally(3)], sites.piece("p1").forest, table)
    expected = Evaluation.of(table.label.values, Sums.of([tally]))
    assert str(evaluate(engines.place(sites, engine))) == str(expected)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_vertical_party_fetches_bins(engines, engine, as_if_large):
    table = with_dates_and_fractions(mixed())
    sites = engines.place(federation(table, "vertical"), engine, "parquet", engine)
    assert_as_plain(sites, table, TrainingOptions(max_bins=8, max_depth=3))
    tally_rows([tally := Tally(3)], plain.train(table, sites.job.training), table)
    assert str(evaluate(sites)) == str(Evaluation.of(table.label.values, Sums.of([tally])))

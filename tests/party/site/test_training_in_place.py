"""Work on tables in place gives what the plain trainer gives on the pooled table."""

import pytest

from ppdt_core.exports.render import as_json
from ppdt_core.learning import plain
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.metrics.evaluation import Evaluation, Validation
from ppdt_core.metrics.folds import cross_validate, fold_keys, tally_rows
from ppdt_core.metrics.tally import Sums, new_tallies
from ppdt_party.inference import own_figures
from tests.support.engines import ENGINES, POSTGRES, with_dates_and_fractions
from tests.support.evaluating import evaluate
from tests.support.federation import Federation, by_rows, federation, mixed
from tests.support.plain_model import plain_model
from tests.support.reference import assert_same_tree, needs_reference, weka_tree
from tests.support.tables import RULE_TABLES, random_case, reference_table, table_from

BOOSTED = TrainingOptions(boost=3, max_depth=2)
slow = pytest.mark.slow


def assert_as_plain(sites, table, options):
    assert_same_tree(as_json(sites.train(options)), as_json(plain.train(table, options)))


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


@pytest.mark.parametrize("engine", ["parquet", POSTGRES])
@pytest.mark.parametrize("partition", ["horizontal", "vertical"])
def test_a_floor_gives_the_bins_that_it_gives_in_memory(engines, engine, partition, as_if_large):
    table = with_dates_and_fractions(mixed(240))
    options = TrainingOptions(max_bins=8, max_depth=2, min_branch=5)
    sites = federation(table, partition)
    expected = plain_model(sites, options)
    assert_same_tree(as_json(engines.place(sites, engine).train(options)), as_json(expected))


@pytest.mark.parametrize("engine", ["parquet", POSTGRES])
def test_common_numbers_are_found_among_too_many_to_list(engines, engine, as_if_large):
    cells = [*range(60), *[7] * 4, *[30] * 3, *[99] * 5]
    table = table_from(["x", "class"], [(cell, "a") for cell in cells], ["x"])
    dataset = engines.place(Federation([table, table]), engine).sites["p1"].tables.training()
    assert dataset.distinct_numbers("x", 10, 5).tolist() == [7, 99]


@slow
@needs_reference
@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", ["labor", "vote"])
def test_wekas_tree(engines, engine, name):
    sites = engines.place(Federation(by_rows(reference_table(name), 3)), engine)
    found = sites.train(TrainingOptions(pruning="raise"))
    assert_same_tree(as_json(found), weka_tree(name, "raised"))


@pytest.mark.slow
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
    memory.validate(options, folds=2)
    shown = [own_figures.latest(each.sites["p1"], None) for each in (memory, placed)]
    assert len({text.split("same rows and folds:")[1].splitlines()[0] for text in shown}) == 1
    alone = [
        each.sites["p1"].tables.training().cross_validate(options, 2, fold_keys(1), 1, lambda: None)
        for each in (memory, placed)
    ]
    assert len({str(Evaluation.of(table.label.values, Sums.of(each[-1:]))) for each in alone}) == 1


@pytest.mark.slow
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
    tally_rows(tallies := new_tallies(3, options.boost)[-1:], sites.piece("p1").forest, table)
    expected = Evaluation.of(table.label.values, Sums.of(tallies))
    assert str(evaluate(engines.place(sites, engine))) == str(expected)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_vertical_party_fetches_bins(engines, engine, as_if_large):
    table = with_dates_and_fractions(mixed())
    sites = engines.place(federation(table, "vertical"), engine, "parquet", engine)
    assert_as_plain(sites, table, TrainingOptions(max_bins=8, max_depth=3))
    tally_rows(tallies := new_tallies(3, None), plain.train(table, sites.job.training), table)
    assert str(evaluate(sites)) == str(Evaluation.of(table.label.values, Sums.of(tallies)))

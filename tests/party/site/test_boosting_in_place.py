"""Boosting on a table in place gives the very model that it gives in memory."""

import hashlib
from dataclasses import replace

import numpy as np
import pytest

from ppdt_core.errors import DataError
from ppdt_core.learning.boosting import plain
from ppdt_core.learning.boosting.arithmetic import DRAW_BITS, ONE
from ppdt_core.learning.boosting.bins import spread_feature
from ppdt_core.learning.boosting.candidates import TwoWay
from ppdt_core.learning.boosting.setup import arithmetic_for
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.learning.sampling import sampling_keys
from ppdt_core.limits import MAX_POOLED_ROWS
from ppdt_core.metrics.evaluation import Evaluation
from ppdt_core.metrics.folds import fold_keys
from ppdt_core.metrics.tally import Sums, new_tallies
from ppdt_core.model.schema import Schema
from ppdt_core.tables.reading import TableSettings
from ppdt_core.tables.reading.labels import as_one_class
from ppdt_core.tables.table import ANY_NUMBER, NumericColumn
from ppdt_party.site.bins import own_bins
from ppdt_party.site.dataset import Heading
from ppdt_party.site.files import open_table
from ppdt_party.site.in_memory import LoadedTable
from ppdt_party.site.in_place import table as in_place
from tests.support.boosted_models import hostile_model
from tests.support.engines import ENGINES, POSTGRES, SPARK, with_dates_and_fractions
from tests.support.evaluating import evaluate
from tests.support.federation import federation, mixed, with_ids
from tests.support.tables import table_from

KEYS = sampling_keys(1)
slow = pytest.mark.slow


def weighted(table):
    """A tenth of the rows weigh nothing."""
    weights = np.random.default_rng(1).uniform(-30, 300, table.rows).clip(min=0)
    return replace(table, weights=NumericColumn("exposure", weights))


def with_outcome(table):
    codes = table.label.codes
    numbers = np.random.default_rng(2).normal(40 * codes - 50, 9) + np.where(codes < 0, np.nan, 0)
    outcome = NumericColumn("cost", numbers)
    return replace(table, label=as_one_class(outcome), outcome=outcome)


def boosting(**options):
    return TrainingOptions(**{"boost": 3, "max_depth": 2, "max_bins": 8} | options)


TWO, THREE = (with_dates_and_fractions(mixed(classes=classes)) for classes in (2, 3))
CASES = {
    "logistic": (TWO, boosting(subsample=0.7, class_weight="balanced")),
    "softmax": (weighted(THREE), boosting(class_weight="balanced", min_leaf=4)),
    "regression": (weighted(with_outcome(THREE)), boosting(objective="regression")),
}


def placed(engines, engine, table):
    return open_table(TableSettings(**engines.store(engine, table)))


def schema_of(table, options):
    features = tuple(spread_feature(column, options.max_bins) for column in table.features)
    return Schema(features, table.label.name, () if options.is_regression else table.label.values)


def values_of(model):
    """Each node's test, each leaf's value, and the baselines."""
    tests = {"column", "threshold", "category", "missing"}
    return model.baselines, [
        [node.model_dump(include=tests) if node.branches else node.value for node in tree]
        for tree in model.trees
    ]


@pytest.mark.parametrize(
    ("engine", "case"),
    [
        ("parquet", "regression"),
        pytest.param("parquet", "logistic", marks=slow),
        pytest.param("postgres", "softmax", marks=POSTGRES.marks),
        pytest.param("spark", "regression", marks=SPARK.marks),
    ],
)
def test_a_horizontal_run_gives_the_plain_model_and_its_figures(engines, engine, case, as_if_large):
    table, options = CASES[case]
    sites = federation(table, "horizontal", seed=1)
    in_memory = sites.sites["p1"]
    found = engines.place(sites, engine).train(options)
    assert values_of(found) == values_of(plain.boost(table, options, 1))
    assert len(list(found.tests())) > 6

    figures = evaluate(sites)
    # Held-out tables are read without their weights.
    sites.tables["p1"] = replace(sites.tables["p1"], weights=None)
    sites.sites["p1"] = in_memory
    assert str(figures) == str(evaluate(sites))


@slow
@pytest.mark.parametrize(
    ("engine", "case"),
    [("parquet", "regression"), pytest.param("postgres", "logistic", marks=POSTGRES.marks)],
)
def test_under_a_floor_the_model_is_that_of_the_tables_in_memory(
    engines, engine, case, as_if_large
):
    table, options = CASES[case]
    options = options.model_copy(update={"min_branch": 5, "subsample": 0.8})
    found = engines.place(federation(table, "horizontal", seed=1), engine).train(options)
    assert values_of(found) == values_of(federation(table, "horizontal", seed=1).train(options))
    assert len(list(found.tests())) > 3


@slow
@pytest.mark.parametrize(
    ("engine", "case"),
    [("parquet", "softmax"), pytest.param("postgres", "regression", marks=POSTGRES.marks)],
)
def test_a_vertical_run_gives_the_plain_model(engines, engine, case, as_if_large):
    table, options = CASES[case]
    options = options.model_copy(update={"boost": 1})
    found = engines.place(federation(table, "vertical", 2), engine, engine).train(options)
    assert values_of(found) == values_of(plain.boost(table, options))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("classes", [0, 2, 5])
def test_sums_are_exact_at_any_score_and_at_a_billion_rows_widths(engines, engine, classes):
    """Made-up leaves take the scores past both ends of every table, and to either side of 0."""
    rng, options = np.random.default_rng(classes), boosting(max_bins=64, min_leaf=3)
    rows = [(n % 64, f"k{rng.integers(classes or 3)}") for n in range(128)]
    table = weighted(table_from(["x", "class"], rows, ["x"]))
    if not classes:
        table = with_outcome(table)
        options = options.model_copy(
            update={"objective": boosting(objective="regression").objective}
        )
    arithmetic = arithmetic_for(options, MAX_POOLED_ROWS, classes, weight_exponent=10)
    # Each test parts one more value of x from the rest.
    tests = [each for cut in range(1, 16) for each in (None, TwoWay(0, 0, cut * 4, False))][1:]
    tests += [None, None]
    reach = 3 * arithmetic.outcome_range if arithmetic.is_regression else 14 * ONE
    values = rng.integers(-reach, reach, (arithmetic.scores, len(tests)))
    values[0, [1, 3, 5, 7]] = [0, -1, -342, 342]

    def sums(dataset):
        own = dataset.scored_rows(schema_of(table, options), arithmetic, 8, KEYS, None, by_id=False)
        own.start(np.zeros(arithmetic.scores, np.int64))
        own.add([tests] * arithmetic.scores, values)
        # A resumed run asks for its leaves' totals without any histogram.
        roots = own.roots(0)
        leaves = [leaf for root in roots for leaf in own.divide(root, TwoWay(0, 0, 30, True))]
        found = own.totals([*roots, *leaves]), own.histograms(leaves), own.target_totals()
        return [each.tolist() for each in found]

    assert sums(placed(engines, engine, table)) == sums(LoadedTable(table))


def test_a_level_of_all_a_rounds_trees_takes_one_query(engines, monkeypatch):
    options, queries = boosting(boost=2, max_depth=3), []
    own, schema = placed(engines, "parquet", THREE), schema_of(THREE, options)
    arithmetic = arithmetic_for(options, THREE.rows, 3, None)
    rows, batches = own.scored_rows(schema, arithmetic, 0, KEYS, None, by_id=False), own.db.batches
    monkeypatch.setattr(own.db, "batches", lambda query: queries.append(query) or batches(query))
    assert plain.boost_rows(schema, rows, arithmetic, options, 0) == plain.boost(THREE, options)
    assert len(queries) == 1 + 2 * 3  # The first is for the baselines.


@pytest.mark.parametrize("engine", ["parquet", POSTGRES])
def test_cuts_that_a_heavy_value_leaves_over_are_spread(engines, engine, as_if_large):
    rng = np.random.default_rng(3)
    spread = np.where(rng.random(400) < 0.7, 0, rng.normal(size=400))
    neighbours = np.repeat([1, np.nextafter(1, 2), np.nextafter(1, 0), 5e-324], 30)
    table = table_from(["x", "class"], [(x, "k") for x in [*spread, *neighbours]], ["x"])
    (column,), own = table.features, placed(engines, engine, table)
    options = boosting(max_bins=24)
    expected = spread_feature(column, 24).edges.tolist()
    assert len(expected) > 20
    assert own_bins(own, Heading.of(column), options).edges.tolist() == expected
    assert spread_feature(own.table(options).features[0], 24).edges.tolist() == expected


@slow
@pytest.mark.parametrize(
    ("engine", "case"),
    [("parquet", "logistic"), pytest.param("postgres", "regression", marks=POSTGRES.marks)],
)
def test_validation_alone(engines, engine, case):
    table, options = CASES[case]
    classes = schema_of(table, options).classes
    found, expected = (
        each.cross_validate(options, 2, fold_keys(1), 1, lambda: None)[-1:]
        for each in (placed(engines, engine, table), LoadedTable(table))
    )
    assert str(Evaluation.of(classes, Sums.of(found))) == str(
        Evaluation.of(classes, Sums.of(expected))
    )


def test_a_model_of_the_sampling_booster_is_still_scored(engines):
    """Each of its three scores is one class's log odds against the rest."""
    model, rng = hostile_model("it's"), np.random.default_rng(4)
    rows = zip(rng.choice(["it's", "plain", None], 60), rng.choice(model.classes, 60), strict=True)
    table, found = table_from(["it's", "class"], list(rows)), []
    for dataset in (placed(engines, "parquet", table), LoadedTable(table)):
        dataset.tally(tallies := new_tallies(3, model.rounds), model)
        found.append(Evaluation.of(model.classes, Sums.of(tallies)))
    assert found[0] == found[1]


@pytest.mark.parametrize("engine", ENGINES)
def test_an_engines_draws_are_sha256_of_the_secret_and_the_id(engines, engine, monkeypatch):
    class Sha256Dice:
        def __init__(self, keys, rows, ids):
            self.keys, self.ids = keys, ids

        def throw(self, number):
            secret = hashlib.sha256(b"".join(self.keys) + str(number).encode()).hexdigest()[:32]
            hashes = (hashlib.sha256((secret + each).encode()).hexdigest() for each in self.ids)
            return np.array([int(each[:8], 16) % 2**DRAW_BITS for each in hashes])

    monkeypatch.setattr(in_place, "MOST_REPRODUCED", 0)
    monkeypatch.setattr(plain, "Dice", Sha256Dice)
    table, options = mixed(classes=2), boosting(boost=2, max_depth=1, subsample=0.5)
    schema, arithmetic = schema_of(table, options), arithmetic_for(options, table.rows, 2, None)
    rows = placed(engines, engine, table).scored_rows(schema, arithmetic, 0, KEYS, None, by_id=True)
    assert plain.boost_rows(schema, rows, arithmetic, options, 0) == plain.boost(table, options, 1)


@pytest.mark.parametrize("engine", ENGINES)
def test_equal_rows_without_ids_get_draws_of_their_own(engines, engine):
    table = table_from(["a", "class"], [("p", "no"), ("q", "yes")] * 500)
    table = with_ids(table, [str(n) if n > 450 else "" for n in range(1000)])
    options = boosting(subsample=0.5, min_leaf=9)
    schema, arithmetic = schema_of(table, options), arithmetic_for(options, table.rows, 2, None)
    own = placed(engines, engine, table).scored_rows(schema, arithmetic, 0, KEYS, None, by_id=False)
    own.start(np.zeros(1, np.int64))
    first, again, second = (own.histograms(own.roots(n))[2, :2, 0].tolist() for n in (0, 0, 1))
    assert first == again != second
    assert [*first, *second] == pytest.approx([250] * 4, abs=60)


def claims(cost="range / 7e0", exposure="1 + range / 9e0"):
    """Its first rows, which are the reader's sample, all have one cost."""
    return f"""SELECT range % 3 AS x, CASE WHEN range < 100 THEN 0 ELSE {cost} END AS cost,
        {exposure} AS exposure FROM range(200)"""


def read_claims(engines, engine, query, **changes):
    roles = {"label": "cost", "weight": "exposure"}
    return open_table(TableSettings(**engines.made_by(engine, query) | roles | changes))


@pytest.mark.parametrize("engine", ["parquet", "csv", POSTGRES])
def test_outcomes_and_weights_that_are_too_many_to_list(engines, engine, as_if_large):
    own = read_claims(
        engines, engine, claims("CASE WHEN range = 150 THEN -99 ELSE range / 7e0 END")
    )
    assert [heading.name for heading in own.features] == ["x"]
    assert (own.outcome_bound(1), own.weight_bound(1)) == (99, 1 + 199 / 9)
    assert own.outcome_bound(5) == pytest.approx(16 * 196 / 7)
    assert own.weight_bound(5) == pytest.approx(4 * (1 + 195 / 9))
    assert own.categories("cost") == (ANY_NUMBER,)
    assert "-99 to 28.4" in own.overview(None)


@pytest.mark.parametrize(
    ("cost", "exposure", "cause"),
    [
        ("range", "CASE WHEN range = 150 THEN -1 ELSE range END", "'exposure' is negative"),
        ("range", "CASE WHEN range <> 150 THEN range END", "'exposure' is missing"),
        ("range", "0", "'exposure' is 0 in every row"),
        ("CASE WHEN range = 150 THEN 1e99 ELSE range END", "1", r"'cost' reach 1e\+99"),
    ],
)
def test_unfit_weights_and_outcomes_are_found_beyond_the_sample(
    engines, cost, exposure, cause, as_if_large
):
    with pytest.raises(DataError, match=cause):
        read_claims(engines, "parquet", claims(cost, exposure))


def test_a_line_of_totals_is_not_taken_for_an_outcome(engines):
    query = f"SELECT x::TEXT AS x, cost, exposure FROM ({claims()}) UNION ALL SELECT 'Total', 9, 9"
    with pytest.raises(DataError, match="Total"):
        read_claims(engines, "csv", query, columns={"x": "nominal"})


@pytest.mark.parametrize("engine", ENGINES)
def test_what_rounding_adds_to_the_weights_is_of_all_labelled_rows(engines, engine, as_if_large):
    table = weighted(THREE)
    units = table.weights.numbers[table.label.codes >= 0] / 4
    found = placed(engines, engine, table).weight_totals(4.0)
    assert found == pytest.approx((units.sum(), np.ceil(units).sum()), rel=1e-12)


def test_the_digest_covers_weights(engines):
    def digest(exposure, **changes):
        return read_claims(engines, "parquet", claims(exposure=exposure), **changes).digest

    assert digest("1 + range % 2") == digest("1 + range % 2") != digest("2 - range % 2")
    assert digest("1 + range % 2") != digest("1 + range % 2", values={"exposure": {"2": "3"}})

"""Vertical runs whose parties have different IDs, and may not learn which are common."""

import logging
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

from ppdt_core.disclosure import catalogue
from ppdt_core.disclosure.row import Topic
from ppdt_core.errors import ConfigError, DataError, RefusedError
from ppdt_core.exports.render import as_json
from ppdt_core.jobs.policy import Policy
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.learning import plain
from ppdt_core.learning.boosting.plain import boost
from ppdt_core.learning.options import Match, TrainingOptions, with_changes
from ppdt_core.metrics.evaluation import Evaluation
from ppdt_core.metrics.folds import known_classes
from ppdt_core.model.prediction import probabilities
from ppdt_core.tables.row_ids import row_ids
from ppdt_core.tables.table import MISSING, NominalColumn, Table
from ppdt_miner.predicting import added_up
from ppdt_miner.validation import validate_in_the_clear
from ppdt_party.inference import own_figures
from ppdt_party.matching.slots import Slots
from ppdt_party.matching.vertical_schema import OwnColumns
from ppdt_party.mpc.sharing.reveal import reveal
from ppdt_party.oversight.quotas import Quotas
from tests.support.federation import Federation, by_columns, mixed, with_ids
from tests.support.metrics import assert_figures
from tests.support.noisy import assert_same_model, noisy, weighted
from tests.support.reference import assert_same_tree
from tests.support.tables import random_case

slow = pytest.mark.slow
TREE = TrainingOptions(match="hidden", max_depth=3, max_bins=8)
BOOSTED = TrainingOptions(match="hidden", boost=2, max_depth=2)


def named(row):
    return f"customer-{row}"


def parts_of(table, parties, class_at=(-1,), seed=0):
    """Each party lacks another part of the rows, so that their numbers differ too."""
    order, tables = np.random.default_rng(seed).permutation(table.rows), []
    for party, whole in enumerate(by_columns(table, parties, class_at)):
        numbers = np.array(row_ids(whole), int)
        kept = np.flatnonzero(~np.isin(numbers, order[party :: 3 * parties][: 20 - 3 * party]))
        tables.append(with_ids(whole.at(kept), list(map(named, numbers[kept]))))
    return tables


def defined_table(tables):
    """As alignment.py has it: the common rows, then each party's others without a class."""
    ids = list(map(row_ids, tables))
    common = sorted(set.intersection(*map(set, ids)))
    listed = [(None, each) for each in common]
    listed += [(p, each) for p, own in enumerate(ids) for each in own if each not in common]

    def spread(column, party, others=True):
        rows = [
            ids[party].index(i) if p is None or (p == party and others) else -1 for p, i in listed
        ]
        if isinstance(column, NominalColumn):
            return replace(column, codes=np.append(column.codes, np.int32(MISSING))[rows])
        return replace(column, numbers=np.append(column.numbers, np.nan)[rows])

    features = tuple(spread(c, p) for p, table in enumerate(tables) for c in table.features)
    label = next(spread(t.label, p, others=False) for p, t in enumerate(tables) if t.label)
    return with_ids(
        Table(len(listed), features, label), [i if p is None else f"{p}!{i}" for p, i in listed]
    )


@pytest.mark.parametrize(
    ("parties", "class_at", "dealer"),
    [
        (2, (0,), False),
        (4, (1, 2), True),
        pytest.param(2, (1,), True, marks=slow),
        pytest.param(3, (2,), False, marks=slow),
    ],
)
def test_the_tree_is_the_plain_trainers_on_the_table_that_the_docs_define(
    parties, class_at, dealer
):
    tables = parts_of(mixed(), parties, class_at)
    found = Federation(tables, "vertical", dealer=dealer).train(TREE)
    assert_same_tree(as_json(found), as_json(plain.train(defined_table(tables), TREE)))


@slow
@pytest.mark.parametrize("seed", range(16))
def test_random_tables_and_options_open_and_hidden(seed):
    table, options = random_case(seed)
    sites = Federation(tables := parts_of(table, 2 + seed % 2), "vertical", dealer=seed % 4 < 2)
    whole = defined_table(tables)
    common = np.flatnonzero(["!" not in each for each in row_ids(whole)])
    assert_same_tree(as_json(sites.train(options)), as_json(plain.train(whole.at(common), options)))
    if options.algorithm == "c45":  # the plain trainer's ID3 would refuse that table's gaps
        found = sites.train(with_changes(options, {"match": "hidden"}), overwrite=True)
        assert_same_tree(as_json(found), as_json(plain.train(whole, options)))


@pytest.fixture
def traceable(monkeypatch):
    """Draws go by ID, as in the plain trainer. For that, p1 adds its rows' numbers as a column."""
    start, anonymous, local = Slots.__init__, Slots.anonymous, {}

    def with_numbers(self, engine, seed, ids, columns, *rest, pads):
        numbers = np.array([each.split("-")[1] for each in ids], np.uint16)
        columns = [*columns, *[numbers] * (engine.link.me == "p1")]
        start(self, engine, seed, ids, columns, *rest, pads=pads)

    def opened(self, sizes):
        found = anonymous(self, sizes and sizes | {"p1": [*sizes["p1"], 1 << 15]})
        if found:
            (local[self],) = reveal(
                self._engine, catalogue.general.ID_COUNTS, ("p1", "p2"), found["p1"].pop()
            )
        return found

    monkeypatch.setattr(Slots, "__init__", with_numbers)
    monkeypatch.setattr(Slots, "anonymous", opened)
    monkeypatch.setattr(OwnColumns, "ids", lambda own: list(map(named, local[own.hidden])))


@pytest.mark.parametrize(
    ("parties", "class_at", "dealer"), [(3, (2,), True), pytest.param(2, (0,), False, marks=slow)]
)
def test_boosting_is_the_plain_trainers_on_the_common_rows(parties, class_at, dealer):
    whole = defined_table(tables := parts_of(mixed(), parties, class_at))
    found = Federation(tables, "vertical", dealer=dealer).train(BOOSTED)
    common = np.flatnonzero(["!" not in each for each in row_ids(whole)])
    assert_same_model(found, boost(whole, BOOSTED, common_rows=common))


@pytest.mark.parametrize("class_at", [(1,), pytest.param((0, 1), marks=slow)])
def test_outcomes_and_weights_go_through_the_matching(class_at):
    table, options = weighted(noisy(0, 120, 0)), with_changes(BOOSTED, {"objective": "regression"})
    tables = parts_of(table, 2, class_at)
    common = sorted(
        int(each.split("-")[1]) for each in {*row_ids(tables[0])} & {*row_ids(tables[1])}
    )
    found = Federation(tables, "vertical").train(options)
    assert_same_model(found, boost(table, options, common_rows=np.array(common)))


@slow
@pytest.mark.parametrize("options", [TREE, BOOSTED])
@pytest.mark.parametrize("parties", [2, 4])
def test_validation_is_the_plain_trainers_on_the_same_folds(options, parties, traceable):
    tables = parts_of(mixed(), parties)
    found = Federation(tables, "vertical", seed=1).validate(options, folds=2)
    expected = validate_in_the_clear(defined_table(tables), options, 2, 1)
    assert found.confusion == expected.confusion
    assert found.log_loss == pytest.approx(expected.log_loss, abs=1e-5)


def evaluate(sites, options):
    sites.open(
        "evaluate", model="m", model_run=sites.piece("p1").run, training=options, scores=True
    )
    sites.step(Rpc.EVALUATE)
    return Evaluation.of(*added_up(sites.replies[-len(sites.names) :]))


@pytest.mark.parametrize(
    ("options", "parties", "dealer"),
    [
        (TREE, 3, True),
        (BOOSTED, 2, True),
        pytest.param(TREE, 2, False, marks=slow),
        pytest.param(BOOSTED, 4, False, marks=slow),
        pytest.param(with_changes(TREE, {"max_depth": 0}), 2, True, marks=slow),
        pytest.param(with_changes(BOOSTED, {"max_depth": 0}), 3, True, marks=slow),
    ],
)
def test_an_evaluation_is_scikit_learns_on_the_common_rows(options, parties, dealer):
    # Seeded: a few models in a hundred have two scores in one step, which the AUC takes for a tie.
    sites = Federation(by_columns(mixed(), parties), "vertical", dealer=dealer, seed=1)
    model = sites.train(options)
    sites.tables = dict(zip(sites.tables, held := parts_of(mixed(seed=1), parties), strict=True))
    found, whole = evaluate(sites, options), defined_table(held)
    expected = probabilities(model, whole)
    labelled, actual = known_classes(whole, found.classes, np.arange(whole.rows))
    assert_figures(found, actual, expected[labelled])
    assert found.headline() in own_figures.latest(sites.sites[f"p{parties}"], "m")
    kinds = {kind for got in sites.network.received.values() for _, kind, _ in got}
    assert not kinds & {"common-ids", "record-paths", "scores"}


@pytest.mark.parametrize("dealer", [True, pytest.param(False, marks=slow)])
def test_which_ids_are_common_changes_no_length_and_shows_in_no_file(dealer, caplog):
    """The tables stay as they are, and only the last party's rows change their IDs."""
    first, second, third = parts_of(mixed(), 3)
    shared = sorted(set(row_ids(first)) & set(row_ids(second)))
    only_first = sorted(set(row_ids(first)) - set(shared))

    def view(common, more=()):
        ids = [*common, *more, *(f"stranger{k}" for k in range(third.rows))][: third.rows]
        sites = Federation([first, second, with_ids(third, ids)], "vertical", dealer=dealer)
        sites.train(with_changes(TREE, {"max_depth": 0}))
        streams = defaultdict(list)
        for party, received in sites.network.received.items():
            for sender, kind, data in received:
                if kind == Topic.NODE_COUNTS:  # the finished tree's, as text
                    break
                assert kind != Topic.COMMON_IDS
                streams[sender, party].append((kind, len(data)))
        return streams, sites

    with caplog.at_level(logging.DEBUG):
        # In the second, two of the parties also have more in common with each other.
        (one, _), (other, sites) = view(shared[:50]), view(shared[-50:], only_first)
    assert one == other
    assert "customer" not in caplog.text
    for name, site in sites.sites.items():
        stored = site.models.trained_ids("m", sites.piece(name)).ids
        assert list(stored) == row_ids(sites.tables[name])
        files = [
            f for f in site.state.parent.rglob("*") if f.is_file() and b"customer" in f.read_bytes()
        ]
        assert [file.parents[1].name for file in files] == ["training-ids"]


@pytest.mark.parametrize("match", ["open", "hidden"])
def test_too_small_an_overlap_stops_before_any_id_or_row_moves(match):
    policy = Policy.allowing_everything("miner").model_copy(update={"min_overlap": 140})
    sites = Federation(parts_of(mixed(), 2), "vertical", policy=policy)
    with pytest.raises(RefusedError, match="min_overlap") as refused:
        sites.train(TrainingOptions(match=match))
    assert "table.id_format" in refused.value.fix
    kinds = {kind for got in sites.network.received.values() for _, kind, _ in got}
    assert not kinds & {"common-ids", "residues"}


def test_a_steward_can_demand_hidden_matching():
    policy = Policy.allowing_everything("miner").model_copy(update={"common_ids": Match.HIDDEN})
    sites = Federation(by_columns(mixed(), 2), "vertical", policy=policy)
    sites.train(options := with_changes(TREE, {"max_depth": 0}))
    for refused in (sites.train, sites.validate, lambda o: evaluate(sites, o)):
        with pytest.raises(RefusedError, match=r"common_ids.*Use --match hidden"):
            refused(with_changes(options, {"match": "open"}))
        assert not sites.network.received
    assert Quotas(sites.sites["p1"]).usage().runs == 1


def test_an_evaluation_gives_no_scores_to_a_miner_that_may_not_validate():
    policy = Policy.allowing_everything("miner").model_copy(update={"validators": ()})
    sites = Federation(by_columns(mixed(), 2), "vertical", policy=policy)
    sites.train(options := with_changes(BOOSTED, {"boost": 1, "max_depth": 0}))
    sites.open("evaluate", model="m", model_run=sites.piece("p1").run, training=options)
    sites.step(Rpc.EVALUATE)
    found = Evaluation.of(*added_up(sites.replies[-len(sites.names) :]))
    assert (found.rows, found.auc) == ((mixed().label.codes != MISSING).sum(), None)
    assert own_figures.latest(sites.sites["p2"], "m").endswith(str(found))


@slow
@pytest.mark.parametrize(("subsample", "charges"), [(None, 1), (0.8, 2)])
def test_a_resumed_boosting_is_charged_again_only_if_it_draws_new_samples(subsample, charges):
    sites = Federation(parts_of(mixed(), 2), "vertical")
    options = with_changes(BOOSTED, {"subsample": subsample})
    sites.open("train", model="m", training=options)
    for rpc in (Rpc.SECURE_UNION, Rpc.INTERSECTION_SIZE, Rpc.LOAD_ROWS):
        sites.step(rpc)
    sites.step(Rpc.BOOST_ROUND, rounds_left=2)
    first = sites.sites["p1"].checkpoints.load("m").rounds[0][0]
    found = sites.train(options, resume=True)
    assert [node.branches for node in found.trees[0]] == [2 * bool(test) for test in first]
    assert (found.rounds, Quotas(sites.sites["p1"]).usage().runs) == (2, charges)


def test_what_hidden_matching_cannot_do_is_named():
    with pytest.raises(ConfigError, match="match hidden needs the protocol shares"):
        with_changes(TREE, {"protocol": "commutative"})
    first, second = by_columns(mixed(), 2)
    apart = [first, with_ids(second, [f"x{k}" for k in range(second.rows)])]
    with pytest.raises(DataError, match="No ID is in every"):
        Federation(apart, "vertical").train(TREE)


def relabelled(table, change):
    return replace(table, label=replace(table.label, codes=change(table.label.codes)))


def test_class_columns_that_differ_on_one_common_record_stop_the_training():
    tables = parts_of(mixed(), 3, class_at=(0, 2))
    ids = list(map(row_ids, tables))
    common = set.intersection(*map(set, ids))

    def flipped(among):
        codes = tables[2].label.codes
        row = next(k for k, each in enumerate(ids[2]) if each in among and codes[k] != MISSING)
        change = np.where(np.arange(len(codes)) == row, codes == 0, codes).astype(codes.dtype)
        return Federation([*tables[:2], relabelled(tables[2], lambda _: change)], "vertical")

    options = with_changes(TREE, {"max_depth": 0})
    flipped(set(ids[2]) - common).train(options)
    with pytest.raises(DataError, match="of p1, p3 disagree on some record"):
        flipped(common).train(options)


@pytest.mark.parametrize("options", [TREE, BOOSTED])
def test_classes_on_unmatched_records_alone_are_named(options):
    first, second = parts_of(mixed(), 2)
    common = np.isin(row_ids(second), row_ids(first))
    second = relabelled(second, lambda codes: np.where(common, MISSING, codes))
    with pytest.raises(DataError, match="None of the common records has a class"):
        Federation([first, second], "vertical").train(options)


def test_matching_that_would_pass_the_memory_limit_is_refused_first():
    sites = Federation(parts_of(mixed(), 2), "vertical")
    sites.sites["p2"] = replace(sites.sites["p2"], memory_limit=200_000_000)
    with pytest.raises(RefusedError, match=r"p2 would need about 200.\d MB of memory for --match"):
        sites.train(TREE)

"""A job with fewer columns or fewer sites gives the plain trainer's model of what is left."""

from dataclasses import replace
from itertools import combinations, permutations
from types import SimpleNamespace

import numpy as np
import pytest

from ppdt_core.errors import AwaitingApprovalError, ConfigError, PpdtError, RefusedError
from ppdt_core.jobs.job import Declared, Job
from ppdt_core.jobs.policy import Policy
from ppdt_core.jobs.roles import roles_in
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.jobs.study import Allows, Study
from ppdt_core.learning.options import Partition, TrainingOptions, with_changes
from ppdt_core.learning.pooled_table import pooled_table
from ppdt_core.metrics.folds import train_in_the_clear
from ppdt_core.net.config import Topology
from ppdt_core.tables.table import MISSING, NumericColumn
from ppdt_miner.models import for_python
from ppdt_party.oversight.ledger_summary import summarise
from ppdt_party.oversight.near_repeats import History
from ppdt_party.oversight.signoff import SignOff
from ppdt_party.oversight.study_approval import StudyApproval
from ppdt_party.runs.readiness import job_problems
from ppdt_party.server.admission import require_all_parties
from ppdt_party.site.in_memory import LoadedTable
from tests.party.privacy.test_near_repeats import (
    LABELLED,
    TABLE,
    approve,
    charged,
    held_by,
    only,
    topics,
    without,
)
from tests.support.engines import use_settings
from tests.support.evaluating import evaluate
from tests.support.federation import Federation, by_columns, federation, mixed

STUDY = Study(purpose="To predict the class")
FLOOR = Policy.allowing_everything("miner").model_copy(update={"min_branch": 5})


def in_study(sites, study=STUDY, **more):
    sites.sites = {name: replace(site, study=study, **more) for name, site in sites.sites.items()}
    return sites


def train(sites, resume=False, **options):
    study = sites.sites["p1"].study
    return sites.train(
        TrainingOptions(**{"max_depth": 0} | options),
        overwrite=True,
        resume=resume,
        study=study.digest() if study else "",
        declared=sites.sites["p1"].declared,
    )


def assert_same_model(model, tables, partition, **options):
    options = TrainingOptions(**options)
    expected = train_in_the_clear(pooled_table(tables, partition, options), options, None)
    assert len(expected.trees[0]) > 1
    assert str(for_python(model)) == str(for_python(expected))


def keeping(table, *names):
    return replace(table, features=tuple(each for each in table.features if each.name in names))


def job_without(absent, parties="abcde"):
    return Job(
        run="0" * 32,
        purpose="train",
        partition="horizontal",
        parties=[name for name in parties if name not in absent],
        training=TrainingOptions(without_party=list(absent)),
    )


@pytest.mark.parametrize(
    ("absent", "dealer", "holders_then", "dealer_then"),
    [
        ("e", "c", "ab", "c"),
        ("a", "c", "db", "c"),
        ("c", "c", "ab", "d"),
        ("ac", "c", "db", "e"),
        ("abc", "c", "de", None),
        ("ade", "c", "cb", None),
        ("a", None, "cb", None),
    ],
)
def test_the_next_party_by_name_takes_an_empty_seat(absent, dealer, holders_then, dealer_then):
    for order in permutations("abcde"):
        roles = roles_in(job_without(absent, order), ("a", "b"), dealer)
        assert roles == (tuple(holders_then), dealer_then)


def test_no_party_ever_has_two_roles():
    for absent in (each for size in range(4) for each in combinations("abcde", size)):
        holders, dealer = roles_in(job_without(absent), ("d", "b"), "a")
        seated = [*holders, *filter(None, [dealer])]
        assert len(set(seated) - set(absent)) == min(3, 5 - len(absent))


@pytest.mark.parametrize(("absent", "boost"), [("p1", 0), ("p3", 1)])
def test_fewer_sites_and_columns_give_the_plain_model(absent, boost):
    options = {"max_depth": 2, "boost": boost}
    unused = Declared(categories={"a": ("a0", "a1", "a2", "a3")})
    sites = in_study(federation(mixed(classes=2), "horizontal", 4), declared=unused)
    model = train(sites, columns="W,x", without_party=absent, **options)
    tables = [keeping(table, "x", "w") for name, table in sites.tables.items() if name != absent]
    assert_same_model(model, tables, Partition.HORIZONTAL, **options)
    assert not sites.sites[absent].models.has("m")


@pytest.mark.parametrize(("column", "boost"), [("x", 0), ("a", 1)])
@pytest.mark.slow
def test_vertical_parties_left_with_no_column_still_match_their_rows(column, boost):
    tables = by_columns(mixed(classes=2), 3)
    tables = [without(table, range(place, place + 6)) for place, table in enumerate(tables)]
    options = {"max_depth": 2, "boost": boost, "match": "hidden", "min_branch": 2}
    model = train(Federation(tables, "vertical"), columns=column, **options)
    tables = [keeping(table, column) for table in tables]
    assert_same_model(model, tables, Partition.VERTICAL, **options)


@pytest.mark.parametrize("partition", ["horizontal", "vertical"])
@pytest.mark.parametrize("name", ["xx", "class"])
def test_a_column_that_is_no_predictor_costs_nothing(partition, name):
    sites = federation(TABLE, partition, 2)
    with pytest.raises(ConfigError, match=f"--columns names '{name}', but"):
        train(sites, columns=["x", name])
    assert [each.runs for each in charged(sites)] == [0, 0]


@pytest.mark.parametrize(
    ("partition", "options", "words"),
    [
        ("horizontal", {"columns": "x,X"}, "'x' is named twice"),
        ("horizontal", {"columns": " , "}, "at least one column"),
        ("horizontal", {"columns": "x,y"}, "'y', but the study has no such predictor"),
        ("horizontal", {"columns": "x", "boost": 1, "monotone": "w:+"}, "not among the columns"),
        ("horizontal", {"without_party": ["a", "a"]}, "'a' is named twice"),
        ("horizontal", {"without_party": ["d"]}, "'d', which the topology does not list"),
        ("horizontal", {"without_party": ["a", "b"]}, "fewer than two sites"),
        ("vertical", {"without_party": ["a"]}, "needs horizontal data"),
    ],
)
def test_the_analyst_hears_of_a_slip_before_any_party_is_asked(partition, options, words):
    topology = Topology(
        partition=partition,
        miner={"name": "miner", "certificate": "m.crt", "key": "m.key"},
        parties=[{"name": n, "certificate": "p.crt", "address": "127.0.0.1:1"} for n in "abc"],
        study=Study(purpose="To predict", columns=("x", "w")),
    )
    with pytest.raises(ConfigError, match=words):
        topology.job(training=with_changes(topology.training, options))


def test_a_site_and_a_dealer_without_a_table_are_too_few():
    sites = in_study(federation(TABLE, "horizontal", 2))
    with pytest.raises(ConfigError, match="fewer than two sites"):
        train(sites, without_party="p2")
    assert charged(sites)[0].runs == 0


@pytest.mark.slow
def test_without_a_study_moving_a_role_needs_that_jobs_approval():
    sites = federation(TABLE, "horizontal", 4)
    train(sites, without_party="p4")
    with held_by(r"p\d", "by_site"):
        train(sites, without_party="p1")
    for name in ("p2", "p3", "p4"):
        assert "Any two of p4, p2, p3 together" in approve(sites, name)
    train(sites, without_party="p1")
    with held_by(r"p\d", "by_site"):
        train(sites, without_party="p1")


def test_a_study_or_a_policy_can_keep_every_site_in():
    closed = STUDY.model_copy(update={"allows": Allows(without_party=False)})
    policy = FLOOR.model_copy(update={"by_site": False})
    for sites, rule in (
        (in_study(federation(TABLE, "horizontal", 4), closed), "study.allows.without_party"),
        (federation(TABLE, "horizontal", 4, policy=policy), "policy.by_site"),
    ):
        with pytest.raises(AwaitingApprovalError, match=rule):
            train(sites, without_party="p4")


def with_last_site(last):
    tables = [mixed(rows=60 + seed, classes=2, seed=seed) for seed in range(3)]
    return in_study(Federation([*tables, last], policy=FLOOR))


def opened(sites, **options):
    """Take a training as far as its charge."""
    sites.begin("train", model="m", study=STUDY.digest(), training=TrainingOptions(**options))


FEW_LABELLED = only(TABLE, [*LABELLED[:2], *np.flatnonzero(TABLE.label.codes == MISSING)])


@pytest.mark.parametrize("small", [only(TABLE, LABELLED[:4]), FEW_LABELLED])
def test_a_small_site_alone_holds_each_run_that_it_is_in(small):
    sites = with_last_site(small)
    opened(sites, columns="x", without_party="p4")
    sites.begin("union", column="a", study=STUDY.digest())  # That must not pass for an approval.
    paid = charged(sites)
    with held_by("p4") as refusal:
        opened(sites, columns="x")
    assert (topics(sites) - {"status"}, charged(sites)) == (set(), paid)
    assert "rows" not in str(refusal.value)
    assert "near repeat. This site has only" in approve(sites, "p4")
    opened(sites, columns="x")
    with held_by("p4"):
        opened(sites, columns="x", without_party="p2")


@pytest.mark.parametrize("storage", ["memory", "parquet"])
def test_rows_of_weight_zero_do_not_make_a_small_site_look_large(storage, engines):
    weights = NumericColumn("weight", 1.0 * (np.arange(40) < 4))
    sites = with_last_site(replace(only(TABLE, LABELLED[:40]), weights=weights))
    if storage != "memory":
        use_settings(sites, "p4", engines.store(storage, sites.tables["p4"]), study=STUDY)
    with held_by("p4"):
        opened(sites, boost=1)
    assert "only 4 of 40 rows with an outcome and a weight above 0" in approve(sites, "p4")


def test_a_site_with_as_many_rows_as_the_floor_or_one_partner_is_not_held():
    opened(with_last_site(only(TABLE, LABELLED[:5])), columns="x")
    pair = Federation([TABLE, only(TABLE, LABELLED[:4])], dealer=False, policy=FLOOR)
    with pytest.raises(PpdtError, match="floor") as refusal:
        train(pair, columns="x")
    assert not isinstance(refusal.value, AwaitingApprovalError)


def approve_study(sites, party):
    approval = StudyApproval(sites.sites[party])
    approval.approve(sites.ledgers[party], approval.code())


def test_a_studys_approval_covers_a_small_site_but_never_its_own_figures():
    sites = with_last_site(only(TABLE, LABELLED[:4]))
    allowing = Study(purpose="To compare", allows=Allows(by_site=True))
    in_study(sites, allowing)
    with held_by("p4"):
        train(sites, columns="x")
    signoff, table = SignOff(sites.sites["p4"]), sites.sites["p4"].tables.training()
    assert signoff.pending(table)
    approve_study(sites, "p4")
    assert not signoff.pending(table)
    train(sites, columns="x")
    assert "Let through as a near repeat" in summarise(sites.ledgers["p4"].entries())
    options = TrainingOptions(max_depth=0, columns="x")
    with pytest.raises(RefusedError, match="Some site has fewer than 5 rows") as refusal:
        sites.validate(options, by_site=True, study=allowing.digest())
    site = sites.sites["p4"]
    assert refusal.value.cause in [
        each.cause for each in job_problems(site, site.tables.training(), sites.job)
    ]
    sites.tables["p4"] = only(TABLE, LABELLED[10:14])
    with held_by("p4"):
        train(sites, columns="x")


@pytest.mark.slow
def test_a_site_with_few_held_out_rows_holds_an_evaluation():
    sites = federation(TABLE, "horizontal", 3, policy=FLOOR)
    train(sites)
    sites.sites["p3"].tables.holdout = lambda _: LoadedTable(only(TABLE, LABELLED[:2]))
    with held_by("p3"):
        evaluate(sites)
    assert "only 2 of 2 rows" in approve(sites, "p3")
    evaluate(sites)


@pytest.mark.slow
def test_a_run_on_fewer_sites_and_columns_resumes_only_as_it_was():
    sites = in_study(federation(mixed(classes=2), "horizontal", 4))
    options = {"max_depth": 2, "columns": "x,w", "without_party": "p1"}
    opened(sites, **options)
    sites.step(Rpc.LOAD_ROWS)
    sites.step(Rpc.COMPARE_GAIN, open_nodes=1)
    for other in ({"columns": "x"}, {"without_party": "p2"}, {"without_party": None}):
        with pytest.raises(RefusedError, match="cannot resume"):
            train(sites, resume=True, **options | other)
    sites.replies.clear()
    model = train(sites, resume=True, **options)
    assert any(reply.levels == 1 for reply in sites.replies)
    tables = [keeping(table, "x", "w") for name, table in sites.tables.items() if name != "p1"]
    assert_same_model(model, tables, Partition.HORIZONTAL, max_depth=2)
    assert [each.runs for each in charged(sites)] == [0, 1, 1, 1]


@pytest.mark.slow
def test_large_sites_of_nearly_one_size_are_no_near_repeat():
    sites = with_last_site(mixed(rows=60, classes=2, seed=9))
    for absent in (None, "p1", "p2"):
        opened(sites, columns="x", without_party=absent)
    assert [each.runs for each in charged(sites)] == [2, 2, 3, 3]


def with_cells_changed(table, **counts):
    features = []
    for column in table.features:
        if column.name in counts:
            numbers = column.numbers.copy()
            numbers[LABELLED[: counts[column.name]]] = 3.5
            features.append(replace(column, numbers=numbers))
        else:
            features.append(column)
    return replace(table, features=tuple(features))


@pytest.mark.slow
def test_nearly_equal_columns_of_one_table_are_no_near_repeat():
    twin = replace(with_cells_changed(TABLE, x=2).features[0], name="y")
    table = replace(TABLE, features=(*TABLE.features, twin))
    sites = federation(table, "horizontal", 2, policy=FLOOR)
    for columns in ("x", "y", None):
        train(sites, columns=columns)
    assert charged(sites)[0].runs == 3


@pytest.mark.slow
def test_a_change_to_a_column_that_is_left_out_cannot_hide_a_small_one():
    sites = Federation([TABLE, mixed(classes=2, seed=1)], policy=FLOOR)
    train(sites, columns="x")
    sites.tables["p1"] = with_cells_changed(TABLE, x=1, w=40)
    with held_by("p1"):
        train(sites, columns="x")


def test_a_change_to_a_column_that_is_left_out_cannot_hide_one_weight_or_one_label():
    weights, codes = np.ones(TABLE.rows), TABLE.label.codes.copy()
    weighted = replace(keeping(TABLE, "x", "w"), weights=NumericColumn("kg", weights.copy()))
    weights[LABELLED[0]], codes[LABELLED[0]] = 2, 1 - codes[LABELLED[0]]
    for partition, column, change in (
        ("horizontal", "x", {"weights": NumericColumn("kg", weights)}),
        ("vertical", "a", {"label": replace(TABLE.label, codes=codes)}),
    ):
        sites = Federation([weighted] * 2, partition, policy=FLOOR)
        options = TrainingOptions(columns=column)
        job = job_without("").model_copy(
            update={"partition": Partition(partition), "training": options}
        )
        history = History(sites.sites["p1"], job)
        history.remember_rows(LoadedTable(weighted))
        changed = with_cells_changed(weighted, w=40)
        assert history.repeat_of_rows(LoadedTable(changed)) is None
        assert "by 1 " in history.repeat_of_rows(LoadedTable(replace(changed, **change))).reason


def test_another_outcome_cannot_hide_that_two_cohorts_are_one_row_apart():
    sites = in_study(Federation([TABLE, mixed(classes=2, seed=1)], policy=FLOOR))
    opened(sites, columns="x")
    x, a, w = TABLE.features
    sites.tables["p1"] = without(replace(TABLE, features=(x, TABLE.label, w), label=a), [0])
    with held_by("p1"):
        opened(sites, columns="x")


@pytest.mark.slow
def test_in_a_study_each_vertical_steward_is_asked_once_for_a_changed_row():
    sites = in_study(Federation(by_columns(TABLE, 2), "vertical", policy=FLOOR))
    train(sites)
    sites.tables["p1"] = without(sites.tables["p1"], [0])
    for party in ("p1", "p2"):
        with held_by(party):
            train(sites)
        approve(sites, party)
    train(sites, resume=True)
    train(sites, columns="w")
    sites.validate(TrainingOptions(max_depth=0), folds=2, study=STUDY.digest())
    assert charged(sites)[1].runs == 5


@pytest.mark.parametrize(
    ("absent", "parties"), [("", "abc"), ("c", "abc"), ("x", "abcd"), ("a", "abcd"), ("d", "abbc")]
)
def test_a_daemon_refuses_a_job_that_misstates_whom_it_leaves_out(absent, parties):
    config = SimpleNamespace(name="a", parties=list("abcd"))
    require_all_parties(config, job_without("d", "abcd"))
    with pytest.raises(RefusedError, match="works with exactly these parties"):
        require_all_parties(config, job_without(absent, parties))

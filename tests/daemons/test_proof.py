"""Validation, scores and reasons over real daemons: what each needs of a policy, and leaves."""

import csv
import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import root_mean_squared_error

from ppdt_core.errors import AwaitingApprovalError, ConfigError, RefusedError
from ppdt_core.jobs.kinds import Purpose
from ppdt_core.jobs.store import Store
from ppdt_core.jobs.stored import Shape
from ppdt_core.reports.report import report
from ppdt_miner import Miner, load_model
from ppdt_miner.export import facts
from tests.support.commands import miner, party, split
from tests.support.consortium import FORMALITIES, NAMES, drop_row, shared
from tests.support.metrics import assert_figures
from tests.support.reference import REFERENCE, needs_reference

pytestmark = pytest.mark.xdist_group("proof")
slow = pytest.mark.slow
ALLOWED = {"validate": ["miner"], "explain": ["miner"], "by_site": True, "if_unknown": "missing"}
NEW_KINDS = {"figures", "score-counts", "site-figures", "held-out", "reasons"}


@pytest.fixture(scope="module")
def vertical(tmp_path_factory):
    yield from shared(tmp_path_factory, "vertical")


@pytest.fixture(scope="module")
def horizontal(tmp_path_factory):
    yield from shared(tmp_path_factory, "horizontal")


def allowing(**party2):
    return {name: ALLOWED | (party2 if name == "party2" else {}) for name in NAMES}


def refused(rule):
    if rule == "approve_jobs":
        return pytest.raises(AwaitingApprovalError, match=r"party2.* under policy\.approve_jobs")
    return pytest.raises(RefusedError, match=rf"party2 refuses under policy\.{rule}:")


@pytest.mark.parametrize("partition", [pytest.param("horizontal", marks=slow), "vertical"])
def test_one_policy_of_the_first_release_allows_nothing_new(partition, request):
    sites = request.getfixturevalue(partition)(party1=ALLOWED, party3=ALLOWED)
    sites.miner.train("m")
    found = sites.miner.evaluate("m")
    assert (found.rows, found.auc, found.calibration, found.notes) == (14, None, None, ())
    assert "party2 must list miner under policy.validate" in found.withheld
    kept = party("figures", sites.config("party3"), "m").stdout
    if partition == "vertical":  # The class owner gets what the miner got, and no more.
        assert sites.sent()["figures"] == {"party3"}
        assert not (NEW_KINDS - {"figures"}) & set(sites.sent())
        assert "Accuracy" in kept
        assert "AUC" not in kept
    else:
        assert not NEW_KINDS & set(sites.sent())
        assert "AUC" in kept

    sites.mark()
    with refused("validate"):
        sites.miner.validate()
    with refused("explain"):
        sites.miner.predict("m", ["1"], explain=True)
    if partition == "vertical":
        with refused("if_unknown"):
            sites.miner.predict("m", ["1"], if_unknown="missing")
    job = sites.job(purpose=Purpose.EVALUATE, model="m", scores=True)
    with refused("validate"), sites.opened(job):
        pass
    assert set(sites.sent()) <= FORMALITIES
    assert sites.used("runs") == [1, 1, 1]


@slow
def test_a_sessions_callers_name_their_own_classes_and_a_wrong_one_fails_alone(vertical):
    sites = vertical(**allowing())
    sites.miner.train("m", boost=2, min_child_weight=0)
    with pytest.raises(ConfigError, match="no class 'maybe'"):
        sites.miner.predict("m", ["1"], explain="maybe")
    assert sites.used("predicted_rows") == [1, 1, 1]  # for the classes' names
    with sites.miner.session("m") as session:
        asked = [session.submit(["1"], explain=each) for each in ("YES", "maybe", "no", False)]
        yes, wrong, no, plain = asked
        assert "'no', 'yes'" in wrong.exception().fix
        (towards_yes,), (towards_no,) = yes.result().effects, no.result().effects
        assert plain.result().effects is None
    assert towards_yes
    assert {(c, -effect) for c, effect, _ in towards_yes} == {(c, e) for c, e, _ in towards_no}
    assert sites.used("predicted_rows") == [4, 4, 4]


def test_reasons_and_statuses_where_a_party_lacks_the_record(vertical):
    sites = vertical(**allowing())
    sites.miner.train("m")
    drop_row(sites.table("party2"), "1")
    (ids := sites.folder / "ids.txt").write_text("1\n2\nnobody\n")
    flags = ["--model", "m", "--ids", ids, "--explain", "--if-unknown", "missing"]
    rows = csv.DictReader(miner("predict", sites.topology, *flags).stdout.splitlines())
    assert [(row["status"], row["p_no"], row["reasons"]) for row in rows] == [
        ("scored without party2", "0.6", "Outlook = sunny AND Humidity is missing or unseen"),
        ("ok", "1.0", "Outlook = sunny AND Humidity = high"),
        ("unknown to party1 and party2 and party3", "", ""),
    ]
    assert sites.sent()["reasons"] == {"miner"}
    found = sites.miner.predict("m", ["1"], explain=True)
    assert (found.statuses, found.predicted, found.reasons) == (["unknown to party2"], [None], [""])
    with pytest.raises(ConfigError, match="skip or missing"):
        sites.miner.predict("m", ["1"], if_unknown="guess")


@slow
def test_a_validation_is_one_approval_and_a_run_for_each_fold(horizontal):
    sites = horizontal(**allowing(approve_jobs=True, max_runs=4))
    with refused("max_runs"):
        sites.miner.validate()
    with refused("approve_jobs"):
        sites.miner.validate(folds=3)
    assert (sites.used("runs"), set(sites.sent()) - FORMALITIES) == ([0, 0, 0], set())
    *_, code = re.findall(r"approve \S+ (\w+)", party("plan", sites.config("party2")).stdout)
    party("approve", sites.config("party2"), code)
    with refused("approve_jobs"):
        sites.miner.validate(folds=2)
    assert sites.miner.validate(folds=3).rows == 14
    assert sites.used("runs") == [3, 3, 3]
    sent = sites.sent()
    assert sent["figures"] == {"miner", *NAMES}
    assert not {"score-counts", "site-figures"} & set(sent)
    explained = " ".join(party("ledger", sites.config("party1")).stdout.split())
    assert "pooled accuracy, log loss and each class's AUC" in explained
    assert "party1 alone" in party("figures", sites.config("party1")).stdout
    assert "party1 alone" in sites.log("party1").read_text()
    assert not [*sites.folder.glob("**/models/*"), *sites.folder.glob("*/state/checkpoints/*")]


@slow
@pytest.mark.parametrize(
    ("rule", "value"), [("by_site", False), ("min_holdout", 6), ("max_runs", 2), ("train", [])]
)
def test_one_refusal_stops_a_validation_by_site_with_nobody_charged(horizontal, rule, value):
    sites = horizontal(**allowing(**{rule: value}))
    with refused(rule):
        sites.miner.validate(by_site=True)
    assert (sites.used("runs"), set(sites.sent()) - FORMALITIES) == ([0, 0, 0], set())


@slow
def test_by_site_names_each_site(horizontal):
    sites = horizontal(**allowing())
    found = json.loads(miner("validate", sites.topology, "--by-site", "--format", "json").stdout)
    assert [(each["site"], each["rows"]) for each in found["by_site"]] == [
        ("party1", 5),
        ("party2", 5),
        ("party3", 4),
    ]
    assert sites.sent()["site-figures"] == {"miner"}
    failed = miner("validate", sites.topology, "--by-site", "--folds", 3, status=2)
    assert "the sites are the folds" in failed.stderr


@slow
@needs_reference
@pytest.mark.parametrize("partition", ["horizontal", "vertical"])
@pytest.mark.parametrize(("name", "method"), [("vote", ()), ("iris", ("--boost", 4))])
def test_the_commands_agree_with_plain_and_scikit_learn(name, method, partition, tmp_path):
    table, topology = REFERENCE / "data" / f"{name}.csv", tmp_path / "topology.yaml"
    label = (frame := pd.read_csv(table)).columns[-1]
    given = {"table": table, "label": label, "partition": partition}
    with split(tmp_path, "--seed", 3, "--parties", 2, *method, **given):
        found = json.loads(miner("validate", topology, "--format", "json").stdout)
    flags = ["--label", label, "--seed", 3, "--folds", 5, "--format", "json", *method]
    expected = json.loads(miner("plain", table, *flags).stdout)
    assert (found["rows"], found["confusion"]) == (len(frame), expected["confusion"])
    for figure in ("auc", "log_loss"):
        assert found[figure] == pytest.approx(expected[figure], abs=1e-5)

    with split(tmp_path, "--holdout", 0.4, *method, **given):
        (analyst := Miner(topology)).train("m")
        found, model = analyst.evaluate("m"), analyst.export("m")
        assert "ROC" in analyst.report("m")
    parts = [pd.read_csv(each, index_col="id") for each in tmp_path.glob("*/holdout.csv")]
    held = pd.concat(parts, axis=0 if partition == "horizontal" else 1)
    actual = np.array([model.classes.index(each) for each in held[label]])
    assert_figures(found, actual, model.predict_proba(held))


@slow
@needs_reference
def test_two_daemons_alone_boost_explain_evaluate_and_report(tmp_path):
    flags = ["--parties", 2, "--no-dealer", "--holdout", 0.3, "--boost", 3]
    given = {"table": REFERENCE / "data/vote.csv", "label": "Class", "partition": "vertical"}
    with split(tmp_path, *flags, **given) as daemons:
        (analyst := Miner(tmp_path / "topology.yaml")).train("m")
        frame = pd.concat(
            [pd.read_csv(f, index_col="id") for f in tmp_path.glob("*/data.csv")], axis=1
        )
        found, model = analyst.predict("m", frame.index, explain=True), analyst.export("m")
        assert np.abs(found.probabilities - model.predict_proba(frame)).max() < 1e-12
        assert [each.count(";") for each in found.reasons] == [
            r.count(";") for r in model.explain(frame)
        ]
        assert analyst.evaluate("m").auc > 0.9
        sheet = party(
            "plan", tmp_path / "party1/party.yaml", tmp_path / "topology.yaml", "--format", "html"
        )
        assert "party1 and party2 must not share what they see" in sheet.stdout
        assert "dealer" not in sheet.stdout.replace("no dealer", "")
        assert "There is no dealer. party1 and party2 together" in analyst.report("m")
    assert daemons.names == ["party1", "party2"]


@slow
def test_a_regressions_figures_reach_the_commands_the_report_and_the_rehearsal(tmp_path):
    rng, out = np.random.default_rng(0), tmp_path / "out"
    frame = pd.DataFrame(rng.integers(0, 9, (200, 2)), columns=["x", "y"])
    frame["cost"] = (90 * frame.x + 40 * frame.y + rng.normal(0, 50, 200)).round(2)
    frame.to_csv(table := tmp_path / "claims.csv", index=False)
    flags = ["--label", "cost", "--boost", 2, "--objective", "regression", "--monotone", "x:+"]
    layout = ["--partition", "vertical", "--parties", 2, "--holdout", 0.3, "--out", out]
    printed = miner("simulate", table, *flags, *layout).stdout
    assert "Errors on 60 held-out rows" in printed
    assert "The joint model equals the pooled one." in printed

    held = pd.concat([pd.read_csv(f, index_col="id") for f in out.glob("*/holdout.csv")], axis=1)
    expected = root_mean_squared_error(held.cost, load_model(out / "tree.json").predict(held))
    found = json.loads((out / "report.json").read_text())["holdout"]["rmse"]
    assert [found["joint"], found["pooled"]] == pytest.approx([expected] * 2, rel=1e-6)
    assert found["joint"] < found["alone"]["party2"]
    headline = f"RMSE {expected:.5g} on 60 rows"
    analyst, shape = (
        Miner(out / "topology.yaml"),
        Store(Shape, out / "models", "miner").load("rehearsal"),
    )
    assert headline in report(None, facts(analyst.topology, "m", shape, [], exported=False))
    assert headline in party("figures", out / "party2/party.yaml", "rehearsal").stdout
    validated = miner("plain", table, *flags, "--folds", 2, "--format", "json").stdout
    assert {"rmse", "mae", "r2", "by_round"} < set(json.loads(validated))


@slow
def test_the_analyst_hears_of_every_steward_who_has_not_released_a_model(vertical):
    holding_back = ALLOWED | {"release_models": True}
    sites = vertical(party1=holding_back, party3=holding_back)
    sites.miner.train("m")
    with pytest.raises(RefusedError, match=r"party1 refuses.*released m.*party3 refuses"):
        sites.miner.predict("m", ["1"])

"""Sites that measure a column in different units, with their tables as pandas writes them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import yaml

from ppdt_core.errors import DataError
from ppdt_core.jobs.job import Declared
from ppdt_core.learning.options import TrainingOptions
from ppdt_core.tables.reading import TableSettings, read_table
from ppdt_party.site.in_place import cells
from ppdt_party.site.site import Leniency
from tests.support.commands import miner, split
from tests.support.engines import use_settings
from tests.support.evaluating import evaluate
from tests.support.federation import Federation

ROOT_ONLY = TrainingOptions(max_depth=0, max_bins=4)
STUMP = TrainingOptions(max_depth=1, max_bins=4)
REGRESSION = TrainingOptions(boost=1, max_depth=1, max_bins=4, objective="regression")
slow = pytest.mark.slow


def ward(seed, rows=60):
    rng = np.random.default_rng(seed)
    fever = rng.normal(37.6, 0.9, rows).round(1)
    return pd.DataFrame(
        {
            "id": 1000 * seed + np.arange(rows),
            "years": rng.integers(20, 90, rows),
            "fever": fever,
            "creatinine": rng.lognormal(0, 0.4, rows).round(2),
            "septic": np.where(fever > 37.8, "yes", "no"),
        }
    )


def in_fahrenheit(frame):
    return frame.assign(fever=frame.fever * 1.8 + 32)


def in_micromoles(frame):
    return frame.assign(creatinine=frame.creatinine * 88.4)


def of_children(frame):
    return frame.assign(years=frame.years // 8)


def as_it_is(frame):
    return frame


@pytest.fixture
def sites_of(tmp_path):
    def stored(name, frame, label, in_place):
        frame.to_csv(path := tmp_path / f"{name}.csv", index=False)
        return {"path": str(path), "label": label, "in_place": in_place}

    def make(*changes, label="septic", in_place=False, held_out=None, local=(), **roles):
        """Each site's ward has one of the `changes`. p2's held-out rows have `held_out`."""
        frames = [change(ward(seed)) for seed, change in enumerate(changes)]
        settings = [stored(n, each, label, in_place) for n, each in enumerate(frames)]
        tables = [read_table(TableSettings(**each)) for each in settings]
        sites = Federation(tables, leniency=Leniency(), **roles)
        for name, own in zip(sites.tables, settings, strict=True):
            is_held = held_out and name == "p2"
            held = stored("held", held_out(ward(9)), label, in_place) if is_held else None
            use_settings(sites, name, own, held)
        if local:
            party, column = local
            sites.leniency = Leniency(local_values=(column,))
            sites.sites[party] = replace(sites.sites[party], leniency=sites.leniency)
        return sites

    return make


def refusal_of(work, *arguments, **fields):
    with pytest.raises(DataError, match="scale") as caught:
        work(*arguments, **fields)
    assert caught.value.shareable
    assert "table.local_values" in caught.value.fix
    assert not any(name in str(caught.value) for name in ("years", "fever", "creatinine"))
    return caught.value.cause


def columns_logged(caplog):
    return sorted(each.args[0] for each in caplog.records if "numbers of about" in each.msg)


@pytest.mark.parametrize("dealer", [True, pytest.param(False, marks=slow)])
@pytest.mark.parametrize(
    ("changes", "cause", "logged"),
    [
        ([as_it_is, as_it_is, in_fahrenheit], "p3 seems", ["fever"]),
        ([in_micromoles, as_it_is, as_it_is, as_it_is], "p1 seems", ["creatinine"]),
        ([as_it_is, in_fahrenheit], "p1 and p2 seem to measure", ["fever"] * 2),
        ([as_it_is, in_fahrenheit] * 2, "p1, p2, p3 and p4 seem", ["fever"] * 4),
        ([as_it_is, in_fahrenheit] * 2 + [as_it_is], "p2 and p4 each", ["fever"] * 2),
        ([as_it_is, in_fahrenheit, in_micromoles], "p2 and p3 each", ["creatinine", "fever"]),
        # A site that has too few values takes no side, and neither does one with both units.
        ([as_it_is, lambda f: f[:9], in_fahrenheit], "p1 and p3 each", ["fever"] * 2),
        (
            [as_it_is, lambda f: pd.concat([f[:30], in_fahrenheit(f[30:])]), in_fahrenheit],
            "p1 and p3 each",
            ["fever"] * 2,
        ),
    ],
)
def test_the_error_names_the_site_and_only_its_log_the_column(
    sites_of, changes, cause, logged, dealer, caplog
):
    assert refusal_of(sites_of(*changes, dealer=dealer).train).startswith(cause)
    assert columns_logged(caplog) == logged


@pytest.mark.parametrize(
    ("options", "fields"),
    [
        (TrainingOptions(min_branch=5), {}),
        (TrainingOptions(boost=2, min_branch=5), {}),
        (TrainingOptions(), {"declared": Declared(cuts={"fever": [37, 38]})}),
    ],
)
def test_any_training_stops(sites_of, options, fields):
    sites = sites_of(as_it_is, in_fahrenheit, as_it_is)
    assert refusal_of(sites.train, options, **fields).startswith("p2 seems")


def test_a_validation_stops(sites_of):
    sites = sites_of(as_it_is, in_fahrenheit, as_it_is)
    assert refusal_of(sites.validate, folds=2).startswith("p2 seems")


@pytest.mark.parametrize(
    "storage",
    ["in memory", *(pytest.param(each, marks=slow) for each in ("listed", "too many to list"))],
)
@pytest.mark.parametrize("label", ["septic", "creatinine"])
def test_a_column_or_an_outcome_is_compared_wherever_it_is_kept(
    sites_of, storage, label, monkeypatch, caplog
):
    if storage == "too many to list":
        monkeypatch.setattr(cells, "MOST_LISTED", 8)
    sites = sites_of(
        as_it_is, in_micromoles, as_it_is, label=label, in_place=storage != "in memory"
    )
    options = REGRESSION if label == "creatinine" else ROOT_ONLY
    assert refusal_of(sites.train, options).startswith("p2 seems")
    assert columns_logged(caplog) == ["creatinine"]


def test_a_site_that_truly_differs_lists_the_column_and_the_others_are_still_compared(sites_of):
    wards = as_it_is, as_it_is, of_children
    assert refusal_of(sites_of(*wards).train).startswith("p3 seems")
    (root,), *_ = sites_of(*wards, local=("p3", "YEARS")).train(ROOT_ONLY).trees
    assert root.weight == 180

    in_months = lambda frame: frame.assign(years=12 * frame.years)  # noqa: E731
    sites = sites_of(as_it_is, in_months, of_children, local=("p3", "years"))
    assert refusal_of(sites.train).startswith("p1 and p2 each")


@slow
def test_dates_of_different_periods_are_on_one_scale(sites_of):
    def born_from(year):
        return lambda frame: frame.assign(born=pd.date_range(str(year), periods=len(frame)))

    (root,), *_ = sites_of(born_from(1971), born_from(2020)).train(ROOT_ONLY).trees
    assert root.weight == 120


@pytest.mark.parametrize("in_place", [False, pytest.param(True, marks=slow)])
def test_a_held_out_table_is_held_against_its_own_sites_training_table(sites_of, in_place, caplog):
    sites = sites_of(as_it_is, as_it_is, as_it_is, held_out=in_fahrenheit, in_place=in_place)
    assert list(sites.train(STUMP).features()) == ["fever"]
    assert refusal_of(evaluate, sites).startswith("p2's held-out table")
    assert columns_logged(caplog) == ["fever"]


@slow
def test_a_vertical_party_compares_its_held_out_table_too(tmp_path):
    def stored(name, frame, **settings):
        frame.to_csv(path := tmp_path / f"{name}.csv", index=False)
        return {"path": str(path), **settings}

    own = stored("own", ward(0)[["id", "fever"]])
    partners = stored("partners", ward(0)[["id", "years", "septic"]], label="septic")
    tables = [read_table(TableSettings(**each)) for each in (own, partners)]
    sites = Federation(tables, "vertical", leniency=Leniency())
    use_settings(sites, "p1", own, stored("held", in_fahrenheit(ward(0))))
    sites.train(STUMP)
    assert refusal_of(evaluate, sites).startswith("p1's held-out table")


@slow
def test_a_held_out_outcome_is_compared_too(sites_of, caplog):
    sites = sites_of(as_it_is, as_it_is, as_it_is, held_out=in_micromoles, label="creatinine")
    sites.train(REGRESSION)
    assert refusal_of(evaluate, sites).startswith("p2's held-out table")
    assert columns_logged(caplog) == ["creatinine"]


@slow
def test_an_evaluation_needs_neither_an_untested_column_nor_the_training_table(sites_of, tmp_path):
    sites = sites_of(as_it_is, as_it_is, as_it_is, held_out=in_micromoles)
    sites.train(STUMP)
    with_table = evaluate(sites)
    (tmp_path / "1.csv").unlink()
    assert evaluate(sites).accuracy == with_table.accuracy > 0.8


@slow
def test_daemons_stop_at_another_unit_but_not_at_a_sorted_table_that_was_cut_up(tmp_path):
    pooled = pd.concat([of_children(ward(0)), ward(1), ward(2)])
    pooled.to_csv(tmp_path / "sorted.csv", index=False)
    folder, flags = tmp_path / "sites", ["--max-depth", 1, "--max-bins", 4]
    with split(folder, table=tmp_path / "sorted.csv", label="septic"):
        config = yaml.safe_load((folder / "party1/party.yaml").read_text())
        assert config["table"]["local_values"] == ["years"]
        miner("train", folder / "topology.yaml", "--model", "sorted", *flags)

        third = folder / "party3/data.csv"
        in_fahrenheit(pd.read_csv(third)).to_csv(third, index=False)
        said = miner("train", folder / "topology.yaml", "--model", "m", *flags, status=2).stderr
    assert "party3 seems" in said
    assert "fever" not in said
    logs = [log.parent.name for log in folder.glob("*/*.log") if "'fever'" in log.read_text()]
    assert logs == ["party3"]

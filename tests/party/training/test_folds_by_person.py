"""A person's rows share a fold in a secure run too, whichever party knows who that is."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ppdt_core.errors import ConfigError, DataError, RefusedError
from ppdt_core.jobs.policy import Policy
from ppdt_core.learning.options import Partition, TrainingOptions
from ppdt_core.learning.pooled_table import pooled_table
from ppdt_core.learning.sampling import sampling_keys
from ppdt_miner.validation import validate_in_the_clear
from ppdt_party.inference import own_figures
from ppdt_party.oversight.quotas import Quotas
from ppdt_party.runs import growing
from ppdt_party.training.vertical import held_out, person_draws
from tests.support.engines import use_settings
from tests.support.evaluating import evaluate
from tests.support.federation import Federation
from tests.support.people import read, visits

SEED = 3
STUMP = TrainingOptions(max_depth=1, max_bins=8, pruning="none")
slow = pytest.mark.slow


def vertical(folder, group_at, owners=2, **roles):
    """The last party has the class, and the first lacks a few records."""
    frame, tables = visits(), []
    columns = [*[["height"], ["pulse"]][: owners - 1], ["mass", "y"]]
    for place, own in enumerate(columns):
        group = ["patient"] if place in group_at else []
        part = frame[["record", *group, *own]][0 if place else 7 :].sample(
            frac=1, random_state=place
        )
        tables.append(read(part, folder / "part.csv", id="record", group=group or None))
    return Federation(tables, "vertical", **roles)


@pytest.mark.parametrize(
    ("group_at", "owners", "changes", "dealer"),
    [
        ((0,), 2, {"match": "hidden"}, True),
        pytest.param((1, 2), 3, {"match": "open"}, True, marks=slow),
        pytest.param((0, 1), 2, {"match": "hidden", "boost": 1}, True, marks=slow),
        pytest.param((2,), 3, {"match": "hidden"}, False, marks=slow),
    ],
)
def test_any_vertical_partys_group_gives_the_folds_of_plain(
    tmp_path, group_at, owners, changes, dealer
):
    sites = vertical(tmp_path, group_at, owners, dealer=dealer, seed=SEED)
    options = TrainingOptions(max_depth=1, max_bins=8, **changes)
    tables = list(sites.tables.values())
    by_person, by_record = (
        validate_in_the_clear(
            pooled_table(tables, Partition.VERTICAL, options, for_folds=each), options, 3, SEED
        )
        for each in (True, False)
    )
    found = sites.validate(options, folds=3)
    assert found.confusion == by_person.confusion
    assert found.log_loss == pytest.approx(by_person.log_loss, abs=1e-4)
    assert found.log_loss != pytest.approx(by_record.log_loss, abs=1e-4)
    # The class owner is compared on these same folds, even if it does not know the people.
    text = own_figures.latest(sites.sites[f"p{owners}"], None)
    assert str(found.gains[0]) in text


@pytest.mark.slow
def test_vertical_folds_keep_people_together_and_need_both_holders_keys(tmp_path, monkeypatch):
    """The party with the group has the same keys in both runs, and so cannot know the folds."""
    sites, shares = vertical(tmp_path, (0,)), {}
    sites.sites = {name: replace(site, seed=name) for name, site in sites.sites.items()}

    def spy(engine, draws, number, folds):
        shares[engine.link.me, number] = found = person_draws.is_in_fold(
            engine, draws, number, folds
        )
        return found

    def drawn(other_key):
        monkeypatch.setattr(
            growing, "fold_keys", lambda name: sampling_keys(1 if name == "p1" else other_key)
        )
        sites.validate(TrainingOptions(max_depth=0, match="open"), folds=3)
        is_in = np.array([shares["p1", n].local ^ shares["p2", n].local for n in range(3)])
        assert (is_in.sum(axis=0) == 1).all()
        return pd.Series(is_in.argmax(axis=0))

    monkeypatch.setattr(held_out, "is_in_fold", spy)
    patients = visits()[7:].sort_values("record").patient.to_numpy()
    first, second = drawn(2), drawn(3)
    assert (first.groupby(patients).nunique() == 1).all()
    assert first.value_counts().min() > 40
    assert (first != second).mean() > 0.5


def test_vertical_groups_that_differ_stop_the_run(tmp_path):
    sites = vertical(tmp_path, (0,))
    own = visits()[["record", "visit", "mass", "y"]]
    sites.tables["p2"] = read(own, tmp_path / "part.csv", id="record", group="visit")
    with pytest.raises(DataError, match="The groups of p1, p2 disagree"):
        sites.validate(STUMP, folds=2)


def two_sites(folder, frame, **settings):
    is_first = frame.patient.str[1:].astype(int) % 2 == 0
    return [read(frame[each], folder / "part.csv", **settings) for each in (is_first, ~is_first)]


@slow
def test_horizontal_sites_do_not_recognise_their_patients_without_a_seed(tmp_path):
    frame = visits(100, 12).drop(columns=["record", "visit", "pulse"])
    sites = Federation(two_sites(tmp_path, frame, id="patient"))
    # With the rows drawn one by one, both are 1.
    assert sites.validate(TrainingOptions(pruning="none"), folds=4).auc < 0.76
    alone = own_figures.latest(sites.sites["p1"], None).split("p1 alone")[1].split()
    assert float(alone[1]) < 0.88


@pytest.mark.parametrize("partition", ["horizontal", "vertical"])
def test_an_id_of_several_columns_is_refused_before_any_charge(tmp_path, partition):
    frame, ids = visits().drop(columns="record"), ("patient", "visit")
    tables = two_sites(tmp_path, frame, id=ids)
    if partition == "vertical":
        parts = frame[[*ids, "height"]], frame[[*ids, "mass", "y"]]
        tables = [read(each, tmp_path / "part.csv", id=ids) for each in parts]
    sites = Federation(tables, partition)
    with pytest.raises(ConfigError, match="table has several columns"):
        sites.open("validate")
    assert [Quotas(site).usage().runs for site in sites.sites.values()] == [0, 0, 0]
    if partition == "horizontal":
        assert sites.validate(STUMP, by_site=True).rows == len(frame)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("partition", "match", "in_place"),
    [
        ("vertical", "open", False),
        ("horizontal", None, False),
        ("horizontal", None, True),
        ("vertical", "hidden", True),
    ],
)
def test_later_visits_of_a_patient_count_as_trained_on(tmp_path, partition, match, in_place):
    frame = visits(40)
    is_training = (frame.visit < 2) & (frame.index % 40 < 20)
    policy = Policy.allowing_everything("miner").model_copy(update={"predict_training_ids": False})
    sites = Federation(
        two_sites(tmp_path, frame), partition, policy=policy, dealer=partition == "vertical"
    )

    def hold_out(is_held_out):
        for place, name in enumerate(sites.tables):
            own, roles = frame[frame.index % 2 == place], {"label": "y", "group": "patient"}
            if partition == "vertical":
                own = frame[["record", *(["mass", "y"] if place else ["patient", "height"])]]
                roles = {"label": "y"} if place else {"group": "patient"}
            settings = []
            for number, rows in enumerate((is_training, is_held_out)):
                own[rows[own.index]].to_csv(path := tmp_path / f"{name}-{number}.csv", index=False)
                settings.append({"path": path, "id": "record", "in_place": in_place, **roles})
            use_settings(sites, name, *settings)

    hold_out(frame.index.to_series() % 40 >= 20)
    sites.train(TrainingOptions(max_depth=1, max_bins=4, match=match))
    assert evaluate(sites).rows == 80
    hold_out(frame.visit >= 2)
    with pytest.raises(RefusedError, match=r"predict_training_ids.*other people"):
        evaluate(sites)

    lax = Policy.allowing_everything("miner")
    sites.sites = {n: replace(s, policy=lax) for n, s in sites.sites.items()}
    evaluate(sites)
    assert any("same people" in note for reply in sites.replies[-3:] for note in reply.notes)

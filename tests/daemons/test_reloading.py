"""A running daemon and a changed party.yaml. No test here restarts one, or waits for a change."""

import shutil
import socket

import pytest
import yaml

from ppdt_core.errors import RefusedError
from ppdt_core.net.identity import create_identity
from ppdt_miner import Miner
from ppdt_miner.parties import Parties
from tests.support.commands import edit_yaml, party, wait_until
from tests.support.consortium import NAMES, Consortium

pytestmark = pytest.mark.slow

KEPT = "keeps its earlier configuration"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Consortium(tmp_path_factory.mktemp("reloading"), "horizontal") as consortium:
        yield consortium.afresh()


@pytest.fixture
def sites(running):
    """Afterwards the same daemons have their first files again."""
    paths = [running.topology, *map(running.config, NAMES), *running.folder.glob("**/*.crt")]
    originals = {path: path.read_bytes() for path in paths}
    yield running
    for path, content in originals.items():
        path.write_bytes(content)
    assert all(running.log(name).read_text().count("is listening") == 1 for name in NAMES)


def change(sites, name="party2", **settings):
    edit_yaml(sites.config(name), lambda config: config.update(settings))


def change_policy(sites, **rules):
    edit_yaml(sites.config("party2"), lambda config: config["policy"].update(rules))


def remove_rival(config):
    config["miners"].pop()
    for listed in config["policy"].values():
        if isinstance(listed, list) and "rival" in listed:
            listed.remove("rival")


def logged(sites, text):
    return sites.log("party2").read_text().count(text)


def train_while(miner, act):
    def at_a_level(line):
        if line.startswith("Depth 1") and "%" not in line:
            act()

    return miner.train(miner.topology.miner.name, overwrite=True, progress=at_a_level)


def test_a_changed_policy_binds_the_next_request_and_is_in_the_ledger(sites):
    readings = logged(sites, "The table's digest")
    change_policy(sites, union=["rival"])
    with pytest.raises(RefusedError, match=r"party2 refuses under policy\.union"):
        sites.miner.union("Wind")
    assert sites.rival.union("Wind") == ["strong", "weak"]
    assert logged(sites, "The table's digest") == readings
    said = party("ledger", sites.config("party2")).stdout
    assert 'policy.union was ["miner", "rival"] and is ["rival"]' in said


def test_a_miner_is_removed_over_an_open_connection_and_added_again(sites):
    config = sites.config("party2").read_text()
    with Parties(sites.rival.topology, NAMES) as parties:
        assert parties.profiles()["party2"].name == "party2"
        edit_yaml(sites.config("party2"), remove_rival)
        assert "does not know the caller" in str(parties.profiles()["party2"])
    with pytest.raises(RefusedError, match="does not accept the certificate"):
        sites.rival.union("Wind")
    sites.config("party2").write_text(config)
    assert sites.rival.union("Wind") == ["strong", "weak"]


def test_a_run_outlives_harmless_changes_and_the_next_has_the_new_table(sites):
    other = sites.folder / "party2/other.csv"
    other.write_text(sites.table("party2").read_text().replace("strong", "gale"))

    def act():
        edit_yaml(sites.config("party2"), remove_rival)
        edit_yaml(sites.config("party2"), lambda config: config["table"].update(path=other.name))
        change_policy(sites, max_runs=0, max_boost=3, export=[])

    assert train_while(sites.miner, act).shape.sizes.rows == 14
    change_policy(sites, max_runs="unlimited")
    assert "gale" in sites.miner.union("Wind")


@pytest.mark.parametrize(
    "rules", [{"train": []}, {"min_branch": 3}, {"columns": ["Wind"]}, {"protocols": []}], ids=str
)
def test_a_policy_that_forbids_a_run_refuses_its_next_step(sites, rules):
    with pytest.raises(RefusedError, match=rf"party2 refuses under policy\.{next(iter(rules))}"):
        train_while(sites.miner, lambda: change_policy(sites, **rules))


def test_a_run_outlives_a_new_study_but_not_a_withdrawal_from_it(sites):
    def adopt_study():
        change(sites, study={"purpose": "Another question"})

    def adopt_and_withdraw():
        adopt_study()
        party("withdraw", sites.config("party2"), "--study")

    first = sites.config("party2").read_text()
    assert train_while(sites.miner, adopt_study).shape.sizes.rows == 14
    sites.config("party2").write_text(first)
    with pytest.raises(RefusedError, match="party2 has withdrawn from the study"):
        train_while(sites.miner, adopt_and_withdraw)


def test_a_removed_miner_loses_its_run(sites):
    with pytest.raises(RefusedError, match=r"party2 (no longer trusts|does not know the caller)"):
        train_while(sites.rival, lambda: edit_yaml(sites.config("party2"), remove_rival))


def test_a_run_stops_when_a_peer_is_trusted_by_another_key(sites, tmp_path):
    made = create_identity("party3", tmp_path)

    def replace(config):
        config["peers"][-1]["certificate"] = str(made.certificate)

    with pytest.raises(RefusedError, match="party2 no longer trusts party3"):
        train_while(sites.miner, lambda: edit_yaml(sites.config("party2"), replace))


def test_a_run_that_was_opened_early_begins_under_the_new_policy(sites):
    with sites.opened(sites.job(model="early")) as run:
        change_policy(sites, max_runs=0)
        assert "policy.max_runs" in str(run.outcomes("Agree")["party2"])


def test_a_run_that_was_opened_early_dials_its_peers_as_they_are_now_trusted(sites, tmp_path):
    right, stranger = sites.config("party2").read_text(), create_identity("party3", tmp_path)
    edit_yaml(
        sites.config("party2"),
        lambda config: config["peers"][-1].update(certificate=str(stranger.certificate)),
    )
    with sites.opened(sites.job(model="early")) as run:
        sites.config("party2").write_text(right)
        assert not any(isinstance(each, Exception) for each in run.outcomes("Agree").values())


def test_a_certificate_is_renewed_in_the_midst_of_a_run(sites):
    party("renew", sites.config("party2"))
    own = sites.config("party2").parent / "party2.crt"
    old = own.read_bytes()

    def renew_everywhere():
        for copy in sites.folder.glob("**/party2.crt"):
            shutil.copy(own.with_suffix(".renewed.crt"), copy)

    train_while(sites.miner, renew_everywhere)
    assert own.read_bytes() != old
    assert Miner(sites.topology).union("Wind") == ["strong", "weak"]


def _with(**settings):
    return lambda text: yaml.safe_dump(yaml.safe_load(text) | settings)


def _on_the_port_of_a_peer(text):
    return _with(listen=yaml.safe_load(text)["peers"][0]["address"])(text)


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (lambda text: "", "party.yaml"),
        (lambda text: None, "Cannot read"),
        (lambda text: text[: text.index("peers")], "peers"),
        (lambda text: text + "\n[", "not valid YAML"),
        (lambda text: text.replace("rival.crt", "absent.crt"), "absent.crt"),
        (lambda text: text.replace("data.csv", "absent.csv"), "absent.csv"),
        (_with(state="elsewhere"), "state"),
        (_on_the_port_of_a_peer, "Cannot listen"),
    ],
)
def test_an_invalid_file_keeps_the_old_configuration_and_is_reported_once(sites, spoil, why):
    path = sites.config("party2")
    assert party("health", path).stdout == "serving\n"
    before, text = logged(sites, KEPT), spoil(path.read_text())
    path.unlink() if text is None else path.write_text(text)
    for _ in range(2):
        assert sites.miner.union("Wind") == ["strong", "weak"]
    assert logged(sites, KEPT) == before + 1
    assert why in sites.log("party2").read_text().split(KEPT)[-1].splitlines()[0]
    said = party("health", path, status=2).stderr
    assert why in said
    assert KEPT in said


def test_a_table_that_arrives_after_the_change_is_taken(sites):
    edit_yaml(sites.config("party2"), lambda config: config["table"].update(path="late.csv"))
    assert "gale" not in sites.miner.union("Wind")
    late = sites.table("party2").read_text().replace("strong", "gale")
    (sites.folder / "party2/late.csv").write_text(late)
    assert "gale" in sites.miner.union("Wind")
    assert party("health", sites.config("party2")).stdout == "serving\n"


@pytest.mark.parametrize("key", ["holdout_table", "prediction_table"])
def test_a_change_waits_until_its_other_tables_can_be_opened(sites, key):
    change(sites, **{key: f"{key}.csv"})
    sites.miner.union("Wind")  # A job waits for the change's trial.
    assert f"{key}.csv" in party("health", sites.config("party2"), status=2).stderr
    shutil.copy(sites.table("party2"), sites.folder / f"party2/{key}.csv")
    sites.miner.union("Wind")
    assert party("health", sites.config("party2")).stdout == "serving\n"


def _listens(host, port):
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


def test_the_old_address_serves_until_its_run_has_ended(sites):
    host, port = yaml.safe_load(sites.config("party2").read_text())["listen"].split(":")
    train_while(sites.miner, lambda: change(sites, listen=f"127.0.0.2:{port}"))
    wait_until(lambda: not _listens(host, port))
    assert party("health", sites.config("party2")).stdout == "serving\n"
    # This name is the address that the daemon has, so it must let go of the port first.
    change(sites, listen=f"[::ffff:127.0.0.2]:{port}")
    wait_until(lambda: logged(sites, "taken a new configuration: listen") == 2)
    assert _listens("127.0.0.2", port)
    change(sites, listen=f"{host}:{port}")
    wait_until(lambda: _listens(host, port))

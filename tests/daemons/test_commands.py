"""The commands that need no running party."""

import json

import pytest

from ppdt_core.errors import ConfigError
from ppdt_core.net.config import PartyConfig, Topology
from ppdt_core.settings import load_settings
from tests.support.commands import WEATHER_CSV, WEATHER_TREE, miner, party, rehearse, split


def test_demo_prints_the_textbook_tree_and_gains_and_then_two_parties_boosting():
    shown = rehearse("demo").stdout
    assert WEATHER_TREE in shown
    assert "Entropy 0.940" in shown
    assert "Outlook 0.247, Humidity 0.152, Wind 0.048, Temperature 0.029" in shown
    assert "sunny: Humidity 0.971, Temperature 0.571, Wind 0.020" in shown
    assert len(shown.splitlines()) <= 70
    assert max(map(len, shown.splitlines())) <= 100

    one_tree, boosted = shown.split("== 2.")
    assert "Each party learns the whole model" in one_tree
    assert "The dealer (party3) learns" in one_tree
    assert "The miner learns the model's layout" in boosted
    assert "whole model" not in boosted
    assert "dealer" not in boosted
    first, second = boosted.split("Who learned what")[0].split("What party")[1:]
    assert ("Outlook" in first, "Humidity" in first) == (True, False)
    assert ("Outlook" in second, "Humidity" in second) == (False, True)
    assert boosted.endswith("predict: Play = yes\n")


@pytest.mark.slow
def test_two_parties_get_a_dealer_and_a_report(tmp_path):
    flags = ["--label", "play", "--partition", "horizontal", "--parties", 2, "--out", tmp_path]
    assert miner("simulate", WEATHER_CSV, *flags).stdout == WEATHER_TREE
    assert "No table" in party("check", tmp_path / "dealer/party.yaml").stdout
    assert json.loads((tmp_path / "tree.json").read_text())["column"] == "Outlook"
    report = json.loads((tmp_path / "report.json").read_text())
    assert min(report[key] for key in ("seconds", "bytes_sent", "rounds")) > 0


def test_a_rehearsal_replaces_only_an_earlier_rehearsal(tmp_path):
    split(tmp_path / "out", "--parties", 4)
    (tmp_path / "out/notes.txt").write_text("mine")
    split(tmp_path / "out")
    assert not (tmp_path / "out/party4").exists()
    assert (tmp_path / "out/notes.txt").read_text() == "mine"
    (tmp_path / "topology.yaml").write_text("mine")
    flags = ["--label", "Play", "--partition", "horizontal", "--out", tmp_path]
    assert "not from a rehearsal" in miner("split", WEATHER_CSV, *flags, status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["plain", "absent.csv", "--label", "x"], "absent.csv cannot be read"),
        (["plain", WEATHER_CSV, "--label", "x"], "has no class column 'x'"),
        (["plain", WEATHER_CSV, "--label", "Play", "--confidence", 2], "confidence"),
        (["train", "absent.yaml", "--model", "m"], "Cannot read absent.yaml"),
    ],
)
def test_bad_input_gets_its_cause_and_status_2(arguments, advice):
    assert advice in miner(*arguments, status=2).stderr


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("parties: [", "not valid YAML"),
        ("", "expected keys with values"),
        ("partitoin: horizontal", "partitoin: unknown key"),
        ("partition: horizontal\npartition: horizontal", "set twice"),
        ("version: 2", "upgrade ppdt"),
    ],
)
def test_a_bad_topology_names_the_place(tmp_path, text, advice):
    (tmp_path / "topology.yaml").write_text(text)
    with pytest.raises(ConfigError, match=advice):
        load_settings(Topology, tmp_path / "topology.yaml")


def test_init_makes_a_private_key_and_never_replaces_it(tmp_path):
    party("init", "--name", "north", "--dir", tmp_path)
    key = (tmp_path / "north.key").read_bytes()
    assert (tmp_path / "north.key").stat().st_mode & 0o077 == 0
    assert load_settings(PartyConfig, tmp_path / "party.yaml").name == "north"
    party("init", "--name", "north", "--dir", tmp_path, status=2)
    assert (tmp_path / "north.key").read_bytes() == key


@pytest.mark.parametrize("partition", ["horizontal", "vertical"])
def test_dates_are_ordered_and_print_as_dates(partition, tmp_path):
    rows = [f"{day}.03.2024;{'yes' if day > 17 else 'no'}" for day in range(10, 26)]
    (tmp_path / "t.csv").write_text("\n".join(["seen;class", *rows]))
    flags = ["--label", "class", "--partition", partition, "--parties", 2, "--out", tmp_path / "o"]
    shown = rehearse("simulate", tmp_path / "t.csv", *flags).stdout
    assert shown == "seen <= 2024-03-17: no (8.0)\nseen > 2024-03-17: yes (8.0)\n"

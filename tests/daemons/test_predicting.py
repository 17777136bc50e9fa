"""Prediction and evaluation over real daemons."""

import csv
import json
import re
from collections import Counter

import pandas as pd
import pytest

from ppdt_core.errors import DataError
from ppdt_miner.cli.id_file import read_ids
from ppdt_miner.client import Miner
from tests.support.commands import edit_yaml, miner, party, split
from tests.support.pages import Page

pytestmark = pytest.mark.xdist_group("predicting")
NEW = {
    "party1": "id,Outlook\nn1,sunny\nn2,foggy\nn3,\nn4,rain\n",
    "party2": "id;Humidity\nn3;high\nn2;high\nn1;normal\n",
    "party3": "id,Wind\nn1,weak\nn2,strong\nn3,weak\nn4,weak\n",
}


def trained(folder, partition, files):
    daemons = split(folder, partition=partition)
    for name in daemons.names:
        table = (folder / name / "data.csv").read_text()
        # Record 1 is held out with the wrong class, and record 2 with one that is new.
        held_out = [
            {"1": line.replace(",no", ",yes"), "2": line.replace(",no", ",maybe")}.get(
                line.split(",")[0], line
            )
            for line in table.splitlines()
        ]
        (folder / name / "test.csv").write_text("\n".join(held_out))
        (folder / name / "new.csv").write_text(files.get(name, table))
        tables = {
            "holdout_table": "test.csv",
            "prediction_table": {"path": "new.csv", "delimiter": None},
        }
        edit_yaml(folder / name / "party.yaml", lambda content, t=tables: content.update(t))
    with daemons:
        Miner(folder / "topology.yaml").train("m")
        yield folder / "topology.yaml"


@pytest.fixture(scope="module")
def vertical(tmp_path_factory):
    yield from trained(tmp_path_factory.mktemp("vertical"), "vertical", NEW)


@pytest.fixture(scope="module")
def horizontal(tmp_path_factory):
    yield from trained(tmp_path_factory.mktemp("horizontal"), "horizontal", {})


def test_missing_unseen_and_unknown_records(vertical, tmp_path):
    (tmp_path / "ids.txt").write_text("n1\nn2\nn3\nn4\nnobody\nn1\n")
    done = miner("predict", vertical, "--model", "m", "--ids", tmp_path / "ids.txt")
    header, *rows = csv.reader(done.stdout.splitlines())
    assert header == ["id", "predicted", "status", "p_no", "p_yes"]
    assert rows[0] == rows[5] == ["n1", "yes", "ok", "0.0", "1.0"]
    assert [float(row[4]) for row in rows[1:3]] == pytest.approx([4 / 14, 9 / 14])
    assert rows[3] == ["n4", "", "unknown to party2", "", ""]
    assert rows[4][2] == "unknown to party1 and party2 and party3"
    assert "Step 1: party1 took 4" in done.stderr


def test_one_row_alone_gets_the_batchs_answer(vertical):
    analyst, ids = Miner(vertical), ["n1", "n2", "n3"]
    alone = [analyst.predict("m", [each]).probabilities[0].tolist() for each in ids]
    assert alone == analyst.predict("m", ids).probabilities.tolist()


def test_new_rows_are_seen_without_a_restart(vertical):
    for name, row in zip(NEW, ("late,rain", "late;high", "late,strong"), strict=True):
        (vertical.parent / name / "new.csv").write_text(f"{NEW[name]}{row}\n")
    assert Miner(vertical).predict("m", ["late"]).predicted == ["no"]


def test_a_horizontal_record_is_predicted_by_whoever_has_it(horizontal):
    found = Miner(horizontal).predict("m", ["1", "13", "99"])
    assert found.predicted == ["no", "yes", None]
    assert found.statuses[2] == "unknown to every party"


@pytest.mark.parametrize("partition", ["vertical", "horizontal"])
def test_evaluation_gives_the_totals(partition, request):
    topology = request.getfixturevalue(partition)
    found = json.loads(miner("evaluate", topology, "--model", "m", "--format", "json").stdout)
    assert found["confusion"] == [[3, 0], [1, 9], [1, 0]]
    assert found["accuracy"] == 12 / 14
    assert (found["precision"], found["recall"]) == ({"no": 0.6, "yes": 1}, {"no": 1, "yes": 0.9})
    assert "Accuracy 0.8571 on 14 rows" in Miner(topology).report("m")


def test_an_evaluations_page_and_then_the_models_carry_its_warnings(horizontal):
    ran = miner("evaluate", horizontal, "--model", "m", "--format", "html")
    warnings = {
        line.removeprefix("Warning: ") for line in ran.stderr.splitlines() if "Warn" in line
    }

    assert warnings
    assert Page(ran.stdout).reads("Evaluation of m")
    for html in (ran.stdout, Miner(horizontal).report("m")):
        assert warnings <= set(Page(html).texts)


def test_a_report_shows_the_latest_description_of_its_rows(horizontal):
    described = Page(miner("describe", horizontal, "--format", "html").stdout)
    analyst = Miner(horizontal)
    validated = Page(analyst.report(analyst.validate(folds=2)))

    for page in (described, validated):
        assert page.reads("All", "Play = no", "Play = yes", "Rows", "14", "5", "9")


def test_describe_prints_the_pooled_and_each_sites_counts_in_every_format(horizontal):
    tables = {path.parent.name: pd.read_csv(path) for path in horizontal.parent.glob("*/data.csv")}
    pooled = pd.concat(tables.values())
    describe = ("describe", horizontal, "--columns", "Wind")

    found = json.loads(miner(*describe, "--by-site", "--format", "json").stdout)
    assert list(found["columns"]) == ["Wind", "Play"]
    groups = [(found, pooled), *((found["by_site"][name], rows) for name, rows in tables.items())]
    groups += [(found["by_class"][name], rows) for name, rows in pooled.groupby("Play")]
    for group, rows in groups:
        wind = group["columns"]["Wind"]
        assert (group["rows"], wind["missing"]) == (len(rows), 0)
        assert Counter(wind["counts"]) == Counter(rows["Wind"])

    assert "all,All,Wind,count,weak,8" in miner(*describe, "--format", "csv").stdout.splitlines()
    assert re.search(r"weak +8 \(57\.1%\)", miner(*describe).stdout)


def test_overlap_union_and_show(vertical):
    assert miner("overlap", vertical).stdout == "14\n"
    assert Miner(vertical).union("play") == ["no", "yes"]
    shown = party("show", vertical.parent / "party2/party.yaml", "m").stdout
    assert "|   Humidity = high: [party3's leaf]" in shown
    assert "[party1's node 0, branch 3]" in shown


@pytest.mark.parametrize(
    "text",
    [
        "007\n8\n",
        "\ufeffID\r\n007\r\n\r\n 8 \r\n",
        '"id"\n"007"\n"8"',
        "x;id\na;007\nb;8\n",
        "New cases\n\nid\n007\n8",
    ],
)
def test_forms_of_the_id_file(text, tmp_path):
    (tmp_path / "ids").write_text(text)
    assert read_ids(tmp_path / "ids", []) == ["007", "8"]


def test_a_word_above_the_header_is_not_dropped_in_silence(tmp_path):
    (tmp_path / "ids").write_text("7\nid\n8\n")
    with pytest.raises(DataError, match="above the header"):
        read_ids(tmp_path / "ids", [])


def test_an_id_file_with_several_columns_needs_their_names(tmp_path):
    (tmp_path / "ids").write_text("site,patient\nnorth,7\n")
    assert read_ids(tmp_path / "ids", ["site", "patient"]) == ["north|7"]
    with pytest.raises(DataError, match="--id"):
        read_ids(tmp_path / "ids", [])

"""The tutorial's commands, and the comparison that it starts with."""

import json

import pytest

from tests.support.commands import ROOT, rehearse, run_script
from tests.support.serving import free_port


@pytest.mark.slow
def test_the_tutorials_commands_run(tmp_path, monkeypatch):
    monkeypatch.setenv("PORT", str(free_port()))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    shown = run_script(ROOT / "docs/tutorial.md", tmp_path)
    assert "Accuracy on 171 held-out rows" in shown
    assert "party3 alone has an AUC of 0.9" in " ".join(shown.split())
    assert [" AND " in line for line in shown.splitlines() if ",ok," in line] == [True] * 5
    assert all((tmp_path / name).read_text() for name in ("plan.html", "scores.sql"))
    printed, reply = shown.split('{"healthy":true}')
    assert printed.endswith("['malignant' 'malignant' 'malignant']\n")
    (served,) = json.loads(reply)["predictions"]
    assert f"\n{served['id']},{served['predicted']},ok," in printed
    assert served["reasons"]
    page = (tmp_path / "report.html").read_text()
    assert all(part in page for part in ("Accuracy 0.9", "Who learned what", "max_depth"))


@pytest.mark.parametrize(
    ("flags", "verdict"),
    [
        ([], "equals the pooled one"),
        pytest.param(
            ["--max-bins", 2], "because of binning (--max-bins 2) of x", marks=pytest.mark.slow
        ),
        pytest.param(
            ["--min-branch", 30, "--match", "open"],
            "because of the floor of 30",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_holdout_compares_the_joint_tree_with_each_partys_own(tmp_path, flags, verdict):
    # The class needs both columns, and each party has one.
    cells = [(n % 10, n // 10 % 2) for n in range(200)]
    rows = [f"{x},{'pq'[a]},{'yes' if x > 2 and a else 'no'}" for x, a in cells]
    (tmp_path / "t.csv").write_text("\n".join(["x,a,class", *rows]))
    usual = ["--label", "class", "--partition", "vertical", "--parties", 2, "--holdout", 0.3]
    done = rehearse("simulate", tmp_path / "t.csv", *usual, "--out", tmp_path / "out", *flags)
    assert verdict in done.stdout
    found = json.loads((tmp_path / "out/report.json").read_text())["holdout"]
    assert (found["rows"], found["pooled"], found["joint"] == 1) == (60, 1, not flags)
    assert max(found["alone"].values()) < 0.95
    assert max(found["auc"]["alone"].values()) < found["auc"]["pooled"] == 1
    assert flags or found["auc"]["joint"] == 1

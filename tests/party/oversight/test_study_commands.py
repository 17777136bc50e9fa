"""What the steward of a study sees in `plan` and `check`, and how it withdraws."""

import pytest

from ppdt_core.errors import ConfigError
from ppdt_core.net.config import Topology
from ppdt_core.settings import load_settings
from ppdt_party.oversight.signoff import SignOff
from ppdt_party.site.site import Site
from tests.support.joining import StudyFolders, approve, patients, steward


def test_a_steward_follows_a_study_through_a_changed_table_and_a_withdrawal(tmp_path, capsys):
    study = StudyFolders.of(tmp_path)
    study.invite()
    first = study.join("north")
    config = tmp_path / "north" / "party.yaml"
    assert "The study is waiting for approval" in steward("plan", config)
    approve(first)
    plan = steward("plan", config)
    assert "The study is approved.\nIt has used 0 of 30 runs" in plan
    assert "To approve it" not in plan

    (tmp_path / "north" / "patients.csv").write_text(patients(500))
    steward("check", config)
    assert "because the table has changed" in capsys.readouterr().err
    with pytest.raises(ConfigError, match="not the code of the study"):
        approve(first)
    code = steward("plan", config).split()[-1]
    steward("approve", config, code)

    with pytest.raises(ConfigError, match="either a model's name, or --study"):
        steward("withdraw", config)
    steward("withdraw", config, "--study")
    assert steward("plan", config, "--format", "html").rstrip().endswith("</html>")
    assert "has withdrawn from it" in capsys.readouterr().err
    steward("approve", config, code)
    assert steward("ledger", config).count("The steward approved the study") == 3


def test_a_filed_job_does_not_bury_the_code_of_a_study_that_awaits_approval(tmp_path):
    study = StudyFolders.of(tmp_path)
    study.invite()
    code = study.join("north").split()[-1]
    site, job = Site.of(study.config("north")), load_settings(Topology, study.topology_file).job
    SignOff(site).file(job(model="risk"), "miner", site.tables.training())

    plan = steward("plan", study.config_file("north"))
    assert (plan.count("To approve it"), plan.split()[-1]) == (1, code)
    steward("approve", study.config_file("north"), code)
    assert "“risk”" in steward("plan", study.config_file("north"))

"""Whoever adds a kind of job or a step is told here what is still missing."""

import pytest

from ppdt_core.errors import ConfigError
from ppdt_core.jobs.job import Job
from ppdt_core.jobs.kinds import KINDS, Purpose
from ppdt_core.jobs.policy import MINER_RULES, Policy
from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.settings import validated
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_party.runs.scripts import SCRIPTS
from ppdt_party.server.service import PartyService


def test_every_kind_has_a_declaration_and_a_script():
    assert set(KINDS) == set(SCRIPTS) == set(Purpose)


def test_the_policy_has_every_rule_that_a_kind_names_and_lists_nobody_by_default():
    assert {Policy().miners(rule) for rule in MINER_RULES} == {()}


def test_the_steps_are_those_of_the_proto_and_each_has_a_handler():
    methods = wire.DESCRIPTOR.services_by_name["Party"].methods
    assert set(Rpc) == {each.name for each in methods if each.input_type.name == "Step"}
    assert set(Rpc) <= set(vars(PartyService))


@pytest.mark.parametrize(
    ("purpose", "fields", "message"),
    [
        ("train", {"explain": True}, "explain is only for predict"),
        ("predict", {"scores": True}, "scores is only for evaluate"),
        ("validate", {"model": "m"}, "model cannot be set for validate"),
        ("validate", {"resume": True}, "resume cannot be set for validate"),
    ],
)
def test_a_job_cannot_have_the_fields_of_another_kind(purpose, fields, message):
    job = {"run": "0" * 32, "purpose": purpose, "partition": "vertical", "parties": ("a", "b")}
    with pytest.raises(ConfigError, match=message):
        validated(Job, job | fields, "The job")

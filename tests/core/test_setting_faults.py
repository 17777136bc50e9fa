"""What a user is told of a faulty setting in party.yaml or topology.yaml."""

import re
from copy import deepcopy

import pytest
import yaml

from ppdt_core.errors import ConfigError
from ppdt_core.net.config import PartyConfig, Topology
from ppdt_core.settings import load_settings

PEER = {"name": "b", "address": "127.0.0.1:7002", "certificate": "b.crt"}
OWN = {"name": "a", "key": "a.key", "certificate": "a.crt"}
SOUND = {
    PartyConfig: OWN
    | {
        "listen": "127.0.0.1:7001",
        "table": {"path": "t.csv"},
        "peers": [PEER],
        "miners": [{"name": "m", "certificate": "m.crt"}],
        "policy": {},
    },
    Topology: {
        "partition": "horizontal",
        "miner": OWN,
        "parties": [PEER, PEER | {"name": "c"}],
        "training": {},
        "declared": {},
    },
}


@pytest.fixture
def told(tmp_path):
    def load(kind, setting, value):
        """The complaint about a sound file with this one change, or None."""
        section = content = deepcopy(SOUND[kind])
        *sections, key = setting.split(".")
        for name in sections:
            section = section[name]
        section[key] = value
        (path := tmp_path / "file.yaml").write_text(yaml.safe_dump(content))
        try:
            load_settings(kind, path)
        except ConfigError as error:
            return error.cause.removeprefix(f"{path}: ").removesuffix(".")
        return None

    return load


@pytest.mark.parametrize(
    ("setting", "value", "complaint"),
    [
        ("policy.columns", "ALL", ": expected a list such as [a, b], or 'all'"),
        ("policy.columns", ["a", ["b"]], ".1: expected one word or text"),
        ("policy.max_runs", "many", ": expected a whole number, or 'unlimited'"),
        ("policy.max_runs", -1, ": expected a number greater than or equal to 0, or 'unlimited'"),
        ("policy.validate", "m", ": expected a list such as [a, b]"),
        ("policy.if_unknown", "Skip", ": expected 'skip' or 'missing'"),
        (
            "table.columns",
            {"kg [x]": 1},
            ".kg [x]: expected 'nominal', 'numeric', 'date' or 'ignore'",
        ),
        ("holders", ["a"], ": the list is too short"),
        ("memory_limit", "lots", ": expected a size such as 4GB"),
        (
            "peers",
            [PEER | {"address": "b"}],
            ".0.address: expected host:port, such as 127.0.0.1:7001",
        ),
    ],
)
def test_a_faulty_setting_is_told_what_it_may_be(told, setting, value, complaint):
    assert told(PartyConfig, setting, value) == setting + complaint


def settings_of(kind, sound):
    for name, field in kind.model_fields.items():
        yield field.alias or name
        if isinstance(sound.get(name), dict):
            section = type(getattr(kind.model_validate(sound), name))
            yield from (f"{name}.{each.alias or key}" for key, each in section.model_fields.items())


@pytest.mark.parametrize("kind", SOUND)
def test_no_setting_shows_pydantics_own_text(told, kind):
    internals = re.compile(r"Input |[Tt]uple|[Ll]iteral|constrained|function-|<class|\[key|valid ")
    complaints = [
        complaint
        for setting in settings_of(kind, SOUND[kind])
        for value in ("WRONG", [["x"]], {"x": {"y": []}})
        if (complaint := told(kind, setting, value))
    ]
    assert len(complaints) > 80
    assert [each for each in complaints if internals.search(each)] == []

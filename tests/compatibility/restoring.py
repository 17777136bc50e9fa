"""Putting a release's stored files back to work, although their private keys were not kept."""

import json
import re
import shlex
import shutil

import yaml

from tests.support.commands import WEATHER_CSV, edit_yaml


def copy_for_a_steward(console, stored, folder, name):
    """A copy in which only this party has a new key, for commands that need no daemon.

    The party still trusts the others' old certificates, which the codes of its jobs depend on.
    """
    shutil.copytree(stored, folder, dirs_exist_ok=True)
    _replace_key(console, folder, name)
    state_former_defaults(folder)
    return folder


def copy_for_daemons(console, stored, folder):
    """A copy in which every party and the miner have new keys, and the parties free ports."""
    shutil.copytree(stored, folder, dirs_exist_ok=True)
    old = _addresses(folder)
    # A rehearsal finds free ports, and keeps other rehearsals from taking them.
    flags = f"--label Play --partition horizontal --parties {len(old)} --no-dealer --out ports"
    console.run(folder, f"ppdt-miner split {shlex.quote(str(WEATHER_CSV))} {flags}")
    moved = dict(zip(old.values(), _addresses(folder / "ports").values(), strict=True))
    shutil.rmtree(folder / "ports")
    for path in folder.rglob("*.yaml"):
        path.write_text(re.sub(r"127\.0\.0\.1:\d+", lambda at: moved[at[0]], path.read_text()))
    for name in (*old, "miner"):
        _replace_key(console, folder, name)
    state_former_defaults(folder)
    return folder


def state_former_defaults(folder):
    """Add the lines that the changelog gives, where a release's files relied on these defaults."""

    def match_openly(topology):
        if topology["partition"] == "vertical":
            topology.setdefault("training", {}).setdefault("match", "open")

    def allow_as_before(config):
        config["policy"] = {"common_ids": "open", "min_holdout": 1} | config["policy"]

    edit_yaml(folder / "topology.yaml", match_openly)
    for path in folder.glob("*/party.yaml"):
        edit_yaml(path, allow_as_before)


def usage(folder, name):
    """What this party has been charged."""
    return json.loads((folder / name / "state/quotas/usage.json").read_text())


def _addresses(folder):
    parties = yaml.safe_load((folder / "topology.yaml").read_text())["parties"]
    return {each["name"]: each["address"] for each in parties}


def _replace_key(console, folder, name):
    (folder / name / f"{name}.crt").rename(folder / name / "retired.crt")
    console.run(folder, f"ppdt-miner init --name {name} --dir {name}")
    if name != "miner":
        with (folder / name / "party.yaml").open("a") as config:
            config.write("retired_certificates: [retired.crt]\n")

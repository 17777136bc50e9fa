"""Puts a rehearsal that has not started behind a relay, for benchmarks and tests."""

from collections.abc import Collection
from pathlib import Path

import yaml


def behind_relay(folder: Path, listening: Collection[str] = ()) -> str:
    """Only the `listening` parties keep a port. Gives the relay's address, a port so set free."""
    parties = yaml.safe_load((folder / "topology.yaml").read_text())["parties"]
    relay: str = next(each["address"] for each in parties if each["name"] not in listening)
    for path in (folder / "topology.yaml", *folder.glob("*/party.yaml")):
        config = yaml.safe_load(path.read_text()) | {"relay": relay}
        for peer in config.get("parties") or config["peers"]:
            if peer["name"] not in listening:
                del peer["address"]
        if config.get("name") not in listening:
            config.pop("listen", None)
        path.write_text(yaml.safe_dump(config))
    return relay

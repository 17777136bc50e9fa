"""Writes an example's configuration files, from the party.yaml and topology.yaml beside this file.

It changes the names, addresses, certificates and roles, and copies everything else.
"""

import argparse
from pathlib import Path

import yaml

HERE = Path(__file__).resolve().parent
# For each example, its partitioning and its parties. A third party is the dealer.
EXAMPLES = {
    "horizontal": ("horizontal", ["party1", "party2", "party3"]),
    "vertical": ("vertical", ["party1", "party2", "party3"]),
    "two-party": ("vertical", ["party1", "party2"]),
}


class OneMachine:
    """Each party has a port on this machine, and a folder beside topology.yaml."""

    table = "data.csv"
    miner_folder = "miner/"

    def address(self, name):
        return f"127.0.0.1:{7000 + int(name.removeprefix('party'))}"

    def listen(self, name):
        return self.address(name)

    def certificate(self, name, top):
        return f"{top}{name}/{name}.crt"


class Containers:
    """Each party has a container, and all share a volume of certificates."""

    table = "/data.csv"
    miner_folder = ""

    def address(self, name):
        return f"{name}:7001"

    def listen(self, name):
        return "0.0.0.0:7001"

    def certificate(self, name, top):
        return f"/certificates/{name}.crt"


def contact(name, place, top):
    """`top` is the path from the file that is being written to the example's folder."""
    certificate = place.certificate(name, top)
    return {"name": name, "address": place.address(name), "certificate": certificate}


def party(example, name, place):
    partition, names = EXAMPLES[example]
    config = yaml.safe_load((HERE / "party.yaml").read_text("utf-8"))
    config.update(
        name=name,
        key=f"{name}.key",
        certificate=f"{name}.crt",
        listen=place.listen(name),
        address=place.address(name),
        peers=[contact(other, place, "../") for other in names if other != name],
        miners=[{"name": "miner", "certificate": place.certificate("miner", "../")}],
    )
    config["table"]["path"] = place.table
    if partition == "vertical" and name != names[-1]:
        del config["table"]["label"]  # only the last party has the class
    if len(names) == 2:
        config.pop("dealer", None)
    return config


def topology(example, place):
    partition, names = EXAMPLES[example]
    config = yaml.safe_load((HERE / "topology.yaml").read_text("utf-8"))
    own = f"{place.miner_folder}miner"
    config.update(
        partition=partition,
        miner={"name": "miner", "key": f"{own}.key", "certificate": f"{own}.crt"},
        parties=[contact(name, place, "") for name in names],
    )
    return config


def behind_relay(config, relay):
    """Nobody listens, and nobody has an address."""
    for entry in (config, *config.get("peers", ()), *config.get("parties", ())):
        entry.pop("listen", None)
        entry.pop("address", None)
    return config | {"relay": relay}


def write(path, config):
    header = f"# Written by generate.py from configs/{path.name}. Running it again replaces this.\n"
    path.write_text(header + yaml.safe_dump(config, sort_keys=False), "utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("example", nargs="?", choices=EXAMPLES, help="by default, all of them")
    parser.add_argument(
        "--container",
        metavar="NAME",
        help="write only this party's or the miner's file, for Compose, in the working directory",
    )
    parser.add_argument("--relay", default="", help="with --container: the relay's host:port")
    arguments = parser.parse_args()
    example, container = arguments.example, arguments.container
    if container and not example:
        parser.error("--container needs an example")
    if container:
        if container == "miner":
            path, config = Path("topology.yaml"), topology(example, Containers())
        else:
            path, config = Path("party.yaml"), party(example, container, Containers())
        write(path, behind_relay(config, arguments.relay) if arguments.relay else config)
    else:
        for each in [example] if example else EXAMPLES:
            write(HERE / each / "topology.yaml", topology(each, OneMachine()))
            for name in EXAMPLES[each][1]:
                write(HERE / each / name / "party.yaml", party(each, name, OneMachine()))


if __name__ == "__main__":
    main()

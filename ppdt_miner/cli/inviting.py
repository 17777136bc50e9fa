"""The analyst's first steps: a key and a topology to fill in, and then the invitation."""

from importlib import resources
from pathlib import Path
from string import Template
from textwrap import indent

from ppdt_core.jobs.study import Allows
from ppdt_core.net.config import Topology
from ppdt_core.net.identity import create_identity, fingerprint_advice, load_identity
from ppdt_core.net.invitation import Invitation
from ppdt_core.settings import load_settings, yaml_text
from ppdt_core.terminal import command_line, say


def set_up_miner(name: str, folder: Path) -> None:
    made, path = create_identity(name, folder), folder / "topology.yaml"
    if not path.exists():
        path.write_text(_first_topology(name), "utf-8")
    say(f"The stewards get {made.certificate} in the invitation. Keep {made.key} here.")
    say(fingerprint_advice(made.certificate))
    say(f"Next, put the study and the stewards' certificates in {path}, and run:")
    say(f"  {command_line('ppdt-miner', 'invite', path)} > invitation.yaml")


def print_invitation(topology_file: Path) -> None:
    topology = load_settings(Topology, topology_file)
    load_identity(topology.miner)  # Stewards must not spend a round on a miner that cannot connect.
    invitation = Invitation.of(topology)
    print(invitation.text(), end="", flush=True)
    say(invitation.roles_in_words())
    if not (topology.holders or topology.dealer) and len(topology.parties) > 2:
        say("To choose other roles, or a dealer for speed, set `holders` and `dealer`.")
    # The fingerprint is not shown, since a steward must never take it from the analyst.
    say("Send the same file to every steward, who compare its fingerprint with each other.")
    if topology.relay:
        say(f"Keep the relay running: {command_line('ppdt-miner', 'relay', topology_file)}")


def _first_topology(name: str) -> str:
    template = resources.files(__package__).joinpath("topology.template.yaml").read_text("utf-8")
    allows = indent(yaml_text(Allows().model_dump(mode="json")), "    ").rstrip()
    return Template(template).substitute(name=name, allows=allows)

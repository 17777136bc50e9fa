"""An analyst and some stewards, each with a folder, who set a study up as the manual says."""

import contextlib
import io
import random
import shlex
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from ppdt_core.net.config import PartyConfig
from ppdt_core.net.trust import to_pem
from ppdt_core.settings import load_settings
from ppdt_miner.cli import commands as miner_commands
from ppdt_party.cli import commands as party_commands


def run(commands, *arguments):
    """Run a command in this process, and give what it printed. Its failure is raised."""
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed):
        commands.app(list(map(str, arguments)), standalone_mode=False)
    return printed.getvalue()


def steward(*arguments):
    return run(party_commands, *arguments)


def analyst(*arguments):
    return run(miner_commands, *arguments)


def patients(first_id, rows=120, columns=("id", "age", "ward", "smoker", "readmitted")):
    """CSV in which exactly the patients over 60 are readmitted."""
    draw, lines = random.Random(first_id), [",".join(columns)]
    for number in range(first_id, first_id + rows):
        age = draw.choice([30, 45, 70, 85])
        row = {"id": f"p{number}", "age": age, "readmitted": "yes" if age > 60 else "no"}
        row |= {"ward": draw.choice("ab"), "smoker": draw.choice(["current", "never"])}
        lines.append(",".join(str(row[column]) for column in columns))
    return "\n".join(lines) + "\n"


@dataclass
class StudyFolders:
    root: Path

    @classmethod
    def of(cls, root, names=("north", "south", "west"), **topology):
        study = cls(root)
        analyst("init", "--dir", root)
        purpose = {"purpose": "Predict readmission", "outcome": "readmitted"}
        study.edit(**{"parties": [], "study": purpose, "relay": "relay.example.org:443"} | topology)
        for name in names:
            study.add(name)
        return study

    @property
    def topology_file(self):
        return self.root / "topology.yaml"

    @property
    def topology(self):
        return yaml.safe_load(self.topology_file.read_text())

    def edit(self, **changes):
        self.topology_file.write_text(yaml.safe_dump(self.topology | changes))

    def add(self, name):
        steward("init", "--name", name, "--dir", self.root / name)
        parties = self.topology["parties"]
        self.table(name).write_text(patients(1000 * len(parties)))
        self.edit(parties=[*parties, {"name": name, "certificate": f"{name}/{name}.crt"}])

    def table(self, name):
        return self.root / name / "patients.csv"

    def config_file(self, name):
        return self.root / name / "party.yaml"

    def config(self, name):
        return load_settings(PartyConfig, self.config_file(name))

    def invite(self):
        path = self.root / "invitation.yaml"
        path.write_text(analyst("invite", self.topology_file))
        return path

    def join(self, name, *flags):
        return self.join_again(name, "--table", self.table(name), *flags)

    def join_again(self, name, *flags):
        return steward("join", self.root / "invitation.yaml", "--dir", self.root / name, *flags)

    def files(self, name):
        found = (self.root / name).rglob("*")
        return {path: path.is_file() and path.read_bytes() for path in found}


def approve(printed):
    """Run the last line that `join` printed."""
    program, *arguments = shlex.split(printed.splitlines()[-1])
    assert [program, arguments[0]] == ["ppdt-party", "approve"]
    steward(*arguments)


def certificate_for(name, key=None, *, is_authority=False, days=30, signer=None, issuer=None):
    """As PEM. It is self-signed, unless there is another `signer`."""
    key, now = key or ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject, issued_by = (x509.Name.from_rfc4514_string(f"CN={n}") for n in (name, issuer or name))
    certificate = (
        x509.CertificateBuilder(issued_by, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=9))
        .not_valid_after(now + timedelta(days=days))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
        .add_extension(x509.BasicConstraints(ca=is_authority, path_length=None), critical=True)
        .sign(signer or key, hashes.SHA256())
    )
    return to_pem([certificate]).decode()

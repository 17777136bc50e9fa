"""Certificates from an organisation's authority, renewed ones and expiring ones."""

from datetime import UTC, datetime, timedelta

import grpc
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID

from ppdt_core.errors import ConfigError
from ppdt_core.net.channels import Route
from ppdt_core.net.config import Contact, PartyConfig
from ppdt_core.net.identity import load_identity
from ppdt_core.net.trust import Trust, to_pem
from ppdt_core.settings import load_settings
from ppdt_core.wire import ppdt_pb2 as wire
from ppdt_core.wire.ppdt_pb2_grpc import PartyStub
from tests.support.commands import edit_yaml, miner, party, split

HOST = "ppdt.north.example.org"


def issue(name, key, issuer=None, *, days=365, authority=False, uses=None):
    """`issuer` is a (certificate, key)."""
    subject, now = x509.Name.from_rfc4514_string(f"CN={name}"), datetime.now(UTC)
    issuer_name, issuer_key = (issuer[0].subject, issuer[1]) if issuer else (subject, key)
    builder = (
        x509.CertificateBuilder(issuer_name, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=9))
        .not_valid_after(now + timedelta(days=days))
        .add_extension(x509.BasicConstraints(authority, None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
    )
    if uses:
        builder = builder.add_extension(x509.ExtendedKeyUsage(uses), critical=False)
    return builder.sign(issuer_key, hashes.SHA256()), key


def new_authority(name, issuer=None):
    return issue(name, ec.generate_private_key(ec.SECP256R1()), issuer, authority=True)


@pytest.mark.slow
def test_an_authoritys_rsa_certificate_works_and_its_expiry_is_reported(tmp_path):
    daemons, root = split(tmp_path), new_authority("root")
    issuing, key = new_authority("issuing", root), rsa.generate_private_key(65537, 2048)
    (tmp_path / "north.pem").write_bytes(to_pem([issuing[0], root[0]]))
    pem, pkcs8 = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    own = tmp_path / "party1/party1.crt"
    own.with_suffix(".key").write_bytes(key.private_bytes(pem, pkcs8, serialization.NoEncryption()))
    own.write_bytes(to_pem([issue(HOST, key, issuing, days=5)[0], issuing[0]]))

    def by_authority(content):
        for entry in (content, *content.get("peers", ()), *content.get("parties", ())):
            if entry.get("name") == "party1":
                entry.update(authority=str(tmp_path / "north.pem"), dns_name=HOST)
                if entry is not content:
                    del entry["certificate"]

    for path in tmp_path.glob("**/*.yaml"):
        edit_yaml(path, by_authority)
    config = tmp_path / "party1/party.yaml"
    with daemons:
        trained = miner("train", tmp_path / "topology.yaml", "--model", "m")
        assert "party1's certificate expires on" in trained.stdout
        party("health", config)
    assert "intact" in party("ledger", config, "--verify").stdout
    own.write_bytes(to_pem([issue(HOST, key, issuing, days=-1)[0]]))
    assert "expired on" in party("serve", config, status=2).stderr


def test_an_authority_speaks_only_for_the_name_it_is_listed_under(tmp_path):
    north, south = new_authority("same"), new_authority("same")
    key = ec.generate_private_key(ec.SECP256R1())
    (tmp_path / "north.pem").write_bytes(to_pem([north[0]]))
    trust = Trust.of(Contact(name="north", authority=tmp_path / "north.pem"))
    issued = [issue("north", key, north), issue("south", key, north), issue("north", key, south)]
    assert [trust.accepts(certificate) for certificate, _ in issued] == [True, False, False]
    (tmp_path / "leaf.crt").write_bytes(to_pem([issued[0][0]]))
    with pytest.raises(ConfigError, match="`authority`"):
        Trust.of(Contact(name="north", certificate=tmp_path / "leaf.crt"))


@pytest.mark.slow
@pytest.mark.parametrize("switched", [False, True])
def test_both_certificates_work_during_a_renewal(tmp_path, switched):
    daemons, own = split(tmp_path), tmp_path / "party1/party1.crt"
    party("renew", tmp_path / "party1/party.yaml")
    renewed = own.with_suffix(".renewed.crt")
    (tmp_path / "both.crt").write_bytes(own.read_bytes() + renewed.read_bytes())
    for path in tmp_path.glob("**/*.yaml"):
        path.write_text(path.read_text().replace("party1/party1.crt", "both.crt"))
    if switched:
        renewed.replace(own)
    with daemons:
        assert miner("check", tmp_path / "topology.yaml").stdout.count(": ok") == 4


def under_a_root(folder, **leaf):
    """party1 gets a certificate from an intermediate, and everyone lists only the root."""
    daemons, root = split(folder), new_authority("root")
    issuing, own = new_authority("issuing", root), folder / "party1/party1.crt"
    key = serialization.load_pem_private_key(own.with_suffix(".key").read_bytes(), None)
    own.write_bytes(to_pem([issue(HOST, key, issuing, **leaf)[0], issuing[0]]))
    (folder / "root.pem").write_bytes(to_pem([root[0]]))

    def by_authority(content):
        for entry in (content, *content.get("peers", ()), *content.get("parties", ())):
            if entry.get("name") == "party1":
                entry.update(authority=str(folder / "root.pem"), dns_name=HOST)
                if entry is not content:
                    del entry["certificate"]

    for path in folder.glob("**/*.yaml"):
        edit_yaml(path, by_authority)
    return daemons


@pytest.mark.slow
def test_a_new_intermediate_under_a_listed_root_works(tmp_path):
    with under_a_root(tmp_path):
        assert miner("check", tmp_path / "topology.yaml").stdout.count(": ok") == 4


@pytest.mark.slow
def test_a_wrong_dns_name_is_shown(tmp_path):
    daemons, wrong = under_a_root(tmp_path), "typo.example.org"
    edit_yaml(tmp_path / "party2/party.yaml", lambda c: c["peers"][0].update(dns_name=wrong))
    with daemons:
        shown = miner("check", tmp_path / "topology.yaml", status=4).stdout
        assert f"in the name of {HOST} and not of {wrong}" in shown
        config = load_settings(PartyConfig, tmp_path / "party1/party.yaml")
        route = Route.to(config.peers[0], load_identity(config))
        with route.channel() as channel, pytest.raises(grpc.RpcError) as caught:
            PartyStub(channel).Deliver(iter([wire.Envelope()]))
        assert f"trusted only for {wrong}" in caught.value.details()


@pytest.mark.parametrize(("has", "lacks"), [("SERVER_AUTH", "client"), ("CLIENT_AUTH", "server")])
def test_a_certificate_without_a_use_is_refused_at_home(tmp_path, has, lacks):
    under_a_root(tmp_path, uses=[getattr(ExtendedKeyUsageOID, has)])
    refusal = party("health", tmp_path / "party1/party.yaml", status=2).stderr
    assert f"not good for {lacks} use" in refusal


def test_only_authorities_under_the_listed_root_extend_its_trust(tmp_path):
    root, key = new_authority("root"), ec.generate_private_key(ec.SECP256R1())
    (tmp_path / "root.pem").write_bytes(to_pem([root[0]]))
    trust = Trust.of(Contact(name="north", authority=tmp_path / "root.pem"))
    good, other_root = new_authority("issuing", root), new_authority("root")
    foreign, no_authority = new_authority("issuing", other_root), issue("web", key, root)
    expired = issue("old", key, root, days=-1, authority=True)
    assert trust.accepts(issue("north", key, good)[0], good[0])
    assert not trust.accepts(issue("north", key, good)[0])
    assert not trust.accepts(issue("south", key, good)[0], good[0])
    for issuer in (foreign, no_authority, expired):
        assert not trust.accepts(issue("north", key, issuer)[0], issuer[0], good[0], other_root[0])

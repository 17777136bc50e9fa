"""An invitation as `invite` writes it, as mail delivers it, and as a dishonest miner would."""

import pytest
import yaml
from cryptography.hazmat.primitives.asymmetric import ec

from ppdt_core.errors import ConfigError
from ppdt_core.net.invitation import load_invitation
from tests.support.joining import StudyFolders, analyst, certificate_for


@pytest.fixture
def study(tmp_path):
    return StudyFolders.of(tmp_path)


@pytest.fixture(scope="module")
def sent(tmp_path_factory):
    asked = {"purpose": "Prédire la réadmission " * 8 + "à J30", "where": {"ward": ["no", "null"]}}
    declared = {"cuts": {"age": [18, 40.5]}, "classes": ["007", "yes"]}
    folder = tmp_path_factory.mktemp("study")
    return StudyFolders.of(folder, study=asked, declared=declared, training={"boost": 9}).invite()


def altered(sent, folder, change):
    content = yaml.safe_load(sent.read_text())
    change(content)
    (folder / "altered.yaml").write_text(yaml.safe_dump(content))
    return folder / "altered.yaml"


def test_init_never_replaces_a_topology(tmp_path):
    (tmp_path / "topology.yaml").write_text("mine")
    analyst("init", "--dir", tmp_path)
    assert (tmp_path / "topology.yaml").read_text() == "mine"


def test_the_first_topology_invites_nobody_until_it_has_a_purpose(tmp_path):
    analyst("init", "--dir", tmp_path)
    with pytest.raises(ConfigError, match=r"study\.purpose: expected some text"):
        analyst("invite", tmp_path / "topology.yaml")


@pytest.mark.parametrize(
    ("stated", "roles"),
    [
        ({}, (("north", "south"), None)),
        ({"dealer": "north"}, (("south", "west"), "north")),
        ({"holders": ["west", "north"]}, (("west", "north"), None)),
    ],
)
def test_there_is_a_dealer_only_if_the_topology_names_one(study, stated, roles):
    study.edit(**stated)
    invitation = load_invitation(study.invite())
    assert (invitation.holders, invitation.dealer) == roles


def test_a_key_in_a_certificates_file_stays_out_of_the_invitation(study):
    own = study.root / "miner.crt"
    own.write_text(own.read_text() + (study.root / "miner.key").read_text())
    assert "PRIVATE" not in study.invite().read_text()


def test_it_is_ascii_in_short_lines_and_keeps_the_analysts_words(sent):
    assert max(map(len, sent.read_text("ascii").splitlines())) <= 76
    invitation = load_invitation(sent)
    assert invitation.study.purpose.endswith("réadmission à J30")
    assert invitation.study.where == {"ward": ("no", "null")}
    assert invitation.declared.classes == ("007", "yes")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_fingerprint_survives_a_windows_editor(sent, tmp_path, encoding):
    (tmp_path / "saved.yaml").write_text(f"\n{sent.read_text()}\n\n", encoding, newline="\r\n")
    assert load_invitation(tmp_path / "saved.yaml") == load_invitation(sent)
    assert len({load_invitation(p).fingerprint() for p in (sent, tmp_path / "saved.yaml")}) == 1


def test_a_file_that_was_cut_short_is_refused(sent, tmp_path):
    lines = sent.read_text().splitlines(keepends=True)
    for count in range(0, len(lines), 3):
        (tmp_path / "cut.yaml").write_text("".join(lines[:count]))
        with pytest.raises(ConfigError):
            load_invitation(tmp_path / "cut.yaml")


def test_the_fingerprint_covers_all_that_it_says(sent, tmp_path):
    edits = [
        lambda it: None,
        lambda it: it["study"].update(purpose="Another"),
        lambda it: it["study"]["allows"].update(export=True),
        lambda it: it["study"]["where"].clear(),
        lambda it: it["declared"]["cuts"].clear(),
        lambda it: it["training"].update(boost=10),
        lambda it: it.update(dealer="west"),
        lambda it: it.update(holders=["north", "west"]),
        lambda it: it.update(relay="other.example.org:443"),
        lambda it: it["parties"].pop(),
        lambda it: it["parties"][1].update(address="south.example.org:7001"),
        lambda it: it["parties"][1].update(certificate=certificate_for("south")),
        lambda it: it["miner"].update(certificate=certificate_for("miner")),
    ]
    found = {load_invitation(altered(sent, tmp_path, edit)).fingerprint() for edit in edits}
    assert len(found) == len(edits)


def south(**changes):
    return lambda it: it["parties"][1].update(changes)


def bundled(it):
    it["parties"][1]["certificate"] += certificate_for("south")


def one_key_twice(it):
    key = ec.generate_private_key(ec.SECP256R1())
    it["parties"][1]["certificate"] = certificate_for("south", key)
    it["miner"]["certificate"] = certificate_for("miner", key)


HOSTILE = {
    "use up to 63 letters": south(name="../../.ssh/x"),
    "the same name": lambda it: it["miner"].update(name="North", dns_name="miner"),
    "expected a DNS name": south(dns_name="south\x1b[2J"),
    "address: expected a DNS name or an IP": south(address="a\nb:1"),
    "relay: expected a DNS name or an IP": lambda it: it.update(relay="unix:7001"),
    "more than one key": bundled,
    "the same key": one_key_twice,
    "is an authority's": south(certificate=certificate_for("south", is_authority=True)),
    "not in the name south": south(certificate=certificate_for("elsewhere")),
    "not signed by its own key": south(
        certificate=certificate_for("south", signer=ec.generate_private_key(ec.SECP256R1()))
    ),
    "it expired on": south(certificate=certificate_for("south", days=-1)),
    "is damaged": south(certificate="/etc/ssl/cert.pem"),
    "either a certificate or an authority": south(
        authority=certificate_for("ca", is_authority=True)
    ),
    "may not sign others": south(certificate=None, authority=certificate_for("south")),
    "policy: unknown key": lambda it: it.update(policy={"approve_jobs": False}),
    "via_proxy: unknown key": south(via_proxy=True),
    "different ones of the parties": lambda it: it.update(dealer="miner"),
    "there is no relay": lambda it: it.pop("relay"),
    "upgrade ppdt": lambda it: it.update(version=2),
}


@pytest.mark.parametrize("cause", HOSTILE)
def test_a_hostile_invitation_is_refused_with_its_cause(sent, tmp_path, cause):
    with pytest.raises(ConfigError, match=cause):
        load_invitation(altered(sent, tmp_path, HOSTILE[cause]))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: &a [x, x]\nb: [*a, *a]", "anchors"),
        ("version: !!int x", "tags"),
        ("[" * 5000, "nested"),
        ("#" * 1_000_001, "more than"),
        ("? [a]\n: b", "not valid YAML"),
    ],
    ids=range(5),
)
def test_costly_or_odd_yaml_is_refused(tmp_path, text, cause):
    (tmp_path / "odd.yaml").write_text(text)
    with pytest.raises(ConfigError, match=cause):
        load_invitation(tmp_path / "odd.yaml")

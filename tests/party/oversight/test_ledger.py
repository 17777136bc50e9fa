import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from ppdt_core.disclosure import catalogue
from ppdt_core.disclosure.catalogue import EDITION
from ppdt_core.errors import DataError
from ppdt_core.jobs.policy import Policy
from ppdt_party.oversight.ledger import Ledger
from ppdt_party.oversight.ledger_summary import summarise
from ppdt_party.oversight.outlet import record_request
from tests.support.federation import Federation, by_columns
from tests.support.tables import WEATHER


def new_key():
    return ec.generate_private_key(ec.SECP256R1())


KEY = new_key()


@pytest.fixture
def ledger(tmp_path):
    ledger = Ledger(tmp_path, KEY)
    for size in range(5):
        ledger.append("sent", bytes=size)
    return ledger


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        (lambda e: [e[0], e[1].replace(b'"bytes": 1', b'"bytes": 7'), *e[2:]], "line 2 was edited"),
        (lambda e: e[1:], "removed or moved at line 1"),
        (lambda e: e[:2] + e[3:], "removed or moved at line 3"),
        (lambda e: [e[0], e[2], e[1], *e[3:]], "removed or moved at line 2"),
        (lambda e: e[:3], "entries 4 to 5 were removed"),
        (lambda e: [], "entries 1 to 5 were removed"),
        (lambda e: [*e[:4], e[4][:-9]], "entries 5 to 5 were removed"),
    ],
)
def test_verify_finds_any_change(ledger, change, finding):
    assert ledger.verify()[0] == 5
    ledger.path.write_bytes(b"".join(change(ledger.path.read_bytes().splitlines(keepends=True))))
    with pytest.raises(DataError, match=finding):
        ledger.verify()


@pytest.mark.parametrize("edited", range(3))
def test_a_batch_that_was_edited_is_found(tmp_path, edited):
    ledger = Ledger(tmp_path, KEY)
    for _ in range(3):
        ledger.append("batch", run="a" * 32, records=2)
    assert ledger.verify()[0] == 3
    assert "asked about 6 records, in 3 batches" in summarise(ledger.entries())
    lines = ledger.path.read_bytes().splitlines(keepends=True)
    lines[edited] = lines[edited].replace(b'"records": 2', b'"records": 1')
    ledger.path.write_bytes(b"".join(lines))
    with pytest.raises(DataError, match=f"line {edited + 1} was edited"):
        ledger.verify()


def test_a_shortened_ledger_is_not_built_on(ledger, tmp_path):
    ledger.path.write_bytes(ledger.path.read_bytes().splitlines(keepends=True)[0])
    with pytest.raises(DataError, match="shorter"):
        ledger.append("sent")
    (tmp_path / "ledger.head").unlink()
    with pytest.raises(DataError, match="is gone"):
        ledger.append("sent")


@pytest.mark.parametrize("written", [1, 100, -1, None])
def test_a_crash_in_mid_write_loses_no_earlier_entry(ledger, tmp_path, written):
    before, head = ledger.path.read_bytes(), (tmp_path / "ledger.head").read_bytes()
    ledger.append("sent", bytes=5)
    ledger.path.write_bytes(before + ledger.path.read_bytes()[len(before) :][:written])
    (tmp_path / "ledger.head").write_bytes(head)
    kept = 6 if written is None else 5
    assert ledger.verify()[0] == kept
    ledger.append("sent", bytes=kept)
    assert ledger.verify()[0] == kept + 1
    assert [entry["bytes"] for entry in ledger.entries()] == list(range(kept + 1))


def test_another_key_counts_only_if_the_old_one_is_listed(ledger, tmp_path):
    with pytest.raises(DataError, match="retired_certificates"):
        Ledger(tmp_path, new_key()).verify()
    renewed = Ledger(tmp_path, new_key(), [KEY.public_key()])
    renewed.append("start")
    assert renewed.verify()[0] == 6


def test_writers_at_once_keep_one_chain(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: Ledger(tmp_path, KEY).append("sent"), range(40)))
    assert Ledger(tmp_path, KEY).verify()[0] == 40


def test_the_ledger_accounts_for_every_byte_between_parties():
    federation = Federation(by_columns(WEATHER, 3), "vertical")
    federation.train()
    lines = federation.ledgers["p2"].path.read_text().splitlines()
    recorded = [each for line in lines for each in json.loads(line)["entry"].get("messages", ())]
    for receiver in ("p1", "p3"):
        arrived = [m for m in federation.network.received[receiver] if m[0] == "p2"]
        own = [each for each in recorded if each["to"] == receiver]
        assert sum(each["bytes"] for each in own) == sum(len(data) for _, _, data in arrived)
        assert {each["kind"] for each in own} == {kind for _, kind, _ in arrived}


def test_an_entry_from_a_later_release_is_not_explained(ledger):
    ledger.append("sent", version=EDITION + 1)
    with pytest.raises(DataError, match=r"Line 6 .* later release"):
        list(ledger.entries())


def test_a_summary_explains_only_what_was_sent_under_the_policies_floor(tmp_path):
    policy = Policy.allowing_everything("miner").model_copy(update={"min_branch": 5})
    federation = Federation(by_columns(WEATHER, 2), "vertical", policy=policy)
    federation.train()
    ledger = Ledger(tmp_path, KEY)
    record_request(ledger, "request", federation.job, "miner")

    summary = " ".join(summarise([*ledger.entries(), *federation.ledgers["p1"].entries()]).split())

    assert catalogue.lowered.DIVIDED_ROWS.applies_to(federation.job)  # as the miner asked for it
    assert f"To the two holders: {catalogue.training.ROUTES.meaning}" in summary
    assert catalogue.lowered.DIVIDED_ROWS.meaning not in summary

"""`ppdt-miner serve` in front of real daemons."""

import pytest

from ppdt_miner import Miner
from tests.support.commands import edit_yaml, party, split, wait_until
from tests.support.serving import serving

ASKED = [{"id": "3"}, {"id": "secret-id"}, {"id": 2}]


@pytest.mark.slow
def test_the_server_follows_an_outage_a_quota_and_a_withdrawal(tmp_path):
    topology, steward = tmp_path / "topology.yaml", tmp_path / "party2/party.yaml"
    daemons = split(tmp_path, partition="vertical")
    edit_yaml(steward, lambda content: content["policy"].update(max_predicted_rows=20))
    with daemons:
        Miner(topology).train("m")
        daemons.stop("party2")
        with serving(topology, "--model", "m") as server:
            assert server.call("/health") == (503, {"healthy": False})
            status, failure = server.post(ASKED)
            assert (status, "party2" in failure["cause"]) == (503, True)

            daemons.start("party2")
            wait_until(lambda: server.call("/health")[0] == 200)
            found = server.predict(ASKED, explain="no")
            assert [(each["id"], each["predicted"]) for each in found] == [
                ("3", "yes"),
                ("secret-id", None),
                (2, "no"),
            ]
            assert found[0]["reasons"] == [
                {"column": "Outlook", "effect": None, "condition": "Outlook = overcast"}
            ]
            assert server.post(ASKED, explain="secret-class")[0] == 422
            counted = server.samples("ppdt_records_total")
            assert {each.labels["status"]: each.value for each in counted} == {
                "ok": 2,
                "unknown": 1,
            }
            assert [each.labels for each in server.samples("ppdt_model_info")] == [{"version": "1"}]

            given = [
                {"id": "1", "party": "party1", "values": {"Outlook": "overcast"}},
                {"id": "1", "party": "party1", "values": {"Outlok": "secret-value"}},
                {"id": "1"},
            ]
            assert [each["predicted"] for each in server.predict(given)] == ["yes", None, "no"]

            assert server.post([{"id": str(number)} for number in range(20)])[0] == 429
            assert server.post(ASKED)[0] == 200

            party("withdraw", steward, "m")
            assert server.call("/health")[0] == 503
            assert server.post(ASKED)[0] == 403

            server.process.terminate()
            assert server.process.wait(30) == 0
            assert "party2" in server.log
            assert "secret" not in server.log

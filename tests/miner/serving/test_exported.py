"""A real server of an exported model."""

import json
import math
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from ppdt_core.limits import MAX_HTTP_BYTES, MAX_HTTP_HEAD_BYTES, MAX_HTTP_RECORDS
from ppdt_core.net.identity import create_identity
from ppdt_miner import BoostedTrees
from tests.support.boosted_models import LOANS, PRICES, ROWS
from tests.support.commands import miner
from tests.support.serving import JSON, serving

GOOD = {"age": 31, "colour": "red", "seen": "2020-02-29"}
TOKEN = "a-token-for-this-test"


def saved(folder, model):
    (folder / "model.json").write_text(BoostedTrees(model).export("json"))
    return folder / "model.json"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(saved(tmp_path_factory.mktemp("served"), LOANS)) as found:
        yield found


def test_concurrent_callers_each_get_the_scores_worked_by_hand(server):
    rows = json.loads(ROWS.to_json(orient="records")) * 4
    with ThreadPoolExecutor(16) as callers:
        asked = [[{"id": number, "values": row}] for number, row in enumerate(rows)]
        replies = list(callers.map(server.predict, asked))
    for number, (row, reply) in enumerate(zip(rows, replies, strict=True)):
        yes = 1 / (1 + math.exp(-row["score"]))
        assert reply == [
            {
                "id": number,
                "status": "ok",
                "predicted": "yes" if yes > 0.5 else "no",
                "probabilities": pytest.approx({"no": 1 - yes, "yes": yes}),
            }
        ]


@pytest.mark.parametrize(
    ("record", "words"),
    [
        ({"values": GOOD | {"age": "n/a"}}, "'age' needs a number"),
        ({"values": GOOD | {"age": math.nan}}, "'age' is not finite"),
        ({"values": GOOD | {"age": 10**400}}, "too large"),
        ({"values": GOOD | {"age": [31]}}, "its values must be"),
        ({"values": GOOD | {"AGE ": 1, "age ": 2}}, "several columns"),
        ({"values": GOOD | {"colour": 3}}, "of another kind"),
        ({"values": GOOD | {"seen": "soon"}}, "'seen' needs a date"),
        ({"values": {"aeg": 31, "colour": "red", "seen": None}}, "lacks columns"),
        ({"id": "secret-id"}, "no values"),
        ({"id": 1.5, "values": GOOD}, "its id must be"),
        ({"value": GOOD}, "no other keys"),
        ({}, "no id"),
        ("secret-id", "must be an object"),
    ],
)
def test_a_bad_record_costs_only_itself_and_is_in_no_log_or_metric(server, record, words):
    first, bad, last = server.predict([{"values": GOOD}, record, {"values": GOOD}])
    assert (first["predicted"], bad["predicted"], last) == ("yes", None, first)
    assert words in bad["status"]
    assert server.log.count("\n") == 1
    assert {each.labels["status"] for each in server.samples("ppdt_records_total")} == {"ok", "bad"}


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        pytest.param('{"records": [', JSON, 400, id="cut short"),
        pytest.param("[" * 10_000, JSON, 400, id="deep"),
        pytest.param('{"records": {}}', JSON, 422, id="no list"),
        pytest.param('{"records": [], "explian": true}', JSON, 422, id="misspelt"),
        pytest.param(json.dumps({"records": [{}] * (MAX_HTTP_RECORDS + 1)}), JSON, 413, id="many"),
        pytest.param([b" " * MAX_HTTP_BYTES, b"{}"], JSON, 413, id="chunked"),
        pytest.param("", JSON | {"Content-Length": str(10**12)}, 413, id="announced"),
        pytest.param('{"records": []}', {"Content-Type": "text/plain"}, 415, id="a page's form"),
        pytest.param('{"records": []}', {}, 415, id="no type"),
        pytest.param('{"records": []}', JSON | {"Host": "localhost.test"}, 403, id="rebound"),
    ],
)
def test_a_bad_request_gets_a_cause_and_a_fix(server, body, headers, status):
    found, reply = server.call("/predict", body, headers)
    assert (found, list(reply)) == (status, ["cause", "fix"])


@pytest.mark.parametrize("explain", ["no", "yes", True])
def test_the_reasons_are_those_of_the_model_in_python(server, explain):
    bad, found = server.predict([{"values": {}}, {"values": GOOD}], explain=explain)
    (expected,) = BoostedTrees(LOANS).effects(ROWS[1:2], explain)
    assert found["reasons"] == [{"column": each.column, "effect": each.effect} for each in expected]
    assert "reasons" not in bad


def test_a_class_that_the_model_lacks_is_the_callers_fault_and_is_not_logged(server):
    status, reply = server.post([{"values": GOOD}], explain="secret")
    assert (status, reply["fix"]) == (422, "Name one of 'no', 'yes'.")
    assert "secret" not in server.log


def test_openapi_describes_a_record_and_no_page_loads_scripts(server):
    _, document = server.call("/openapi.json")
    body = document["paths"]["/predict"]["post"]["requestBody"]["content"]["application/json"]
    record = body["schema"]["properties"]["records"]["items"]
    assert list(record["properties"]) == ["id", "party", "values"]
    assert [server.call(path)[0] for path in ("/docs", "/redoc")] == [404, 404]


def test_a_replaced_file_is_served_with_scores_of_its_own_and_a_broken_one_is_not(tmp_path):
    with serving(saved(tmp_path, LOANS)) as server:
        server.predict([{"values": GOOD}] * 3)  # Each has the probability 0.88.
        counts = {each.labels["le"]: each.value for each in server.samples("ppdt_score_bucket")}
        assert (counts["0.85"], counts["0.9"]) == (0, 3)
        assert [each.value for each in server.samples("ppdt_batch_records_sum")] == [3]
        before = server.samples("ppdt_model_info")

        (tmp_path / "model.json").write_text("{")
        assert server.predict([{"values": GOOD}])[0]["predicted"] == "yes"
        assert "stays in service" in server.log

        saved(tmp_path, PRICES)
        found = server.predict([{"id": "a", "values": {"x": 3, "a": "q"}}])
        assert found == [{"id": "a", "status": "ok", "predicted": 101.5}]
        buckets = server.samples("ppdt_regression_score_bucket")
        assert next(each.labels["le"] for each in buckets if each.value) == "150.0"
        assert server.samples("ppdt_model_info") != before
        assert not server.samples("ppdt_score_bucket")


def test_headers_past_the_limit_are_not_kept(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=10) as caller:
        caller.sendall(b"GET /health HTTP/1.1\r\nCookie: ".ljust(MAX_HTTP_HEAD_BYTES + 1, b"a"))
        assert caller.recv(12) == b"HTTP/1.1 400"
    assert server.call("/health")[0] == 200


def test_over_tls_only_health_needs_no_token_and_sigterm_lets_a_request_finish(tmp_path):
    own = create_identity("localhost", tmp_path)
    (tmp_path / "token").write_text(f"{TOKEN}\r\n")
    flags = ["--cert", own.certificate, "--key", own.key, "--token-file", tmp_path / "token"]
    tls = ssl.create_default_context(cafile=own.certificate)
    right, wrong = (JSON | {"Authorization": f"Bearer {each}"} for each in (TOKEN, TOKEN + "é"))
    body = json.dumps({"records": [{"values": GOOD}]}).encode()
    with serving(saved(tmp_path, LOANS), *flags, tls=tls) as server:
        for call in (("/predict", body), ("/metrics", None), ("/openapi.json", None)):
            assert [server.call(*call, each)[0] for each in (JSON, wrong, right)] == [401, 401, 200]
        with closing(server.connection()) as slow:
            slow.request("POST", "/predict", body[:5], right | {"Content-Length": str(len(body))})
            assert server.call("/health") == (200, {"healthy": True})
            server.process.terminate()
            slow.send(body[5:])
            assert slow.getresponse().status == 200
        assert server.process.wait(30) == 0
        assert TOKEN not in server.log


def test_a_topology_needs_a_model():
    assert "Add --model" in miner("serve", "topology.yaml", status=2).stderr

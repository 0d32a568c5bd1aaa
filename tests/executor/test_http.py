import threading

import pytest

from tests.support.artifacts import STORAGE, secret, secrets
from tests.support.executor import template
from tests.support.servers import free_ports, make_certificates, web_server
from tiphys.executor.steps import run_step
from tiphys.ports.task import Task
from tiphys.spec.types.base import ObjectMeta


def run(**http):
    return run_step(Task(workflow=ObjectMeta(), template=template(http=http)), STORAGE, secrets)


@pytest.fixture
def server():
    def answer(request):
        status = int(request.path[1:] or 200)
        return status, {"x-reply-id": "7", "Location": "/"}, "héllo\n".encode()

    with web_server(answer) as server:
        yield server


def test_the_request_is_as_written_and_the_body_is_the_result(server):
    headers = [
        {"name": "Host", "value": "service.internal"},
        {"name": "X-Token", "valueFrom": {"secretKeyRef": secret("t\n")}},
        {"name": "Accept", "value": "a"},
        {"name": "accept", "value": "b"},
    ]
    outcome = run(url=server.url, method="POST", body="é", headers=headers)
    assert (outcome.phase, outcome.outputs.result) == ("Succeeded", "héllo\n")
    (request,) = server.requests
    assert (request.method, request.body) == ("POST", "é".encode())
    sent = [request.headers[name] for name in ("Host", "X-Token", "Accept", "Content-Type")]
    assert sent == ["service.internal", "t", "a, b", None]


def test_a_body_past_the_limit_leaves_its_size(server, monkeypatch):
    monkeypatch.setattr("tiphys.executor.http.MAX_PARAMETER_BYTES", 6)
    outcome = run(url=server.url)
    assert (outcome.phase, outcome.outputs, outcome.oversized_result) == ("Succeeded", None, 7)
    assert run(url=f"{server.url}/503").phase == "Failed"
    outcome = run(url=server.url, successCondition="response.body != 'bad'")
    assert (outcome.phase, "has 7 bytes" in outcome.message) == ("Failed", True)


def test_bytes_and_a_content_type(server):
    headers = [{"name": "content-type", "value": "a/b"}]
    run(url=server.url, method="PUT", bodyFrom={"bytes": "AP8="}, headers=headers)
    (request,) = server.requests
    assert (request.body, request.headers["Content-Type"]) == (b"\0\xff", "a/b")


def test_a_redirect_turns_a_post_into_a_get(server):
    assert run(url=f"{server.url}/303", method="POST", body="x").phase == "Succeeded"
    assert [(each.method, each.body) for each in server.requests] == [("POST", b"x"), ("GET", b"")]


def test_a_failure_keeps_the_body_and_is_not_repeated(server):
    outcome = run(url=f"{server.url}/503")
    assert (outcome.phase, outcome.message) == ("Failed", "received non-2xx response code: 503")
    assert (outcome.outputs.result, len(server.requests)) == ("héllo\n", 1)


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("response.statusCode == 404 && response.body contains 'llo'", ""),
        ("response.headers['X-Reply-Id'][0] == '7' && request.method == 'GET'", ""),
        (
            "response.statusCode == 200",
            "successCondition 'response.statusCode == 200' evaluated false",
        ),
        ("response.statusCode", "neither true nor false"),
        ("response ===", "unable to evaluate"),
    ],
)
def test_the_success_condition_decides(server, condition, message):
    outcome = run(url=f"{server.url}/404", method="GET", successCondition=condition)
    assert outcome.phase == ("Failed" if message else "Succeeded")
    assert message in outcome.message


def test_a_slow_server_runs_out_of_time():
    may_answer = threading.Event()
    with web_server(lambda request: may_answer.wait() and (200, {}, b"")) as server:
        outcome = run(url=server.url, timeoutSeconds=1)
        may_answer.set()
    assert "context deadline exceeded" in outcome.message


def test_tls_is_verified_unless_skipped(tmp_path):
    with web_server(lambda request: (200, {}, b""), make_certificates(tmp_path).tls) as server:
        assert "certificate verify failed" in run(url=server.url).message
        assert run(url=server.url, insecureSkipVerify=True).phase == "Succeeded"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"url": "file:///nothing"}, "it must be http://HOST"),
        ({"url": "http://127.0.0.1:port"}, "invalid URL"),
        ({"method": "GET /\r\n"}, "control characters"),
        ({"headers": [{"name": "a", "value": "b\r\nc: d"}]}, "holds a line break"),
        ({"headers": [{"name": "a", "valueFrom": {"secretKeyRef": {"name": "s"}}}]}, "secret 's'"),
        ({"bodyFrom": {"bytes": "?"}}, "not base64"),
    ],
)
def test_a_bad_request_is_not_sent(server, fields, message):
    outcome = run(**{"url": server.url} | fields)
    assert (outcome.phase, server.requests) == ("Failed", [])
    assert message in outcome.message


def test_nobody_listens():
    assert "Connection refused" in run(url=f"http://127.0.0.1:{free_ports(1)[0]}").message

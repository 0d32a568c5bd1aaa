import gzip
import json
import struct

import grpc
import pytest

from tests.support.server import grpc_suite
from tests.support.server.fake_cluster import FakeCluster
from tests.support.server.grpc_client import PATHS, GrpcClient
from tests.support.server.harness import (
    MachineServer,
    manifest,
    paused,
    run,
    spec_of,
    unique,
    wait_for,
)
from tests.support.server.http2_client import Http2Client
from tiphys.server import limits
from tiphys.server.grpc.encoding import encode
from tiphys.server.grpc.schema import schema
from tiphys.server.grpc.versions import Version
from tiphys.server.routes.messages import ListOf
from tiphys.server.routes.table import ROUTES


class TestOnOneMachine(grpc_suite.Grpc):
    pass


def test_every_method_has_a_route_that_lists_if_it_does():
    routes = {route.operation: route for route in ROUTES}
    for method in schema().methods.values():
        is_list = {"items", "metadata"} == set(schema().messages[method.reply].by_name)
        assert isinstance(routes[method.operation].reply, ListOf) == is_list, method


def test_tls_and_the_version(server):
    with GrpcClient(server, (server.home / "server.crt").read_bytes()) as client:
        assert client.call("GetVersion")["version"] == server.call("GET", "version")["version"]
        assert client.call("GetInfo")["links"][0]["url"] == "https://a.example"


def test_an_error_has_our_code_too(client):
    trailers = dict(client.start("GetWorkflow", {"name": "absent"}).trailing_metadata())
    assert trailers["tiphys-error-code"] == "NOT_FOUND"


def test_a_long_error_is_cut_to_what_clients_take(client):
    broken = manifest("Workflow", "b", spec_of() | {"entrypoint": "é" * 9000})
    code, message = client.outcome("LintWorkflow", {"workflow": broken})
    assert (code, "ééé" in message, message[-3:]) == ("INVALID_ARGUMENT", True, "...")


@pytest.mark.parametrize("name", ["x/../NAME", "NAME?", "NAME/log", "NAME\r\nx: y", "%4eAME", ".."])
def test_a_name_stays_a_name(server, client, name):
    there = server.create(spec_of())
    assert client.outcome("GetWorkflow", {"name": name.replace("NAME", there)})[0] == "NOT_FOUND"


def test_a_large_message_passes_both_ways_compressed_or_not(client):
    spec = spec_of(arguments={"parameters": [{"name": "a", "value": "é" * 300_000}]})
    request = {"workflow": manifest("Workflow", "large", spec)}
    for compression in (grpc.Compression.NoCompression, grpc.Compression.Gzip):
        assert client.call("LintWorkflow", request, compression=compression)["spec"] == spec


def test_bad_calls(client):
    for path in ("/workflow.WorkflowService/Absent", "/grpc.health.v1.Health/Check"):
        assert client.outcome(path, b"") == ("UNIMPLEMENTED", f"unknown method {path}")
    for request in (b"\xff", b"\x0a\x05ab", b"\x0a\x01\xff"):
        assert client.outcome("GetWorkflow", request)[0] == "INVALID_ARGUMENT"
    assert client.outcome("GetWorkflow", {}) == ("INVALID_ARGUMENT", "the path lacks its name")
    assert client.outcome("GetWorkflow", {"name": "x" * 40_000})[0] == "INVALID_ARGUMENT"
    assert client.outcome("GetWorkflow", bytes(limits.BODY_BYTES + 1))[0] == "RESOURCE_EXHAUSTED"


def framed(data, is_compressed=False):
    return struct.pack(">?I", is_compressed, len(data)) + data


@pytest.mark.parametrize(
    ("body", "encoding", "status"),
    [
        (framed(b""), "identity", "0"),
        (b"", "identity", "3"),
        (framed(b"\x10\x01")[:-1], "identity", "3"),
        (framed(b"") * 2, "identity", "3"),
        (framed(b"junk", True), "gzip", "3"),
        (framed(gzip.compress(b"")[:-4], True), "gzip", "3"),
        (framed(gzip.compress(bytes(limits.BODY_BYTES + 1)), True), "gzip", "8"),
        (framed(b"", True), "snappy", "12"),
    ],
    ids=["good", "none", "short", "two", "junk", "short gzip", "too large", "unknown"],
)
def test_the_framing_is_checked(server, body, encoding, status):
    headers = {"content-type": "application/grpc", "grpc-encoding": encoding}
    with Http2Client(server) as client:
        answer = client.request("POST", PATHS["GetVersion"], body, headers)
    assert answer.headers["grpc-status"] == status


@pytest.mark.parametrize(("more", "status"), [({}, "16"), ({":authority": "other.example"}, "7")])
def test_a_long_request_without_a_token_is_refused_before_it_is_sent(server, more, status):
    headers = {"content-type": "application/grpc", "authorization": ""} | more
    with Http2Client(server) as client:
        stream = client.begin("POST", PATHS["CreateWorkflow"], headers)
        client.send(stream, struct.pack(">?I", False, limits.MIB), end=False)
        assert client.answer(stream).headers["grpc-status"] == status


def test_a_cancelled_watch_is_let_go(server, client):
    def open_streams():
        lines = server.request("GET", "/metrics").text.splitlines()
        return next(float(x.split()[1]) for x in lines if x.startswith("tiphys_server_open_str"))

    wait_for(lambda: open_streams() == 0)
    calls = [client.start("WatchWorkflows") for _ in range(20)]
    wait_for(lambda: open_streams() == 20)
    for call in calls:
        call.cancel()
    wait_for(lambda: open_streams() == 0)


def test_a_watch_ends_with_its_token_or_its_server(tmp_path):
    with MachineServer(tmp_path) as server, GrpcClient(server) as client:
        server.create(paused())
        first = client.start("WatchWorkflows", {"fields": "result.object.metadata.name"})
        next(first)
        (server.home / "server.v1.token").unlink()
        assert ending_of(first) == "UNAUTHENTICATED"
        server.token = run("tiphys", "auth", "token", f"--home={server.home}").strip()
        next(second := client.start("WatchWorkflows"))
        assert server.stop() == 0
        assert ending_of(second) == "UNAVAILABLE"
    assert server.errors() == []


def ending_of(call):
    with pytest.raises(grpc.RpcError) as raised:
        list(call)
    return raised.value.code().name


def test_the_servers_flags_hold(tmp_path):
    flags = ("--secure", "--api-rate-limit=1", "--base-href=/argo")
    with MachineServer(tmp_path, *flags) as server:
        with GrpcClient(server) as client:
            assert "HTTPS" in client.outcome("GetVersion")[1]
        with GrpcClient(server, (server.home / "server.crt").read_bytes()) as client:
            wait_for(lambda: client.outcome("GetVersion")[0] == "OK")
            wait_for(lambda: client.outcome("GetVersion")[0] == "RESOURCE_EXHAUSTED")


def test_a_client_that_sends_argo_3s_cache_is_answered_in_kind(server):
    name, old, new = unique("memo"), b"\x0a\x08\x0a\x06\x0a\x04memo", b"\x0a\x06\x0a\x04memo"
    memoize = {"key": "a", "maxAge": "1h", "cache": {"configMap": {"name": "memo"}}}
    spec = spec_of({"name": "main", "suspend": {}, "memoize": memoize})
    create = {"namespace": server.namespace, "workflow": manifest("Workflow", name, spec)}

    def form_in(client, method, request, **options):
        [reply] = client.start(method, request, **options)
        return "3" if old in reply else "4" if new in reply else "none"

    with GrpcClient(server) as client:
        sent = encode("WorkflowCreateRequest", create, Version.ARGO_3)
        assert old in sent
        assert form_in(client, "CreateWorkflow", sent, metadata=[("via", "a proxy")]) == "3"
        assert server.get(name)["spec"] == spec
        assert form_in(client, "GetWorkflow", {"name": name}) == "4"
        assert form_in(client, "LintWorkflow", sent) == "3"
        assert form_in(client, "GetWorkflow", {"name": name}) == "3"
        assert form_in(client, "LintWorkflow", create) == "4"
    listing = ("list", f"--field-selector=metadata.name={name}")
    assert (
        json.loads(server.argo(*listing, "-o", "json"))[0]["spec"]["templates"][0]["memoize"]
        == memoize
    )


def test_every_method_refuses_a_token_that_has_no_rights(tmp_path):
    with (
        FakeCluster(tmp_path) as cluster,
        cluster.replica() as server,
        GrpcClient(server) as client,
    ):
        name = server.create(spec_of())
        # There is no archive here, and only an archived workflow says what its namespace is.
        by_uid = {
            method: "INVALID_ARGUMENT" for method in PATHS if method.endswith("ArchivedWorkflow")
        }
        grpc_suite.assert_refused(client, "Bearer stranger", name, "a-uid", excepted=by_uid)


def test_sensors_and_event_sources(tmp_path):
    resource = {"kind": "Workflow", "of": ["any", 1.5, None]}
    trigger = {
        "template": {"name": "t", "k8s": {"source": {"resource": resource}}},
        "retryStrategy": {"duration": "1s", "factor": 1.5},
    }
    specs = {"Sensor": {"triggers": [trigger]}, "EventSource": {"replicas": 0}}
    with (
        FakeCluster(tmp_path) as cluster,
        cluster.replica() as server,
        GrpcClient(server) as client,
    ):
        for kind, spec in specs.items():
            key, named = kind[0].lower() + kind[1:], {"name": "a"}
            made = client.call(f"Create{kind}", {key: {"metadata": named, "spec": spec}})
            assert made["spec"] == spec
            assert client.call(f"List{kind}s")["items"] == [made]
            with client.stream(f"Watch{kind}s") as changes:
                assert next(changes) == {"type": "ADDED", "object": made}
            client.call(f"Update{kind}", named | {key: made | {"spec": {"replicas": 2}}})
            assert client.call(f"Get{kind}", named)["spec"] == {"replicas": 2}
            cluster.run_pod(kind.lower(), {f"{kind.lower()}-name": "a"}, ['{"msg": "hello"}'])
            with client.stream(f"{kind}sLogs", named) as entries:
                assert [(e[f"{key}Name"], e["msg"]) for e in entries] == [("a", "hello")]
            client.call(f"Delete{kind}", named)
            assert client.outcome(f"Get{kind}", named)[0] == "NOT_FOUND"
        assert set(cluster.users["sensors"]) == {"alice"}
        cluster.create("events", {"metadata": {"name": "e"}, "reason": "WorkflowRunning"})
        with client.stream("WatchEvents") as events:
            assert next(events)["reason"] == "WorkflowRunning"
    assert server.errors() == []

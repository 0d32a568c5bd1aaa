"""The suites that tests/lab/test_server.py runs against a cluster."""

from functools import partial

import grpc
import pytest

from tests.support.server import api_suite, cli_suite, hera_suite
from tests.support.server.grpc_client import GrpcClient
from tests.support.server.harness import MachineServer, shell, spec_of


class TestApi(api_suite.Api):
    pass


def test_argo_events_needs_a_cluster(server):
    for path in ("sensors/{ns}", "stream/event-sources/{ns}", "stream/sensors/{ns}/logs"):
        assert "needs a cluster" in server.call("GET", path, status=404)["message"]


def test_argos_variables_open_the_metrics_and_set_the_policy_of_artifacts(tmp_path):
    policy = "sandbox allow-same-origin"
    variables = {
        "ARGO_SERVER_METRICS_AUTH": "false",
        "ARGO_ARTIFACT_CONTENT_SECURITY_POLICY": policy,
    }
    outputs = {"artifacts": [{"name": "x", "path": "/tmp/x"}]}
    with MachineServer(tmp_path, **variables) as server:
        assert server.request("GET", "/metrics", token="").status_code == 200
        name = server.create(spec_of(shell("main", "echo >/tmp/x", outputs=outputs)))
        server.wait_for_end(name)
        answer = server.request("GET", f"/artifacts/{{ns}}/{name}/{name}/x")
        assert answer.headers["Content-Security-Policy"] == policy


def test_argos_variables_turn_artifacts_off_and_limit_a_list(tmp_path):
    outputs = {"artifacts": [{"name": "x", "path": "/tmp/x"}]}
    with MachineServer(tmp_path, ARGO_ARTIFACT_SERVER="false", GRPC_MESSAGE_SIZE="100") as server:
        name = server.create(spec_of(shell("main", "echo >/tmp/x", outputs=outputs)))
        server.wait_for_end(name)
        for method, path in (
            ("GET", f"/artifacts/{{ns}}/{name}/{name}/x"),
            ("GET", f"/artifact-files/{{ns}}/workflows/{name}/{name}/outputs/x"),
            ("GET", f"/tiphys/v1/workflows/{{ns}}/{name}/nodes/{name}/outputs/x"),
            ("POST", "/upload-artifacts/{ns}/template/x"),
        ):
            assert "ARGO_ARTIFACT_SERVER" in server.request(method, path).text
        with GrpcClient(server) as client, pytest.raises(grpc.RpcError, match="GRPC_MESSAGE_SIZE"):
            client.call("ListWorkflows")


class TestHera(hera_suite.Hera):
    pass


class TestArgoCli(cli_suite.ArgoCli):
    @pytest.fixture
    def cli(self, server):
        return server.argo


class TestArgoCliOverRest(cli_suite.EveryVerb):
    @pytest.fixture
    def cli(self, server):
        return partial(server.argo, ARGO_HTTP1="true")


@pytest.mark.slow
class TestOwnCli(cli_suite.EveryVerb):
    @pytest.fixture
    def cli(self, server):
        return server.tiphys

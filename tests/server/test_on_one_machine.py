"""The suites that tests/lab/test_server.py runs against a cluster."""

from functools import partial

import pytest

from tests.support.server import api_suite, cli_suite, hera_suite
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


class TestOwnCli(cli_suite.EveryVerb):
    @pytest.fixture
    def cli(self, server):
        return server.tiphys

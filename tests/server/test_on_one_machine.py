"""The suites that tests/lab/test_server.py runs against a cluster."""

from functools import partial

import pytest

from tests.support.server import api_suite, cli_suite, hera_suite


class TestApi(api_suite.Api):
    pass


def test_argo_events_needs_a_cluster(server):
    for path in ("sensors/{ns}", "stream/event-sources/{ns}", "stream/sensors/{ns}/logs"):
        assert "needs a cluster" in server.call("GET", path, status=404)["message"]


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

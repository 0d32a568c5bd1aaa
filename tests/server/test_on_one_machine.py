"""The suites that tests/lab/test_server.py runs against a cluster."""

import pytest

from tests.support.server import api_suite, cli_suite, hera_suite


class TestApi(api_suite.Api):
    pass


class TestHera(hera_suite.Hera):
    pass


class TestArgoCli(cli_suite.ArgoCli):
    @pytest.fixture
    def cli(self, server):
        return server.argo


class TestOwnCli(cli_suite.EveryVerb):
    @pytest.fixture
    def cli(self, server):
        return server.tiphys

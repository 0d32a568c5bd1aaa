import pytest

from tests.support.browser import SHOWCASE, chromium, tab_on
from tests.support.server.harness import MachineServer


# Not for the session: Playwright keeps an event loop running, under which no async test can start.
@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """It is under a base path, so that every test shows that one works."""
    folder = tmp_path_factory.mktemp("ui")
    with MachineServer(folder, "--base-href=/argo/", objects=SHOWCASE) as server:
        yield server
        for name in server.names(archived="false"):
            server.request("DELETE", f"workflows/{{ns}}/{name}")
    assert server.errors() == []


@pytest.fixture
def page(browser, server):
    with tab_on(browser, server) as page:
        yield page

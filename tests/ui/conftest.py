import pytest
from playwright.sync_api import expect

import hatch_build
from tests.support.browser import SHOWCASE, chromium, tab_on
from tests.support.server.harness import MachineServer

AXE = hatch_build.SOURCE / "node_modules/axe-core/axe.min.js"
SERIOUS_FAULTS = """async (options) => (await axe.run({...options, resultTypes: ["violations"]}))
    .violations.filter(({impact}) => ["serious", "critical"].includes(impact))
    .flatMap(({id, nodes}) => nodes.map(({html, failureSummary}) => [id, html, failureSummary]))"""

BLANK_CONTROLS = """[...document.querySelectorAll(".button")]
    .filter((each) => each.checkVisibility() && !each.innerText.trim())
    .filter((each) => !each.querySelector("svg")?.getBoundingClientRect().width)
    .map((each) => each.outerHTML)"""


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


@pytest.fixture
def audit(page):
    if not AXE.is_file():
        pytest.skip("needs axe: run .ci/setup/70-browser.sh")
    page.add_init_script(path=AXE)

    def audit(ready):
        expect(ready.first).to_be_visible()
        # Its preloading of styles would break the page's security policy.
        faults = page.evaluate(SERIOUS_FAULTS, {"preload": False})
        page.emulate_media(color_scheme="dark")
        faults += page.evaluate(SERIOUS_FAULTS, {"preload": False, "runOnly": ["color-contrast"]})
        page.emulate_media(color_scheme="light")
        assert faults == [], page.url
        size = page.viewport_size
        page.set_viewport_size({"width": 360, "height": 740})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, page.url
        assert page.evaluate(BLANK_CONTROLS) == [], page.url
        page.set_viewport_size(size)

    return audit

"""axe on every page in both themes, and no page wider than a phone."""

import re

import pytest
from playwright.sync_api import expect

import hatch_build
from tests.support.browser import SHOWCASE, button, card, open_tab, submit, tab_on
from tests.support.server.fake_cluster import FakeCluster
from tests.support.server.harness import ARGO, MachineServer, manifest, paused, spec_of, unique
from tiphys.server.ui_api import files

# An address, and words that the page has once it is drawn. `runs` fills in the names.
PAGES = {
    "workflows/default/absent": "not found",
    "workflows/default/{waiting}?tab=manifest": "entrypoint",
    "archived-workflows/default/{archived}": "Archived",
    "compare/default?left={failed}&right={failed}&step=fetch": "fetching europe",
    "workflow-templates": "Daily sales report",
    "workflow-templates/default/sales-report": "Whose stores to load.",
    "workflow-templates/default/sales-report?tab=manifest": "No problems found",
    "workflow-templates/default/sales-report?tab=history": "exchange-rates",
    "workflow-templates/default/sales-report?sidePanel=share": "No page may embed",
    "cluster-workflow-templates": "train",
    "cluster-workflow-templates/train": "It takes no parameters.",
    "cron-workflows/default": "Europe/Athens",
    "cron-workflows/default/yearly-report": "29 Feb",
    "locks/default": "Held by",
    "inbox": "Resume",
    "reports/default": "Time of each run",
    "workflow-event-bindings/elsewhere": "No event bindings",
    "new": "No problems found",
    "widgets/workflow-status-badges/default?name={failed}": "{failed}",
    "widgets/workflow-graphs/default?name={failed}": "fetch",
    "apidocs?operation=WorkflowService_RetryWorkflow": "Request body",
    "plugins": "There is no such page",
    "help": "There is no such page",
    "userinfo": "Licences",
    "login": "tiphys auth token",
}
PAGES_OF_A_CLUSTER = {
    "event-sources/argo": "git",
    "event-sources/argo/git": "/push",
    "sensors/argo": "builder",
    "sensors/argo/builder": "on-push",
    "event-flow/argo": "on-push",
}
BROKEN_WORDS = """() => {
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
    while (texts.nextNode()) {
        for (const {0: word, index} of texts.currentNode.data.matchAll(/[A-Za-z0-9]+/g)) {
            const range = new Range();
            range.setStart(texts.currentNode, index);
            range.setEnd(texts.currentNode, index + word.length);
            const boxes = [...range.getClientRects()].filter(({width}) => width);
            if (new Set(boxes.map(({top}) => top)).size > 1) broken.push(word);
        }
    }
    return broken;
}"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its own, so that what a page shows does not depend on which tests came first."""
    with MachineServer(tmp_path_factory.mktemp("axe"), objects=SHOWCASE) as server:
        yield server
    assert server.errors() == []


@pytest.fixture(scope="module")
def runs(server):
    failed = submit(server, "sales-report", unique("report"), "stores=2")
    archived = server.archive_only(server.create(spec_of()))
    locked = paused() | {"synchronization": {"mutexes": [{"name": unique("mutex")}]}}
    waiting = server.wait_for_gate(server.create(locked))
    server.wait_for_end(failed)
    return {"failed": failed, "archived": archived, "waiting": waiting}


def test_no_page_is_left_out():
    switches = (hatch_build.SOURCE / f"src/pages/{name}.tsx" for name in ("routes", "others"))
    routed = re.findall(r'case "(.+)":', "".join(file.read_text() for file in switches))
    visited = {re.split("[/?]", address)[0] for address in PAGES | PAGES_OF_A_CLUSTER}
    assert "workflows" in routed
    assert visited == {*routed, *files._SECTIONS, *files._OTHER_SECTIONS}


@pytest.mark.parametrize("address", PAGES)
def test_a_page(page, runs, audit, address):
    page.goto(address.format(**runs))
    audit(page.locator("main, dialog").get_by_text(PAGES[address].format(**runs)))


def test_no_title_or_count_breaks_in_mid_word_on_a_phone(page, server, runs):
    title = "Quarterly reconciliation of international warehouses"
    name = server.create(paused(), annotations={f"{ARGO}title": title})
    page.set_viewport_size({"width": 360, "height": 740})
    for address, words in (
        ("workflows/default", title),
        (f"workflows/default/{name}", title),
        (f"workflows/default/{runs['failed']}?tab=table", "exchange-rates"),
        ("workflow-templates/default", "Daily sales report"),
        ("locks/default", "Held by"),
    ):
        page.goto(address)
        expect(page.get_by_text(words).first).to_be_visible()
        assert page.evaluate(BROKEN_WORDS) == [], address
    server.call("DELETE", f"workflows/{{ns}}/{name}")


def test_a_workflows_views(page, runs, audit):
    name = runs["failed"]
    page.goto(f"workflows/default/{name}")
    card(page, "fetch").click()
    panel = page.get_by_role("complementary")
    audit(panel.get_by_text("Outputs"))
    # Each view, beside one of the panel's.
    for view, shown, part, said in (
        ("Timeline", "Has slack", "Logs", "fetching europe"),
        ("Table", "Groups too", "Artifacts", "48211"),
        ("Details", "Parameters", "YAML", "python:3.13-alpine"),
        ("Logs", "working", "Events", "Started"),
    ):
        open_tab(page, view)
        open_tab(panel, part)
        expect(page.get_by_text(shown).first).to_be_visible()
        audit(panel.get_by_text(said))
    button(page, "Retry").click()
    audit(page.get_by_role("dialog"))
    page.goto("workflows")
    page.get_by_label(f"Select {name}").check()
    audit(page.get_by_text("1 selected"))


class TestOnACluster:
    @pytest.fixture(scope="class")
    @classmethod
    def replica(cls, tmp_path_factory):
        source = {"webhook": {"push": {"endpoint": "/push", "port": "12000"}}}
        sensor = {
            "dependencies": [{"name": "on-push", "eventSourceName": "git", "eventName": "push"}],
            "triggers": [{"template": {"name": "note", "log": {}}}],
        }
        with FakeCluster(tmp_path_factory.mktemp("cluster")) as cluster:
            cluster.create("eventsources", manifest("EventSource", "git", source))
            cluster.create("sensors", manifest("Sensor", "builder", sensor))
            with cluster.replica() as replica:
                yield replica

    @pytest.fixture
    def page(self, browser, replica):
        with tab_on(browser, replica) as page:
            yield page

    @pytest.mark.parametrize("address", PAGES_OF_A_CLUSTER)
    def test_a_page(self, page, audit, address):
        page.goto(address)
        audit(page.get_by_role("main").get_by_text(PAGES_OF_A_CLUSTER[address]))

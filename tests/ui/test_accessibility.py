"""axe on every page in both themes, and no page wider than a phone."""

from playwright.sync_api import expect

from tests.support.browser import button, card, open_tab, submit
from tests.support.server.harness import unique


def test_a_workflows_views(page, server, audit):
    name = submit(server, "sales-report", unique("report"), "stores=2")
    server.wait_for_end(name)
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
    page.goto(f"compare/default?left={name}&right={name}&step=fetch")
    audit(page.get_by_text("fetching europe"))
    page.goto("workflows")
    page.get_by_label(f"Select {name}").check()
    audit(page.get_by_text("1 selected"))


def test_the_other_pages(page, audit):
    for address, text in {
        "workflow-templates": "Daily sales report",
        "workflow-templates/default/sales-report": "Whose stores to load.",
        "cron-workflows/default": "Europe/Athens",
        "cron-workflows/default/yearly-report": "29 Feb",
        "locks/elsewhere": "No lock is held",
        "new": "No problems found",
        "workflows/default/absent": "not found",
        "apidocs?operation=WorkflowService_RetryWorkflow": "Request body",
        "workflow-templates/default/sales-report?sidePanel=share": "No page may embed",
        "userinfo": "Licences",
        "login": "tiphys auth token",
    }.items():
        page.goto(address)
        audit(page.get_by_text(text))

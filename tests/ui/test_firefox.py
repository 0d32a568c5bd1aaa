"""One journey through the main jobs, in Firefox."""

import tarfile

import pytest
from selenium.webdriver import Keys

from tests.support.firefox import firefox
from tests.support.server.harness import manifest, paused, spec_of, unique, wait_for

pytestmark = pytest.mark.slow

BADGE, PANEL, DIALOG = ".heading .badge", "aside", "dialog[open]"


def test_the_main_jobs(server, tmp_path):
    with firefox(tmp_path) as tab:
        tab.driver.get(f"{server.url}/workflow-templates/default")
        tab.type("Token", server.token)
        tab.click("Log in")
        tab.see("Daily sales report")
        with tab.without_faults():
            submit_read_and_retry(tab, tmp_path)
            approve_from_a_live_list(tab, server)
            edit_a_template(tab, server)
        tab.click("Account", "header")
        tab.click("Log out")
        tab.see("Log in to Tiphys")
        tab.driver.back()
        tab.see("Log in to Tiphys")


def submit_read_and_retry(tab, downloads):
    tab.click("Daily sales report")
    tab.type("region", "asia")
    tab.type("stores", "2")
    tab.click("Submit", "main form")
    tab.see("Failed", BADGE)
    tab.click("Go to first failure")
    tab.see("ERROR 1 row lacks a price", PANEL)
    tab.click("Timeline")
    tab.see("exchange-rates", "[role=tabpanel]")
    tab.click("Table")
    tab.type("Search steps", "fetch")
    tab.see("1 step\n")
    tab.click("Succeeded fetch", "[role=tabpanel]")
    tab.click("Artifacts", PANEL)
    tab.see('"region": "asia"', PANEL)
    tab.click("Download orders", PANEL)
    # It has its name from the start, and its content when the partial file is gone.
    file = downloads / "orders.tgz"
    wait_for(lambda: file.exists() and file.stat().st_size and not any(downloads.glob("*.part")))
    with tarfile.open(file) as packed:
        assert "out/orders.csv" in packed.getnames()
    tab.click("Retry", ".heading")
    tab.type("tolerance", "1", within=DIALOG)
    tab.click("Retry", DIALOG)
    tab.see("Succeeded", BADGE)


def approve_from_a_live_list(tab, server):
    tab.click("Workflows", "header")
    tab.see("sales-report-", "table")
    name = server.wait_for_gate(server.create(paused()))
    tab.click(name, "table")
    tab.click("Resume", ".heading")
    tab.type("answer", "yes", within=DIALOG)
    tab.click("Resume", DIALOG)
    tab.see("Succeeded", BADGE)
    [gate] = (node for node in server.get(name)["status"]["nodes"].values() if "outputs" in node)
    assert gate["outputs"]["parameters"][0]["value"] == "yes"


def edit_a_template(tab, server):
    name = unique("fox")
    template = manifest("WorkflowTemplate", name, spec_of())
    server.call("POST", "workflow-templates/{ns}", {"template": template})
    tab.click("Templates", "header")
    tab.click(name, "table")
    tab.click("Edit")
    tab.editor(name).click()
    tab.editor(name).send_keys(Keys.CONTROL, Keys.END)
    tab.editor(name).send_keys("  parallelism: 7")
    tab.editor("parallelism: 7")
    tab.click("Save")
    tab.see(f"Saved {name}")
    assert server.call("GET", f"workflow-templates/{{ns}}/{name}")["spec"]["parallelism"] == 7

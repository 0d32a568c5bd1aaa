"""The archive, artifacts and database locks as a browser shows them, whatever keeps them."""

import re
import tarfile

from playwright.sync_api import expect

from tests.support.browser import button, card, confirm, expect_phase, open_tab
from tests.support.server.harness import ARGO, paused, shell, spec_of, unique, wait_for

# Four bytes in UTF-8, which MySQL's oldest character set of that name cannot hold.
TITLE = "Ventes d'été \U0001f30d"
_MAKE = """mkdir /tmp/out; echo 'store,orders' >'/tmp/out/a b+c.csv'; echo 48211 >/tmp/out/total.txt
echo 'made in {{workflow.parameters.mode}} mode'; [ {{workflow.parameters.mode}} = lenient ]"""


def see_an_archived_run_and_retry_it(page, server):
    artifacts = [
        {"name": "packed", "path": "/tmp/out"},
        {"name": "loose", "path": "/tmp/out", "archive": {"none": {}}},
    ]
    spec = spec_of(
        {"name": "main", "steps": [[{"name": "make", "template": "make"}]]},
        shell("make", _MAKE, outputs={"artifacts": artifacts}),
        arguments={"parameters": [{"name": "mode", "value": "strict"}]},
        archiveLogs=True,
    )
    team = unique("team")
    name = server.create(spec, labels={"team": team}, annotations={ARGO + "title": TITLE})
    server.archive_only(name)
    wait_for(lambda: name not in server.names(archived="false"))

    runs, row = f"workflows/{server.namespace}", page.get_by_role("row", name=TITLE)
    page.goto(f"{runs}?label=team={team}&phase=Succeeded")
    expect(page.get_by_text("No workflow matches")).to_be_visible()
    page.goto(f"{runs}?label=team={team}&phase=Failed")
    expect(row).to_contain_text("Archived")
    row.get_by_role("link", name=TITLE).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(TITLE)
    card(page, "make").click()
    panel = page.get_by_role("complementary")
    open_tab(panel, "Logs")
    expect(panel.get_by_role("region", name="Log")).to_contain_text("made in strict mode")
    _see_the_artifacts(page, panel)

    button(page, "Retry").click()
    page.get_by_role("dialog").get_by_label("mode").fill("lenient")
    confirm(page, "Retry")
    expect_phase(page, "Succeeded")
    uid = server.archive_only(name)
    wait_for(lambda: name not in server.names(archived="false"))
    page.goto(f"archived-workflows/{server.namespace}/{uid}?tab=logs")
    expect(page.get_by_role("region", name="Log")).to_contain_text("made in lenient mode")
    button(page, "Delete").click()
    confirm(page, "Delete")
    server.call("GET", f"archived-workflows/{uid}", status=404)


def _see_the_artifacts(page, panel):
    open_tab(panel, "Artifacts")
    for artifact, file, text in (
        ("packed", "out/total.txt", "48211"),
        ("loose", "a b+c.csv", "store,orders"),
    ):
        opener = panel.get_by_role("button", name=artifact)
        if opener.get_attribute("aria-expanded") == "false":
            opener.click()
        panel.get_by_label(f"File in {artifact}").select_option(file)
        item = panel.locator(".artifact").filter(has_text=artifact)
        expect(item.locator("pre")).to_have_text(text)
    with page.expect_download() as download:
        panel.get_by_role("link", name="Download packed").click()
    with tarfile.open(download.value.path()) as packed:
        assert packed.extractfile("out/total.txt").read() == b"48211\n"


def see_a_database_lock_change_hands(page, server):
    key = unique("licences")
    server.call("POST", "sync/{ns}", {"type": "DATABASE", "key": key, "limit": 1})
    spec = paused() | {"synchronization": {"semaphores": [{"database": {"key": key}}]}}
    holder = server.wait_for_gate(server.create(spec))
    waiter = server.create(spec)

    page.goto(f"locks/{server.namespace}")
    lock = page.get_by_role("article").filter(has_text=key)
    expect(lock).to_contain_text("Database")
    expect(lock).to_contain_text("1 of 1 held, 1 waiting")
    expect(lock.get_by_role("link")).to_have_text([holder, waiter])
    lock.get_by_role("link", name=waiter).click()
    expect(page.get_by_role("list", name="Why")).to_contain_text(re.compile(f"{key}.*{holder}"))

    page.go_back()
    server.call("PUT", f"workflows/{{ns}}/{holder}/resume")
    expect(lock.get_by_role("link")).to_have_text([waiter])
    expect(lock).to_contain_text("1 of 1 held, 0 waiting")
    server.call("PUT", f"workflows/{{ns}}/{waiter}/terminate")
    expect(lock).to_have_count(0)

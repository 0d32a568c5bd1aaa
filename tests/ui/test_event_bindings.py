from playwright.sync_api import expect

from tests.support.browser import add_latency, button, confirm, open_tab, paste
from tests.support.server.harness import ARGO, run, unique

BINDING = """\
apiVersion: argoproj.io/v1alpha1
kind: WorkflowEventBinding
metadata: {name: NAME}
spec:
  event:
    selector: >-
      discriminator == "NAME" && metadata["x-kind"] == ["it's $HOME"]
      && payload.commits[0].size == 2
  submit:
    workflowTemplateRef: {name: sales-report}
    arguments:
      parameters: [{name: stores, valueFrom: {event: "payload.commits[0].size"}}]
"""


def test_a_binding_is_created_tried_edited_and_deleted(page, server, audit):
    name = unique("hook")
    text, path = BINDING.replace("NAME", name), f"workflow-event-bindings/default/{name}"
    add_latency(page)
    page.goto("workflows/default")
    page.get_by_role("link", name="Events", exact=True).click()
    page.get_by_role("link", name="New event binding").click()
    paste(page, text)
    button(page, "Create").click()
    expect(page).to_have_url(f"{server.url}/{path}")

    # The command that the page offers is one that the selector accepts.
    command = page.locator(".snippet pre").inner_text()
    run("sh", "-c", f"{command} --fail --noproxy '*'", ARGO_TOKEN=server.token)
    audit(page.get_by_role("row", name="sales-report-"))
    [submitted] = server.names(listOptions__labelSelector=f"{ARGO}workflow-event-binding={name}")
    server.call("DELETE", f"workflows/{{ns}}/{submitted}")

    open_tab(page, "Edit")
    paste(page, text.replace("== 2", "== 3"))
    expect(button(page, "Discard changes")).to_be_visible()
    button(page, "Save").click()
    expect(button(page, "Discard changes")).to_be_hidden()
    assert server.call("GET", path)["spec"]["event"]["selector"].endswith("== 3")

    page.goto(f"workflow-event-bindings/default?selectedWorkflowEventBinding=default/{name}")
    expect(page).to_have_url(f"{server.url}/{path}")
    button(page, "Delete").click()
    confirm(page, "Delete")
    expect(page.get_by_text("No event bindings in default")).to_be_visible()
    server.call("GET", path, status=404)


def test_one_machine_says_that_argo_events_needs_a_cluster(page):
    for address in ("sensors", "event-sources/default/any", "event-flow/default"):
        page.goto(address)
        expect(page.get_by_text("Argo Events needs a cluster")).to_be_visible()

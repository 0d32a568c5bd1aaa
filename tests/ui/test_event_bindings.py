import shlex

from playwright.sync_api import expect

from tests.support.browser import add_latency, button, confirm, open_tab, paste
from tests.support.server.harness import ARGO, manifest, run, unique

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


def open_binding(page, server, selector):
    """The command on the page of a new binding that submits nothing, and the binding's address."""
    binding = manifest("WorkflowEventBinding", unique("hook"), {"event": {"selector": selector}})
    server.call("POST", "workflow-event-bindings/{ns}", {"binding": binding})
    path = f"workflow-event-bindings/default/{binding['metadata']['name']}"
    page.goto(path)
    return page.locator(".snippet pre").text_content(), path


def test_a_bindings_text_gives_no_order_to_a_terminal_or_to_curl(page, server):
    selector = r"""metadata["@file"] == ["a"] && metadata["host"] == ["b"]
        && metadata["x-keys"] == ["\u0003echo typed\nHost: c"]
        && payload.keys == "\u007f\u009b\u0003" && discriminator == "\ud800" """
    command, path = open_binding(page, server, selector)
    server.call("DELETE", path)
    line = command.replace("\\\n", "")
    assert line.isprintable()
    assert shlex.split(line)[2:] == [
        *("-H", "Authorization: $ARGO_TOKEN", "-H", "x-keys: VALUE"),
        *("-d", r'{"keys":"\u007f\u009b\u0003"}'),
    ]


def test_the_command_has_the_values_that_the_selector_compares(page, server):
    selector = """payload.id == 1234567890123456789 && payload.size == 1.50 && payload.count == "12"
        && metadata["x-empty"] == [""] && "see payload.other" != payload.note"""
    command, path = open_binding(page, server, selector)
    server.call("DELETE", path)
    assert shlex.split(command.replace("\\\n", ""))[4:] == [
        *("-H", "x-empty;"),
        *("-d", '{"id":1234567890123456789,"size":1.50,"count":"12","note":"VALUE"}'),
    ]


def test_the_editor_warns_of_a_name_that_cannot_label_the_bindings_runs(server):
    for length, lines in ((63, []), (64, [3])):
        text = BINDING.replace("NAME", "b" * length)
        problems = server.call("POST", "/tiphys/v1/lint", {"text": text})["problems"]
        assert [each["line"] for each in problems if "at most 63" in each["message"]] == lines


def test_one_machine_does_not_claim_that_a_binding_has_had_no_failure(page, server):
    _, path = open_binding(page, server, "1")
    server.call("POST", "events/{ns}/", {}, status=500)
    open_tab(page, "Events")
    expect(page.get_by_text("One machine has no Kubernetes events")).to_be_visible()
    server.call("DELETE", path)


def test_one_machine_says_that_argo_events_needs_a_cluster(page):
    for address in ("sensors", "event-sources/default/any", "event-flow/default"):
        page.goto(address)
        expect(page.get_by_text("Argo Events needs a cluster")).to_be_visible()

"""A template's history, reports and the inbox."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import add_latency, button, confirm, open_tab, submit
from tests.support.server.harness import ARGO, manifest, shell, spec_of, unique

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def nightly(server):
    """A template, its archived run that failed, and its live run that succeeded."""
    name = unique("nightly")
    steps = [[{"name": "load", "template": "nap", "withItems": [1, 2]}]]
    steps.append([{"name": "check", "template": "check"}])
    spec = spec_of(
        {"name": "main", "steps": steps},
        {"name": "nap", "suspend": {"duration": "0"}},
        shell("check", "exit {{workflow.parameters.code}}"),
        arguments={"parameters": [{"name": "code", "value": "0"}]},
    )
    template = manifest("WorkflowTemplate", name, spec)
    server.call("POST", "workflow-templates/{ns}", {"template": template})
    server.archive_only(failed := submit(server, name, unique("failed"), "code=1"))
    server.wait_for_end(passed := server.create({"workflowTemplateRef": {"name": name}}))
    yield name, failed, passed
    server.call("DELETE", f"workflow-templates/{{ns}}/{name}")


def test_the_history_leads_by_keyboard_to_a_step_of_an_archived_run(page, nightly, audit):
    name, failed, passed = nightly
    add_latency(page)
    page.goto(f"workflow-templates/default/{name}")
    open_tab(page, "History")
    grid = page.get_by_role("grid")
    expect(grid.get_by_role("rowheader")).to_have_text(["load", "check"])
    expect(grid.get_by_label(re.compile(f"load in {passed}: Succeeded.*2 times"))).to_be_visible()
    expect(page.locator(".failing li")).to_have_text("check1 of 2 runs")

    button(grid, "check").click()
    page.reload()
    audit(page.get_by_role("heading", name="Time of check"))
    expect(grid.locator("[tabindex='0']")).to_have_count(1)
    button(grid, "load").focus()
    for key in ("ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    expect(grid.get_by_label(f"check in {failed}: Failed")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("complementary", name="Step check")).to_contain_text("Failed")


def test_a_history_asks_for_nothing_that_it_hides_and_on_until_it_is_whole(page, nightly):
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.route("**/changes/**", lambda route: None)  # So that no tick asks again.
    page.route(
        "**/tiphys/v1/history/**",
        lambda route: route.fulfill(json=route.fetch().json() | {"unread": 1, "rows": []}),
        times=2,
    )
    page.goto(f"workflow-templates/default/{nightly[0]}?tab=history")
    expect(page.get_by_role("grid").get_by_role("rowheader")).to_have_text(["load", "check"])
    assert [address for address in fetched if "api/v1/workflows" in address] == []
    page.unroute_all(behavior="ignoreErrors")


def test_a_report_takes_argo_s_address_and_keeps_its_filters_there(page, nightly, audit):
    name, failed, passed = nightly
    add_latency(page)
    page.goto(f"reports/default?labels={ARGO}workflow-template={name}")
    chart = page.get_by_role("slider", name="Time of each run")
    expect(chart).to_have_attribute("aria-valuetext", re.compile(f"Succeeded, {passed}"))
    expect(page.get_by_label("Template", exact=True)).to_have_value(name)
    audit(page.get_by_text("50%"))
    chart.press("ArrowLeft")
    expect(chart).to_have_attribute("aria-valuetext", re.compile(f"Failed, {failed}"))

    page.get_by_label("Phase").select_option("Failed")
    page.reload()
    expect(chart).to_have_attribute("aria-valuemax", "1")
    with page.expect_response(re.compile("report.*absent")) as answer:
        page.get_by_label("Labels").fill(f"{ARGO}completed=true !absent,")
    assert len(answer.value.json()["runs"]) == 1
    chart.press("Enter")
    expect(page.get_by_role("heading", name=failed)).to_be_visible()


def test_the_list_leads_to_the_inbox_which_resumes_what_it_shows(page, server, nightly, audit):
    name = server.wait_for_gate(submit(server, "deploy", unique("deploy")))
    add_latency(page)
    page.goto("workflows/default")
    expect(page.get_by_role("link", name=nightly[2])).to_be_visible()
    button(page, "Waiting").click()
    expect(page.get_by_role("link", name=nightly[2])).to_be_hidden()
    page.get_by_role("row", name=name).get_by_role("link", name="Waits for a person").click()

    approval = page.get_by_role("group", name=f"approve of {name}")
    expect(approval).to_contain_text("targetstaging")
    audit(approval.get_by_text("roll-out"))
    button(approval, "Resume").click()
    page.get_by_role("dialog").get_by_label("target").select_option("production")
    confirm(page, "Resume")
    expect(approval).to_be_hidden()
    nodes = server.wait_for_end(name)["status"]["nodes"].values()
    (last,) = (node for node in nodes if node["displayName"] == "roll-out")
    assert last["inputs"]["parameters"][0]["value"] == "to production"

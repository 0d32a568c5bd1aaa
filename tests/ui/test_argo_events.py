"""Sensors, event sources and their flow, on the simulated API server."""

import json
import re

import pytest
import yaml
from playwright.sync_api import expect

from tests.support.browser import add_latency, button, card, confirm, open_tab, paste, tab_on
from tests.support.server.fake_cluster import FakeCluster
from tests.support.server.harness import manifest, spec_of

READY = {"conditions": [{"type": "Deployed", "status": "True"}]}
BROKEN = {"conditions": [{"type": "Deployed", "status": "False", "message": "no event bus"}]}


def sensor(name, *dependencies, conditions=""):
    workflow = {"spec": {"workflowTemplateRef": {"name": "build"}}}
    trigger = {"name": f"{name}-run", "argoWorkflow": {"source": {"resource": workflow}}}
    spec = {
        "dependencies": [
            {"name": f"on-{event}", "eventSourceName": source, "eventName": event}
            for source, event in dependencies
        ],
        "triggers": [{"template": trigger | ({"conditions": conditions} if conditions else {})}],
    }
    return manifest("Sensor", name, spec)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with FakeCluster(tmp_path_factory.mktemp("cluster")) as cluster:
        events = {"push": {"endpoint": "/push", "port": "12000"}, "tag": {"endpoint": "/tag"}}
        source = manifest("EventSource", "git", {"webhook": events, "service": {"ports": []}})
        ci = sensor("ci", ("git", "push"), ("git", "tag"), conditions="on-push")
        cluster.create("eventsources", source | {"status": READY})
        cluster.create("sensors", ci | {"status": READY})
        cluster.create("sensors", sensor("lost", ("gone", "tick")) | {"status": BROKEN})
        cluster.create("sensors", manifest("Sensor", "odd", {"dependencies": 1, "triggers": {}}))
        fired = {"level": "info", "msg": "Successfully processed trigger", "triggerName": "ci-run"}
        failed = {"level": "error", "ts": 0, "msg": "Failed", "error": "no rights"}
        cluster.run_pod("ci-1", {"sensor-name": "ci"}, [json.dumps(fired), json.dumps(failed)])
        yield cluster


@pytest.fixture(scope="module")
def replica(cluster):
    with cluster.replica("--base-href=/argo/") as replica:
        yield replica
    assert replica.errors() == []


@pytest.fixture
def page(browser, replica):
    with tab_on(browser, replica) as page:
        add_latency(page)
        yield page


def test_the_flow_is_live_and_works_by_keyboard(page, cluster, audit):
    page.goto("event-flow/argo")
    expect(card(page, "tick")).to_contain_text("No event source “gone”")
    expect(card(page, "odd")).to_be_visible()
    labels = {"events.argoproj.io/sensor": "ci", "events.argoproj.io/trigger": "ci-run"}
    for number in range(4):
        cluster.create("workflows", manifest("Workflow", f"ci-{number}", spec_of(), labels=labels))
    expect(card(page, "2 more")).to_be_visible()
    page.get_by_label("Unfold").check()
    expect(card(page, "ci-0")).to_have_attribute("href", "workflows/argo/ci-0")

    page.get_by_label("Search the flow").fill("git")
    expect(card(page, "tick")).to_be_hidden()
    card(page, "push").focus()
    for name in ("on-push", "ci-run"):
        page.keyboard.press("ArrowRight")
        expect(card(page, name)).to_be_focused()
    page.keyboard.press("Enter")
    page.reload()
    panel = page.get_by_role("complementary", name="The sensor ci")
    open_tab(panel, "Logs")
    expect(panel.locator(".entry")).to_contain_text(["Successfully processed"])
    audit(panel)
    page.keyboard.press("Escape")
    expect(panel).to_be_hidden()
    page.get_by_label("Count events").check()
    expect(card(page, "ci-run").locator(".passed")).to_be_visible()


def test_argos_link_to_a_log_shows_the_reason_for_an_error(page, audit):
    page.goto("sensors/argo?selectedNode=argo/Sensor/ci")
    expect(page.get_by_text('1970-01-01T00:00:00Z error Failed error="no rights"')).to_be_visible()
    page.get_by_label("Trigger").select_option("ci-run")
    expect(page.locator(".entry")).to_have_count(1)
    page.get_by_role("link", name="Sensors").click()
    expect(page.get_by_label("Kinds").locator("[aria-current]")).to_have_text("Sensors")
    expect(page.get_by_role("row", name="lost")).to_contain_text("Failed")
    page.goto("event-sources/argo/git")
    expect(page.get_by_role("row", name="ci Ready")).to_contain_text("push, tag")
    audit(page.get_by_text("/push"))


@pytest.mark.parametrize("section", ["sensors", "event-sources"])
def test_an_object_is_created_edited_and_deleted(page, replica, section):
    path = f"{section}/argo/hello"
    page.goto(f"{section}/argo?sidePanel=true")
    expect(page.get_by_text("No problems found")).to_be_visible()
    button(page, "Create").click()
    expect(page).to_have_url(f"{replica.url}/{path}")

    created = replica.call("GET", path)
    spec = created["spec"] | {"large": 2**63 - 1}
    open_tab(page, "Edit")
    paste(page, yaml.safe_dump(manifest(created["kind"], "hello", spec)))
    expect(button(page, "Discard changes")).to_be_visible()
    button(page, "Save").click()
    expect(button(page, "Discard changes")).to_be_hidden()
    assert replica.call("GET", path)["spec"] == spec

    page.reload()
    button(page, "Delete").click()
    confirm(page, "Delete")
    replica.call("GET", path, status=404)


def test_a_trigger_leads_to_its_workflows_in_the_namespace_that_it_names(page, cluster):
    inline = {"metadata": {"namespace": "away"}, "spec": spec_of()}
    triggers = [
        {"template": {"name": name, "argoWorkflow": {"source": {"resource": inline}}}}
        for name in ("ship", "a/b,team=data")
    ]
    cluster.create("sensors", manifest("Sensor", "far", {"triggers": triggers}))
    try:
        page.goto("sensors/argo/far")
        expect(page.get_by_role("heading", name="Triggers")).to_be_visible()
        # No label can hold the second name, and as a selector it would find others' workflows.
        listed = page.get_by_role("link", name="List", exact=True)
        expect(listed).to_have_attribute("href", re.compile(r"^workflows/away\?.*trigger%3Dship$"))
        note = page.get_by_role("note")
        expect(note).to_contain_text("also submit to away")
        expect(note.get_by_role("link")).to_have_attribute("href", re.compile("^workflows/away"))

        page.goto("event-flow/argo?search=far")
        expect(page.get_by_text("Workflows in away are not drawn")).to_be_visible()
        card(page, "a/b,team=data").click()
        expect(page.locator(".parts [aria-current]")).to_contain_text("a/b,team=data")
    finally:
        cluster.delete("sensors", "far")


def test_an_event_source_shows_markup_as_text_and_no_rounded_number(page, cluster):
    markup = "<img src=x><b>bold</b>"
    settings = {"note": markup, "id": 2**63 - 1, "app": {"id": 2**63 - 1, "port": 80}}
    cluster.create("eventsources", manifest("EventSource", "wide", {"github": {"a": settings}}))
    try:
        page.goto("event-sources/argo/wide")
        expect(page.locator(".parts")).to_contain_text(markup)
        expect(page.locator(".parts").get_by_text("a large number")).to_have_count(2)
        expect(page.locator(".parts")).to_contain_text('"port":80')
    finally:
        cluster.delete("eventsources", "wide")


def test_a_cluster_without_argo_events_says_so(page, cluster, monkeypatch):
    monkeypatch.setattr(cluster, "argo_kinds", ["workflows"])
    page.goto("sensors/argo")
    expect(page.get_by_text("Argo Events is not installed")).to_be_visible()

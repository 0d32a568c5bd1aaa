"""The UI decides nothing that the engine decides, and says how each step got its result."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import add_latency, button, card, expect_phase, open_tab, tab_on
from tests.support.server.harness import MachineServer, manifest, shell, spec_of, unique, wait_for
from tests.support.stored_runs import finished, store_runs, times

pytestmark = pytest.mark.slow

GATE = {"name": "gate", "suspend": {}}


@pytest.fixture
def page(page):
    add_latency(page)
    return page


def test_a_running_workflow_has_a_banner_only_for_a_failure_that_will_fail_it(page, server):
    backoff = {"limit": "1", "backoff": {"duration": "1h"}}
    tasks = [
        {"name": "handled", "template": "fail"},
        {"name": "retried", "template": "flaky"},
        {"name": "pause", "template": "timed"},
        {"name": "handler", "template": "gate", "depends": "handled.Failed"},
        {"name": "culprit", "template": "fail", "depends": "handler"},
    ]
    others = [shell("fail", "exit 1"), shell("flaky", "exit 2", retryStrategy=backoff), GATE]
    timed = {"name": "timed", "suspend": {"duration": "3h30m"}}
    name = server.create(spec_of({"name": "main", "dag": {"tasks": tasks}}, *others, timed))
    page.goto(f"workflows/default/{name}")
    expect(card(page, "handled")).to_contain_text("exit code 1")
    expect(card(page, "retried")).to_contain_text("Backoff")
    expect(card(page, "pause")).to_contain_text("Goes on in 3h")
    expect(card(page, "handler")).to_contain_text("Waiting to be resumed")
    expect(page.get_by_role("alert")).to_have_count(0)

    server.call(
        "PUT", f"workflows/{{ns}}/{name}/resume", {"nodeFieldSelector": "displayName=handler"}
    )
    expect(page.get_by_role("alert")).to_contain_text("culprit: ")
    expect_phase(page, "Running")
    server.call("DELETE", f"workflows/{{ns}}/{name}")


def test_a_failed_steps_panel_has_the_cause_above_the_log_of_the_container_at_fault(page, server):
    init = {"name": "proxy", "image": "busybox", "command": ["sh", "-c", "echo no port; exit 3"]}
    outputs = {"parameters": [{"name": "o", "valueFrom": {"path": "/tmp/absent"}}]}
    inits = {"initContainers": [init]}
    templates = [shell("early", "echo fine", **inits), shell("mute", "echo fine", outputs=outputs)]
    group = [{"name": each["name"], "template": each["name"]} for each in templates]
    name = server.create(spec_of({"name": "main", "steps": [group]}, *templates))
    page.goto(f"workflows/default/{name}")
    panel = page.get_by_role("complementary")
    card(page, "early").click()
    expect(panel.get_by_role("alert")).to_contain_text("exit code 3")
    open_tab(panel, "Logs")
    expect(panel.get_by_label("Container")).to_have_value("proxy")
    expect(panel.get_by_role("region", name="Log")).to_contain_text("no port")
    card(page, "mute").click()
    expect(panel.get_by_role("region", name="Log")).to_contain_text("fine")
    expect(panel.get_by_role("alert")).to_contain_text("/tmp/absent")


def test_a_failed_sidecar_is_named_above_its_own_log(browser, tmp_path):
    # Outside a sandbox the main container can wait for the sidecar's end, and so cannot stop it.
    pid = tmp_path / "sidecar"
    script = f"echo no port; echo $$$$ >{pid}; exit 3"
    sidecar = {"name": "proxy", "image": "busybox", "command": ["sh", "-c", script]}
    wait = f"until [ -s {pid} ] && ! kill -0 `cat {pid}`; do sleep 0.02; done; echo fine"
    with MachineServer(tmp_path, "--runner=host") as server, tab_on(browser, server) as page:
        name = server.create(spec_of(shell("served", wait, sidecars=[sidecar])))
        assert server.wait_for_end(name)["status"]["phase"] == "Failed"
        page.goto(f"workflows/default/{name}")
        button(page, "Go to first failure").click()
        panel = page.get_by_role("complementary")
        expect(panel.get_by_role("alert")).to_contain_text("proxy")
        expect(panel.get_by_role("alert")).to_contain_text("exit code 3")
        expect(panel.get_by_label("Container")).to_have_value("proxy")
        expect(panel.get_by_role("region", name="Log")).to_contain_text("no port")


def test_a_locks_queue_is_the_one_that_is_served(page, server):
    first, second = ({"name": unique(name)} for name in ("first", "second"))
    one = {"name": "one", "suspend": {}, "synchronization": {"mutexes": [first]}}
    both = {"name": "both", "suspend": {}, "synchronization": {"mutexes": [first, second]}}
    order = ["z", "b", "m10", "a"]
    group = [{"name": name, "template": "both" if name == "a" else "one"} for name in order]
    name = server.create(spec_of({"name": "main", "steps": [group]}, one, both))
    page.goto("locks/default")
    lock = page.get_by_role("article").filter(has_text=first["name"])
    holders, waiters = (lock.locator(".section").nth(n).get_by_role("listitem") for n in (0, 1))
    while order:
        holder = order.pop(0)
        expect(holders).to_contain_text([f"· {holder}asked"])
        expect(waiters).to_have_count(len(order))
        if order:
            expect(waiters).to_contain_text([f"· {each}asked" for each in order])
        wait_for(
            lambda: any(
                node["type"] == "Suspend" and node["phase"] == "Running"
                for node in server.get(name)["status"]["nodes"].values()
            )
        )
        server.call(
            "PUT", f"workflows/{{ns}}/{name}/resume", {"nodeFieldSelector": f"displayName={holder}"}
        )
    expect(lock).to_have_count(0)


def test_a_cron_workflow_promises_only_the_runs_that_it_can_start(page, server):
    name = unique("nightly")
    template = {"template": manifest("WorkflowTemplate", name, spec_of())}
    spec = {"schedules": ["0 6 29 2 *"], "workflowSpec": {"workflowTemplateRef": {"name": name}}}
    server.call("POST", "workflow-templates/{ns}", template)
    server.call(
        "POST", "cron-workflows/{ns}", {"cronWorkflow": manifest("CronWorkflow", name, spec)}
    )
    page.clock.install()
    page.goto(f"cron-workflows/default/{name}")
    expect_phase(page, "Active")
    expect(page.get_by_role("listitem")).to_contain_text(["29 Feb"] * 5)

    server.call("DELETE", f"workflow-templates/{{ns}}/{name}")
    page.clock.fast_forward(10_000)
    expect_phase(page, "Faulty")
    expect(page.get_by_role("alert")).to_contain_text(name)
    expect(page.get_by_text("None is due.")).to_be_visible()

    server.call("POST", "workflow-templates/{ns}", template)
    page.clock.fast_forward(10_000)
    expect_phase(page, "Active")
    server.call("DELETE", f"cron-workflows/{{ns}}/{name}")
    page.clock.fast_forward(10_000)
    expect_phase(page, "Deleted")
    expect(button(page, "Run now")).to_have_count(0)
    expect(page.get_by_text("None is due.")).to_be_visible()


def test_every_view_marks_steps_and_shows_what_they_used(page, server):
    def kept(reason):
        return {"message": f"so it was {reason}", "cause": {"reason": reason}}

    usage = {"cpuSeconds": 2.5, "peakMemoryBytes": 3 << 30}
    steps = {
        "old": kept("Reused") | {"type": "Skipped"},
        "same": kept("Cached"),
        "memo": {"memoizationStatus": {"hit": True, "key": "k", "cacheName": "c"}},
        "fake": kept("Stubbed"),
        "shared": {"worker": "pool-1"},
        "heavy": {"usage": usage, "cacheMiss": "its image changed"},
    }
    marks = {
        "old": "Reused",
        "same": "Cached",
        "memo": "Cached",
        "fake": "Stubbed",
        "shared": "Worker",
    }
    name = unique("marked")
    store_runs(server, [finished(name, steps)])
    page.goto(f"workflows/default/{name}")
    for tab, selector in (("Graph", ".node"), ("Timeline", ".lane"), ("Table", ".record")):
        open_tab(page, tab)
        row = lambda step: page.locator(selector).filter(has=page.get_by_text(step, exact=True))  # noqa: B023, E731
        for step, mark in marks.items():
            expect(row(step).locator(".origin")).to_have_text(mark)
        expect(row("heavy")).to_contain_text("2.5s")
        expect(row("heavy")).to_contain_text("3.0 GiB")
        expect(row("heavy").locator(".origin")).to_have_count(0)

    panel = page.get_by_role("complementary")
    for step, words in (
        ("heavy", "CPU time2.5sPeak memory3.0 GiBCache missits image changed"),
        ("shared", "Podpool-1"),
        ("fake", "A stub gave its result"),
    ):
        row(step).click()
        expect(panel).to_contain_text(words)


def test_the_timeline_leaves_out_the_time_before_a_retry(page, server):
    day, name = 86400, unique("retried")
    steps = {
        "kept": {"type": "DAG"} | times(day, day),
        "kept.a": times(0, 40),
        "again": {"type": "DAG"},
        "again.b": times(40, 60),
        "again.c": {},
    }
    store_runs(server, [finished(name, steps, start=day, end=day + 20)])
    page.goto(f"workflows/default/{name}?tab=timeline")
    lanes = page.locator(".lanes .lane")
    expect(lanes.locator(".clip")).to_have_text(["again", "b", "c", "kept", "a"])
    expect(lanes.locator(".figure")).to_have_text(["40s", "20s", "20s", "40s", "40s"])
    expect(page.get_by_text("23h 59m before a retry")).to_be_visible()
    assert lanes.nth(2).locator(".bar").evaluate("bar => [bar.style.left, bar.style.width]") == [
        "75%",
        "25%",
    ]

"""What people do in the UI, from end to end."""

import re

import yaml
from playwright.sync_api import expect

from tests.support.browser import button, card, confirm, expect_phase, open_tab, paste, submit
from tests.support.pipeline import USES_DAY, pipeline
from tests.support.server.harness import manifest, paused, shell, spec_of, unique, wait_for


def test_submit_watch_fail_read_logs_retry_and_delete(page, server):
    page.goto("")
    page.get_by_role("link", name="Templates").click()
    page.get_by_role("link", name="Daily sales report").click()
    expect(page.get_by_label("stores")).to_have_accessible_description("How many stores there are.")
    page.get_by_label("region").select_option("asia")
    page.get_by_label("stores").fill("7")
    button(page, "Submit").click()

    expect(card(page, "load-store")).to_contain_text("7 items")
    expect_phase(page, "Failed")
    name = page.get_by_role("heading", level=1).inner_text()
    dashboard = f"https://metrics.example/d?run={name}&team=analytics"
    expect(page.get_by_role("link", name="Dashboard")).to_have_attribute("href", dashboard)
    expect(card(page, "load-store").locator(".counts [title=Succeeded]")).to_have_text("7")
    expect(card(page, "load-store(3:3)")).to_have_count(0)
    button(page, "Unfold load-store").click()
    expect(card(page, "load-store(3:3)")).to_be_visible()

    button(page, "Go to first failure").click()
    panel = page.get_by_role("complementary", name="Step prices(1)")
    expect(panel.get_by_text("ERROR 1 row lacks a price")).to_be_visible()
    panel.get_by_label("Search the log").fill("STORE 7")
    expect(panel.get_by_text("1 of 2")).to_be_visible()
    panel.get_by_label("Search the log").press("Enter")
    expect(panel.locator(".entry.chosen")).to_contain_text("WARN")

    open_tab(page, "Timeline")
    page.get_by_label("Critical path only").check()
    expect(page.get_by_role("region", name="Timeline")).to_contain_text("fetch")
    open_tab(page, "Table")
    page.get_by_label("Search steps").fill("fetch")
    expect(page.get_by_text("1 step", exact=True)).to_be_visible()
    page.get_by_role("button", name="Succeeded fetch").click()
    panel = page.get_by_role("complementary", name="Step fetch")
    expect(panel).to_contain_text('{"region":"asia"')
    open_tab(panel, "Artifacts")
    expect(panel).to_contain_text('"orders": 48211')
    panel.get_by_label("File in orders").select_option("out/chart.svg")
    expect(panel.get_by_alt_text("Preview of out/chart.svg")).to_have_js_property(
        "naturalWidth", 160
    )
    with page.expect_download() as download:
        panel.get_by_role("link", name="Download orders").click()
    assert download.value.path().read_bytes().startswith(b"\x1f\x8b")

    button(page, "Retry").click()
    page.get_by_label("tolerance").fill("1")
    confirm(page, "Retry")
    expect_phase(page, "Succeeded")

    button(page, "Delete").click()
    confirm(page, "Cancel")
    wait_for(lambda: "Archived" in server.get(name)["metadata"]["labels"].values())
    button(page, "Delete").click()
    confirm(page, "Delete")
    row = page.get_by_role("row", name=name)
    expect(row).to_contain_text("Archived")
    expect(row).to_contain_text("analytics")
    row.get_by_role("link").click()
    expect(card(page, "fetch")).to_be_visible()
    button(page, "Delete").click()
    confirm(page, "Delete")
    assert name not in server.names()


def test_a_retry_asks_about_the_steps_that_used_an_old_value(page, server):
    name = unique("dated")
    server.tiphys("submit", "--name", name, "-p", "day=mon", given=pipeline(make=USES_DAY))
    page.goto(f"workflows/default/{name}")
    expect_phase(page, "Failed")
    button(page, "Retry").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("day").fill("tue")
    button(dialog, "Retry").click()
    expect(dialog.get_by_label("Affected steps")).to_contain_text("make: it uses the parameter day")
    assert server.get(name)["spec"]["arguments"]["parameters"][0]["value"] == "mon"
    dialog.get_by_label("What becomes of them").select_option("keep")
    confirm(page, "Retry")
    expect(page.get_by_text("make ran with the old value 'mon'")).to_be_visible()


def test_resume_with_values_retry_from_a_step_and_resubmit(page, server):
    name = submit(server, "deploy", unique("deploy"))
    page.goto(f"workflows/default/{name}")
    expect_phase(page, "Suspended")
    expect(card(page, "build")).to_contain_text("2 items")
    button(page, "Resume").click()
    page.get_by_label("target").select_option("production")
    confirm(page, "Resume")
    expect_phase(page, "Succeeded")
    card(page, "roll-out").click()
    expect(page.get_by_role("complementary")).to_contain_text("to production")

    card(page, "approve").click()
    button(page, "Retry from here").click()
    confirm(page, "Retry")
    expect(card(page, "roll-out")).to_have_count(0)
    button(page, "Resume this step").click()
    confirm(page, "Resume")
    expect_phase(page, "Succeeded")
    open_tab(page, "Logs")
    expect(page.get_by_role("region", name="Log")).to_contain_text("roll-outto staging")

    button(page, "Resubmit").click()
    confirm(page, "Resubmit")
    expect_phase(page, "Suspended")
    expect(page.get_by_role("heading", level=1)).not_to_have_text(name)


def test_a_log_follows_and_a_waiter_names_its_lock(page, server):
    name = submit(server, "train", unique("train"), kind="ClusterWorkflowTemplate")
    page.goto(f"workflows/default/{name}")
    page.locator(".node[data-phase=Pending] .face", has_text="Waiting for").click()
    expect(page.get_by_role("list", name="Why")).to_contain_text("waits for the lock")
    page.locator(".node[data-phase=Running] .face").click()
    panel = page.get_by_role("complementary")
    open_tab(panel, "Logs")
    last = panel.locator(".number").last.inner_text()
    expect(panel.get_by_text(f"epoch {int(last) + 2}", exact=True)).to_be_in_viewport()

    page.get_by_role("link", name="Locks").click()
    lock = page.get_by_role("article").filter(has_text="limits/gpu")
    expect(lock).to_contain_text("1 of 1 held, 1 waiting")
    lock.get_by_role("link", name=name).first.click()
    button(page, "Suspend").click()
    expect_phase(page, "Suspended")
    button(page, "Resume").click()
    confirm(page, "Resume")
    expect_phase(page, "Running")
    button(page, "Stop").click()
    confirm(page, "Stop")
    expect_phase(page, "Failed")


def test_the_list_is_live_and_filters_and_acts_on_many(page, server):
    team = unique("team")
    page.goto(f"workflows?label=team={team}")
    expect(page.get_by_text("No workflow matches")).to_be_visible()
    names = [server.create(paused(), f"{team}-{n}", labels={"team": team}) for n in "abc"]
    rows = page.locator("tbody tr")
    expect(rows).to_contain_text(["Running"] * 3)

    page.get_by_label("Search by name").fill(f"{team[4:]}-b")
    expect(rows).to_contain_text([names[1]])
    expect(rows).to_have_count(1)
    page.get_by_label("Search by name").fill("")
    page.get_by_label("Time", exact=True).select_option("Last hour")
    expect(rows).to_have_count(3)

    for name in names[:2]:
        page.get_by_label(f"Select {name}").check()
    button(page, "Terminate").click()
    expect(page.get_by_role("dialog")).to_contain_text("Terminate 2 workflows?")
    confirm(page, "Terminate")
    button(page, "Failed").click()
    expect(rows).to_have_count(2)
    page.reload()
    expect(rows).to_contain_text(["Failed"] * 2)

    page.get_by_label("Labels").fill("a b c")
    expect(page.get_by_role("alert")).to_contain_text("selector")
    button(page, "Clear").click()
    page.get_by_role("combobox", name="Namespace").fill("elsewhere")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No workflows in elsewhere")).to_be_visible()


def test_the_editor_marks_errors_and_saves_a_cron_workflow(page, server):
    name = unique("cron")
    arguments = {"parameters": [{"name": "a", "value": "yes"}, {"name": "b", "value": "1e3"}]}
    spec = {"schedules": ["0 6 29 2 *"], "workflowSpec": spec_of(arguments=arguments)}
    text = yaml.safe_dump(manifest("CronWorkflow", name, spec)).replace("1e3", "'1e3'")
    page.goto("new?kind=CronWorkflow")
    paste(page, text.replace("entrypoint: main", "entrypoint: mian"))
    expect(page.locator(".cm-lintRange-error")).to_have_text("mian")
    expect(page.get_by_role("list", name="Problems")).to_contain_text("Did you mean 'main'?")
    paste(page, text)
    button(page, "Create").click()

    expect(page.get_by_role("listitem")).to_contain_text(["29 Feb"] * 5)
    button(page, "Run now").click()
    expect_phase(page, "Succeeded")
    page.go_back()
    expect(page.get_by_role("row", name=name)).to_contain_text("Succeeded")
    button(page, "Suspend").click()
    expect(page.get_by_text("None is due.")).to_be_visible()

    stored = lambda: server.call("GET", f"cron-workflows/{{ns}}/{name}")["spec"]  # noqa: E731
    before = stored()
    open_tab(page, "Edit")
    button(page, "Save").click()
    expect(page.get_by_text(f"Saved {name}")).to_be_visible()
    assert stored() == before
    paste(page, text.replace("29 2", "1 1"))
    button(page, "Save").click()
    wait_for(lambda: stored()["schedules"] == ["0 6 1 1 *"])

    button(page, "Delete").click()
    confirm(page, "Delete")
    expect(page.get_by_role("link", name="yearly-report")).to_be_visible()
    expect(page.get_by_role("link", name=name)).to_have_count(0)


def test_what_users_write_stays_text(page, server):
    markup = "<img src=x onerror=alert(1)><b>bold</b>"
    annotations = {
        "workflows.argoproj.io/title": f"**Strong** {markup}",
        "workflows.argoproj.io/description": "[a](javascript:alert(1)) [b](https://b.example)",
    }
    loop = {"name": "each", "template": "say", "withItems": [markup]}
    spec = spec_of({"name": "main", "steps": [[loop]]}, shell("say", f"echo '{markup}'; exit 1"))
    page.goto(f"workflows/default/{server.create(spec, annotations=annotations)}")
    button(page, "Go to first failure").click()
    expect(page.get_by_role("region", name="Log")).to_contain_text(markup)
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Strong {markup}")
    expect(page.locator(".description a")).to_have_attribute("href", "https://b.example")
    expect(page.locator("img, b")).to_have_count(0)


def test_the_banner_names_the_step_that_failed_the_run(page, server):
    tasks = [
        {"name": "excused", "template": "fail", "continueOn": {"failed": True}},
        {"name": "culprit", "template": "fail", "dependencies": ["excused"]},
    ]
    spec = spec_of({"name": "main", "dag": {"tasks": tasks}}, shell("fail", "exit 1"))
    page.goto(f"workflows/default/{server.create(spec)}")
    expect_phase(page, "Failed")
    expect(page.get_by_role("alert")).to_contain_text("culprit: ")


def test_the_log_of_a_workflow_offers_each_container_of_a_set(page, server):
    containers = [{"name": n, "image": "busybox", "command": ["echo", f"from {n}"]} for n in "ab"]
    name = server.create(spec_of({"name": "main", "containerSet": {"containers": containers}}))
    page.goto(f"workflows/default/{name}?tab=logs")
    page.get_by_label("Container").select_option("b")
    expect(page.get_by_role("region", name="Log")).to_contain_text("from b")


def test_the_graph_is_usable_by_keyboard(page, server):
    tasks = [
        {"name": name, "template": "wait", "depends": after}
        for name, after in (("a", ""), ("b", "a"), ("c", "a"))
    ]
    wait = {"name": "wait", "suspend": {"duration": "0"}}
    name = server.create(spec_of({"name": "main", "dag": {"tasks": tasks}}, wait))
    page.goto(f"workflows/default/{name}")
    expect_phase(page, "Succeeded")
    page.get_by_role("tab", name="Graph").focus()
    for key, reached in (("Tab", "a"), ("ArrowDown", "b"), ("ArrowRight", "c")):
        page.keyboard.press(key)
        expect(card(page, reached)).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("complementary", name="Step c")).to_be_visible()
    expect(page).to_have_url(re.compile(f"/argo/workflows/default/{name}\\?nodeId="))
    page.keyboard.press("Escape")
    expect(page.get_by_role("complementary")).to_have_count(0)


def test_a_large_loop_draws_only_what_is_in_view(page, server):
    step = {"name": "each", "template": "no", "withSequence": {"count": "2000"}, "when": "1 > 2"}
    name = server.create(spec_of({"name": "main", "steps": [[step]]}, shell("no", "true")))
    page.goto(f"workflows/default/{name}")
    expect(card(page, "each").locator(".counts [title=Skipped]")).to_have_text("2,000")
    button(page, "Unfold each").click()
    expect(card(page, "each(0:0)")).to_be_in_viewport()
    page.locator(".canvas").evaluate("canvas => canvas.scrollTo(0, canvas.scrollHeight)")
    expect(card(page, "each(1999:1999)")).to_be_in_viewport()
    assert page.locator(".node").count() < 200

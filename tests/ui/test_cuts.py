"""Nothing is cut silently."""

import zipfile

import pytest
from playwright.sync_api import expect

from tests.support.browser import add_latency, button, card, expect_phase, open_tab
from tests.support.server.harness import shell, spec_of, unique
from tests.support.stored_runs import finished, store_runs

pytestmark = pytest.mark.slow


@pytest.fixture
def page(page):
    add_latency(page)
    return page


def downloaded(page, link):
    with page.expect_download() as download:
        link.click()
    return download.value


def test_a_folder_is_listed_and_downloaded_whole(page, server):
    script = (
        "mkdir -p /tmp/many /tmp/plain/in; cd /tmp/many; head -c 9500000 /dev/zero > a-large;"
        "for n in $(seq 1200); do echo file $n > f$n; done;"
        "echo one > /tmp/plain/a.txt; echo two > '/tmp/plain/in/b c.txt'"
    )
    artifacts = [
        {"name": "many", "path": "/tmp/many"},
        {"name": "plain", "path": "/tmp/plain", "archive": {"none": {}}},
    ]
    name = server.create(spec_of(shell("main", script, outputs={"artifacts": artifacts})))
    server.wait_for_end(name)
    page.goto(f"workflows/default/{name}?nodeId={name}&nodePanelView=artifacts")
    expect(page.get_by_label("File in many").locator("option")).to_have_count(1201)
    page.get_by_label("File in many").select_option("many/f1200")
    page.reload()
    expect(page.get_by_text("file 1200")).to_be_visible()
    expect(page.get_by_role("note")).to_have_count(0)

    whole = downloaded(page, page.get_by_role("link", name="Download plain"))
    assert whole.suggested_filename == "plain.zip"
    with zipfile.ZipFile(whole.path()) as folder:
        files = {each: folder.read(each) for each in folder.namelist()}
    assert files == {"plain/a.txt": b"one\n", "plain/in/b c.txt": b"two\n"}
    page.get_by_role("button", name="plain").click()
    page.get_by_label("File in plain").select_option("in/b c.txt")
    one = downloaded(page, page.get_by_role("link", name="Download only in/b c.txt"))
    assert (one.suggested_filename, one.path().read_bytes()) == ("b c.txt", b"two\n")


def test_a_workflows_log_has_every_container_under_its_steps_path(page, server):
    containers = [
        {"name": name, "image": "busybox", "command": ["printf", f"from {name} \\377\\n"]}
        for name in ("main", "b")
    ]
    templates = [
        {"name": "main", "steps": [[{"name": "outer", "template": "inner"}]]},
        {"name": "inner", "steps": [[{"name": "set", "template": "set"}]]},
        {"name": "set", "containerSet": {"containers": containers}},
    ]
    page.goto(f"workflows/default/{server.create(spec_of(*templates))}?tab=logs")
    log = page.get_by_role("region", name="Log")
    expect(log).to_contain_text("outer.setfrom main")
    expect(log).to_contain_text("outer.set.bfrom b")
    expect_phase(page, "Succeeded")
    file = downloaded(page, page.get_by_role("link", name="Download the log")).path()
    assert file.read_bytes() == b"outer.set: from main \xff\nouter.set.b: from b \xff\n"
    page.get_by_label("Container").select_option("b")
    page.reload()
    expect(log.locator(".entry")).to_contain_text(["from b"])
    expect(log.locator(".entry")).to_have_count(1)


def test_a_log_shows_a_far_match_a_progress_bar_and_where_a_line_is_cut(page, server):
    script = "printf '%0900d needle\\n%010050d\\n10%%\\r55%%\\r' 0 0; sleep 3600"
    name = server.create(spec_of(shell("main", script)))
    page.goto(f"workflows/default/{name}?tab=logs")
    log = page.get_by_role("region", name="Log")
    expect(log.locator(".entry")).to_contain_text(["needle", "has 50 more characters]", "55%"])
    page.get_by_label("Search the log").fill("NEEDLE")
    expect(log.locator("mark")).to_be_in_viewport()
    page.get_by_label("Wrap").check()
    page.reload()
    expect(log.locator("mark").first).to_be_in_viewport()
    assert log.evaluate("log => log.scrollWidth <= log.clientWidth")
    assert "".join(log.locator("mark").all_inner_texts()) == "needle"
    server.call("PUT", f"workflows/{{ns}}/{name}/terminate", {})


def test_a_long_list_and_a_long_message_say_that_there_is_more(page, server):
    name, message = unique("tries"), "x" * 600 + " the end"
    attempts = {f"again({n})": {"phase": "Failed", "message": message} for n in range(60)}
    workflow = finished(name, {"again": {"type": "Retry"}, **attempts})
    retry, *tries = list(workflow.status.nodes.values())[1:]
    retry.children, workflow.status.nodes[name].children = [n.id for n in tries], [retry.id]
    store_runs(server, [workflow])
    page.goto(f"workflows/default/{name}")
    card(page, "again").click()
    panel = page.get_by_role("complementary")
    expect(panel.get_by_role("note")).to_contain_text("Showing the first 50 of 60 attempts.")
    button(panel, "Show more").click()
    expect(panel.get_by_role("note")).to_have_count(0)
    expect(panel.get_by_role("button", name="again(0)")).to_contain_text("x…")
    panel.get_by_role("button", name="again(0)").click()
    expect(panel.get_by_role("alert")).to_contain_text("the end")
    open_tab(panel, "Events")
    expect(panel.get_by_role("alert")).to_be_visible()

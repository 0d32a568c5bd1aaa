"""The editor stores what was typed, and loses nobody's work."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.browser import add_latency, button, open_tab, paste
from tests.support.server.harness import manifest, shell, spec_of, unique, wait_for

ITEMS = [1234567890123456789, "0X1F", "0O17", "1e1_0", "a\x85b", "\ta\nb", "a\u2028b", "a\n\tb\n"]


def template(name=None, items=("a",)):
    step = {"name": "each", "template": "do", "withItems": list(items)}
    spec = spec_of({"name": "main", "steps": [[step]]}, shell("do", "true"))
    return manifest("WorkflowTemplate", name or unique("edited"), spec)


def items_of(server, name):
    spec = server.call("GET", f"workflow-templates/{{ns}}/{name}")["spec"]
    return spec["templates"][0]["steps"][0][0]["withItems"]


def editor_of(page):
    return page.get_by_role("textbox", name="Manifest")


@pytest.fixture
def page(page):
    add_latency(page)
    return page


@pytest.fixture
def name(page, server):
    """Of a template that is open in the editor."""
    body = {"template": template()}
    name = server.call("POST", "workflow-templates/{ns}", body)["metadata"]["name"]
    page.goto(f"workflow-templates/default/{name}?tab=manifest")
    expect(editor_of(page)).to_contain_text(name)
    return name


def test_creating_and_saving_change_no_value(page, server):
    written = template(items=ITEMS)
    name = written["metadata"]["name"]
    page.goto("new?kind=WorkflowTemplate")
    paste(page, json.dumps(written))
    button(page, "Create").click()
    open_tab(page, "Edit")
    assert items_of(server, name) == ITEMS
    expect(editor_of(page)).to_contain_text("1234567890123456789")
    button(page, "Save").click()
    expect(page.get_by_text(f"Saved {name}")).to_be_visible()
    assert items_of(server, name) == ITEMS
    page.goto("new?kind=WorkflowTemplate")
    expect(editor_of(page)).to_contain_text("name: hello")


def test_a_conflict_stays_on_show_through_a_reload_until_it_is_discarded(page, server, name):
    paste(page, json.dumps(template(name, ["first"])))
    button(page, "Save").click()
    expect(page.get_by_text(f"Saved {name}")).to_be_visible()
    server.call("PUT", f"workflow-templates/{{ns}}/{name}", {"template": template(name, ["other"])})
    paste(page, json.dumps(template(name, ["second"])))
    page.reload()
    expect(editor_of(page)).to_contain_text("second")
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("has been changed since you opened it")
    with page.expect_response("**/lint"):
        editor_of(page).press("Space")
    expect(page.get_by_role("alert")).to_be_visible()
    theirs = page.get_by_role("region", name="What was changed meanwhile")
    expect(theirs.locator("del")).to_contain_text("first")
    expect(theirs.locator("ins")).to_contain_text("other")
    assert items_of(server, name) == ["other"]
    button(page, "Discard changes").click()
    expect(editor_of(page)).to_contain_text("other")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_the_next_save_begins_from_what_was_saved_and_not_from_a_later_read(page, server, name):
    path, held = f"workflow-templates/default/{name}", []
    page.route(
        f"**/{name}",
        lambda route: held.append(route) if route.request.method == "GET" else route.continue_(),
    )
    paste(page, json.dumps(template(name, ["first"])))
    button(page, "Save").click()
    expect(page.get_by_text(f"Saved {name}")).to_be_visible()
    wait_for(lambda: page.title() and held)
    server.call("PUT", path, {"template": template(name, ["other"])})
    with page.expect_response(f"**/{name}"):
        held[0].continue_()
    page.unroute_all()
    paste(page, json.dumps(template(name, ["second"])))
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("has been changed since you opened it")
    assert items_of(server, name) == ["other"]


def test_a_conflict_is_merged_or_overwritten(page, server, audit, name):
    address, path = (
        f"/tiphys/v1/text/WorkflowTemplate/{{ns}}/{name}",
        f"workflow-templates/{{ns}}/{name}",
    )
    text = server.call("GET", address)["text"]
    other = template(name)
    other["metadata"]["labels"] = {"by": "another"}
    server.call("PUT", path, {"template": other})
    paste(page, text.replace("- a\n", "- mine\n"))
    button(page, "Save").click()
    audit(button(page, "Merge into my text"))
    button(page, "Merge into my text").click()
    expect(editor_of(page)).to_contain_text("by: another")
    button(page, "Save").click()
    expect(page.get_by_text(f"Saved {name}")).to_be_visible()
    assert items_of(server, name) == ["mine"]
    assert server.call("GET", path)["metadata"]["labels"] == {"by": "another"}

    server.call("PUT", path, {"template": template(name, ["theirs"])})
    paste(page, text.replace("- a\n", "- again\n"))
    button(page, "Save").click()
    expect(page.get_by_text("Both changed the same lines.")).to_be_visible()
    button(page, "Overwrite with my text").click()
    expect(page.get_by_role("alert")).to_have_count(0)
    wait_for(lambda: page.title() and items_of(server, name) == ["again"])


def test_a_save_shows_its_wait_and_its_error_goes_with_the_next(page, name):
    held = []
    page.route("**/text/**", lambda route: held.append(route), times=1)
    paste(page, f"# Why\n{json.dumps(template(name, ['typed']))}")
    expect(page.get_by_text("YAML comments are not stored.")).to_be_visible()
    button(page, "Save").click()
    wait_for(lambda: page.title() and held)
    expect(page.get_by_text("Waiting for the server.")).to_be_visible()
    expect(button(page, "Save")).to_be_disabled()
    held[0].abort()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    button(page, "Save").click()
    expect(page.get_by_text(f"Saved {name}")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_form_outlives_a_reload_and_logging_out_asks_first(page):
    page.goto("workflow-templates/default/sales-report")
    page.get_by_label("stores").fill("41")
    page.goto("userinfo")
    button(page, "Log out").click()
    expect(page.get_by_role("dialog")).to_contain_text("This discards 1 draft")
    page.goto("workflow-templates/default/sales-report")
    expect(page.get_by_label("stores")).to_have_value("41")
    button(page, "Reset").click()
    expect(page.get_by_label("stores")).not_to_have_value("41")


def test_text_outlives_a_change_of_tab_or_page_and_the_end_of_a_login(page, server, name):
    paste(page, json.dumps(template(name, ["typed"])))
    open_tab(page, "Overview")
    open_tab(page, "Edit")
    expect(editor_of(page)).to_contain_text("typed")
    page.get_by_role("link", name="Locks").click()
    expect(editor_of(page)).to_have_count(0)
    page.go_back()
    expect(editor_of(page)).to_contain_text("typed")
    page.request.post("auth/logout")
    editor_of(page).press("Space")
    page.get_by_label("Token").fill(server.token)
    button(page, "Log in").click()
    button(page, "Save").click()
    expect(page.get_by_text(f"Saved {name}")).to_be_visible()
    assert items_of(server, name) == ["typed"]


def test_the_draft_of_a_deleted_object_can_create_it_again(page, server, audit, name):
    paste(page, json.dumps(template(name, ["mine"])))
    server.call("DELETE", f"workflow-templates/{{ns}}/{name}")
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("has been deleted, so nothing was saved")
    page.reload()
    expect(editor_of(page)).to_contain_text("mine")
    audit(page.get_by_text("You can create it again"))
    button(page, "Create").click()
    expect(button(page, "Submit")).to_be_visible()
    assert items_of(server, name) == ["mine"]

    open_tab(page, "Edit")
    paste(page, "a: draft")
    expect(page.get_by_text("Draft", exact=True)).to_be_visible()
    server.call("DELETE", f"workflow-templates/{{ns}}/{name}")
    page.reload()
    button(page, "Discard changes").click()
    expect(page.get_by_role("heading", name="Not found")).to_be_visible()


def test_undo_keeps_the_text_and_a_dropped_file_replaces_it(page, name):
    editor_of(page).press("ControlOrMeta+z")
    expect(editor_of(page)).to_contain_text(name)
    editor_of(page).evaluate(
        """element => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File(["dropped: text"], "a.yaml"));
            element.dispatchEvent(new DragEvent("drop", {dataTransfer, cancelable: true}));
        }"""
    )
    expect(editor_of(page)).to_have_text("dropped: text")


def test_a_name_in_use_stops_every_document(page, server, name):
    first = template()
    page.goto("new?kind=WorkflowTemplate")
    paste(page, "\n---\n".join(map(json.dumps, [first, template(name)])))
    button(page, "Create").click()
    expect(page.get_by_role("alert")).to_contain_text(f"{name} already exists. Nothing was created")
    assert first["metadata"]["name"] not in server.names("workflow-templates/{ns}")


def test_templates_are_created_in_any_order_and_named_afterwards(page):
    caller, called = template(), template()
    names = [each["metadata"]["name"] for each in (called, caller)]
    step = {"name": "call", "templateRef": {"name": names[0], "template": "do"}}
    caller["spec"]["templates"][0]["steps"] = [[step]]
    page.goto("new?kind=WorkflowTemplate")
    paste(page, "\n---\n".join(map(json.dumps, [caller, called])))
    button(page, "Create").click()
    expect(
        page.get_by_text("Created the template {}, the template {}".format(*names))
    ).to_be_visible()


def test_an_edit_keeps_what_the_controller_and_the_suspend_button_wrote(server):
    name, spec = unique("cron"), {"schedules": ["0 6 29 2 *"], "workflowSpec": spec_of()}
    server.call(
        "POST", "cron-workflows/{ns}", {"cronWorkflow": manifest("CronWorkflow", name, spec)}
    )
    text, cron = f"/tiphys/v1/text/CronWorkflow/{{ns}}/{name}", f"cron-workflows/{{ns}}/{name}"
    draft = server.call("GET", text)
    server.call("PUT", f"{cron}/suspend")
    for day in ("1 1", "2 2"):
        draft["base"] = server.call(
            "PUT", text, draft | {"text": draft["text"].replace("29 2", day)}
        )
        stored = server.call("GET", cron)["spec"]
        assert (stored["schedules"], stored["suspend"]) == ([f"0 6 {day} *"], True)
        wait_for(
            lambda day=day: day in str(server.call("GET", cron)["metadata"].get("annotations"))
        )
    server.call("PUT", text, draft | {"text": draft["text"].replace(name, "other")}, status=400)


@pytest.mark.slow
def test_a_tick_that_is_skipped_during_an_edit_is_no_conflict(server):
    name = unique("cron")
    spec = {"schedules": ["@every 1s"], "when": "false", "workflowSpec": spec_of()}
    body = {"cronWorkflow": manifest("CronWorkflow", name, spec, annotations={"note": "a"})}
    server.call("POST", "cron-workflows/{ns}", body)
    text, cron = f"/tiphys/v1/text/CronWorkflow/{{ns}}/{name}", f"cron-workflows/{{ns}}/{name}"
    annotations = lambda: server.call("GET", cron)["metadata"]["annotations"]  # noqa: E731
    draft = server.call("GET", text)
    passed = annotations().get("tiphys.io/passed-until")
    wait_for(lambda: annotations().get("tiphys.io/passed-until") != passed)
    server.call("PUT", text, draft | {"text": draft["text"].replace("note: a", "note: b")})
    assert annotations()["note"] == "b"
    server.call("DELETE", cron)

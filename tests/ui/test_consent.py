"""The UI does what the user was shown and agreed to, and no more."""

from playwright.sync_api import expect

from tests.support.browser import button, confirm, expect_phase, open_tab
from tests.support.server.harness import manifest, paused, shell, spec_of, unique, wait_for

GATE = {"name": "gate", "suspend": {}}


def waiting_in(server, name):
    gates = server.call("GET", f"/tiphys/v1/workflows/{{ns}}/{name}/gates")["gates"]
    return [gate["label"] for gate in gates]


def create_template(server, spec):
    template = manifest("WorkflowTemplate", unique("form"), spec)
    return server.call("POST", "workflow-templates/{ns}", {"template": template})


def runs_of(server, template):
    name = template["metadata"]["name"]
    selector = f"workflows.argoproj.io/workflow-template={name}"
    return server.names(listOptions__labelSelector=selector)


def test_resume_passes_no_gate_that_came_after_the_question(page, server):
    steps = [[{"name": name, "template": "gate"}] for name in ("first", "second", "third")]
    name = server.create(spec_of({"name": "main", "steps": steps}, GATE))
    for address, shown, later in (
        (f"workflows/default/{name}", "first", "second"),
        ("workflows/default", "second", "third"),
    ):
        wait_for(lambda shown=shown: waiting_in(server, name) == [shown])
        page.goto(address)
        if name not in address:
            page.get_by_label(f"Select {name}").check()
        button(page, "Resume").click()
        dialog = page.get_by_role("dialog")
        expect(dialog).to_contain_text(f"{shown} is waiting")
        server.call("PUT", f"workflows/{{ns}}/{name}/resume")
        wait_for(lambda later=later: waiting_in(server, name) == [later])
        button(dialog, "Resume").click()
        expect(dialog.get_by_role("alert")).to_contain_text(f"{shown} has already been resumed")
        assert waiting_in(server, name) == [later]


def test_resume_names_every_gate_that_it_passes(page, server):
    step = {"name": "each", "template": "gate", "withSequence": {"count": "15"}}
    name = server.create(spec_of({"name": "main", "steps": [[step]]}, GATE))
    wait_for(lambda: len(waiting_in(server, name)) == 15)
    page.goto(f"workflows/default/{name}")
    button(page, "Resume").click()
    expect(page.get_by_role("dialog").get_by_text("is waiting for you")).to_have_count(15)
    confirm(page, "Resume")
    expect_phase(page, "Succeeded")


def test_lifting_a_suspension_passes_no_gate(page, server):
    name = server.create(paused() | {"suspend": True})
    page.goto(f"workflows/default/{name}")
    button(page, "Resume").click()
    expect(page.get_by_role("dialog")).to_contain_text("The workflow is suspended.")
    server.call("PUT", f"workflows/{{ns}}/{name}/resume")
    server.wait_for_gate(name)
    confirm(page, "Resume")
    assert waiting_in(server, name) == ["gate"]


def test_a_form_submits_no_template_that_changed_under_it(page, server):
    arguments = {"parameters": [{"name": "env", "value": "staging"}]}
    template = create_template(server, spec_of(arguments=arguments))
    path = f"workflow-templates/default/{template['metadata']['name']}"
    page.goto(path)
    expect(page.get_by_label("env", exact=True)).to_have_value("staging")
    template["spec"]["arguments"]["parameters"][0]["value"] = "production"
    server.call("PUT", path, {"template": template})
    button(page, "Submit").click()
    expect(page.get_by_role("alert")).to_contain_text("The template has changed")
    expect(page.get_by_label("env", exact=True)).to_have_value("production")
    assert runs_of(server, template) == []
    button(page, "Submit").click()
    expect_phase(page, "Succeeded")


def test_a_form_needs_an_entrypoint_and_a_value_of_the_enum(page, server):
    arguments = {"parameters": [{"name": "env", "value": "a", "enum": ["a", "b"]}]}
    templates = [shell("wipe", "false"), shell("report", "true")]
    template = create_template(server, {"templates": templates, "arguments": arguments})
    page.goto(f"workflow-templates/default/{template['metadata']['name']}?parameters[env]=bogus")
    for label, choice in (("env", "b"), ("Entrypoint", "report")):
        field = page.get_by_role("combobox", name=label)
        button(page, "Submit").click()
        expect(field).to_be_focused()
        field.select_option(choice)
    open_tab(page, "Edit")
    open_tab(page, "Overview")
    button(page, "Submit").click()
    expect_phase(page, "Succeeded")
    [run] = runs_of(server, template)
    assert server.get(run)["spec"]["arguments"]["parameters"] == [{"name": "env", "value": "b"}]


def test_a_double_click_runs_a_cron_workflow_once(page):
    held = []
    page.route("**/submit", lambda route: held.append(route))
    page.goto("cron-workflows/default/yearly-report")
    button(page, "Run now").dblclick()
    wait_for(lambda: page.title() and held)
    held[0].abort()
    expect(page.get_by_text("The server cannot be reached.")).to_be_visible()
    assert len(held) == 1


def test_cancel_stops_the_deleting(page, server):
    team, held = unique("team"), []
    for _ in range(6):
        server.create(paused(), labels={"team": team})
    page.goto(f"workflows?label=team={team}")
    expect(page.locator("tbody tr")).to_have_count(6)
    page.route("**/api/v1/workflows/default/*", lambda route: held.append(route))
    page.locator("thead").get_by_role("checkbox").check()
    button(page, "Delete").click()
    button(page.get_by_role("dialog"), "Delete").click()
    wait_for(lambda: page.title() and len(held) == 4)
    confirm(page, "Cancel")
    for route in held:
        route.continue_()
    expect(page.get_by_text("Cancelled, with 2 of 6 not begun.")).to_be_visible()
    assert len(server.names(listOptions__labelSelector=f"team={team}", archived="false")) == 2

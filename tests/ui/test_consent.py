"""The UI does what the user was shown and agreed to, and no more."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import add_latency, button, card, confirm, expect_phase, open_tab, submit
from tests.support.server.harness import manifest, paused, shell, spec_of, unique, wait_for

GATE = {"name": "gate", "suspend": {}}


@pytest.fixture
def page(page):
    add_latency(page)
    return page


def hold(page, pattern):
    """The requests that match, which wait for the test to let them go on."""
    held = []
    page.route(pattern, lambda route: held.append(route))
    return held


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


def test_a_form_shows_an_entrypoint_that_changed_under_it(page, server):
    template = create_template(server, spec_of(shell("report", "true"), shell("wipe", "false")))
    path = f"workflow-templates/default/{template['metadata']['name']}"
    page.goto(path)
    expect(button(page, "Submit")).to_be_visible()
    template["spec"]["entrypoint"] = "wipe"
    server.call("PUT", path, {"template": template})
    button(page, "Submit").click()
    expect(page.get_by_role("alert")).to_contain_text("The template has changed")
    field = page.get_by_role("combobox", name="Entrypoint")
    expect(field).to_be_visible()
    expect(field).to_have_value("wipe")
    assert runs_of(server, template) == []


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
    held = hold(page, "**/submit")
    page.goto("cron-workflows/default/yearly-report")
    button(page, "Run now").dblclick()
    wait_for(lambda: page.title() and held)
    expect(button(page, "Run now")).to_be_disabled()
    expect(page.get_by_text("This cannot be cancelled.")).to_be_visible()
    held[0].abort()
    expect(page.get_by_text("The server cannot be reached.")).to_be_visible()
    assert len(held) == 1


def test_cancel_stops_the_deleting(page, server):
    team = unique("team")
    for _ in range(6):
        server.create(paused(), labels={"team": team})
    page.goto(f"workflows?label=team={team}")
    expect(page.locator("tbody tr")).to_have_count(6)
    held = hold(page, "**/api/v1/workflows/default/*")
    page.locator("thead").get_by_role("checkbox").check()
    button(page, "Delete").click()
    expect(page.get_by_role("list", name="Applies to").get_by_role("listitem")).to_have_count(6)
    button(page.get_by_role("dialog"), "Delete").click()
    wait_for(lambda: page.title() and len(held) == 4)
    confirm(page, "Cancel")
    for route in held:
        route.continue_()
    expect(page.get_by_text("Cancelled, with 2 of 6 not begun.")).to_be_visible()
    assert len(server.names(listOptions__labelSelector=f"team={team}", archived="false")) == 2


def test_a_submission_whose_answer_was_lost_is_not_made_twice(page, server):
    template = create_template(server, spec_of())
    page.goto(f"workflow-templates/default/{template['metadata']['name']}")
    page.get_by_text("Entrypoint and labels").click()
    page.get_by_role("textbox", name="Labels").fill(" team = data, ticket=42, ")
    page.route("**/submit", lambda route: (route.fetch(), route.abort()), times=1)
    button(page, "Submit").click()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    button(page, "Submit").click()
    expect_phase(page, "Succeeded")
    [run] = runs_of(server, template)
    assert {"team": "data", "ticket": "42"}.items() <= server.get(run)["metadata"]["labels"].items()
    page.goto("workflows/default?label=team=data,%20ticket=42,%20")
    expect(page.get_by_role("link", name=run)).to_be_visible()


def test_a_dialog_deletes_only_the_template_that_it_showed(page, server):
    template = create_template(server, spec_of())
    path = f"workflow-templates/default/{template['metadata']['name']}"
    page.goto(path)
    button(page, "Delete").click()
    template["spec"]["parallelism"] = 2
    template = server.call("PUT", path, {"template": template})
    dialog = page.get_by_role("dialog")
    with page.expect_response(lambda answer: answer.request.method == "DELETE"):
        button(dialog, "Delete").click()
    expect(dialog.get_by_role("alert")).to_contain_text("The template has changed")
    page.reload()
    button(page, "Delete").click()
    template["metadata"]["labels"] = {"changes": "nothing-that-runs"}
    server.call("PUT", path, {"template": template})
    confirm(page, "Delete")
    server.call("GET", path, status=404)


def test_a_retried_run_is_deleted_only_once_seen_and_then_from_the_archive_too(page, server):
    name = server.wait_for_gate(server.create(paused()))
    server.call("PUT", f"workflows/{{ns}}/{name}/stop")
    wait_for(lambda: "Archived" in server.get(name)["metadata"]["labels"].values())
    page.goto(f"workflows/default/{name}")
    button(page, "Delete").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text(f"default/{name}Failed, ended")
    server.call("PUT", f"workflows/{{ns}}/{name}/retry")
    button(dialog, "Delete").click()
    expect(dialog.get_by_role("alert")).to_contain_text("has been retried since you saw it")
    confirm(page, "Cancel")
    expect_phase(page, "Suspended")
    button(page, "Delete").click()
    page.get_by_label("Delete from the archive too").check()
    with page.expect_request(lambda request: request.method == "DELETE") as sent:
        confirm(page, "Delete")
    assert '"isThorough":true' in sent.value.headers["tiphys-action"]
    wait_for(lambda: name not in server.names())


def test_a_retry_takes_a_step_and_parameters_wherever_it_begins(page, server):
    steps = [[{"name": name, "template": name}] for name in ("early", "check")]
    spec = spec_of(
        {"name": "main", "steps": steps},
        shell("early", "true"),
        shell("check", "exit {{workflow.parameters.status}}"),
        arguments={"parameters": [{"name": "status", "value": "1"}]},
    )
    page.goto(f"workflows/default/{server.create(spec)}")
    dialog = page.get_by_role("dialog")
    button(page, "Retry").click()
    expect(dialog.locator(".plan")).to_have_text("check")
    dialog.get_by_label("From the step").select_option(label="early")
    expect(dialog.get_by_role("heading")).to_have_text("Retry from early?")
    expect(dialog).to_contain_text("2 steps will run again")
    dialog.get_by_label("status").fill("0")
    with page.expect_request("**/retry") as sent:
        confirm(page, "Retry")
    assert len(sent.value.post_data_json["fromNodes"]) == 1
    expect_phase(page, "Succeeded")
    card(page, "check").click()
    button(page, "Retry from here").click()
    dialog.get_by_label("status").fill("3")
    confirm(page, "Retry")
    expect(page.get_by_role("alert").first).to_contain_text("exit code 3")


@pytest.mark.slow
def test_a_retry_says_beforehand_that_it_repeats_the_writer_of_a_lost_claim(server):
    steps = [[{"name": name, "template": name}] for name in ("write", "read")]
    templates = [shell("write", "echo kept >/work/file"), shell("read", "cat /work/file")]
    for template in templates:
        template["container"]["volumeMounts"] = [{"name": "work", "mountPath": "/work"}]
    claim = {"metadata": {"name": "work"}, "spec": {"accessModes": ["ReadWriteOnce"]}}
    spec = spec_of({"name": "main", "steps": steps}, *templates, volumeClaimTemplates=[claim])
    name = server.create(spec)
    server.wait_for_end(name)
    plan = f"/tiphys/v1/workflows/{{ns}}/{name}/retry-plan?from=read"
    wait_for(lambda: sorted(server.call("GET", plan)) == ["read", "write"])
    assert server.get(name)["status"]["phase"] == "Succeeded"
    server.call("PUT", f"workflows/{{ns}}/{name}/retry", {"fromNodes": ["read"]})
    assert server.wait_for_end(name)["status"]["phase"] == "Succeeded"


def test_a_resubmission_gets_the_values_that_its_dialog_showed(page, server):
    arguments = {"parameters": [{"name": "env", "value": "staging"}]}
    template = create_template(server, spec_of(arguments=arguments))
    name = submit(server, template["metadata"]["name"], unique("first"))
    server.wait_for_end(name)
    template["spec"]["arguments"]["parameters"][0]["value"] = "production"
    server.call(
        "PUT", f"workflow-templates/{{ns}}/{template['metadata']['name']}", {"template": template}
    )
    page.goto(f"workflows/default/{name}")
    button(page, "Resubmit").click()
    expect(page.get_by_role("dialog").get_by_label("env")).to_have_value("staging")
    confirm(page, "Resubmit")
    [new] = wait_for(lambda: set(runs_of(server, template)) - {name})
    assert server.get(new)["spec"]["arguments"] == {
        "parameters": [{"name": "env", "value": "staging"}]
    }


def test_an_approver_tells_two_gates_apart_by_their_paths_and_inputs(page, server, audit):
    def call(name, template, value):
        arguments = {"parameters": [{"name": "region", "value": value}]}
        return {"name": name, "template": template, "arguments": arguments}

    inputs = {"parameters": [{"name": "region"}]}
    approval = call("approve", "gate", "{{inputs.parameters.region}}")
    spec = spec_of(
        {"name": "main", "steps": [[call(n, "release", f"{n}-1") for n in ("east", "west")]]},
        {"name": "release", "inputs": inputs, "steps": [[approval]]},
        GATE | {"inputs": inputs},
    )
    name = server.create(spec)
    wait_for(lambda: len(waiting_in(server, name)) == 2)
    page.goto(f"workflows/default/{name}")
    button(page, "Resume").click()
    for side in ("east", "west"):
        expect(page.get_by_role("group", name=f"{side}.approve")).to_contain_text(f"region{side}-1")
    audit(page.get_by_role("dialog"))


def test_terminating_shows_the_wait_and_offers_no_suspension(page, server):
    script = "trap '' TERM; echo ready; while :; do sleep 1; done"
    patch = '{"terminationGracePeriodSeconds": 600}'
    name = server.create(spec_of(shell("main", script), podSpecPatch=patch))
    page.goto(f"workflows/default/{name}?tab=logs")
    expect(page.get_by_role("region", name="Log")).to_contain_text("ready")
    button(page, "Terminate").click()
    confirm(page, "Terminate")
    expect(page.get_by_text("it waits for its running steps to end")).to_be_visible()
    expect(button(page, "Suspend")).to_have_count(0)
    button(page, "Delete").click()
    confirm(page, "Delete")


@pytest.mark.parametrize(
    ("kind", "pages"),
    [
        ("WorkflowTemplate", "workflow-templates/default"),
        ("ClusterWorkflowTemplate", "cluster-workflow-templates"),
    ],
)
def test_a_form_uploads_a_file_for_an_artifact(page, server, kind, pages):
    inputs = {"artifacts": [{"name": "data", "path": "/tmp/data"}]}
    main = shell("main", "grep -qx uploaded /tmp/data", inputs=inputs)
    name = unique("upload")
    arguments = {"artifacts": [{"name": "data", "s3": {"key": "unset"}}]}
    server.apply(manifest(kind, name, spec_of(main, arguments=arguments)))
    page.goto(f"{pages}/{name}")
    field = page.get_by_label("data", exact=True)
    field.set_input_files({"name": "my é=1.txt", "mimeType": "text/plain", "buffer": b"uploaded\n"})
    page.route("**/upload-artifacts/**", lambda route: None, times=1)
    with page.expect_request("**/upload-artifacts/**"):
        button(page, "Submit").click()
    button(page, "Cancel").click()
    expect(page.get_by_role("alert")).to_contain_text("Nothing was submitted")
    page.unroute_all()
    button(page, "Submit").click()
    expect_phase(page, "Succeeded")

"""The web UI under the deployed controller, for a user who has rights in one namespace."""

import re
import socket
import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from lab.layout import NODE_IP
from tests.support.browser import button, card, expect_phase, open_tab, tab_on
from tests.support.lab.browser import USER_RIGHTS, chromium_in_the_lab, server_for_browsers
from tests.support.lab.cluster import shell, steps, wait_for
from tests.support.lab.served import add_account
from tests.support.lab.steps import REPOSITORY_LOGIN
from tests.support.server.harness import manifest, spec_of

pytestmark = pytest.mark.lab


@pytest.fixture
def server(namespace, tmp_path):
    namespace.apply(REPOSITORY_LOGIN)
    token = add_account(namespace, "user", USER_RIGHTS)
    with server_for_browsers(tmp_path, namespace, token) as server:
        yield server


@pytest.fixture
def page(server):
    with chromium_in_the_lab() as browser, tab_on(browser, server) as page:
        yield page


@pytest.fixture
def listener():
    """A step that runs `relay_of` it prints what the test sends, and ends when that closes."""
    with socket.create_server((NODE_IP, 0)) as listener:
        listener.settimeout(150)
        yield listener


def relay_of(listener):
    return f"nc {NODE_IP} {listener.getsockname()[1]} </dev/null"


def open_step(page, step, tab):
    card(page, step).click()
    panel = page.get_by_role("complementary", name=f"Step {step}")
    open_tab(panel, tab)
    return panel


def expect_lines(panel, *lines):
    """Each comes after its number."""
    rows = [re.compile(rf"^\d+{line}$") for line in lines]
    expect(panel.get_by_role("region", name="Log").locator(".entry")).to_have_text(rows)


def delete_pods(namespace):
    namespace.kubectl("delete", "pods", "--all", "--grace-period=1")


def test_a_token_for_one_namespace_leads_there_and_shows_no_other(page, server, namespace):
    cron = {"schedules": ["0 6 29 2 *"], "workflowSpec": spec_of()}
    namespace.apply(
        manifest("WorkflowTemplate", "own-template", spec_of(shell("main", "echo hello"))),
        manifest("CronWorkflow", "own-cron", cron),
    )
    page.context.clear_cookies()
    page.goto("")
    page.get_by_label("Token").fill(server.token)
    button(page, "Log in").click()
    expect(page.get_by_text(f"No workflows in {namespace.name}")).to_be_visible()

    # As from a bookmark, in a browser that has never chosen a namespace.
    for address, shown in {
        "workflows?phase=Failed": "No workflow matches",
        "cron-workflows": "own-cron",
        "locks": "No lock is held",
        "inbox": "Nothing waits for a person",
        "new": f"It goes in the namespace {namespace.name}",
        "workflow-templates": "own-template",
    }.items():
        page.evaluate("localStorage.clear()")
        page.goto(address)
        expect(page.get_by_role("main")).to_contain_text(shown)
        # The inbox stays over all the namespaces that the user may see.
        field = page.get_by_role("combobox", name="Namespace")
        expect(field).to_have_value("" if address == "inbox" else namespace.name)
    page.get_by_role("link", name="own-template").click()
    button(page, "Submit").click()
    expect_phase(page, "Succeeded")
    open_tab(page, "Logs")
    expect(page.get_by_role("region", name="Log")).to_contain_text("hello")
    [submitted] = namespace.all("workflows")
    assert submitted["metadata"]["labels"]["workflows.argoproj.io/creator"].endswith("-user")

    objects = ("workflows", "workflow-templates", "cron-workflows")
    for address in (
        *(f"{section}/argo" for section in (*objects, "locks", "inbox", "reports")),
        *(f"{section}/argo/any" for section in objects),
        "cluster-workflow-templates",
    ):
        page.goto(address)
        expect(page.get_by_role("alert").first).to_contain_text("You do not have access")


def test_a_pods_events_and_its_log_once_it_is_deleted(page, server, namespace, listener):
    spec = spec_of(
        steps("kept", "lost", "cut", "stuck"),
        shell("kept", "echo in the bucket", archiveLocation={"archiveLogs": True}),
        shell("lost", "echo in the pod"),
        shell("cut", relay_of(listener)),
        shell("stuck", "true", nodeSelector={"no": "such-node"}),
    )
    spec["templates"][0]["steps"][2][0]["continueOn"] = {"failed": True, "error": True}
    name = server.create(spec)
    page.goto(f"workflows/{namespace.name}/{name}")
    expect(open_step(page, "kept", "Events")).to_contain_text("Successfully assigned")
    expect_lines(open_step(page, "lost", "Logs"), "in the pod")

    with listener.accept()[0] as step:
        step.sendall(b"last words\n")
        panel = open_step(page, "cut", "Logs")
        expect_lines(panel, "last words")
        pods = [pod["metadata"]["name"] for pod in namespace.all("pods")]
        namespace.kubectl("delete", "pods", *pods, "--grace-period=1")
    expect(card(page, "stuck")).to_be_visible()
    expect_lines(panel, "last words")
    open_tab(panel, "Overview")
    expect(panel).to_contain_text("pod deleted")

    expect_lines(open_step(page, "kept", "Logs"), "in the bucket")
    expect(open_step(page, "lost", "Logs")).to_contain_text("the pod is gone")
    panel = open_step(page, "stuck", "Events")
    expect(panel).to_contain_text("FailedScheduling")
    expect(panel).not_to_contain_text("Successfully assigned")
    open_tab(page, "Details")
    expect(page.get_by_role("main")).to_contain_text("WorkflowRunning")

    # Argo's own roles give neither events nor Secrets.
    narrow = [USER_RIGHTS[0], USER_RIGHTS[1] | {"resources": ["pods", "pods/log"]}]
    token = add_account(namespace, "narrow", narrow)
    assert page.request.post("auth/login", data={"token": token}).ok
    page.goto(f"workflows/{namespace.name}/{name}")
    expect(open_step(page, "kept", "Events")).to_contain_text("not allowed to watch events")
    panel = open_step(page, "kept", "Logs")
    expect(panel.get_by_role("alert")).to_contain_text("my-minio-cred")
    expect(panel).not_to_contain_text("Nothing was written")


@contextmanager
def following(server, *arguments):
    """`argo logs -f`, whose every line begins with a pod's name."""
    flags = ["--argo-server", server.address, "--secure=false", "-n", server.namespace]
    command = ["env", f"ARGO_TOKEN={server.token}", "KUBECONFIG=/dev/null", "argo", *flags]
    command += ["logs", "--follow", "--no-color", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield (line.rstrip("\n").partition(": ")[2] for line in process.stdout)
        finally:
            process.kill()


def test_a_step_in_a_worker_has_its_own_lines_alone(page, server, namespace, listener):
    spec = spec_of(
        steps("before", "live", "after"),
        shell("before", "echo one; printf two"),
        shell("live", relay_of(listener)),
        shell("after", "echo five"),
        archiveLogs=True,
    )
    name = server.create(spec, annotations={"tiphys.io/reuse-pods": "true"})
    written = {"before": ["one", "two"], "live": ["three", "four"], "after": ["five"]}
    page.goto(f"workflows/{namespace.name}/{name}")

    def pod_of(step):
        return f"{name}-{step}-{namespace.nodes(name)[step]['id'].rpartition('-')[2]}"

    def by_argo(*arguments):
        lines = server.argo("logs", "--no-color", name, *arguments).splitlines()
        return [tuple(line.split(": ")) for line in lines]

    with following(server, name) as whole:
        with listener.accept()[0] as step:
            panel = open_step(page, "live", "Logs")
            step.sendall(b"three\n")
            expect_lines(panel, "three")
            assert by_argo(pod_of("live")) == [(pod_of("live"), "three")]
            with following(server, name, pod_of("live")) as own:
                assert next(own) == "three"
                step.sendall(b"four\n")
                expect_lines(panel, "three", "four")
                step.close()
                assert list(own) == ["four"]
        assert list(whole) == ["one", "two", "three", "four", "five"]
    expect_phase(page, "Succeeded")
    expect_lines(panel, "three", "four")
    open_tab(panel, "Events")
    expect(panel).to_contain_text(f"Successfully assigned {namespace.name}/{name}-worker-")
    assert all("-worker-" in pod["metadata"]["name"] for pod in namespace.all("pods"))

    def expect_each_steps_lines():
        page.reload()
        for step, lines in written.items():
            expect_lines(open_step(page, step, "Logs"), *lines)
        assert by_argo() == [(pod_of(step), line) for step in written for line in written[step]]
        assert by_argo(pod_of("live"), "--tail=1") == [(pod_of("live"), "four")]

    expect_each_steps_lines()
    wait_for(lambda: not any(pod["metadata"].get("finalizers") for pod in namespace.all("pods")))
    delete_pods(namespace)
    expect_each_steps_lines()  # Now from the bucket.

"""Chromium on the UI of a real server."""

import fcntl
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect, sync_playwright

import hatch_build

SHOWCASE = list(yaml.safe_load_all(Path(__file__).with_name("showcase.yaml").read_text()))
_PATIENCE_MS = 90_000
FLAGS = (
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


def build_ui():
    with Path(hatch_build.__file__).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        hatch_build.build()


@contextmanager
def chromium(*flags, wrapper=None):
    """`wrapper` is a script that runs Chromium with its arguments."""
    if not (program := shutil.which("chromium")):
        pytest.skip("needs Chromium: run .ci/setup/70-browser.sh")
    build_ui()
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=wrapper or program, args=(*FLAGS, *flags))


@contextmanager
def tab_on(browser, server, *, logged_in=True):
    """A page that must raise no error, and break no rule of its security policy."""
    size = {"width": 1360, "height": 820}
    with browser.new_context(base_url=f"{server.url}/", viewport=size, locale="en-GB") as context:
        context.set_default_timeout(_PATIENCE_MS)
        if logged_in:
            assert context.request.post("auth/login", data={"token": server.token}).ok
        page, faults = context.new_page(), []

        def note(message):
            is_ours = page.url.startswith(server.url)
            if is_ours and message.type == "error" and "Failed to load" not in message.text:
                faults.append(message.text)

        page.on("pageerror", faults.append)
        page.on("console", note)
        yield page
        assert faults == []


def add_latency(page, milliseconds=150):
    """Delay every request of a Chromium page, streams too."""
    session = page.context.new_cdp_session(page)
    session.send("Network.enable")
    unlimited = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1}
    session.send("Network.emulateNetworkConditions", {"latency": milliseconds, **unlimited})


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def open_tab(scope, name):
    scope.get_by_role("tab", name=name, exact=True).first.click()


def card(page, name):
    """A step, or a group, in the graph."""
    return page.locator(".face").filter(
        has=page.get_by_text(name, exact=True).and_(page.locator("strong"))
    )


def confirm(page, verb):
    button(page.get_by_role("dialog"), verb).click()
    expect(page.get_by_role("dialog")).to_be_hidden()


def expect_phase(page, phase):
    expect(page.locator(".heading .badge")).to_have_text(phase)


def paste(page, text):
    """Replace what the editor holds."""
    editor = page.get_by_role("textbox", name="Manifest")
    expect(editor).to_contain_text("apiVersion")
    editor.press("ControlOrMeta+a")
    editor.evaluate(
        """(element, text) => {
            const clipboardData = new DataTransfer();
            clipboardData.setData("text/plain", text);
            element.dispatchEvent(new ClipboardEvent("paste", {clipboardData, cancelable: true}));
        }""",
        text,
    )


def submit(server, template, name, *parameters, kind="WorkflowTemplate"):
    options = {"name": name, "parameters": parameters}
    body = {"resourceKind": kind, "resourceName": template, "submitOptions": options}
    return server.call("POST", "workflows/{ns}/submit", body)["metadata"]["name"]

"""The web UI of a server on the lab."""

from contextlib import contextmanager
from pathlib import Path

import pytest

from lab.layout import NODE_IP
from tests.support.browser import chromium
from tests.support.server.harness import Server

_READING = ["get", "list", "watch"]
# What docs/operations/server.md says that a user needs, in one namespace.
USER_RIGHTS = [
    {"apiGroups": ["argoproj.io"], "resources": ["*"], "verbs": ["*"]},
    {"apiGroups": [""], "resources": ["pods", "events"], "verbs": _READING},
    {"apiGroups": [""], "resources": ["pods/log", "secrets", "configmaps"], "verbs": ["get"]},
]


@contextmanager
def chromium_in_the_lab():
    only_the_node = f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {NODE_IP}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NODE_IP", NODE_IP)
        with chromium(only_the_node, wrapper=Path(__file__).with_name("chromium")) as browser:
            yield browser


def server_for_browsers(folder, namespace, token):
    """It serves every namespace, with the settings that are in this one."""
    flags = ["--kube", "-n", namespace.name, "--secure=false", f"--address={NODE_IP}"]
    flags += ["--instanceid", namespace.instance_id] if namespace.instance_id else []
    return Server(folder, *flags, namespace=namespace.name, token=token)

"""Two replicas of the server, with no rights but those that deploy/ gives it."""

import secrets
from contextlib import ExitStack

import pytest
import yaml

from tests.support.lab.cluster import Namespace, kubectl, skip_outside_the_lab
from tests.support.lab.served import ClusterServer, add_account
from tests.support.project import PROJECT
from tests.support.server import session_suite

pytestmark = pytest.mark.lab

RBAC = PROJECT / "deploy/base/server-rbac.yaml"


@pytest.fixture(scope="module")
def replicas(tmp_path_factory):
    skip_outside_the_lab()
    folder, place = tmp_path_factory.mktemp("replicas"), Namespace(f"test-{secrets.token_hex(4)}")
    with ExitStack() as stack:
        kubectl("create", "namespace", place.name)
        stack.callback(kubectl, "delete", "namespace", place.name, "--wait=false")
        rules = [r for each in yaml.safe_load_all(RBAC.read_text()) for r in each.get("rules", ())]
        kubeconfig = yaml.safe_load(kubectl("config", "view", "--minify", "--flatten"))
        kubeconfig["users"][0]["user"] = {"token": add_account(place, "server", rules).split()[1]}
        (folder / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))
        flags = (f"--kubeconfig={folder / 'kubeconfig'}", "--secure=false")
        token = add_account(place, "user")
        yield [
            stack.enter_context(ClusterServer(folder, place, *flags, token=token)) for _ in range(2)
        ]


class TestOnReplicas(session_suite.Sessions):
    pass

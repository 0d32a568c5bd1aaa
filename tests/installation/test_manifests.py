"""`tiphys install` prints what the chart installs."""

import shutil
import subprocess

import pytest
import yaml

from tests.support.project import PROJECT
from tiphys.installation import manifests

COMPONENTS = {
    "server-reads-secrets": "server.readSecrets",
    "server-edits-workflows": "server.editWorkflows",
    "controller-reads-pull-secrets": "controller.readPullSecrets",
}


def rights(objects):
    return {
        (each["kind"], each["metadata"]["name"], each["metadata"].get("namespace")): (
            each.get("rules"),
            each.get("subjects"),
            each["spec"] if each["kind"] == "FlowSchema" else None,
        )
        for each in objects
        if each
    }


@pytest.mark.skipif(not shutil.which("helm"), reason="needs Helm")
@pytest.mark.parametrize("managed", ["", "home", "work"])
@pytest.mark.parametrize("components", [[], list(COMPONENTS)], ids=["plain", "wide"])
def test_the_objects_and_rights_are_those_of_the_chart(managed, components):
    values = [f"--set={COMPONENTS[name]}=true" for name in components]
    values += ["--set=namespaced=true", f"--set=managedNamespace={managed}"] if managed else []
    command = ["helm", "template", "tiphys", PROJECT / "deploy/helm/tiphys", "-n", "home", *values]
    chart = yaml.safe_load_all(subprocess.check_output(command))
    ours = manifests.render(manifests.Scope("home", managed), components=components)
    assert rights(ours) == rights(chart)


def test_the_command_needs_no_cluster_and_sets_what_it_is_told(cli):
    flags = ["--image=r.example/t:1", "-n", "home", "--namespaced", "--managed-namespace=work"]
    objects = list(yaml.safe_load_all(cli("install", *flags, "--instanceid", "7").stdout))
    kinds = [each["kind"] for each in objects]
    assert kinds[:8] == ["CustomResourceDefinition"] * 6 + ["Namespace"] * 2
    for deployment in objects[-2:]:
        [container] = deployment["spec"]["template"]["spec"]["containers"]
        assert container["image"] == "r.example/t:1"
        assert container["args"] == ["--namespaced", "--managed-namespace=work", "--instanceid=7"]
    assert "CustomResourceDefinition" not in cli("install", "--no-crds").stdout


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--managed-namespace=x"], "needs --namespaced"),
        (["-n", "Not A Name"], "name of a namespace"),
        (["--instanceid", "a b"], "value of a label"),
    ],
)
def test_bad_flags_are_refused(cli, flags, words):
    assert words in cli("install", *flags, status=2).stderr

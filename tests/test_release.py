"""The parts of `make release` that build no image. .ci/checks/80-release.sh runs all of it."""

import os
import shutil
import subprocess

import pytest
import yaml

from tests.support.project import PROJECT
from tiphys import __version__

REPOSITORY = "registry.example:5000/team/tiphys"


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options)


def images_in(objects):
    deployments = [each for each in objects if each and each["kind"] == "Deployment"]
    pods = [each["spec"]["template"]["spec"] for each in deployments]
    return [container["image"] for pod in pods for container in pod["containers"]]


def test_the_versions_agree():
    done = run(PROJECT / "release/version")
    assert (done.stdout, done.stderr) == (f"{__version__}\n", "")


@pytest.mark.parametrize(
    ("file", "prefix"),
    [
        ("src/tiphys/__init__.py", '__version__ = "'),
        ("deploy/helm/tiphys/Chart.yaml", "version: "),
        ("deploy/helm/tiphys/Chart.yaml", "appVersion: "),
        ("deploy/base/controller.yaml", "image: tiphys:"),
        ("deploy/base/server.yaml", "image: tiphys:"),
    ],
)
def test_a_release_is_refused_if_one_version_differs(tmp_path, file, prefix):
    for folder in ("release", "deploy"):
        shutil.copytree(PROJECT / folder, tmp_path / folder)
    (tmp_path / "src/tiphys").mkdir(parents=True)
    shutil.copy(PROJECT / "src/tiphys/__init__.py", tmp_path / "src/tiphys")
    path = tmp_path / file
    path.write_text(path.read_text().replace(prefix + __version__, f"{prefix}99.0.0"))
    done = run(tmp_path / "release/build", env=os.environ | {"IMAGE": REPOSITORY})
    assert done.returncode == 1
    assert file in done.stderr
    assert "99.0.0" in done.stderr
    assert not (tmp_path / "dist").exists()


@pytest.mark.skipif(
    not (shutil.which("helm") and (PROJECT / ".tools/release/bin/kubectl").exists()),
    reason="needs Helm, and the kubectl of .ci/setup/80-release.sh",
)
def test_the_manifests_and_the_chart_name_the_image_of_the_release(tmp_path):
    subprocess.run([PROJECT / "release/manifests", tmp_path, REPOSITORY], check=True)
    objects = list(yaml.safe_load_all((tmp_path / "install.yaml").read_text()))
    chart = run("helm", "template", tmp_path / f"tiphys-{__version__}.tgz", check=True)
    expected = [f"{REPOSITORY}:{__version__}"] * 2
    assert images_in(objects) == images_in(yaml.safe_load_all(chart.stdout)) == expected
    # kubectl applies them in order.
    assert objects[0]["kind"] == "Namespace"
    namespaces = {each["metadata"].get("namespace") for each in objects}
    assert namespaces == {None, objects[0]["metadata"]["name"]}
    assert "workflows.argoproj.io" in [each["metadata"]["name"] for each in objects]


@pytest.mark.parametrize("repository", ["registry.example/tiphys:1", "Team/tiphys", ""])
def test_what_is_no_repository_is_refused(tmp_path, repository):
    done = run(PROJECT / "release/manifests", tmp_path, repository)
    assert done.returncode == 1
    assert "is not an image's repository" in done.stderr

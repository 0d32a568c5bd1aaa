"""The pods of steps whose artifacts a plugin keeps."""

import pytest

from tests.support.pods import (
    ARTIFACT,
    CONTAINER,
    RUNNING,
    containers,
    ended,
    load,
    manifest,
    mounts,
    reported,
    variables,
    waiting,
)
from tiphys.base.errors import PortError
from tiphys.pods.course import is_over
from tiphys.pods.manifest import deletion_manifest
from tiphys.pods.own_containers import Installation
from tiphys.pods.report import final_report
from tiphys.ports.runner import StoredArtifact
from tiphys.spec.config.settings import Config
from tiphys.spec.types.artifact import Artifact, ArtifactLocation, WorkflowArtifactGC
from tiphys.spec.types.base import ObjectMeta

CONFIG = (
    "artifactDrivers: [{name: a, image: ia, connectionTimeoutSeconds: 9}, {name: b, image: ib}]"
)
REPOSITORY = "archiveLocation: {plugin: {name: a, key: k}}\n"
LOGS = "archiveLocation: {archiveLogs: true, plugin: {name: a, key: k}}\n"
INPUT = "inputs: {artifacts: [{name: i, path: /i, plugin: {name: b, key: k}}]}\n"
DATA = "data: {source: {artifactPaths: {name: d, plugin: {key: k}}}}\n"
PATCH = "{containers: [{name: artifact-plugin-a, env: [{name: X, value: z}]}]}"


def pod(template, settings=""):
    return manifest(template, settings, config=CONFIG).pod["spec"]


def reached(spec):
    """The plugins whose socket each container sees."""
    return {
        name: "".join(path[-1] for path in mounts(each) if path.startswith("/tmp/artifact-plugins"))
        for name, each in containers(spec).items()
    }


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (CONTAINER + REPOSITORY, {"main": ""}),
        (CONTAINER + REPOSITORY + INPUT, {"artifact-plugin-b": "b", "init": "b", "main": ""}),
        (CONTAINER + LOGS, {"artifact-plugin-a": "a", "init": "", "main": "", "wait": "a"}),
        (
            CONTAINER + REPOSITORY + INPUT + ARTIFACT,
            {"artifact-plugin-b": "b", "artifact-plugin-a": "a"}
            | {"init": "b", "main": "", "wait": "a"},
        ),
        (DATA + REPOSITORY, {"artifact-plugin-a": "a", "main": "a"}),
        ("http: {url: 'http://x'}\n" + LOGS, {"main": ""}),
    ],
)
def test_a_plugin_starts_first_and_serves_only_our_containers_that_need_it(template, expected):
    spec = pod(template)
    assert list(reached(spec).items()) == list(expected.items())
    assert len(expected) == 1 or "shareProcessNamespace" not in spec


def test_the_plugin_gets_its_socket_its_patch_and_the_executors_account():
    spec = pod(
        CONTAINER + REPOSITORY + ARTIFACT,
        f"podSpecPatch: '{PATCH}'\nexecutor: {{serviceAccountName: exec}}",
    )
    plugin = spec["initContainers"][0]
    assert (plugin["image"], plugin["restartPolicy"], "command" in plugin) == (
        "ia",
        "Always",
        False,
    )
    assert plugin["args"] == ["/tmp/artifact-plugins/a/socket"]
    assert variables(plugin) == {"X": "z", "ARGO_CONTAINER_NAME": "artifact-plugin-a"}
    assert (
        mounts(plugin)["/var/run/secrets/kubernetes.io/serviceaccount"]["name"] == "exec-sa-token"
    )
    assert [each["name"] for each in spec["containers"]] == ["main", "wait"]
    assert variables(containers(spec)["wait"])["TIPHYS_PLUGIN_TIMEOUT_a"] == "9"


def test_a_patch_of_a_plugin_is_harmless_in_a_pod_that_needs_none():
    assert reached(pod(CONTAINER, f"podSpecPatch: '{PATCH}'")) == {"main": ""}


def test_a_patch_of_argos_init_container_is_the_plugins_unless_it_brings_an_image():
    added = "[{name: init-artifact-b, workingDir: /w}, {name: init-artifact-cache, image: c}]"
    found = containers(pod(CONTAINER + INPUT, f"podSpecPatch: 'initContainers: {added}'"))
    assert set(found) == {"artifact-plugin-b", "init", "init-artifact-cache", "main"}
    assert found["artifact-plugin-b"]["workingDir"] == "/w"


@pytest.mark.parametrize(
    ("context", "user"),
    [
        ("{}", None),
        ("{runAsNonRoot: true}", 8737),
        ("{runAsNonRoot: true, runAsUser: 7}", 7),
        ("{capabilities: {drop: [ALL]}}", 0),
    ],
)
def test_the_plugin_is_a_user_whose_socket_the_executor_may_open(context, user):
    main = f"container: {{image: app, command: [run], securityContext: {context}}}\n"
    assert pod(main + INPUT)["initContainers"][0]["securityContext"].get("runAsUser") == user


def test_a_plugin_that_the_settings_do_not_list_is_refused():
    with pytest.raises(PortError, match="artifact driver b not found"):
        manifest(CONTAINER + INPUT)


def test_a_plugin_that_ends_fails_only_a_step_that_has_not_begun():
    made = manifest(CONTAINER + INPUT, config=CONFIG)
    plugin = {
        "name": "artifact-plugin-b",
        "state": waiting("CrashLoopBackOff"),
        "lastState": ended(2),
    }
    status = {"initContainerStatuses": [plugin]}
    early = reported(made, "Pending", {"main": waiting("PodInitializing")}, status=status)
    report = final_report(*early, "node")
    assert is_over(*early)
    assert (report.phase, report.message) == ("Error", "artifact-plugin-b: Error (exit code 2)")
    assert not is_over(*reported(made, "Running", {"main": RUNNING}, status=status))


def test_the_pod_of_artifact_gc_has_the_plugins_of_its_artifacts():
    repository = load("plugin: {name: a, key: k}", ArtifactLocation)
    stored = StoredArtifact("node", load("{name: o, plugin: {key: k/o}}", Artifact), repository)
    access, config = WorkflowArtifactGC(pod_spec_patch=PATCH), load(CONFIG, Config)
    made = deletion_manifest(
        "gc", ObjectMeta("wf"), [stored], access, [], config, Installation(image="t")
    )
    assert reached(made.pod["spec"]) == {"artifact-plugin-a": "a", "main": "a"}
    assert variables(made.pod["spec"]["initContainers"][0])["X"] == "z"

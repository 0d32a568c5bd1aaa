import json
import subprocess
import sys

import pytest

from tests.support.pods import (
    ARTIFACT,
    CONTAINER,
    PARAMETER,
    containers,
    ended,
    manifest,
    mounts,
    reported,
    variables,
)
from tests.support.servers import web_server
from tiphys.base.errors import PortError
from tiphys.pods.entrypoints import UnknownEntrypoint
from tiphys.pods.envelope import Envelope
from tiphys.pods.plugins import PluginSidecar
from tiphys.pods.report import final_report
from tiphys.ports.task import Outcome
from tiphys.spec.config.settings import Image

INPUT = "inputs: {artifacts: [{name: i, path: /in, raw: {data: x}}]}\n"
TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount"


def spec_of(*arguments, **options):
    return manifest(*arguments, **options).pod["spec"]


def given(container, variable):
    return json.loads(variables(container)[variable].replace("$$", "$"))


@pytest.mark.parametrize(
    ("template", "names", "is_launched"),
    [
        (CONTAINER, ["main"], False),
        ("script: {image: app, command: [sh], source: x}", ["main"], False),
        (CONTAINER + INPUT, ["init", "main"], False),
        (CONTAINER + PARAMETER, ["init", "main"], True),
        ("container: {image: a, command: [echo, $ARGO_PROGRESS_FILE]}", ["init", "main"], True),
        (CONTAINER + ARTIFACT, ["init", "main", "wait"], True),
        (CONTAINER + "archiveLocation: {archiveLogs: true}", ["init", "main", "wait"], True),
        ("http: {url: 'http://service'}", ["main"], True),
    ],
)
def test_a_pod_holds_only_what_its_step_needs(template, names, is_launched):
    spec = spec_of(template)
    assert list(containers(spec)) == names
    assert containers(spec)["main"]["command"][0].endswith("launcher") == is_launched
    assert spec.get("shareProcessNamespace", False) != is_launched


def test_a_plugins_progress_goes_by_the_launcher_and_then_in_its_outcome():
    sidecar = PluginSidecar("p", {"name": "p", "image": "p", "ports": [{"containerPort": 4355}]})
    made = manifest("plugin: {count: 4}", plugins=[sidecar])
    main = containers(made.pod["spec"])["main"]
    assert given(main, "TIPHYS_TASK")["progressFile"] == "/var/run/argo/progress"
    assert given(main, "TIPHYS_PLAN")["progress"]
    envelope = Envelope(outcome=Outcome("Failed", progress="3/4"))
    pod, record = reported(made, "Failed", {"main": ended(1, envelope)})
    assert record.progress
    assert final_report(pod, record, "node").progress == "3/4"


def test_the_executor_logs_as_its_arguments_say():
    config = "executor: {args: [--gloglevel, '6', --loglevel, error, --log-format=json]}"
    main = containers(manifest("plugin: {}", config=config).pod["spec"])["main"]
    own = {name: text for name, text in variables(main).items() if name.startswith("TIPHYS_EX")}
    with web_server(lambda _: (200, {}, b'{"node": {"phase": "Failed", "message": "no"}}')) as web:
        task = given(main, "TIPHYS_TASK") | {"plugins": [{"name": "p", "address": web.url}]}
        task |= {"template": {"plugin": {}}, "outcomeFile": "", "scratchDir": ""}
        command = [sys.executable, "-m", "tiphys.executor", "run"]
        own["TIPHYS_TASK"] = json.dumps(task)
        line = json.loads(subprocess.run(command, env=own, capture_output=True).stderr)
    assert (line["level"], line["msg"], line["argo"]) == ("ERROR", "no", True)


def test_the_users_labels_cannot_hide_a_pod_from_the_watch():
    labels = "{tiphys.io/state: x, workflows.argoproj.io/controller-instanceid: y, team: a}"
    made = manifest(CONTAINER + f"metadata: {{labels: {labels}}}").pod["metadata"]
    assert made["labels"] == {
        "workflows.argoproj.io/workflow": "wf",
        "workflows.argoproj.io/completed": "false",
        "tiphys.io/state": "held",
        "team": "a",
    }


def test_the_earlier_of_two_deadlines_holds():
    template = CONTAINER + "activeDeadlineSeconds: 50"
    assert spec_of(template, deadline=1010)["activeDeadlineSeconds"] == 11
    assert spec_of(template, deadline=2000)["activeDeadlineSeconds"] == 50


def test_only_the_launcher_needs_an_images_entrypoint():
    template = "container: {image: app, args: [mine]}\n"
    assert "command" not in spec_of(template)["containers"][0]
    with pytest.raises(UnknownEntrypoint):
        spec_of(template + PARAMETER)
    images = {"app": Image(["enter", "-x"], ["default"])}
    main = spec_of(template + PARAMETER, images=images)["containers"][0]
    assert main["command"][1:] + main["args"] == ["enter", "-x", "mine"]
    listed = spec_of(template, config="images: {app: {entrypoint: [listed]}}")["containers"][0]
    assert listed["command"] + listed["args"] == ["listed", "mine"]


def test_settings_and_patches_reach_our_containers_under_argos_names():
    patch = "podSpecPatch: 'containers: [{name: wait, resources: {limits: {cpu: 2}}}]'"
    config = "executor: {image: argoexec, resources: {limits: {cpu: 1}}}"
    found = containers(spec_of(CONTAINER + ARTIFACT + patch, config=config))
    assert found["init"]["resources"] == {"limits": {"cpu": 1}}
    assert found["wait"]["resources"] == {"limits": {"cpu": 2}}
    assert found["wait"]["image"] == "tiphys"


def test_a_patch_may_name_argos_volumes_and_its_supervisor():
    patch = """
    podSpecPatch: |
      volumes: [{name: tmp-dir-argo, emptyDir: {sizeLimit: 9Gi}}]
      containers:
        - {name: supervisor, env: [{name: A, value: b}]}
        - {name: main, volumeMounts: [{name: var-run-argo, mountPath: /shared}]}
    """
    spec = spec_of(CONTAINER + ARTIFACT, patch, config="initlessPod: {enabled: true}")
    helper, volumes = containers(spec)["wait"], {each["name"]: each for each in spec["volumes"]}
    assert variables(helper)["A"] == "b"
    assert volumes[mounts(helper)["/tmp"]["name"]]["emptyDir"] == {"sizeLimit": "9Gi"}
    assert len(volumes) == len(spec["volumes"])


def test_artifacts_on_a_volume_are_reached_there_and_others_are_mounted_or_copied():
    found = containers(
        spec_of("""
        container: {image: app, command: [run], volumeMounts: [{name: v, mountPath: /work}]}
        volumes: [{name: v, emptyDir: {}}]
        inputs:
          artifacts:
            - {name: on-volume, path: /work/in, raw: {data: $(HOME)}}
            - {name: in-image, path: /workshop, raw: {data: x}}
            - {name: absent, path: /absent, optional: true}
        outputs:
          artifacts: [{name: a, path: /work/out}, {name: b, path: /tmp/}, {name: c, path: /tmp/c}]
        """)
    )
    assert "$$(HOME)" in variables(found["init"])["TIPHYS_TASK"]
    assert given(found["init"], "TIPHYS_TASK")["inputs"] == {
        "on-volume": "/mainctrfs/work/in",
        "in-image": "/argo/inputs/artifacts/in-image",
    }
    assert set(mounts(found["main"])) == {"/work", "/workshop", "/var/run/argo"}
    assert given(found["main"], "TIPHYS_PLAN")["copy"] == ["/tmp"]
    assert "/mainctrfs/work" in mounts(found["wait"])


def test_secrets_and_the_executors_token_stay_out_of_the_users_container():
    location = "archiveLocation: {s3: {key: k, accessKeySecret: {name: s, key: id}}}\n"
    template = CONTAINER + ARTIFACT + location + "executor: {serviceAccountName: reporter}"
    found = containers(spec_of(template))
    assert {"/argo/secret", TOKEN} <= set(mounts(found["wait"]))
    assert list(mounts(found["main"])) == ["/var/run/argo"]


SIDECAR = "sidecars: [{name: side, image: app, command: [serve]}]\n"


@pytest.mark.parametrize(
    "template",
    [
        CONTAINER + ARTIFACT + "sidecars: [{name: side, image: app}]",
        CONTAINER + PARAMETER + SIDECAR + "executor: {serviceAccountName: reporter}",
        "container: {image: app}\n" + SIDECAR,
        CONTAINER + "initContainers: [{name: side, image: app, restartPolicy: Always}]",
        "resource: {action: get}\n" + SIDECAR,
    ],
)
def test_containers_do_not_see_each_others_processes(template):
    assert "shareProcessNamespace" not in spec_of(template)


def test_the_launcher_runs_a_sidecar_and_ends_it_after_the_helper():
    found = containers(spec_of(CONTAINER + ARTIFACT + SIDECAR))
    assert found["side"]["command"] == ["/var/run/argo/launcher", "serve"]
    assert given(found["side"], "TIPHYS_PLAN")["sidecarOf"] == ["main", "wait"]
    assert containers(spec_of(CONTAINER + SIDECAR))["main"]["command"][0].endswith("launcher")


@pytest.mark.parametrize(
    "settings",
    [
        "nodeSelector: {kubernetes.io/os: windows}",
        "podSpecPatch: 'os: {name: windows}'",
        """affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {
          nodeSelectorTerms: [{matchExpressions: [
            {key: kubernetes.io/os, operator: In, values: [windows]}]}]}}}""",
    ],
)
def test_a_windows_step_runs_bare_or_is_refused(settings):
    spec = spec_of(CONTAINER + SIDECAR, settings)
    assert list(containers(spec)) == ["main", "side"]
    assert "shareProcessNamespace" not in spec_of(CONTAINER, settings)
    for template in (CONTAINER + INPUT, CONTAINER + PARAMETER, "http: {url: 'http://service'}"):
        with pytest.raises(PortError, match="Windows node"):
            manifest(template, settings)


def test_a_plugin_gets_its_own_token_and_not_the_workflows():
    sidecar = PluginSidecar("hello", {"name": "hello", "ports": [{"containerPort": 4355}]})
    spec = spec_of("plugin: {hello: {}}", plugins=[sidecar])
    found = containers(spec)
    assert spec["automountServiceAccountToken"] is False
    assert "shareProcessNamespace" not in spec
    assert TOKEN in mounts(found["main"])
    assert [each["subPath"] for each in found["hello"]["volumeMounts"]] == ["hello"]


def test_a_large_value_travels_once_as_a_file():
    large = "é" * (64 << 10)
    each = {"image": "app", "command": ["run"], "args": [large, large[1:]]}
    each["env"] = [{"name": "V", "value": large}]
    made = manifest({"containerSet": {"containers": [each | {"name": name} for name in "ab"]}})
    ((key, value),) = made.config_map["data"].items()
    assert value == large
    for container in made.pod["spec"]["containers"]:
        assert container["args"] == [f"@/argo/config/{key}", large[1:]]
        assert variables(container)["V"] == f"@/argo/config/{key}"


def test_more_than_a_config_map_holds_is_refused_with_its_size():
    with pytest.raises(PortError, match="have 2000000 bytes"):
        manifest({"script": {"image": "app", "source": "x" * 2_000_000}})

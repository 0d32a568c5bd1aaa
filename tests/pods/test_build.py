import copy

import pytest

from tests.support.pods import CONTAINER, containers, load, mounts, step, variables
from tiphys.base.errors import PortError
from tiphys.pods.build import build_pod_spec
from tiphys.spec.config.settings import Config


def build(template, settings="", config="", **fields):
    return build_pod_spec(step(template, settings, **fields), load(config, Config))


def test_a_templates_fields_replace_the_workflows_but_host_aliases_add_up():
    spec = build(
        CONTAINER + "nodeSelector: {a: b}\nsecurityContext: {}\nhostAliases: [{ip: 10.0.0.2}]",
        """
        nodeSelector: {c: d}
        securityContext: {runAsUser: 1}
        hostAliases: [{ip: 10.0.0.1}]
        podPriorityClassName: high
        automountServiceAccountToken: false
        """,
    )
    assert spec["nodeSelector"] == {"a": "b"}
    assert "securityContext" not in spec
    assert [each["ip"] for each in spec["hostAliases"]] == ["10.0.0.1", "10.0.0.2"]
    assert spec["priorityClassName"] == "high"
    assert spec["automountServiceAccountToken"] is False


def test_only_mounted_volumes_are_taken_and_mirrors_see_them():
    spec = build(
        """
        container: {image: app, volumeMounts: [{name: used, mountPath: /data}]}
        sidecars: [{name: side, image: app, mirrorVolumeMounts: true}]
        """,
        "volumes: [{name: unused, emptyDir: {}}, {name: used, emptyDir: {}}]",
    )
    assert [each["name"] for each in spec["volumes"]] == ["used"]
    assert list(mounts(containers(spec)["side"])) == ["/data"]
    assert "mirrorVolumeMounts" not in containers(spec)["side"]


def test_a_script_gets_its_file_and_argos_variables():
    main = build("script: {image: app, args: [-u], source: x}", deadline=0)["containers"][0]
    assert main["args"] == ["-u", "/argo/staging/script"]
    assert "source" not in main
    assert variables(main) == {
        "ARGO_CONTAINER_NAME": "main",
        "ARGO_NODE_ID": "wf-1",
        "ARGO_INCLUDE_SCRIPT_OUTPUT": "false",
        "ARGO_DEADLINE": "1970-01-01T00:00:00Z",
        "ARGO_WORKFLOW_NAME": "wf",
        "ARGO_PROGRESS_FILE": "/var/run/argo/progress",
    }


def test_defaults_then_both_patches_apply_and_argos_own_containers_do_not_appear():
    given = step(
        CONTAINER + "podSpecPatch: 'containers: [{name: main, env: [{name: A, value: template}]}]'",
        """
        podSpecPatch: |
          initContainers: [{name: init, resources: {}}]
          containers:
            - {name: wait, resources: {}}
            - {name: main, env: [{name: A, value: workflow}, {name: B, value: workflow}]}
        """,
    )
    before = copy.deepcopy(given)
    defaults = "mainContainer: {image: other, env: [{name: B, value: x}, {name: C, value: x}]}"
    spec = build_pod_spec(given, load(defaults, Config))
    assert list(containers(spec)) == ["main"]
    main = spec["containers"][0]
    assert main["image"] == "app"
    assert {"A": "template", "B": "workflow", "C": "x"}.items() <= variables(main).items()
    assert given == before


def test_every_alternative_of_an_affinity_avoids_the_hosts():
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    terms = "[{matchExpressions: [{key: a, operator: Exists}]}, {matchFields: []}]"
    affinity = f"affinity: {{nodeAffinity: {{{required}: {{nodeSelectorTerms: {terms}}}}}}}"
    spec = build(CONTAINER + affinity, avoid_hosts=["h"])
    narrowed = spec["affinity"]["nodeAffinity"][required]["nodeSelectorTerms"]
    assert [term["matchExpressions"][-1]["values"] for term in narrowed] == [["h"], ["h"]]
    assert narrowed[0]["matchExpressions"][0]["key"] == "a"


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("sidecars: [{name: s, volumeMounts: [{name: v}]}]", "volume 'v' not found"),
        ("activeDeadlineSeconds: soon", "not 'soon'"),
        ("podSpecPatch: '[1]'", "must be a mapping"),
        ("podSpecPatch: '{'", "PodSpecPatch"),
        ("podSpecPatch: 'containers: main'", "containers"),
        ("podSpecPatch: 'containers: [{image: x}]'", "name"),
        ("podSpecPatch: 'containers: [{name: main, command: 3}]'", "command"),
        ("podSpecPatch: 'securityContext: yes'", "securityContext"),
    ],
)
def test_a_step_that_cannot_start_says_why(more, words):
    with pytest.raises(PortError, match=words):
        build(CONTAINER + more)

"""The checks of a switch that need no cluster. tests/lab/test_switch.py has the others."""

import re

import pytest

from tests.support.project import PROJECT
from tiphys.cli.commands.services import controller
from tiphys.cli.own_programs import refusal
from tiphys.installation.programs import programs_in
from tiphys.migration.checks.objects import differences
from tiphys.migration.checks.programs import check_program, check_version
from tiphys.spec.config.settings import Config
from tiphys.spec.config.variables import WITHOUT_EFFECT
from tiphys.spec.problems import format_path
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.spec.yaml.decoding import decode

OUTPUT = {"parameters": [{"name": "o", "valueFrom": {"path": "/o"}}]}
WINDOWS = {"container": {"command": ["x"]}, "nodeSelector": {"kubernetes.io/os": "windows"}}


def argo(image, *words, **variables):
    pod = {"spec": {"containers": [{"image": image, "args": list(words)}]}}
    metadata = {"name": "d", "namespace": "argo"}
    [program] = programs_in(
        [{"kind": "Deployment", "metadata": metadata, "spec": {"template": pod}}]
    )
    program.variables = variables
    return program


def findings(program):
    problems = check_program(program, refusal, controller.WITHOUT_EFFECT[:2])
    return [f"{each.severity}: {each.message}" for each in problems]


def test_what_argos_chart_gives_its_programs_is_accepted():
    logs = ["--configmap", "c", "--loglevel", "info", "--gloglevel", "0", "--log-format", "text"]
    variables = {"ARGO_NAMESPACE": "argo", "LEADER_ELECTION_DISABLE": "true"}
    assert not findings(argo("workflow-controller", "--executor-image", "x", *logs, **variables))
    assert not findings(argo("argocli", "server", "--secure=false", *logs, ARGO_BASE_HREF="/a/"))


def test_every_refused_or_idle_flag_and_variable_is_named():
    variables = {
        "EXPRESSION_TEMPLATES": "false",
        "WF_DEL_PROPAGATION_POLICY": "Orphan",
        "MAX_WORKFLOW_SIZE": "large",
        "ARGO_QPS": "many",
        "DEFAULT_REQUEUE_TIME": "1s",
        "LEADER_ELECTION_LEASE_DURATION": "60s",
        "LEADER_ELECTION_RENEW_DEADLINE": "40s",
    }
    flags = ["--no-such-flag", "1", "--workflow-workers=64", "--burst", "0"]
    found = findings(argo("workflow-controller", *flags, **variables))
    errors = [
        "--no-such-flag",
        "--burst",
        "--qps",
        "MAX_WORKFLOW",
        "EXPRESSION_TEMP",
        "WF_DEL_PROP",
    ]
    wanted = [f"error: .*{word}" for word in errors]
    wanted += ["warning: --workflow-workers", "warning: DEFAULT_REQUEUE_TIME"]
    assert len(found) == len(wanted)
    assert all(re.match(pattern, text) for pattern, text in zip(wanted, found, strict=True)), found


def test_no_variable_is_called_idle_that_the_source_reads():
    source = PROJECT / "src/tiphys"
    files = set(source.rglob("*.py")) - {source / "spec/config/variables.py"}
    quoted = {word for path in files for word in re.findall(r'"([A-Z_]+)"', path.read_text())}
    assert not WITHOUT_EFFECT & quoted


@pytest.mark.parametrize(
    ("tag", "count"), [("v3.5.9", 1), ("v3.6.0", 0), ("v4.1.2", 0), ("latest", 0)]
)
def test_an_argo_whose_pods_cannot_be_adopted_is_refused(tag, count):
    assert len(list(check_version(argo(f"r.example:5000/workflow-controller:{tag}")))) == count


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (
            {
                "container": {"image": "a"},
                "retryStrategy": {"limit": 1, "backoff": {"duration": "1"}},
            },
            [],
        ),
        ({"retryStrategy": {"backoff": {"duration": "1"}}}, ["warning .retryStrategy"]),
        (WINDOWS, ["warning "]),
        (WINDOWS | {"outputs": OUTPUT}, ["error "]),
        ({"container": {"image": "1.dkr.ecr.eu-west-1.amazonaws.com/a"}}, ["warning "]),
        ({"script": {"command": ["sh"], "source": "/var/run/argo/argoexec kill 1"}}, ["warning "]),
        (
            {"inputs": {"artifacts": [{"name": "a", "hdfs": {"krbRealm": "R"}}]}},
            ["error .inputs.artifacts[0].hdfs"],
        ),
        (
            {"dag": {"tasks": [{"name": "t", "inline": WINDOWS | {"outputs": OUTPUT}}]}},
            ["error .dag.tasks[0].inline"],
        ),
    ],
)
def test_what_would_differ_in_a_template_is_found_with_its_place(template, expected):
    spec = decode({"templates": [template]}, WorkflowSpec)
    found = list(differences(spec, (), Config(), spec))
    places = [format_path(each.path).removeprefix("templates[0]") for each in found]
    assert [f"{p.severity} {place}" for p, place in zip(found, places, strict=True)] == expected
    assert all(each.suggestion for each in found)

"""What needs no cluster. The rest is in tests/lab/test_resource_templates.py."""

import json
from types import SimpleNamespace

import pytest

from tests.support.artifacts import STORAGE, secrets
from tests.support.executor import template
from tiphys.executor import jq_filter
from tiphys.executor.conditions import Conditions
from tiphys.executor.errors import StepFailed
from tiphys.executor.resource import _wait_for
from tiphys.executor.steps import run_step
from tiphys.ports.task import Task
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.template import ResourceTemplate

JOB = {"status": {"succeeded": 2, "ready": True, "conditions": [{"type": "Complete"}]}}


@pytest.mark.parametrize(
    ("condition", "met"),
    [
        ("status.succeeded > 1, status.ready == true", True),
        ("status.succeeded > 1, status.ready == false", False),
        ("status.conditions.0.type in (Complete, Done)", True),
        ("status.conditions.1.type", False),
        ("status.failed != 1, !status.failed", True),
        ("status.failed < 1", False),
    ],
)
def test_success_needs_every_part(condition, met):
    assert Conditions(ResourceTemplate(success_condition=condition)).are_met(JOB) is met


def test_failure_needs_one_part_and_wins():
    both = ResourceTemplate(success_condition="status", failure_condition="a=b, status.succeeded>1")
    with pytest.raises(StepFailed, match=r"failure condition 'status\.succeeded>1' evaluated true"):
        Conditions(both).are_met(JOB)


def test_jq_gives_a_line_for_each_result_and_sees_no_environment(monkeypatch):
    monkeypatch.setenv("HIDDEN", "x")
    program = ".status | .conditions[0].type, .conditions, .succeeded, env.HIDDEN"
    assert jq_filter.apply_filter(program, JOB) == 'Complete\n[{"type":"Complete"}]\n2\nnull'


def test_jq_that_is_broken_or_endless(monkeypatch):
    with pytest.raises(StepFailed, match="syntax error"):
        jq_filter.apply_filter(".[", JOB)
    monkeypatch.setattr(jq_filter, "LIMIT_SECONDS", 0.5)
    with pytest.raises(StepFailed, match="ran for over"):
        jq_filter.apply_filter("until(false; .)", JOB)


@pytest.mark.parametrize(
    ("resource", "kubeconfig", "message"),
    [
        ("{action: get, flags: [pods]}", "", "needs a cluster"),
        ("{action: exec}", "unused", "must be one of"),
        ("{action: get}", "unused", "at least one of flags or manifest"),
        ("{action: get, successCondition: a === b}", "unused", "failed to parse"),
        ("{action: delete, successCondition: a}", "unused", "not supported for delete"),
        ("{action: create, setOwnerReference: true}", "unused", "workflow that is in the cluster"),
        ("{action: patch, flags: [a], manifest: '{'}", "unused", "not valid YAML"),
    ],
)
def test_refusals_come_before_kubectl(resource, kubeconfig, message, monkeypatch):
    monkeypatch.setenv("PATH", "")
    step = template(f"resource: {resource}")
    task = Task(workflow=ObjectMeta(), template=step, kubeconfig=kubeconfig)
    assert message in run_step(task, STORAGE, secrets).message


def test_conditions_are_checked_at_the_interval_that_is_set(monkeypatch):
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "j"}}
    answers, pauses = iter([job, job, job | {"done": "yes"}]), []
    kubectl = SimpleNamespace(run_once=lambda *_: json.dumps(next(answers)))
    conditions = Conditions(ResourceTemplate(success_condition="done == yes"))
    monkeypatch.setattr("time.sleep", pauses.append)
    monkeypatch.setenv("RESOURCE_STATE_CHECK_INTERVAL", "1m")
    _wait_for(conditions, job, kubectl)
    assert pauses == [60, 60]
    monkeypatch.setenv("RESOURCE_STATE_CHECK_INTERVAL", "often")
    with pytest.raises(StepFailed, match="RESOURCE_STATE_CHECK_INTERVAL"):
        _wait_for(conditions, job, kubectl)

"""From files and overrides to the workflows that `run` and `submit` create."""

import os
import time
from collections.abc import Sequence

import msgspec

from tiphys.app.files.documents import Files
from tiphys.app.files.python_choice import implied_source
from tiphys.app.local.machine import MachineBackend
from tiphys.base.errors import BadUsage
from tiphys.local.detection import ENGINES, describe_runner
from tiphys.local.limitations import notes_for
from tiphys.operations.requests import SubmitOptions
from tiphys.operations.submit import apply_options, parse_pairs, workflow_from
from tiphys.service.backend import Backend
from tiphys.spec.problems import Problem, did_you_mean
from tiphys.spec.project.types import Project
from tiphys.spec.types.kinds import (
    ClusterWorkflowTemplate,
    CronWorkflow,
    Resource,
    Workflow,
    WorkflowEventBinding,
    WorkflowTemplate,
)

_RUNNABLE = (WorkflowTemplate, ClusterWorkflowTemplate, CronWorkflow)


async def prepare(
    backend: Backend,
    files: Files,
    source: tuple[type[Resource], str] | None,
    submission: SubmitOptions,
) -> list[Workflow]:
    """The workflows to create, with the overrides applied. They and the files are then valid."""
    derived = []
    source = source or implied_source(files, gives_templates=isinstance(backend, MachineBackend))
    if source:
        kind, name = source
        at_hand = (
            each for each in (*files.of_kind(kind), *files.library) if isinstance(each, kind)
        )
        found = next((each for each in at_hand if each.metadata.name == name), None)
        found = found or await backend.get(kind, backend.namespace, name)
        derived = [workflow_from(found, submission, time.time())]
        derived[0].metadata.namespace = found.metadata.namespace or backend.namespace
        files.documents = [
            each
            for each in files.documents
            if each.resource is not found or kind is not CronWorkflow
        ]
        files.leave_out(lambda each: isinstance(each, Workflow), "--from says what to run")
    elif not files.of_kind(Workflow):
        runnable = [each for each in files.of_kind(Resource) if isinstance(each, _RUNNABLE)]
        hints = (f"--from {type(r).__name__.lower()}/{r.metadata.name}" for r in runnable)
        hint = next((f"To run what is there, add {flag}" for flag in hints), "")
        raise files.refuse(f"found no Workflow in {files.names}", hint)
    if isinstance(backend, MachineBackend):
        resident = (CronWorkflow, WorkflowEventBinding)
        files.leave_out(lambda each: isinstance(each, resident), "`tiphys apply` stores it")
    else:
        files.leave_out(lambda each: not isinstance(each, Workflow), "it is no Workflow")
    workflows = files.of_kind(Workflow)
    if len(workflows) > 1 and submission.name:
        raise BadUsage("--name cannot be given with more than one workflow.")
    _warn_of_unused(submission.parameters, files, derived)
    for workflow in workflows:
        apply_options(workflow, submission)
    await files.check(backend, derived)
    return workflows + derived


def describe_conditions(
    machine: MachineBackend, workflows: Sequence[Workflow], project: Project | None
) -> str:
    """Say what runs the steps, and what the workflows ask for that cannot apply here."""
    runner = machine.runner_name
    notes = dict.fromkeys(
        note for each in workflows for note in notes_for(each.spec, runner, project)
    )
    return "\n".join([describe_runner(runner), *_describe_project(project, runner), *notes])


def _describe_project(project: Project | None, runner: str) -> list[str]:
    if project and project.file:
        return [f"{os.path.relpath(project.file)} stands in for the cluster."]
    if not (project and project.settings.python_path) or runner in ENGINES:
        return []
    environment = project.settings.virtual_env
    also = f", and use {os.path.relpath(environment)}" if environment else ""
    return [f"They can import the code in {project.root}{also}."]


def _warn_of_unused(parameters: Sequence[str], files: Files, derived: Sequence[Workflow]) -> None:
    """Argo takes any parameter, so a slip in a name leaves the default in force without a word."""
    if not parameters or derived:
        return
    written = msgspec.json.encode([each.spec for each in files.of_kind(Workflow)]).decode()
    if any(word in written for word in ("emplateRef", "workflow.parameters}", "parameters.json")):
        return
    declared = [p.name for each in files.of_kind(Workflow) for p in each.spec.arguments.parameters]
    for name in parse_pairs(parameters, "parameter"):
        if not any(use in written for use in (f'"{name}', f"'{name}'", f"parameters.{name}")):
            unused = Problem(
                f"nothing uses the parameter '{name}'",
                "warning",
                suggestion=did_you_mean(name, declared),
            )
            files.tell(unused.render())

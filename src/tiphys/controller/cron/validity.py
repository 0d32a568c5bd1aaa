"""What is wrong with a CronWorkflow, for the controller and for whoever asks when it will run."""

from collections.abc import Awaitable, Callable, Mapping
from typing import TypeAlias

from tiphys.base.errors import NotFound
from tiphys.ports.store import Store
from tiphys.spec.config.settings import Config
from tiphys.spec.schedule import InvalidSchedule, Timetable, timetable_of
from tiphys.spec.types.kinds import ClusterWorkflowTemplate, CronWorkflow, WorkflowTemplate
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.spec.validation.references import fetch_referenced
from tiphys.spec.validation.validate import validate

# By name, and by whether it is a cluster's. None if there is no such template.
Templates: TypeAlias = Mapping[tuple[str, bool], WorkflowSpec | None]
Fetch: TypeAlias = Callable[[str, bool], Awaitable[WorkflowSpec | None]]


def read_timetable(cron: CronWorkflow) -> tuple[Timetable, str]:
    """An empty one and the problem, if a schedule is malformed."""
    try:
        return timetable_of(cron), ""
    except InvalidSchedule as error:
        return Timetable(()), f"cron schedule is malformed: {error}"


async def stored_template(
    store: Store, namespace: str, name: str, cluster_scope: bool
) -> WorkflowSpec | None:
    try:
        if cluster_scope:
            return (await store.get(ClusterWorkflowTemplate, "", name)).spec
        return (await store.get(WorkflowTemplate, namespace, name)).spec
    except NotFound:
        return None


async def templates_of(cron: CronWorkflow, config: Config, fetch: Fetch) -> Templates:
    defaults = config.default_spec
    templates = await fetch_referenced(defaults, fetch) if defaults else {}
    return templates | await fetch_referenced(cron.spec.workflow_spec, fetch)


def problem_of(cron: CronWorkflow, config: Config, templates: Templates) -> str:
    defaults = config.default_spec
    problems = validate(cron, lambda name, wide: templates.get((name, wide)), defaults=defaults)
    return "; ".join(problem.message for problem in problems if problem.is_error)

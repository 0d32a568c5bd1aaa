"""What a user agreed to: an action on an object as they saw it, carried out once.

It holds for the task that serves one request, so every verb obeys it, and checks it in the same
write that it guards.
"""

from contextvars import ContextVar

from msgspec import Struct

from tiphys.base.errors import Conflict
from tiphys.operations.steering import has_ended
from tiphys.spec import keys
from tiphys.spec.fingerprint import fingerprint_of
from tiphys.spec.object_names import generate_name
from tiphys.spec.types.kinds import ClusterWorkflowTemplate, Resource, Workflow, WorkflowTemplate
from tiphys.spec.types.status import COMPLETED

_NOUNS = {
    "CronWorkflow": "cron workflow",
    "WorkflowEventBinding": "event binding",
    "EventSource": "event source",
    "Sensor": "sensor",
}


class Seen(Struct, frozen=True):
    kind: str
    name: str
    uid: str
    version: str = ""
    # A workflow's version changes with each step, so these stand in for it.
    run: int = 1
    phase: str = ""


class Consent(Struct, frozen=True, rename="camel"):
    seen: Seen | None = None
    key: str = ""  # It decides a generated name, so that a repeated request creates nothing more.
    is_repeat: bool = False
    is_thorough: bool = False  # A workflow's copy in the archive is deleted next.

    def covers(self, kind: type[Resource], name: str) -> bool:
        return self.seen is not None and (self.seen.kind, self.seen.name) == (kind.__name__, name)

    def check(self, resource: Resource) -> None:
        """Raise Conflict if this is the object that was seen, and it is no longer as it was."""
        metadata, seen = resource.metadata, self.seen
        if seen is None or not self.covers(type(resource), metadata.name):
            return
        if metadata.uid != seen.uid:
            change = f"{seen.name} has been deleted and created again"
        elif isinstance(resource, Workflow):
            if _is_same_run(resource, seen):
                return
            change = f"{seen.name} has been retried"
        elif seen.version in ("", metadata.resource_version):
            return
        else:
            change = f"The {_NOUNS.get(seen.kind, 'template')} has changed"
        raise Conflict(f"{change} since you saw it, so nothing was done. Look at it again first.")

    def bind(self, workflow: Workflow, source: Resource) -> None:
        """The controller reads a new workflow's template later, and must find what was seen."""
        if not isinstance(source, WorkflowTemplate | ClusterWorkflowTemplate):
            return
        if self.covers(type(source), source.metadata.name):
            from tiphys.spec.reuse import with_wish  # Only the server gets here.

            as_read = with_wish(source.spec, source.metadata.annotations)
            workflow.metadata.annotations[keys.SEEN_TEMPLATE] = fingerprint_of(as_read)

    def name(self, resource: Resource) -> bool:
        """Give a new object the name that the key decides, and say whether it needed one."""
        metadata = resource.metadata
        if metadata.name or not self.key:
            return False
        metadata.name = generate_name(metadata.generate_name, seed=self.key)
        return True


CONSENT: ContextVar[Consent] = ContextVar("consent", default=Consent())  # noqa: B039 (frozen)


def _is_same_run(workflow: Workflow, seen: Seen) -> bool:
    """The number grows when a run ends, and `argo retry` leaves it alone."""
    from tiphys.engine.state import run_number  # Only the server gets here, and pays for it.

    later = run_number(workflow.metadata) - seen.run
    if seen.phase in COMPLETED:
        return later == 0 and has_ended(workflow)
    return later == 0 or (later == 1 and has_ended(workflow))

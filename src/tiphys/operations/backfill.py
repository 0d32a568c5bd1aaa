"""The runs of a CronWorkflow for ticks that have passed."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from msgspec import structs

from tiphys.operations.submit import from_cron, with_parameters
from tiphys.spec import keys
from tiphys.spec.names import fnv1a
from tiphys.spec.types.kinds import CronWorkflow, Workflow
from tiphys.spec.types.policy import Mutex, Synchronization

_PREFIX_LENGTH = 52  # A workflow's name has 63 characters, of which the time takes 11.


def backfill_runs(
    cron: CronWorkflow, name: str, ticks: Iterable[int], parameter: str, *, parallel: bool
) -> Iterator[Workflow]:
    """A run's name follows from the backfill's and its tick, so a repeat adds what is missing."""
    prefix = _prefix(cron, name)
    for position, tick in enumerate(ticks):
        workflow = _run_for(cron, prefix, tick, parameter)
        if not parallel:
            _put_in_line(workflow, prefix, position)
        yield workflow


def _prefix(cron: CronWorkflow, name: str) -> str:
    prefix = f"{cron.metadata.name}-backfill-{name.lower()}"
    if len(prefix) <= _PREFIX_LENGTH:
        return prefix
    return f"{prefix[: _PREFIX_LENGTH - 9].rstrip('-.')}-{fnv1a(prefix):08x}"


def _run_for(cron: CronWorkflow, prefix: str, tick: int, parameter: str) -> Workflow:
    workflow = from_cron(cron, tick)
    metadata = workflow.metadata
    metadata.name, metadata.generate_name = f"{prefix}-{tick}", ""
    # With that label, its history limits would delete these runs, and `Replace` would end them.
    metadata.labels[keys.BACKFILL] = metadata.labels.pop(keys.CRON_WORKFLOW)
    as_go_prints = f"{datetime.fromtimestamp(tick, UTC):%Y-%m-%d %H:%M:%S} +0000 UTC"
    workflow.spec = with_parameters(workflow.spec, [f"{parameter}={as_go_prints}"])
    return workflow


def _put_in_line(workflow: Workflow, mutex: str, position: int) -> None:
    """One at a time, and the earliest first, although many are created in the same second."""
    spec = workflow.spec
    locks = spec.synchronization or Synchronization()
    workflow.spec = structs.replace(
        spec,
        synchronization=structs.replace(locks, mutexes=[*locks.mutexes, Mutex(name=mutex)]),
        priority=(spec.priority or 0) - position,
    )

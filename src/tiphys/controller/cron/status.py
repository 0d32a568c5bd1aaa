"""What is recorded on a CronWorkflow. These change it in place, and bear being repeated."""

from collections.abc import Collection, Iterable, Mapping
from typing import Final

from tiphys.controller.cron.expressions import should_stop
from tiphys.controller.housekeeping.index import Entry
from tiphys.expressions.errors import ExpressionError
from tiphys.spec import keys
from tiphys.spec.times import to_seconds, to_timestamp
from tiphys.spec.types.base import API_VERSION, KubeObject
from tiphys.spec.types.kinds import CronWorkflow
from tiphys.spec.types.status import UNSUCCESSFUL, Condition, Phase

ACTIVE: Final = "Active"
STOPPED: Final = "Stopped"
SPEC_ERROR: Final = "SpecError"
SUBMISSION_ERROR: Final = "SubmissionError"

_COMPLETED = "cronworkflows.argoproj.io/completed"
_LAST_SCHEDULE = "cronworkflows.argoproj.io/last-used-schedule"
# No tick until then is to run any more. `lastScheduledTime` covers only those that did run.
_PASSED_UNTIL = keys.OWN + "passed-until"
# A CronWorkflow that is younger than this when first seen keeps the ticks since its creation.
_NEW_SECONDS = 10


def run_name(cron: CronWorkflow, tick: int) -> str:
    return f"{cron.metadata.name}-{tick}"


def created_at(cron: CronWorkflow) -> float:
    return _seconds(cron.metadata.creation_timestamp)


def settled_until(cron: CronWorkflow) -> float:
    passed = _seconds(cron.metadata.annotations.get(_PASSED_UNTIL))
    return max(created_at(cron), _seconds(cron.status.last_scheduled_time), passed)


def pass_until(cron: CronWorkflow, time: float, *, as_failure: bool = False) -> None:
    if time > settled_until(cron):
        cron.metadata.annotations[_PASSED_UNTIL] = to_timestamp(time)
        cron.status.failed += as_failure


def note_schedule(cron: CronWorkflow, now: float) -> None:
    """A new schedule begins now: the ticks that it would have had were not missed."""
    zone = f"CRON_TZ={cron.spec.timezone} " if cron.spec.timezone else ""
    text = ",".join(zone + schedule for schedule in cron.spec.schedules)
    earlier = cron.metadata.annotations.get(_LAST_SCHEDULE)
    if earlier != text:
        cron.metadata.annotations[_LAST_SCHEDULE] = text
        if earlier is not None or now - created_at(cron) > _NEW_SECONDS:
            pass_until(cron, now)


def note_runs(cron: CronWorkflow, runs: Iterable[Entry], now: float) -> None:
    """List the runs that are going, and any whose tick a crash kept from being recorded."""
    status = cron.status
    active, last = active_uids(cron), _seconds(status.last_scheduled_time)
    for run in runs:
        tick = _tick_of(cron, run)
        is_unrecorded = last < tick <= now
        if is_unrecorded:
            latest = max(tick, _seconds(status.last_scheduled_time))
            status.last_scheduled_time = to_timestamp(latest)
            status.phase = status.phase or ACTIVE
        if run.uid not in active and (is_unrecorded or not run.outcome):
            status.active.append(_reference(run))


def note_endings(cron: CronWorkflow, outcomes: Mapping[str, str], gone: Collection[str]) -> None:
    """Count the runs that have ended. Each leaves `active` in the same write, so it counts once."""
    status, going = cron.status, []
    for reference in status.active:
        uid = str(reference.get("uid"))
        outcome = outcomes.get(uid, "")
        status.succeeded += outcome == Phase.SUCCEEDED
        status.failed += outcome in UNSUCCESSFUL
        if not outcome and uid not in gone:
            going.append(reference)
    status.active = going


def note_stop(cron: CronWorkflow) -> str:
    """Stop it if its strategy says so. Return what is wrong with the strategy, if anything."""
    try:
        if cron.status.phase != STOPPED and should_stop(cron):
            cron.status.phase = STOPPED
            cron.metadata.labels[_COMPLETED] = "true"
    except ExpressionError as error:
        return f"failed to evaluate stop expression: {error}"
    return ""


def note_problem(cron: CronWorkflow, problem: str) -> None:
    """Record what is wrong with its spec. If nothing is, its strategy may stop it."""
    set_condition(cron, SPEC_ERROR, problem or note_stop(cron))


def hold_of(cron: CronWorkflow) -> str:
    """Why none of its ticks starts a run. Empty if they do."""
    holds = {
        "Deleting": cron.metadata.deletion_timestamp,
        "Suspended": cron.spec.suspend,
        STOPPED: cron.status.phase == STOPPED,
        "Invalid": condition(cron, SPEC_ERROR),
    }
    return next((hold for hold, applies in holds.items() if applies), "")


def set_condition(cron: CronWorkflow, kind: str, message: str) -> None:
    """An empty message removes it."""
    wanted = [Condition(kind, "True", message)] if message else []
    conditions = cron.status.conditions
    if [each for each in conditions if each.type == kind] != wanted:
        cron.status.conditions = [each for each in conditions if each.type != kind] + wanted


def condition(cron: CronWorkflow, kind: str) -> str:
    return next((each.message for each in cron.status.conditions if each.type == kind), "")


def active_uids(cron: CronWorkflow) -> set[str]:
    return {str(reference.get("uid")) for reference in cron.status.active}


def beyond_history(cron: CronWorkflow, runs: Iterable[Entry]) -> list[Entry]:
    spec, active = cron.spec, active_uids(cron)
    ended = [run for run in runs if run.outcome and not run.is_deleting and run.uid not in active]
    ended.sort(key=lambda run: (run.created, run.name), reverse=True)
    succeeded = [run for run in ended if run.outcome == Phase.SUCCEEDED]
    failed = [run for run in ended if run.outcome != Phase.SUCCEEDED]
    surplus = succeeded[_limit(spec.successful_jobs_history_limit, 3) :]
    surplus += failed[_limit(spec.failed_jobs_history_limit, 1) :]
    return [run for run in surplus if run.is_done]


def _limit(given: int | None, default: int) -> int:
    return default if given is None or given < 0 else given


def _tick_of(cron: CronWorkflow, run: Entry) -> int:
    """The time in the name of a scheduled run, or 0."""
    suffix = run.name.removeprefix(f"{cron.metadata.name}-")
    is_ours = run.cron_uid == cron.metadata.uid and suffix.isdecimal()
    return int(suffix) if is_ours and int(suffix) >= created_at(cron) else 0


def _reference(run: Entry) -> KubeObject:
    return {
        "apiVersion": API_VERSION,
        "kind": "Workflow",
        "namespace": run.namespace,
        "name": run.name,
        "uid": run.uid,
        "resourceVersion": run.version,
    }


def _seconds(timestamp: str | None) -> float:
    try:
        return to_seconds(timestamp or "")
    except ValueError:
        return 0

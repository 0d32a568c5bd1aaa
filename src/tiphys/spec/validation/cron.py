"""What a CronWorkflow adds to a workflow."""

from tiphys.spec import keys
from tiphys.spec.reuse import wish_in
from tiphys.spec.schedule import InvalidSchedule, parse_schedule, parse_timezone
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import CronWorkflow, CronWorkflowSpec
from tiphys.spec.validation.place import Place
from tiphys.spec.validation.run_time import check_condition
from tiphys.spec.validation.scope import Globals, Scope
from tiphys.spec.validation.variables import check_expression, check_tags

_POLICIES = ("Allow", "Forbid", "Replace")


def check_cron_settings(spec: CronWorkflowSpec, at: Place) -> None:
    if not spec.schedules:
        advice = 'Add schedules: ["0 * * * *"].'
        at("schedules").error("cron workflow must have at least one schedule", advice)
    for index, schedule in enumerate(spec.schedules):
        try:
            parse_schedule(schedule)
        except InvalidSchedule as error:
            at("schedules", index).error(
                f"cron schedule '{schedule}' is malformed: {error}",
                "The fields are minute, hour, day of month, month and day of week.",
                schedule,
            )
    try:
        parse_timezone(spec.timezone)
    except InvalidSchedule:
        from zoneinfo import available_timezones

        advice = at.suggest(spec.timezone, available_timezones(), "Use a name like Europe/Paris.")
        at("timezone").error(f'invalid timezone "{spec.timezone}"', advice)
    message = f"'{spec.concurrency_policy}' is not a valid concurrencyPolicy"
    at("concurrencyPolicy").require_one_of(spec.concurrency_policy, _POLICIES, message)
    if (spec.starting_deadline_seconds or 0) < 0:
        at("startingDeadlineSeconds").error("startingDeadlineSeconds must be positive")
    check_condition(spec.when, at("when"))
    check_tags(spec.when, Scope(Globals({}, has_open_parameters=True)), at("when").leniently())
    if spec.stop_strategy:
        check_expression(spec.stop_strategy.expression, None, at("stopStrategy", "expression"))


def workflow_metadata(cron: CronWorkflow) -> ObjectMeta:
    """The labels and annotations that its workflows will have."""
    added = cron.spec.workflow_metadata or ObjectMeta()
    inherited = {key: "" for key in cron.metadata.labels if key == keys.INSTANCE_ID}
    return ObjectMeta(
        labels={keys.CRON_WORKFLOW: cron.metadata.name} | inherited | added.labels,
        annotations={keys.SCHEDULED_TIME: ""}
        | wish_in(cron.metadata.annotations)
        | added.annotations,
    )

"""A CronWorkflow's `when` and `stopStrategy`. Both raise ExpressionError."""

from datetime import datetime
from typing import Any

from tiphys.expressions.dates.moments import from_datetime
from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.tags import evaluate, find_tags, is_true
from tiphys.expressions.values import StringMap, format_value, to_json
from tiphys.expressions.when import should_execute
from tiphys.spec.types.kinds import CronWorkflow


def when_allows(cron: CronWorkflow) -> bool:
    text, variables = cron.spec.when, _variables(cron)
    for tag in reversed(find_tags(text)):
        if tag.is_expression:
            value = evaluate(tag.body, {"cronworkflow": variables})
        else:
            value = _look_up(tag.body, variables)
        text = text[: tag.start] + format_value(value) + text[tag.end :]
    return not text or should_execute(text)


def should_stop(cron: CronWorkflow) -> bool:
    strategy = cron.spec.stop_strategy
    if strategy is None or not strategy.expression:
        return False
    return is_true(strategy.expression, {"cronworkflow": _variables(cron)})


def _variables(cron: CronWorkflow) -> dict[str, Any]:
    meta, last = cron.metadata, cron.status.last_scheduled_time
    return {
        "name": meta.name,
        "namespace": meta.namespace,
        "labels": StringMap(meta.labels),
        "annotations": StringMap(meta.annotations),
        "failed": cron.status.failed,
        "succeeded": cron.status.succeeded,
        "lastScheduledTime": from_datetime(datetime.fromisoformat(last)) if last else None,
    }


def _look_up(name: str, variables: dict[str, Any]) -> Any:
    match name.split(".", 2):
        case ["cronworkflow", field] if field in variables:
            return variables[field]
        case ["cronworkflow", "labels" | "annotations" as field, "json"]:
            return to_json(variables[field])
        case ["cronworkflow", "labels" | "annotations" as field, key] if key in variables[field]:
            return variables[field][key]
    raise ExpressionError(f"failed to resolve {{{{{name}}}}}")

"""Warnings for what Argo accepts at first, and fails on during the run."""

import re
from collections.abc import Callable

import msgspec

from tiphys.expressions.errors import ExpressionError
from tiphys.spec.problems import InvalidInput
from tiphys.spec.types.policy import RetryStrategy, Synchronization
from tiphys.spec.types.template import WorkflowStep
from tiphys.spec.validation.place import Place
from tiphys.spec.validation.scope import Scope, fill_tags, is_open
from tiphys.spec.validation.variables import advice_on_call, check_expression
from tiphys.spec.yaml.reading import parse_yaml

RETRY_POLICIES = ("Always", "OnFailure", "OnError", "OnTransientError")
INTEGER = re.compile(r"[-+]?[0-9]{1,19}")
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_CALL = re.compile(r"(?<![\w.])(?!(?:in|IN)\b)([A-Za-z_][\w.]*) ?\(")


def without_tags(text: str, filler: str) -> str:
    return fill_tags(text, lambda _: filler)


def check_condition(text: str, at: Place) -> None:
    """A `when`. Its tags may become words, numbers or operators, so any of those will do."""
    if not text or at.origin:
        return
    from tiphys.expressions.when import check_when

    fillers = ("x", "1", "true", "== 1", "==") if "{{" in text else ("",)
    first_reason = ""
    for filler in fillers:
        if not (reason := _failure(check_when, without_tags(text, filler))):
            return
        first_reason = first_reason or reason
    bare = _QUOTED.sub("''", without_tags(text, "0"))
    if call := _CALL.search(bare):
        from tiphys.expressions.unknown_calls import find_unknown_calls

        advice = ["A condition has functions only inside {{= ... }}."]
        advice += [advice_on_call(*each[1:], at) for each in find_unknown_calls(f"{call[0]})")]
        message = f"the condition will fail: unknown function '{call[1]}'"
        at.warn(message, " ".join(advice).strip(), call[1])
    elif not re.search(r"\}\}\s*\{\{", text):
        at.warn(f"the condition will fail: {first_reason}")


def check_duration(text: str, scope: Scope, at: Place, *, needs_unit: bool = False) -> None:
    if text and (settled := scope.settled(text)):
        from tiphys.expressions.durations import parse_duration, parse_seconds_or_duration

        if _failure(parse_duration if needs_unit else parse_seconds_or_duration, settled):
            at.warn(f"'{settled}' is not a duration", "Write it as 90s, 5m or 1h30m.")


def check_integer(value: int | str | None, scope: Scope, at: Place) -> None:
    settled = scope.settled(value) if isinstance(value, str) else None
    if settled is not None and not INTEGER.fullmatch(settled):
        at.warn(f"'{settled}' is not a whole number")


def check_retries(strategy: RetryStrategy | None, scope: Scope, at: Place) -> None:
    if strategy is None:
        return
    policy = scope.settled(strategy.retry_policy) or ""
    message = f"{policy} is not a valid RetryPolicy"
    at("retryPolicy").require_one_of(policy, RETRY_POLICIES, message)
    check_integer(strategy.limit, scope, at("limit"))
    check_expression(strategy.expression, None, at("expression"))
    if backoff := strategy.backoff:
        check_integer(backoff.factor, scope, at("backoff", "factor"))
        check_duration(backoff.duration, scope, at("backoff", "duration"))
        check_duration(backoff.cap, scope, at("backoff", "cap"))
        check_duration(backoff.max_duration, scope, at("backoff", "maxDuration"))


def check_locks(synchronization: Synchronization | None, at: Place) -> None:
    if synchronization is None:
        return
    for index, mutex in enumerate(synchronization.mutexes):
        if not mutex.name:
            at("mutexes", index).warn("a mutex needs a name")
    for index, semaphore in enumerate(synchronization.semaphores):
        if (semaphore.config_map_key_ref is None) == (semaphore.database is None):
            at("semaphores", index).warn("a semaphore needs one of configMapKeyRef and database")


def check_loop_values(step: WorkflowStep, scope: Scope, at: Place) -> None:
    if step.with_sequence:
        for field in ("count", "start", "end"):
            check_integer(getattr(step.with_sequence, field), scope, at("withSequence", field))
    if step.with_param and not is_open(step.with_param):
        try:
            msgspec.json.decode(step.with_param, type=list[msgspec.Raw] | None)
        except (msgspec.DecodeError, RecursionError):
            at("withParam").warn("withParam is not a JSON list", 'Write it as \'["a", "b"]\'.')


def check_pod_spec_patch(text: str, at: Place) -> None:
    """A tag may stand for any part of a patch, so only one without tags can be checked."""
    if not text or "{{" in text or "$" in text:
        return
    try:
        patch = parse_yaml(text)
    except InvalidInput as error:
        at.warn(f"the patch cannot be read: {error.problems[0].message}")
    else:
        at.leniently().fitted(patch, "PodSpec", names_unknown=True)


def _failure(parse: Callable[[str], object], text: str) -> str:
    try:
        parse(text)
    except ExpressionError as error:
        return str(error).partition("\n")[0]
    return ""

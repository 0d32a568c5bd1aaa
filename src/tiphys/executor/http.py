"""The `http` template."""

import base64
import logging
from collections.abc import Iterable
from concurrent.futures import Future
from string import capwords
from threading import Thread

from msgspec import Struct

from tiphys.artifacts import web
from tiphys.artifacts.driver import Secrets, secret_text
from tiphys.base.tls import unverified_context
from tiphys.executor.collecting import MAX_PARAMETER_BYTES
from tiphys.executor.errors import StepFailed
from tiphys.expressions.errors import ExpressionError
from tiphys.ports.task import Outcome
from tiphys.spec.types.template import HTTPHeader, HTTPTemplate
from tiphys.spec.types.values import Outputs

log = logging.getLogger(__name__)


class _Answer(Struct, frozen=True):
    status: int
    headers: list[tuple[str, str]]
    body: str | None  # None if it is too large to keep.
    size: int


def run_http(template: HTTPTemplate, secrets: Secrets) -> Outcome:
    check_http(template)
    headers = [(header.name, _header_value(header, secrets)) for header in template.headers]
    answer = _ask_in_time(template, headers, _body(template))
    log.info("%s %s: %d", template.method or "GET", web.shown(template.url), answer.status)
    if template.success_condition:
        succeeded = _condition_holds(template, answer)
        why_not = f"successCondition '{template.success_condition}' evaluated false"
    else:
        succeeded = 200 <= answer.status < 300
        why_not = f"received non-2xx response code: {answer.status}"
    phase, message = ("Succeeded", "") if succeeded else ("Failed", why_not)
    if answer.body is None:
        return Outcome(phase, message, oversized_result=answer.size)
    return Outcome(phase, message, Outputs(result=answer.body))


def check_http(template: HTTPTemplate) -> None:
    """Raises StepFailed or ArtifactError if the request cannot be made, whatever the server."""
    _body(template)
    if template.timeout_seconds is not None and template.timeout_seconds <= 0:
        raise _too_late(template)
    web.check_request(template.url, ((h.name, h.value) for h in template.headers))


def _too_late(template: HTTPTemplate) -> StepFailed:
    request = f'{template.method or "GET"} "{web.shown(template.url)}"'
    limit = template.timeout_seconds
    return StepFailed(f"{request}: context deadline exceeded (timeoutSeconds: {limit})")


def _header_value(header: HTTPHeader, secrets: Secrets) -> str:
    if header.value_from and header.value_from.secret_key_ref:
        return secret_text(secrets, header.value_from.secret_key_ref)
    return header.value


def _body(template: HTTPTemplate) -> bytes:
    if template.body_from is None:
        return template.body.encode()
    try:
        return base64.b64decode("".join(template.body_from.bytes.split()), validate=True)
    except ValueError as error:
        raise StepFailed(f"bodyFrom.bytes is not base64: {error}") from None


def _ask_in_time(template: HTTPTemplate, headers: list[tuple[str, str]], body: bytes) -> _Answer:
    """A socket's timeout does not bound a server that answers drop by drop, so a thread waits."""
    method, limit = template.method or "GET", template.timeout_seconds
    tls = unverified_context() if template.insecure_skip_verify else None
    answer: Future[_Answer] = Future()

    def ask() -> None:
        try:
            silence = limit and limit + 1  # Only so that the thread ends soon after we give up.
            response = web.send(
                method, template.url, headers, body or None, tls=tls, timeout=silence
            )
            answer.set_result(_read_answer(response))
        except Exception as error:
            answer.set_exception(error)

    Thread(target=ask, daemon=True).start()
    try:
        return answer.result(limit)
    except TimeoutError:
        raise _too_late(template) from None


def _read_answer(response: web.Response) -> _Answer:
    body, size = bytearray(), 0
    for chunk in web.read_body(response):
        size += len(chunk)
        if size <= MAX_PARAMETER_BYTES:
            body += chunk
    text = body.decode(errors="replace") if size <= MAX_PARAMETER_BYTES else None
    return _Answer(response.status, response.getheaders(), text, size)


def _condition_holds(template: HTTPTemplate, answer: _Answer) -> bool:
    from tiphys.expressions.expr import compile_expression  # Most templates have no condition.

    if answer.body is None:
        raise StepFailed(
            f"successCondition cannot be evaluated: the response has {answer.size} bytes, "
            f"and the limit is {MAX_PARAMETER_BYTES}"
        )
    variables = {
        "request": {
            "method": template.method,
            "url": template.url,
            "body": template.body,
            "bodyBytes": list(_body(template)) if template.body_from else None,
            # Without those from Secrets, which an error message could otherwise quote.
            "headers": _by_name((h.name, h.value) for h in template.headers if not h.value_from),
        },
        "response": {
            "statusCode": answer.status,
            "body": answer.body,
            "headers": _by_name((capwords(name, "-"), value) for name, value in answer.headers),
        },
    }
    condition = template.success_condition
    try:
        value = compile_expression(condition).evaluate(variables, extras=False)
    except ExpressionError as error:
        raise StepFailed(f"unable to evaluate successCondition '{condition}': {error}") from error
    if not isinstance(value, bool):
        raise StepFailed(f"successCondition '{condition}' is neither true nor false")
    return value


def _by_name(headers: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = {}
    for name, value in headers:
        grouped.setdefault(name, []).append(value)
    return grouped

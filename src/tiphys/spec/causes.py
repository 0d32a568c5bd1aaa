"""The causes that several parts give, each with its message in Argo's words."""

from msgspec import structs

from tiphys.spec.types.cause import NO_CAUSE, Cause, Reason
from tiphys.spec.types.status import Node, WorkflowStatus


def other_cause(message: str) -> Cause:
    return Cause(Reason.OTHER, message) if message else NO_CAUSE


def exited(container: str, code: int, detail: str = "", kube_reason: str = "Error") -> Cause:
    message = f"{container}: {kube_reason} (exit code {code})"
    cause = Cause(
        Reason.EXITED,
        message,
        container="" if container == "main" else container,
        exit_code=code,
        kube_reason="" if kube_reason == "Error" else kube_reason,
    )
    return with_detail(cause, detail)


def when_false(condition: str) -> Cause:
    return Cause(Reason.WHEN, f"when '{condition}' evaluated false")


def with_detail(cause: Cause, detail: str) -> Cause:
    return structs.replace(cause, message=f"{cause.message}: {detail}") if detail else cause


def as_stored(cause: Cause) -> Cause | None:
    return structs.replace(cause, message="") if cause else None


def set_cause(subject: Node | WorkflowStatus, cause: Cause) -> None:
    subject.message, subject.cause = cause.message, as_stored(cause)

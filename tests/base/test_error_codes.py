"""Every error that a user can meet has a code, and the codes and their statuses do not change."""

import importlib
import pkgutil

import tiphys
from tiphys.base.error_codes import ErrorCode
from tiphys.base.errors import TiphysError

# These, and their subclasses, are always caught and never end a command or a request.
HANDLED_INSIDE = {
    # Each becomes the message of a node, or an error that has a code.
    "ArtifactError",
    "CannotRun",
    "InvalidSchedule",
    "SpecError",
    "StepFailed",
    "local.cache.trees.Unreadable",
    "local.store.rows.Unreadable",
    "local.supervisor.loans.Refused",
    "spec.hera.loader.choosing.Unusable",
    "spec.hera.loader.offline.AsksServer",
    # Control flow.
    "spec.hera.loader.offline.Waits",
    "LookupPending",
    "Deadlock",
    "TooManyErrors",
}


def error_classes(root=BaseException):
    for each in root.__subclasses__():
        if each.__module__.startswith("tiphys."):
            yield each
        yield from error_classes(each)


def is_handled_inside(kind):
    names = {each.__name__ for each in kind.__mro__}
    names.add(f"{kind.__module__}.{kind.__name__}".removeprefix("tiphys."))
    return kind.__name__.startswith("_") or bool(names & HANDLED_INSIDE)


def test_every_error_class_has_a_code_or_is_handled_inside():
    for module in pkgutil.walk_packages(tiphys.__path__, "tiphys."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    kinds = set(error_classes()) - {TiphysError}
    coded = {each for each in kinds if issubclass(each, TiphysError) and hasattr(each, "code")}
    assert [each for each in kinds - coded if not is_handled_inside(each)] == []
    # The command line and the server give these to errors of aiohttp and of Python.
    assert {code.name for code in set(ErrorCode) - {each.code for each in coded}} == {
        "METHOD_NOT_ALLOWED",
        "REQUEST_TIMEOUT",
        "INTERNAL",
    }


def test_the_published_codes_keep_their_names_and_statuses():
    published = {
        (400, 3, 2): "USAGE INVALID_INPUT INVALID_EXPRESSION REFUSED AFFECTED_STEPS",
        (400, 3, 1): "REJECTED_BY_CLUSTER",
        (400, 9, 1): "FAILED",
        (401, 16, 1): "UNAUTHORIZED",
        (403, 7, 1): "FORBIDDEN QUOTA_EXCEEDED",
        (404, 5, 2): "NOT_FOUND",
        (405, 12, 1): "METHOD_NOT_ALLOWED",
        (408, 4, 1): "REQUEST_TIMEOUT",
        (409, 6, 2): "ALREADY_EXISTS",
        (409, 6, 1): "CONFLICT",
        (413, 8, 1): "TOO_LARGE",
        (429, 8, 1): "THROTTLED",
        (500, 13, 1): "INTERNAL",
        (503, 14, 1): "UNAVAILABLE STORAGE_UNUSABLE DISK_FULL",
    }
    for statuses, names in published.items():
        for code in (ErrorCode[name] for name in names.split()):
            assert (code.http_status, code.grpc_code, code.exit_status) == statuses, code

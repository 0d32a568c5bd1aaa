"""Cutting Hera off from its server, so that a file which calls `w.create()` creates nothing."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from types import ModuleType, SimpleNamespace
from typing import Any

Patch = Callable[[Any, str, Any], Any]

KINDS = ("Workflow", "WorkflowTemplate", "ClusterWorkflowTemplate", "CronWorkflow")
_SENDERS = ("create", "create_as_workflow", "update", "lint")
_SERVICES = {
    "hera.workflows.service": "WorkflowsService",
    "hera.workflows.async_service": "AsyncWorkflowsService",
    "hera.events.service": "EventsService",
}


class Waits(BaseException):
    """What follows in the file would act on a result that does not exist."""


class AsksServer(Exception):
    pass


def has_hera() -> bool:
    """A project's folder that is called `hera` is not it."""
    spec = importlib.util.find_spec("hera")
    return spec is not None and spec.origin is not None


def cut_off(sent: list[Any], patch: Patch = setattr) -> None:
    """Each object that the file sends to a server, or writes as YAML, is added to `sent`."""
    hera = importlib.import_module("hera.workflows")

    def send(self: Any, *arguments: Any, **options: Any) -> Any:
        sent.append(self)
        if options.get("wait") or any(each is True for each in arguments):
            raise Waits
        name = self.name or self.generate_name
        metadata = hera.models.ObjectMeta(name=name, namespace=self.namespace)
        return SimpleNamespace(metadata=metadata, status=None)

    def to_yaml(self: Any, *arguments: Any, **options: Any) -> Any:
        sent.append(self)
        return original_to_yaml(self, *arguments, **options)

    original_to_yaml = hera.Workflow.to_yaml
    patch(hera.Workflow, "to_yaml", to_yaml)
    for kind in (getattr(hera, name) for name in KINDS):
        for name in _SENDERS:
            _replace(patch, kind, name, send)
            _replace(patch, kind, f"async_{name}", send)
        _replace(patch, kind, "wait", _wait)
        _replace(patch, kind, "async_wait", _wait)
        _replace(patch, kind, "get_workflow_link", lambda self: "")
    for module in _SERVICES.keys() & sys.modules.keys():
        _cut_off_service(getattr(sys.modules[module], _SERVICES[module]), sent, patch)

    def exec_module(self: SourceFileLoader, module: ModuleType) -> None:
        """The other services are slow to import, and few files use them."""
        original_exec(self, module)
        if module.__name__ in _SERVICES:
            _cut_off_service(getattr(module, _SERVICES[module.__name__]), sent, patch)

    original_exec = SourceFileLoader.exec_module
    patch(SourceFileLoader, "exec_module", exec_module)


def _cut_off_service(service: Any, sent: list[Any], patch: Patch) -> None:
    def set_up(self: Any, *arguments: Any, **options: Any) -> None:
        """Hera's own would run the token generator, which may log in somewhere."""
        vars(self).update(host="", token=None, namespace=None, verify_ssl=True)
        vars(self).update(options)

    def send(self: Any, *arguments: Any, **options: Any) -> Any:
        for request in (*arguments, *options.values()):
            for field in ("workflow", "template", "cron_workflow"):
                if (model := getattr(request, field, None)) is not None:
                    sent.append(model)
                    return model
        raise AsksServer

    for name, member in list(vars(service).items()):
        if name in ("close", "get_workflow_link", "get_cron_workflow_link"):
            _replace(patch, service, name, lambda *arguments: "")
        elif inspect.isfunction(member) and not name.startswith("__"):
            is_sender = name.startswith(("create_", "update_", "lint_"))
            _replace(patch, service, name, send if is_sender else _refuse)
    patch(service, "__init__", set_up)


def _replace(patch: Patch, kind: type, name: str, function: Callable[..., Any]) -> None:
    async def awaited(*arguments: Any, **options: Any) -> Any:
        return function(*arguments, **options)

    if name in vars(kind):
        patch(kind, name, awaited if inspect.iscoroutinefunction(vars(kind)[name]) else function)


def _wait(*arguments: Any, **options: Any) -> None:
    raise Waits


def _refuse(*arguments: Any, **options: Any) -> None:
    raise AsksServer

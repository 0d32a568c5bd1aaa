"""Reading the files that a command is given, and reporting every fault in them at once."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from tiphys.app.local.machine import MachineBackend
from tiphys.local.settings import namespaces_of_settings
from tiphys.operations.admit import admit, problems_of
from tiphys.ports.given import Reader
from tiphys.service.backend import Backend
from tiphys.service.templates import templates_for
from tiphys.spec.config.settings import Config, is_settings
from tiphys.spec.hera.target import python_target
from tiphys.spec.limits import MAX_FILE_BYTES
from tiphys.spec.problems import WARNING, InvalidInput, Position, Problem, raise_errors
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import ConfigMap, Resource, Workflow
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.spec.yaml.reading import (
    Reading,
    decode_text,
    nothing_found,
    read_file,
    without_faulty,
)
from tiphys.spec.yaml.source import Source

R = TypeVar("R", bound=Resource)

_DOWNLOAD_SECONDS = 30
_URL_SCHEMES = ("http://", "https://")


class Files:
    """Documents from files, folders, URLs and "-". Alter their resources, then `check` them.

    `tell` shows the user a warning.
    """

    def __init__(
        self, paths: Sequence[str], tell: Callable[[str], None], *, strict: bool = True
    ) -> None:
        self.tell = tell
        reading = Reading(strict=strict)
        for path in paths:
            if path.startswith(_URL_SCHEMES):
                if python_target(path):
                    raise InvalidInput(f"{path} is a program, so Tiphys runs it only from a file")
                reading.add_text(_download(path), path)
            else:
                reading.add_path(path)
        self.names = ", ".join(paths)
        self.documents = reading.documents
        self.library: list[Resource] = []  # The project's objects. A document hides its namesake.
        self._problems = reading.problems
        if paths and not self.documents:
            raise_errors(self._problems)
            raise InvalidInput([*self._problems, nothing_found(self.names)])

    def of_kind(self, kind: type[R]) -> list[R]:
        return [each.resource for each in self.documents if isinstance(each.resource, kind)]

    def leave_out(self, unwanted: Callable[[Resource], bool], reason: str) -> None:
        for document in self.documents:
            if unwanted(resource := document.resource):
                message = f"left out {describe(resource)}: {reason}"
                self._problems.append(document.locate(Problem(message, WARNING)))
        self.documents = [each for each in self.documents if not unwanted(each.resource)]

    def leave_out_faulty(self) -> None:
        """For a command that looks over a whole repository."""
        self.documents = without_faulty(self.documents, self._problems, self.tell)

    def reader(self, stored: Reader) -> "_Reader":
        return _Reader([*self.library, *self.of_kind(Resource)], stored)

    def place_in(self, namespace: str) -> None:
        """Admit the objects. Each that needs a namespace and names none gets this one."""
        for resource in self.of_kind(Resource):
            admit(resource, namespace)

    def refuse(self, message: str, suggestion: str = "") -> InvalidInput:
        read = [problem for each in self.documents for problem in each.problems]
        return InvalidInput([*self._problems, *read, Problem(message, suggestion=suggestion)])

    async def check(
        self, backend: Backend, derived: Iterable[Resource] = (), *, like: ObjectMeta | None = None
    ) -> None:
        """Raise InvalidInput with every problem, or else tell the warnings.

        `derived` are objects to check with the documents, which come from no file. With `like`,
        they also see the objects that were given to that workflow.
        """
        problems = list(self._problems)
        stored = backend.seen_by(like) if like and isinstance(backend, MachineBackend) else backend
        reader = self.reader(stored)
        defaults: dict[str, WorkflowSpec | None] = {}

        async def problems_in(resource: Resource) -> list[Problem]:
            namespace = resource.metadata.namespace or backend.namespace
            if is_settings(resource):
                try:
                    _read_config(resource)
                except InvalidInput as error:
                    return error.problems
            if namespace not in defaults:
                subject = like or ObjectMeta(namespace=namespace)
                try:
                    defaults[namespace] = (await reader.config_for(backend, subject)).default_spec
                except InvalidInput:
                    if not reader.settings:
                        raise
                    defaults[namespace] = None  # Their own document reports that.
            lookup = await templates_for(resource, namespace, reader.get)
            return problems_of(resource, lookup, defaults[namespace])

        for document in self.documents:
            problems += document.problems
            problems += document.place(await problems_in(document.resource))
        for resource in derived:
            found = await problems_in(resource)
            problems += [problem for problem in found if problem.is_error]
        raise_errors(problems)
        for problem in problems:
            self.tell(problem.render())

    async def checked(self, kind: type[R], backend: Backend) -> list[R]:
        """The objects of one kind, validated, and each with its namespace."""
        self.leave_out(lambda each: not isinstance(each, kind), f"it is no {kind.__name__}")
        if not self.documents:
            raise self.refuse(f"found no {kind.__name__} in {self.names}")
        self.place_in(backend.namespace)
        await self.check(backend)
        return self.of_kind(kind)


class _Reader:
    """The objects that were read, and behind them the stored ones."""

    def __init__(self, resources: Iterable[Resource], stored: Reader) -> None:
        self._stored = stored
        self._given = {
            (type(each), each.metadata.namespace, each.metadata.name): each
            for each in resources
            if not isinstance(each, Workflow)
        }
        settings = filter(is_settings, self._given.values())
        self.settings = {each.metadata.namespace: each for each in settings}

    async def config_for(self, backend: Backend, subject: ObjectMeta) -> Config:
        """The settings that a workflow of the files will run under, as far as they are known."""
        if not isinstance(
            backend, MachineBackend
        ):  # A cluster's controller may be in any namespace.
            return next(map(_read_config, self.settings.values()), Config())
        for namespace in namespaces_of_settings(subject.namespace):
            if namespace in self.settings:
                return _read_config(self.settings[namespace])
        return await backend.settings.of(subject)

    async def get(self, kind: type[R], namespace: str, name: str) -> R:
        found = self._given.get((kind, namespace, name)) or self._given.get((kind, "", name))
        return found if isinstance(found, kind) else await self._stored.get(kind, namespace, name)


def parameters_in(path: str, tell: Callable[[str], None]) -> list[str]:
    """The NAME=VALUE pairs of a parameter file, which may be a URL or "-"."""
    from tiphys.spec.yaml.parameter_file import read_parameters

    text = _download(path) if path.startswith(_URL_SCHEMES) else read_file(path)
    warnings: list[Problem] = []
    values = read_parameters(Source(path, text), warnings)
    for warning in warnings:
        tell(warning.render())
    return [f"{name}={value}" for name, value in values.items()]


def describe(resource: Resource) -> str:
    return (
        f"{type(resource).__name__} '{resource.metadata.name or resource.metadata.generate_name}'"
    )


def _read_config(settings: ConfigMap) -> Config:
    from tiphys.spec.config.reading import read_config

    return read_config(settings)


def _download(url: str) -> str:
    from http.client import HTTPException
    from urllib.request import urlopen

    from tiphys.base.tls import verifying_context

    try:
        with urlopen(url, timeout=_DOWNLOAD_SECONDS, context=verifying_context()) as response:
            data: bytes = response.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError, HTTPException) as error:
        raise InvalidInput(Problem(f"cannot read it: {error}", position=Position(url))) from None
    return decode_text(data, url)

"""From files, folders and standard input to resources that remember where they were written."""

import json
import os
import sys
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from tiphys.base.virtual_env import own_files_below
from tiphys.spec.hera.target import Target, python_target
from tiphys.spec.limits import MAX_FILE_BYTES, MAX_PROBLEMS
from tiphys.spec.problems import (
    ERROR,
    WARNING,
    FieldPath,
    InvalidInput,
    Position,
    Problem,
    closest,
    labelled,
    line_order,
    raise_errors,
)
from tiphys.spec.types.base import API_VERSION
from tiphys.spec.types.kinds import AnyResource, ConfigMap, Secret, WorkflowEventBinding
from tiphys.spec.yaml.conforming import Conformer
from tiphys.spec.yaml.decoding import build
from tiphys.spec.yaml.decoding import decode as decode
from tiphys.spec.yaml.scalars import exact_value, plain_value
from tiphys.spec.yaml.source import Source
from tiphys.spec.yaml.values import TOO_LARGE, parse_documents

KINDS: dict[str, type[AnyResource]] = {kind.__name__: kind for kind in typing.get_args(AnyResource)}
_EXTENSIONS = (".yaml", ".yml", ".json")


class Document(Struct):
    """One resource and where it was written. An export's status is not read."""

    resource: AnyResource
    source: Source
    root: FieldPath  # The document's index in the file, then the way into a `List`.
    problems: list[Problem] = []

    def locate(self, problem: Problem) -> Problem:
        """The problem, with the position that its path has in this document."""
        return self.source.locate(problem, self.root)

    def place(self, found: Iterable[Problem]) -> list[Problem]:
        """Locate further problems, in the file's order, but for those that its own would cause.

        A misspelt or misshapen field is left out of the resource, which may then seem to lack it.
        """
        broken = {problem.path for problem in self.problems if problem.is_error}
        holders = {path[:-1] for path in broken}
        fresh = [
            self.locate(problem)
            for problem in found
            if not any(problem.path[:depth] in broken for depth in range(len(problem.path) + 1))
            and not (problem.path in holders and len(problem.path) > 1)
        ]
        return sorted(fresh, key=line_order)


class Reading:
    """Gathers documents without stopping at faults. A faulty one holds as much as could be read."""

    def __init__(
        self,
        *,
        strict: bool = True,
        more_kinds: Mapping[str, Any] = {},
        exact_integers: bool = False,
    ) -> None:
        self._read_plain = exact_value if exact_integers else plain_value
        self._kinds = {**KINDS, **more_kinds}
        self._strict = strict  # Without it, an unknown field is only a warning.
        self.documents: list[Document] = []
        self.problems: list[Problem] = []  # Those that belong to no document.
        self._files: set[str] = set()

    def add_path(self, path: str, *, skips_others: bool = False) -> None:
        """Read a file, every manifest below a folder, or standard input for "-".

        In a folder, or with `skips_others`, a file that never mentions Argo raises no complaint.
        A Python file is run, but only if it is named itself.
        """
        if target := python_target(path):
            self._add_python(target, skips_others)
            return
        in_folder = path != "-" and os.path.isdir(path)
        for file in files_at(path):
            if (real := os.path.realpath(file)) in self._files:
                continue
            self._files.add(real)
            try:
                text = read_file(file)
            except InvalidInput as error:
                self.problems += error.problems
                continue
            known = len(self.problems)
            self.add_text(text, display_name(file))
            if (in_folder or skips_others) and "argoproj.io/" not in text:
                del self.problems[known:]

    def add_text(self, text: str, name: str) -> None:
        self._add_source(Source(name, text))

    def checked(self, what: str) -> list[Document]:
        """The documents, if there are any and all could be read in full."""
        raise_errors([*self.problems, *(p for each in self.documents for p in each.problems)])
        if not self.documents:
            raise InvalidInput([*self.problems, nothing_found(what)])
        self.documents[0].problems[:0] = self.problems
        return self.documents

    def _add_python(self, target: Target, skips_others: bool) -> None:
        from tiphys.spec.hera.loading import load  # Most files are YAML.

        try:
            sources = load(target, self.problems, skips_others=skips_others)
        except InvalidInput as error:
            self.problems += error.problems
            return
        for source in sources:
            # Several files may import one template. The text is the same each time.
            same = next((d for d in self.documents if d.source.text == source.text), None)
            if same is None:
                self._add_source(source)
            elif source.is_chosen:
                same.source = source

    def _add_source(self, source: Source) -> None:
        try:
            values = parse_documents(source, self.problems, read_plain=self._read_plain)
            for index, value in enumerate(values):
                self._add_value(value, source, (index,))
        except InvalidInput as error:
            self.problems += error.problems

    def _add_value(self, value: Any, source: Source, root: FieldPath, implied: str = "") -> None:
        if isinstance(value, list):
            for index, item in enumerate(value):
                self._add_value(item, source, (*root, index))
            return
        fields = value if isinstance(value, dict) else {}
        kind = str(fields.get("kind") or implied)
        if (kind.endswith("List") or not kind) and isinstance(fields.get("items"), list):
            for index, item in enumerate(fields["items"]):
                self._add_value(item, source, (*root, "items", index), kind.removesuffix("List"))
        elif kind in self._kinds:
            self.documents.append(_document(fields, self._kinds[kind], source, root, self._strict))
        elif value is not None and len(self.problems) < MAX_PROBLEMS:
            self.problems.append(source.locate(_skipped(kind), root))


def read_paths(paths: Sequence[str]) -> list[Document]:
    """The resources in files, folders and "-". Raises InvalidInput with every fault."""
    reading = Reading()
    for path in paths:
        reading.add_path(path)
    return reading.checked(", ".join(map(display_name, paths)))


def read_text(
    text: str | bytes, name: str = "<text>", *, more_kinds: Mapping[str, Any] = {}
) -> list[Document]:
    reading = Reading(more_kinds=more_kinds)
    reading.add_text(text if isinstance(text, str) else decode_text(text, name), name)
    return reading.checked(name)


def parse_yaml(text: str, name: str = "<text>") -> Any:
    """The first document of YAML or JSON text that is not empty, as plain values."""
    source = Source(name, text)
    return next((value for value in parse_documents(source) if value is not None), None)


def read_file(path: str) -> str:
    """The text of a file, or of standard input for "-", in any of Unicode's encodings."""
    name = display_name(path)
    try:
        if path == "-":
            data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
        else:
            with open(path, "rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        message = f"cannot read it: {error.strerror}"
        raise InvalidInput(Problem(message, position=Position(name))) from None
    return decode_text(data, name)


def without_faulty(
    documents: list[Document], problems: list[Problem], tell: Callable[[str], None]
) -> list[Document]:
    """Each file that has an error gets one warning."""
    faults = [*problems, *(problem for each in documents for problem in each.problems)]
    errors = {each.position.file: each for each in faults[::-1] if each.is_error and each.position}
    for first in reversed(errors.values()):
        tell(Problem(f"left out: {first.describe()}", WARNING, position=first.position).render())
    return [each for each in documents if not any(problem.is_error for problem in each.problems)]


def nothing_found(what: str) -> Problem:
    return Problem(f"found no Workflow, template or CronWorkflow in {what}")


def decode_text(data: bytes, name: str) -> str:
    if len(data) > MAX_FILE_BYTES:
        raise InvalidInput(Problem(TOO_LARGE, position=Position(name)))
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        lines = error.object[: error.start].decode(error.encoding, "replace").split("\n")
        position = Position(name, len(lines), len(lines[-1]) + 1, f"{lines[-1]}\ufffd")
        message = f"byte 0x{error.object[error.start]:02X} is not valid {error.encoding.upper()}"
        problem = Problem(message, position=position, suggestion="Save the file as UTF-8.")
        raise InvalidInput(problem) from None


def display_name(path: str) -> str:
    return "<stdin>" if path == "-" else path


def files_at(root: str) -> Iterator[str]:
    """A file or "-" itself, or every manifest below a folder."""
    if root == "-" or not os.path.isdir(root):
        yield root
        return
    for path in own_files_below(root):
        name = os.path.basename(path)
        if name.lower().endswith(_EXTENSIONS) and name[0] != "." and os.path.isfile(path):
            yield path


def _skipped(kind: str) -> Problem:
    if not kind:
        return Problem("skipped a document that has no 'kind'", WARNING)
    match = closest(kind, KINDS)
    is_slip = match and abs(len(match) - len(kind)) <= 2
    advice = f"Did you mean '{match}'?" if is_slip else ""
    return Problem(
        f"skipped a {kind}, which Tiphys does not read", WARNING, ("kind",), None, advice
    )


def _document(
    value: dict[str, Any], kind: type[AnyResource], source: Source, root: FieldPath, strict: bool
) -> Document:
    # Argo leaves these two to Kubernetes, so what it would refuse in a workflow may pass here.
    is_core = kind in (ConfigMap, Secret)
    is_strict = strict and not is_core and kind is not WorkflowEventBinding
    conformer = Conformer(
        ERROR if is_strict else WARNING,
        scalars_as_text=is_core,
        typed_at=lambda path: source.typed_at(root + path),
    )
    resource = build({key: value[key] for key in value if key != "status"}, kind, conformer)
    if not is_core and value.get("apiVersion") != API_VERSION:
        message = f"apiVersion should be {API_VERSION}, or Kubernetes will refuse it"
        conformer.problems.append(Problem(message, WARNING, ("apiVersion",)))
        resource.api_version = API_VERSION
    problems = [source.locate(labelled(problem, value), root) for problem in conformer.problems]
    return Document(resource, source, root, problems)

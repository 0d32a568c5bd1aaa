"""Manifests of Argo 3 in the form that Argo 4 reads."""

from collections.abc import Sequence
from typing import Any

from tiphys.spec.hera.target import python_target
from tiphys.spec.problems import (
    WARNING,
    FieldPath,
    InvalidInput,
    Problem,
    did_you_mean,
    raise_errors,
)
from tiphys.spec.types.base import API_VERSION
from tiphys.spec.types.kinds import (
    ClusterWorkflowTemplate,
    CronWorkflow,
    Workflow,
    WorkflowTemplate,
)
from tiphys.spec.yaml.conforming import Conformer
from tiphys.spec.yaml.reading import KINDS, display_name, files_at, read_file
from tiphys.spec.yaml.shapes import struct_shape
from tiphys.spec.yaml.source import Source
from tiphys.spec.yaml.values import parse_documents

_KINDS = {
    kind.__name__: kind
    for kind in (Workflow, WorkflowTemplate, ClusterWorkflowTemplate, CronWorkflow)
}


def convert_paths(paths: Sequence[str]) -> tuple[list[Any], list[Problem]]:
    """Every document in files, folders and "-", and warnings of what was left out or respelt."""
    documents: list[Any] = []
    problems: list[Problem] = []
    for file in (file for path in paths for file in files_at(path)):
        if python_target(file):
            advice = f"`tiphys submit --dry-run {file}` prints its workflow."
            raise InvalidInput(Problem(f"{file} is Python, and not a manifest", suggestion=advice))
        source = Source(display_name(file), read_file(file))
        for index, value in enumerate(parse_documents(source, problems)):
            if value is not None:
                documents.append(_converted(value, source, (index,), problems))
    raise_errors(problems)
    return documents, problems


def _converted(value: Any, source: Source, root: FieldPath, problems: list[Problem]) -> Any:
    if isinstance(value, list):
        return [_converted(each, source, (*root, at), problems) for at, each in enumerate(value)]
    if not isinstance(value, dict):
        problems.append(source.locate(Problem("expected a manifest, which is a mapping"), root))
        return value
    kind = str(value.get("kind"))
    if kind.endswith("List") and isinstance(value.get("items"), list):
        return value | {"items": _converted(value["items"], source, (*root, "items"), problems)}
    if kind not in KINDS and value.get("apiVersion") == API_VERSION:
        message = "this is no kind of Argo Workflows, so the document is left as it is"
        advice = did_you_mean(kind, _KINDS, "")
        problems.append(source.locate(Problem(message, WARNING, ("kind",), None, advice), root))
    if kind not in _KINDS or (spec := value.get("spec")) is None:
        return value
    conformer = Conformer(
        WARNING, warns_of_singulars=False, typed_at=lambda path: source.typed_at(root + path)
    )
    fitted = conformer.conform(spec, struct_shape(_KINDS[kind]).fields["spec"], ("spec",))
    found = conformer.problems
    if len(fitted.get("schedules", ())) > 1 and spec.get("schedule"):
        del fitted["schedules"][:-1]  # As `argo convert` does.
        message = "'schedules' is left out, since 'schedule' is set too"
        found.append(Problem(message, WARNING, ("spec", "schedules")))
    problems += (source.locate(each, root) for each in found)
    return value | {"spec": fitted}

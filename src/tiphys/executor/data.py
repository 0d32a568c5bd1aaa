"""The `data` template: the keys below a location, passed through expressions."""

from typing import Any

from msgspec import structs

from tiphys.artifacts.errors import ArtifactError
from tiphys.artifacts.storage import Storage
from tiphys.executor.collecting import MAX_PARAMETER_BYTES
from tiphys.executor.errors import StepFailed
from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.expr import compile_expression
from tiphys.expressions.values import to_json
from tiphys.ports.task import Outcome
from tiphys.spec.locations import driver_of, is_complete, key_of, with_key
from tiphys.spec.types.artifact import ArtifactLocation
from tiphys.spec.types.template import DataTemplate
from tiphys.spec.types.values import Outputs


def run_data(template: DataTemplate, storage: Storage) -> Outcome:
    if template.source is None or template.source.artifact_paths is None:
        raise StepFailed("no valid source is used for data template")
    try:
        data: Any = storage.list(_in_named_bucket(template.source.artifact_paths, storage))
    except ArtifactError as error:
        raise StepFailed(f"unable to source artifact paths: {error}") from error
    for number, step in enumerate(template.transformation):
        if not step.expression:
            continue
        try:
            data = compile_expression(step.expression).evaluate({"data": data}, extras=False)
        except ExpressionError as error:
            raise StepFailed(f"error processing data step {number}: {error}") from error
    result = to_json(data)
    if (size := len(result.encode(errors="replace"))) > MAX_PARAMETER_BYTES:
        return Outcome("Succeeded", oversized_result=size)
    return Outcome("Succeeded", outputs=Outputs(result=result))


def _in_named_bucket(location: ArtifactLocation, storage: Storage) -> ArtifactLocation:
    """A source may be a whole bucket, and one in S3 may be on the repository's server."""
    if is_complete(location) or driver_of(location) not in ("s3", "gcs", "azure", "oss"):
        return location
    keyed = with_key(location, key_of(location) or "/")
    server = storage.repository.s3 if storage.repository else None
    if is_complete(keyed) or not (server and keyed.s3 and keyed.s3.bucket):
        return keyed
    return ArtifactLocation(s3=structs.replace(server, bucket=keyed.s3.bucket, key=keyed.s3.key))

"""Deleting artifacts, for artifact GC."""

from collections.abc import Iterable
from pathlib import Path

from tiphys.artifacts.driver import Secrets
from tiphys.artifacts.errors import ArtifactError
from tiphys.artifacts.storage import Storage
from tiphys.ports.runner import StoredArtifact
from tiphys.ports.task import DeletionFailure


def delete_artifacts(
    artifacts: Iterable[StoredArtifact],
    secrets: Secrets,
    home: Path | None = None,
    places: dict[str, str] | None = None,
) -> list[DeletionFailure]:
    """Try them all, and say why each that remains does."""
    failures = []
    for stored in artifacts:
        archive = stored.artifact.archive
        is_file = stored.is_shared or archive is None or archive.none is None
        try:
            storage = Storage(secrets, stored.repository, home, places=places or {})
            storage.delete(stored.artifact, is_file=is_file)
        except ArtifactError as error:
            failures.append(DeletionFailure(stored.node_id, stored.artifact.name, str(error)))
    return failures

"""Whether a template is still the one that a workflow's submitter saw."""

import msgspec

from tiphys.spec.types.workflow_spec import WorkflowSpec

_FORMAT = "1:"


def fingerprint_of(spec: WorkflowSpec) -> str:
    from hashlib import sha256  # Importing it would add to the start of every run.

    return _FORMAT + sha256(msgspec.json.encode(spec, order="sorted")).hexdigest()


def differs_from(spec: WorkflowSpec, fingerprint: str) -> bool:
    """A fingerprint of another format says nothing."""
    return fingerprint.startswith(_FORMAT) and fingerprint != fingerprint_of(spec)

"""`workflowRestrictions`: a workflow runs only what stored templates say."""

from __future__ import annotations

from typing import Any

import msgspec
from msgspec import structs

from tiphys.engine.context import Context
from tiphys.engine.effects import ReadSigningKey
from tiphys.engine.errors import SpecError
from tiphys.spec import keys
from tiphys.spec.types.status import FINISHED
from tiphys.spec.types.template import NO_ARGUMENTS

# What a workflow may set beside its template.
_OVERRIDABLE = frozenset({
    "arguments", "entrypoint", "shutdown", "suspend", "activeDeadlineSeconds", "priority",
    "ttlStrategy", "podGC", "volumeClaimGC", "archiveLogs", "workflowMetadata",
    "workflowTemplateRef", "metrics", "artifactGC",
})  # fmt: skip
_POD_WORDS = ("pod", "serviceAccount")


class Restrictions:
    """Whoever may create a workflow may also give it a status, with copies of any templates.

    So the controller signs the copies that it makes. It makes anew those that lack its signature.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self.has_dropped_copies = False
        self._is_checked = False
        self._key: bytes | None = None
        self._signed = -1  # How many templates were stored then. No copy ever changes.

    def enforce(self) -> None:
        context = self._context
        settings = context.config.workflow_restrictions
        mode = settings.template_referencing if settings else ""
        if self._is_checked or mode not in ("Strict", "Secure"):
            return
        self._check_spec(mode)
        import hmac  # It loads OpenSSL, which most runs have no use for.

        self._key = context.need(ReadSigningKey())
        self._is_checked = True
        signature = context.workflow.metadata.annotations.get(keys.SIGNATURE, "")
        if self._key is None or not hmac.compare_digest(signature.encode(), self._signature()):
            self._drop_copies()

    def sign(self) -> None:
        """Call it before each save."""
        workflow = self._context.workflow
        count = len(workflow.status.stored_templates)
        if self._key and count != self._signed and workflow.status.stored_workflow_template_spec:
            workflow.metadata.annotations[keys.SIGNATURE] = self._signature().decode()
            self._signed = count

    def _check_spec(self, mode: str) -> None:
        context, spec = self._context, self._context.workflow.spec
        if spec.workflow_template_ref is None:
            raise SpecError(
                "workflows must use workflowTemplateRef to be executed "
                "when the controller is in reference mode"
            )
        if context.retry_record.has_edited_templates:
            raise SpecError(f"under templateReferencing: {mode}, a retry may not edit templates")
        written: dict[str, Any] = msgspec.to_builtins(spec)
        allowed = _OVERRIDABLE.union(context.config.user_override_allowlist)
        refused = [name for name, value in written.items() if name not in allowed and value != []]
        # These would let a workflow run a pod of its own making.
        refused += [
            f"artifactGC.{n}" for n in written.get("artifactGC", {}) if n.startswith(_POD_WORDS)
        ]
        if refused:
            raise SpecError(
                f"under templateReferencing: {mode}, a workflow may not set {', '.join(refused)}"
            )

    def _drop_copies(self) -> None:
        context, status = self._context, self._context.workflow.status
        status.stored_workflow_template_spec = status.artifact_repository_ref = None
        status.stored_templates = {}
        for node in context.nodes.by_id.values():
            if node.phase not in FINISHED:
                context.nodes.update(node, inputs=None)
        self.has_dropped_copies = True

    def _signature(self) -> bytes:
        import hmac

        assert self._key is not None
        workflow = self._context.workflow
        status, spec = workflow.status, workflow.status.stored_workflow_template_spec
        # A retry rewrites these, which a workflow may set anyway.
        fixed = spec and structs.replace(
            spec, arguments=NO_ARGUMENTS, shutdown="", suspend=None, active_deadline_seconds=None
        )
        parts = (
            workflow.metadata.uid,
            fixed,
            status.stored_templates,
            status.artifact_repository_ref,
        )
        text = msgspec.json.encode(parts, order="sorted")
        return b"1:" + hmac.new(self._key, text, "sha256").hexdigest().encode()

"""What a manual retry tells the controller, in the annotation `tiphys.io/retry`."""

import msgspec

from tiphys.spec import keys
from tiphys.spec.types.base import ObjectMeta


class RetryRecord(msgspec.Struct, frozen=True, rename="camel", kw_only=True):
    version: int = 1
    # Memoized templates, by name. This run reads none of their entries, and writes them anew.
    refreshed: frozenset[str] = frozenset()
    # These differ from what other workflows run under the same keys, so they use no cache at all.
    uncached: frozenset[str] = frozenset()
    has_edited_templates: bool = False  # The stored copies are not the WorkflowTemplates' own.

    def write_to(self, metadata: ObjectMeta) -> None:
        metadata.annotations.pop(keys.RETRY, None)
        if self != RetryRecord():
            metadata.annotations[keys.RETRY] = msgspec.json.encode(self, order="sorted").decode()


def retry_record(metadata: ObjectMeta) -> RetryRecord:
    text = metadata.annotations.get(keys.RETRY)
    return msgspec.json.decode(text, type=RetryRecord) if text else RetryRecord()

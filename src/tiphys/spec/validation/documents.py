"""Reading and validating files in one go, so that their author sees every error at once."""

from collections.abc import Callable, Sequence

from tiphys.spec.reading import Document, Reading
from tiphys.spec.validation.validate import Lookup, validate_each
from tiphys.spec.workflow_spec import WorkflowSpec


def load_checked(
    paths: Sequence[str],
    lookup: Lookup | None,
    *,
    strict: bool = True,
    prepare: Callable[[Document], None] | None = None,
    defaults: WorkflowSpec | None = None,
) -> list[Document]:
    """The documents, with their warnings. Raises InvalidInput with all errors and warnings.

    `prepare` may change each document's resource first, as the options of `submit` do.
    """
    reading = Reading(strict=strict)
    for path in paths:
        reading.add_path(path)
    if prepare:
        for document in reading.documents:
            prepare(document)
    for document, found in validate_each(reading.documents, lookup, defaults=defaults):
        document.problems += found
    return reading.checked(", ".join(paths))

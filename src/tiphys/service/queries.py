"""The parts of a `Query` that a store does not apply itself, and the archive's form of one."""

from datetime import datetime
from typing import Any

from tiphys.operations.fields import Term, parse_terms
from tiphys.operations.requests import Refused
from tiphys.ports.archive import ArchiveQuery
from tiphys.service.backend import Query
from tiphys.spec.times import to_seconds, to_timestamp
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Resource, Workflow

_TEXTS = ("metadata.name", "metadata.namespace", "metadata.uid", "status.phase")
# Argo's names, although the last two are in the status.
_TIMES = ("metadata.creationTimestamp", "spec.startedAt", "spec.finishedAt")
_ARCHIVE_FIELDS = {
    ("metadata.name", "="): "name",
    ("metadata.name", "!="): "name",
    ("metadata.namespace", "="): "namespace",
    ("metadata.namespace", "!="): "not_namespace",
    ("metadata.creationTimestamp", ">"): "created_after",
    ("spec.startedAt", ">"): "started_after",
    ("spec.startedAt", "<"): "started_before",
    ("spec.finishedAt", "<"): "finished_before",
}


class FieldFilter:
    def __init__(self, query: Query) -> None:
        self._query = query
        self._terms = [_checked(term) for term in parse_terms(query.field_selector)]

    @property
    def only_name(self) -> str:
        """The one name that can match, if there is such."""
        return next((term.value for term in self._terms if term[:2] == ("metadata.name", "=")), "")

    def may_match(self, metadata: ObjectMeta) -> bool:
        """What the metadata alone can say."""
        fields = _metadata_fields(metadata)
        namespace = self._query.namespace
        return (
            (not namespace or metadata.namespace in ("", namespace))
            and metadata.name.startswith(self._query.name_prefix)
            and all(term.holds(fields) for term in self._terms if term.field in fields)
        )

    def matches(self, resource: Resource) -> bool:
        fields = _metadata_fields(resource.metadata)
        if isinstance(resource, Workflow):
            fields["status.phase"] = resource.status.phase
            fields["spec.startedAt"] = resource.status.started_at or ""
            fields["spec.finishedAt"] = resource.status.finished_at or ""
        return self.may_match(resource.metadata) and all(t.holds(fields) for t in self._terms)


def archive_query(query: Query) -> ArchiveQuery:
    given: dict[str, Any] = {"namespace": query.namespace}
    for field, operator, value in map(_checked, parse_terms(query.field_selector)):
        if (field, operator) not in _ARCHIVE_FIELDS:
            raise Refused(f"the archive cannot select by {field}{operator}")
        given[_ARCHIVE_FIELDS[field, operator]] = to_seconds(value) if field in _TIMES else value
        if (field, operator) == ("metadata.name", "!="):
            given["name_filter"] = "NotEquals"
    if query.namespace and given["namespace"] != query.namespace:
        raise Refused("the field selector names another namespace than the request does")
    return ArchiveQuery(selector=query.selector, name_prefix=query.name_prefix, **given)


def _metadata_fields(metadata: ObjectMeta) -> dict[str, str]:
    return {
        "metadata.name": metadata.name,
        "metadata.namespace": metadata.namespace,
        "metadata.uid": metadata.uid,
        "metadata.creationTimestamp": metadata.creation_timestamp or "",
    }


def _checked(term: Term) -> Term:
    if term.field in _TEXTS and term.operator in ("=", "!="):
        return term
    if term.field not in _TIMES or term.operator not in ("<", ">"):
        raise Refused(
            f"cannot select by {term.field}{term.operator}. Use = or != with {', '.join(_TEXTS)}, "
            f"and < or > with {', '.join(_TIMES)}."
        )
    try:  # In this form, times are in order as text.
        return term._replace(value=to_timestamp(datetime.fromisoformat(term.value).timestamp()))
    except (ValueError, OverflowError, OSError):
        raise Refused(f"{term.field}: {term.value!r} is not an RFC 3339 time") from None

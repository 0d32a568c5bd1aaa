"""Which objects a list or a watch is about, among the live ones and in the archive."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any, Self

from msgspec import Struct

from tiphys.operations.fields import Term, parse_terms
from tiphys.operations.requests import Refused
from tiphys.ports.archive import ArchiveQuery, searched_title
from tiphys.service.backend import Query
from tiphys.spec.selectors import parse_selector
from tiphys.spec.times import to_seconds
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Resource, Workflow

# The attribute of `Fields` that each field of a selector means.
_TEXTS = {
    "metadata.name": "name",
    "metadata.namespace": "namespace",
    "metadata.uid": "uid",
    "status.phase": "phase",
}
_TIMES = {
    "metadata.creationTimestamp": "created_at",
    "spec.startedAt": "started_at",  # Argo's names, although these two are in the status.
    "spec.finishedAt": "finished_at",
}
_ATTRIBUTES = _TEXTS | _TIMES
_SEARCH = "NameOrTitle"  # Ours. Either holds the text, in any case.
_NAME_TESTS: dict[str, Callable[[str, str], bool]] = {
    "Exact": str.__eq__,
    "Contains": str.__contains__,
    "Prefix": str.startswith,
    "NotEquals": str.__ne__,
    _SEARCH: str.__contains__,
}
_IN_ARCHIVE = {
    ("metadata.namespace", "!="): "not_namespace",
    ("metadata.creationTimestamp", ">"): "created_after",
    ("spec.startedAt", ">"): "started_after",
    ("spec.startedAt", "<"): "started_before",
    ("spec.finishedAt", "<"): "finished_before",
}


class Fields(Struct, frozen=True, gc=False):
    """What a selection sees of an object."""

    namespace: str
    name: str
    uid: str
    labels: dict[str, str]
    created_at: str
    phase: str
    started_at: str
    finished_at: str
    title: str  # As a search sees it.


def fields_of(resource: Resource) -> Fields:
    metadata = resource.metadata
    status = resource.status if isinstance(resource, Workflow) else None
    return Fields(
        metadata.namespace,
        metadata.name,
        metadata.uid,
        metadata.labels,
        metadata.creation_timestamp or "",
        status.phase if status else "",
        (status and status.started_at) or "",
        (status and status.finished_at) or "",
        searched_title(metadata),
    )


class Selection:
    def __init__(
        self,
        namespace: str,
        labels: str,
        terms: Iterable[Term] = (),
        *,
        name_prefix: str = "",
        name_filter: str = "Exact",
    ) -> None:
        if name_filter not in _NAME_TESTS:
            raise Refused(f"nameFilter must be one of {', '.join(_NAME_TESTS)}")
        self.namespace = namespace  # "" for all.
        self.name = ""
        self.live_uids: set[str] | None = None  # If it is set, nothing else matches.
        self._name_filter, self._prefix = name_filter, name_prefix
        self._labels, self._selector = labels, parse_selector(labels)
        self._terms: list[Term] = []
        for term in terms:
            self._add(term)

    @classmethod
    def of(cls, query: Query) -> Self:
        terms = parse_terms(query.field_selector)
        return cls(query.namespace or "", query.selector, terms, name_prefix=query.name_prefix)

    @property
    def only_name(self) -> str:
        """The one name that can match, if there is such."""
        return self.name if self._name_filter == "Exact" else ""

    def matches(self, fields: Fields) -> bool:
        return self._holds(fields, self._terms) and (
            not self._labels or self._selector.matches(fields.labels)
        )

    def matches_fields(self, resource: Resource) -> bool:
        """For what a store or a server has already selected by its labels."""
        return self._holds(fields_of(resource), self._terms)

    def may_match(self, metadata: ObjectMeta) -> bool:
        """What the fields of the metadata alone can say."""
        terms = [term for term in self._terms if term.field.startswith("metadata.")]
        return self._holds(fields_of(Resource(metadata=metadata)), terms)

    def fits_archive(self) -> bool:
        fits = all((term.field, term.operator) in _IN_ARCHIVE for term in self._terms)
        return fits and self.live_uids is None

    def in_archive(self) -> ArchiveQuery:
        given: dict[str, Any] = {"name_filter": self._name_filter}
        for field, operator, value in self._terms:
            if (field, operator) not in _IN_ARCHIVE:
                raise Refused(f"the archive cannot select by {field}{operator}")
            given[_IN_ARCHIVE[field, operator]] = to_seconds(value) if field in _TIMES else value
        return ArchiveQuery(
            namespace=self.namespace or None,
            name=self.name,
            name_prefix=self._prefix,
            selector=self._labels,
            **given,
        )

    def _holds(self, fields: Fields, terms: list[Term]) -> bool:
        return (
            (not self.namespace or fields.namespace in ("", self.namespace))
            and (not self.name or self._has_name(fields))
            and fields.name.startswith(self._prefix)
            and (self.live_uids is None or fields.uid in self.live_uids)
            and (not terms or all(t.holds(getattr(fields, _ATTRIBUTES[t.field])) for t in terms))
        )

    def _has_name(self, fields: Fields) -> bool:
        if self._name_filter == _SEARCH and self.name in fields.title:
            return True
        return _NAME_TESTS[self._name_filter](fields.name, self.name)

    def _add(self, term: Term) -> None:
        """An empty name stays a term, so that an unset variable in a script selects nothing."""
        field, operator, value = term
        if (field, operator) == ("metadata.namespace", "=") and value:
            if self.namespace not in ("", value):
                raise Refused(
                    f"the namespace {self.namespace!r} and the field selector's {value!r} "
                    "contradict each other"
                )
            self.namespace = value
        elif field == "metadata.name" and operator in ("=", "!=") and value and not self.name:
            self.name = value.lower() if self._name_filter == _SEARCH else value
            self._name_filter = "NotEquals" if operator == "!=" else self._name_filter
        elif field in _TEXTS and operator in ("=", "!="):
            self._terms.append(term)
        elif field in _TIMES and operator in ("<", ">"):
            self._terms.append(term._replace(value=timestamp_of(value, field)))
        else:
            raise Refused(
                f"unsupported requirement {field}{operator}{value}. Use = or != with "
                f"{', '.join(_TEXTS)}, and < or > with {', '.join(_TIMES)}."
            )


def timestamp_of(text: str, what: str) -> str:
    """Any RFC 3339 time in the stored form, in which times are in order as text."""
    try:
        moment = datetime.fromisoformat(text)
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        raise Refused(f"{what}: {text!r} is not an RFC 3339 time") from None
    return moment.replace(tzinfo=None).isoformat(timespec="seconds") + "Z"

"""Which workflows a list or a watch is about, read from Argo's parameters."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any

from tiphys.operations.fields import Term, parse_terms
from tiphys.operations.requests import Refused
from tiphys.ports.archive import ArchiveQuery
from tiphys.server.index.summaries import Entry
from tiphys.spec.selectors import parse_selector
from tiphys.spec.times import to_seconds

_TEXTS: dict[str, Callable[[Entry], str]] = {
    "metadata.name": lambda entry: entry.position[2],
    "metadata.namespace": lambda entry: entry.position[1],
    "metadata.uid": lambda entry: entry.uid,
    "status.phase": lambda entry: entry.phase,
}
_TIMES: dict[str, Callable[[Entry], str]] = {
    "metadata.creationTimestamp": lambda entry: entry.position[0],
    "spec.startedAt": lambda entry: entry.started_at,
    "spec.finishedAt": lambda entry: entry.finished_at,
}
_NAME_TESTS: dict[str, Callable[[str, str], bool]] = {
    "Exact": str.__eq__,
    "Contains": str.__contains__,
    "Prefix": str.startswith,
    "NotEquals": str.__ne__,
}
_IN_ARCHIVE = {
    ("metadata.namespace", "!="): "not_namespace",
    ("metadata.creationTimestamp", ">"): "created_after",
    ("spec.startedAt", ">"): "started_after",
    ("spec.startedAt", "<"): "started_before",
    ("spec.finishedAt", "<"): "finished_before",
}
_COUNTING = "ext.showRemainingItemCount"


class Selection:
    def __init__(self, namespace: str, labels: str, query: Mapping[str, str]) -> None:
        self.namespace = namespace  # "" for all.
        self.name = ""
        self.name_filter = query.get("nameFilter") or "Exact"
        self.counts = False
        self._labels = labels
        self._selector = parse_selector(labels)
        self._prefix = query.get("namePrefix", "")
        self._terms: list[Term] = []
        if self.name_filter not in _NAME_TESTS:
            raise Refused(f"nameFilter must be one of {', '.join(_NAME_TESTS)}")
        for term in parse_terms(query.get("listOptions.fieldSelector", "")):
            self._add(term)
        if after := query.get("createdAfter"):
            self._add(Term("metadata.creationTimestamp", ">", after))
        if before := query.get("finishedBefore"):
            self._add(Term("spec.finishedAt", "<", before))

    def matches(self, entry: Entry) -> bool:
        _, namespace, name = entry.position
        return (
            self.namespace in ("", namespace)
            and (not self.name or _NAME_TESTS[self.name_filter](name, self.name))
            and name.startswith(self._prefix)
            and (not self._labels or self._selector.matches(entry.labels))
            and (not self._terms or all(_holds(term, entry) for term in self._terms))
        )

    def in_archive(self) -> ArchiveQuery:
        given: dict[str, Any] = {"name_filter": self.name_filter}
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

    def fits_archive(self) -> bool:
        return all((term.field, term.operator) in _IN_ARCHIVE for term in self._terms)

    def _add(self, term: Term) -> None:
        field, operator, value = term
        if field == _COUNTING:
            self.counts = value.lower() in ("true", "1")
        elif (field, operator) == ("metadata.namespace", "="):
            if self.namespace not in ("", value):
                raise Refused(
                    f"the namespace {self.namespace!r} and the field selector's {value!r} "
                    "contradict each other"
                )
            self.namespace = value
        elif field == "metadata.name" and operator in ("=", "!=") and not self.name:
            self.name = value
            self.name_filter = "NotEquals" if operator == "!=" else self.name_filter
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


def _holds(term: Term, entry: Entry) -> bool:
    read = _TEXTS.get(term.field) or _TIMES[term.field]
    return term.holds({term.field: read(entry)})

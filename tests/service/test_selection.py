import pytest

from tiphys.operations.requests import Refused
from tiphys.ports.archive import ArchiveQuery
from tiphys.service.backend import Query
from tiphys.service.selection import Selection, fields_of
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import WorkflowStatus

NOON = "2026-01-01T12:00:00Z"
RUNNING = Workflow(
    metadata=ObjectMeta(name="ab", namespace="n", creation_timestamp=NOON, labels={"a": "b"}),
    status=WorkflowStatus(phase="Running", started_at=NOON),
)


@pytest.mark.parametrize(
    ("selector", "matches"),
    [
        ("metadata.name=ab,metadata.namespace=n,status.phase!=Failed", True),
        ("metadata.name=ab,metadata.name!=ab", False),
        ("metadata.name=", False),
        ("metadata.namespace=", False),
        ("spec.startedAt>2026-01-01T12:59:59+01:00", True),
        (f"metadata.creationTimestamp>{NOON}", False),
        ("spec.finishedAt<2030-01-01T00:00:00Z", False),
    ],
)
def test_an_index_and_a_store_select_alike(selector, matches):
    selection = Selection.of(Query(selector="a=b", field_selector=selector))
    assert selection.matches(fields_of(RUNNING)) == selection.matches_fields(RUNNING) == matches


def test_metadata_alone_rules_out_nothing_by_the_status():
    assert Selection.of(Query(field_selector="status.phase=Failed")).may_match(RUNNING.metadata)
    assert not Selection.of(Query(name_prefix="b")).may_match(RUNNING.metadata)


def test_the_archive_is_asked_the_same_or_the_selector_is_refused():
    query = Query(field_selector="metadata.name!=a,spec.finishedAt<1970-01-01T00:01:00Z")
    wanted = ArchiveQuery(name="a", name_filter="NotEquals", finished_before=60)
    assert Selection.of(query).in_archive() == wanted
    with pytest.raises(Refused, match=r"the archive cannot select by metadata\.name="):
        Selection.of(Query(field_selector="metadata.name=")).in_archive()

import pytest

from tests.support.sql.workflows import finished
from tiphys.base.errors import NotFound
from tiphys.ports.archive import ArchiveQuery
from tiphys.spec import keys
from tiphys.spec.problems import InvalidInput
from tiphys.spec.times import to_timestamp
from tiphys.sql.archive import search
from tiphys.sql.archive.archive import Archive


@pytest.fixture
def archive(database):
    return Archive(database)


async def names(archive, **query):
    page = await archive.page(ArchiveQuery(**query))
    assert await archive.count(ArchiveQuery(**query)) == len(page.items)
    return [item.metadata.name for item in page.items]


async def test_a_workflow_comes_back_whole_and_is_replaced_by_its_uid(archive):
    await archive.put(finished("a", team="old"))
    workflow = finished("a", team="new")
    await archive.put(workflow)
    await archive.put(finished("a", started=500, uid="earlier"))

    stored = await archive.get("uid-a")
    assert stored.status == workflow.status
    assert stored.metadata.labels == {"team": "new", keys.ARCHIVING_STATUS: "Persisted"}
    assert workflow.metadata.labels == {"team": "new"}
    assert await archive.find("ns", "a") == stored
    assert await archive.label_keys() == ["team", keys.ARCHIVING_STATUS]
    assert await archive.label_values("team") == ["new"]
    assert await archive.label_values("team", "elsewhere") == []

    await archive.delete("uid-a")
    for call in (archive.get("uid-a"), archive.delete("uid-a"), archive.find("elsewhere", "a")):
        with pytest.raises(NotFound):
            await call


async def test_the_nodes_of_several_workflows_are_read_at_once(archive):
    workflows = [finished(name) for name in "abc"]
    await archive.put_all(workflows)

    def outline(uid, nodes):
        return uid, [(key, node.id, node.name, node.phase) for key, node in nodes.items()]

    found = await archive.map_nodes(["uid-a", "uid-c", "absent"], outline)
    wanted = {w.metadata.uid: w.status.nodes for w in workflows[::2]}
    assert found == {uid: outline(uid, nodes) for uid, nodes in wanted.items()}
    assert workflows[0].status.nodes


async def test_runs_are_those_of_a_page_without_their_summaries(archive):
    await archive.put_all([finished(name, 1000 * at) for at, name in enumerate("bca", 1)])
    query = ArchiveQuery(started_before=3000)
    runs, page = await archive.runs(query, 5), await archive.page(query)
    assert [run.name for run in runs] == ["c", "b"]
    assert [(run.uid, run.phase, to_timestamp(run.finished_at)) for run in runs] == [
        (each.metadata.uid, each.status.phase, each.status.finished_at) for each in page.items
    ]
    assert await archive.runs(query, 1) == runs[:1]


async def test_a_search_finds_a_name_or_a_title_which_is_no_label(archive):
    titled = finished("a", 2000)
    titled.metadata.annotations[keys.TITLE] = "Größe: 100% ETL\0 " + "long " * 100
    await archive.put_all([titled, finished("etl-b", 1000)])
    for text, expected in (("etl", ["a", "etl-b"]), ("größe: 100%", ["a"]), ("1%l", [])):
        assert await names(archive, name=text, name_filter="NameOrTitle") == expected
    assert await names(archive, uids=("uid-a", "absent")) == ["a"]
    assert await archive.label_keys() == [keys.ARCHIVING_STATUS]


async def test_pages_hold_summaries_and_miss_nothing_while_rows_come(archive):
    await archive.put_all([finished(f"w{n}", started=1000 + n // 4) for n in range(10)])
    seen, after = [], ""
    for number in range(4):
        page = await archive.page(ArchiveQuery(), limit=3, after=after)
        seen, after = seen + page.items, page.next
        await archive.put(finished(f"new{number}", started=2000))
    assert after == ""
    assert [item.metadata.name for item in seen] == [f"w{n}" for n in reversed(range(10))]
    assert not any(item.status.nodes for item in seen)
    assert (await archive.page(ArchiveQuery(), offset=4, limit=1)).items == seen[:1]
    with pytest.raises(InvalidInput, match="not a token"):
        await archive.page(ArchiveQuery(), after="1; DROP TABLE")


@pytest.mark.parametrize("rare", [1, 1000], ids=["common labels", "rare labels"])
async def test_queries_choose_the_right_workflows(archive, rare, monkeypatch):
    monkeypatch.setattr(search, "_RARE", rare)
    await archive.put(finished("etl-a", 1000, team="red", size="9"))
    await archive.put(finished("etl-b", 2000, team="Red", size="10"))
    await archive.put(finished("web", 3000, "other", size="huge"))
    for query, expected in [
        ({"selector": "team=red"}, ["etl-a"]),
        ({"selector": "team!=red"}, ["web", "etl-b"]),
        ({"selector": "team in (red,Red),size>9"}, ["etl-b"]),
        ({"selector": "team notin (red,Red)"}, ["web"]),
        ({"selector": "team,size<10"}, ["etl-a"]),
        ({"selector": "!team"}, ["web"]),
        ({"selector": "nobody=has"}, []),
        ({"selector": "!nobody"}, ["web", "etl-b", "etl-a"]),
        ({"namespace": "other"}, ["web"]),
        ({"not_namespace": "other", "name": "etl-a", "name_filter": "NotEquals"}, ["etl-b"]),
        ({"name": "etl"}, []),
        ({"name": "b", "name_filter": "Contains"}, ["web", "etl-b"]),
        ({"name": "%", "name_filter": "Contains"}, []),
        ({"name_prefix": "etl-"}, ["etl-b", "etl-a"]),
        ({"name_prefix": "etl_"}, []),
        ({"name": "' OR ''='"}, []),
        ({"started_after": 1000, "started_before": 3000}, ["etl-b"]),
        ({"created_after": 1500, "finished_before": 2011}, ["etl-b"]),
    ]:
        assert await names(archive, **query) == expected, query


async def test_expiry_and_reading_keep_to_one_instance(archive, database):
    other = Archive(database, "other")
    await other.put(finished("old"))
    await archive.put_all([finished("old"), finished("new", 5000), finished("far", 1000, "far")])
    assert await archive.delete_finished_before(2000, "ns") == 1
    assert await names(archive) == ["new", "far"]
    assert await names(other) == ["old"]

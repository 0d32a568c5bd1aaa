"""What is read for a history, and what is kept."""

from types import SimpleNamespace

import pytest
from cachetools import LRUCache

from tiphys.base.errors import NotFound
from tiphys.server import limits
from tiphys.server.history import columns
from tiphys.server.history.runs import Found, Run
from tiphys.server.index.summaries import WorkflowIndex
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Node


@pytest.fixture
def site(monkeypatch):
    """It has room for about 30 runs, and no time for more than one a request."""
    monkeypatch.setattr(limits, "HISTORY_BYTES", 20_000)
    monkeypatch.setattr(columns, "_kept", LRUCache(20_000, lambda kept: kept[1].size))
    monkeypatch.setattr(columns, "_READING_SECONDS", -1)
    monkeypatch.setattr(columns, "_FIRST_READING_SECONDS", -1)
    reads = []

    async def nodes_of(entry):
        reads.append(entry.name)
        if entry.name == "gone":
            raise NotFound("it is gone")
        return {entry.name: Node(id=entry.name, name=entry.name, type="Pod", phase="Succeeded")}

    return SimpleNamespace(nodes_of=nodes_of, reads=reads)


def found(name, version="1"):
    index = WorkflowIndex(None)
    index.put(Workflow(metadata=ObjectMeta(name=name, uid=name, resource_version=version)))
    return Found(Run("", name, name, "Succeeded", 1, 2, False), version, index.find("", name))


async def read_all(site, runs):
    reader = columns.Columns(site, runs)
    for _ in runs:
        await reader.read()
    assert reader.unread == 0
    return reader


async def test_each_version_is_read_once_and_the_newest_first(site):
    runs = [found("a"), found("gone"), found("b")]
    reader = columns.Columns(site, runs)
    await reader.read()
    assert (site.reads, reader.unread) == (["a"], 2)
    assert (await read_all(site, runs)).unreadable == 1
    await read_all(site, [found("a"), found("b", "2")])
    assert site.reads == ["a", "gone", "b", "b"]


async def test_reading_ends_before_it_would_push_out_what_it_has_read(site):
    reader = await read_all(site, [found(f"r{number}") for number in range(100)])
    assert 10 < len(reader.columns) < 20
    assert len(site.reads) == len(set(site.reads)) == len(reader.columns) + 1

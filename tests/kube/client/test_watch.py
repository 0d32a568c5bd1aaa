import json

import pytest

from tests.support.kube import SILENCE, Script
from tiphys.base.errors import Forbidden, Unavailable
from tiphys.kube.client import watch as watching
from tiphys.kube.client.apis import PODS
from tiphys.kube.client.client import KubeClient


def pod(name, version, uid="1"):
    return {"metadata": {"name": name, "resourceVersion": str(version), "uid": uid}}


def page(version, *items, more=""):
    return 200, {"metadata": {"resourceVersion": str(version), "continue": more}, "items": items}


def event(kind, item):
    return {"type": kind, "object": item}


async def take(count, script, **options):
    events = watching.watch(KubeClient(script, attempts=1), PODS, "ns", **options)
    taken = [await anext(events) for _ in range(count)]
    await events.aclose()
    return [e and ("-" if e.deleted else "+") + e.metadata.name for e in taken]


async def test_only_an_empty_token_ends_a_list():
    script = Script(page(5, pod("a", 1), more="x"), page(5, more="y"), page(5, pod("b", 2)))
    assert await take(3, script) == ["+a", "+b", None]
    assert [request.query.get("continue") for request in script.requests] == [None, "x", "y"]


async def test_a_closed_watch_resumes_from_the_last_event_or_bookmark():
    script = Script(
        page(5),
        (200, event("ADDED", pod("a", 6))),
        (200, event("BOOKMARK", pod("", 9)), Unavailable("reset")),
        (200, event("MODIFIED", pod("a", 6)), event("DELETED", pod("a", 10))),
    )
    assert await take(3, script) == [None, "+a", "-a"]
    assert [request.query["resourceVersion"] for request in script.requests[1:]] == ["5", "6", "9"]


@pytest.mark.parametrize(
    "gone", [(410, {"code": 410}), (200, event("ERROR", {"code": 410}))], ids=["status", "event"]
)
async def test_after_410_a_new_list_shows_what_was_missed(gone):
    script = Script(
        page(5, pod("same", 1), pod("changed", 2), pod("deleted", 3), pod("replaced", 4)),
        gone,
        page(9, pod("same", 1), more="x"),
        (410, {"code": 410}),
        page(9, pod("same", 1), pod("changed", 7), pod("replaced", 8, uid="2")),
    )
    assert (await take(9, script))[4:] == [None, "+changed", "-replaced", "+replaced", "-deleted"]


async def test_an_event_may_be_split_anywhere_or_cut_short():
    line = json.dumps(event("ADDED", pod("a", 6))).encode() + b"\n"
    script = Script(page(5), (200, line[:20]), (200, *(bytes([byte]) for byte in line)))
    assert await take(2, script) == [None, "+a"]


async def test_a_silent_watch_is_reopened(monkeypatch):
    monkeypatch.setattr(watching, "WATCH_SECONDS", (0, 0))
    monkeypatch.setattr(watching, "GRACE_SECONDS", 0.01)
    script = Script(page(5), (200, SILENCE), (200, event("ADDED", pod("a", 6))))
    assert await take(2, script) == [None, "+a"]


async def test_pages_shrink_until_they_get_through():
    script = Script((200, b'{"metadata": {}, "items": [{'), page(5, pod("a", 1)))
    assert await take(2, script) == ["+a", None]
    first, second = (int(request.query["limit"]) for request in script.requests)
    assert second < first


async def test_a_refusal_is_waited_out_unless_someone_waits():
    refusal = (403, {"message": "cannot list pods"})
    assert await take(1, Script(refusal, page(5))) == [None]
    with pytest.raises(Forbidden, match="cannot list pods"):
        await take(1, Script(refusal), patient=False)

import json

import pytest

from tests.support.server.grpc_client import as_json
from tiphys.base.errors import TooLarge
from tiphys.server import limits
from tiphys.server.grpc import lists
from tiphys.server.grpc.versions import Version


async def listed(encoder, *pages):
    async def texts():
        for page in pages:
            yield json.dumps(page).encode()

    reply = await encoder.encode("WorkflowList", texts(), Version.ARGO_4)
    data = b"".join(reply)
    assert len(data) == reply.size
    return as_json("WorkflowList", data)


def named(*names):
    return [{"metadata": {"name": name}} for name in names]


async def test_pages_become_one_list_and_only_what_is_new_is_encoded(monkeypatch):
    encoder, end = lists.ListEncoder(limits.GRPC_LIST_BYTES), {"metadata": {"continue": "c"}}
    whole = await listed(encoder, {"items": named("a", "b")}, {"items": named("c")}, end)
    assert whole == {"items": named("a", "b", "c")} | end
    encoded, encode = [], lists.encode
    monkeypatch.setattr(lists, "encode", lambda *given: encoded.append(given[1]) or encode(*given))
    assert await listed(encoder, {"items": named("c", "d")}) == {"items": named("c", "d")}
    assert encoded == [{"items": named("d")}]


async def test_a_list_past_the_limit_is_refused():
    with pytest.raises(TooLarge, match=r"listOptions\.limit"):
        await listed(lists.ListEncoder(100), {"items": named("a" * 60, "b" * 60)})

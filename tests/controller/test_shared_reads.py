import asyncio

import pytest

from tiphys.base.errors import NotFound
from tiphys.controller.shared_reads import SharedReads


class Source:
    def __init__(self):
        self.value, self.reads = "old", 0

    async def read(self):
        self.reads += 1
        value = self.value
        await asyncio.sleep(0.01)
        if value is None:
            raise NotFound("it is gone")
        return value


async def ask_during_a_read(shared, source, value):
    first = asyncio.create_task(shared.read("key", source.read))
    await asyncio.sleep(0)
    source.value = value
    return first, [asyncio.create_task(shared.read("key", source.read)) for _ in range(5)]


async def test_those_who_ask_during_a_read_share_the_next_one():
    shared, source = SharedReads(), Source()
    first, later = await ask_during_a_read(shared, source, "new")
    assert await asyncio.gather(first, *later) == ["old", *["new"] * 5]
    assert source.reads == 2
    source.value = "newer"
    assert await shared.read("key", source.read) == "newer"


async def test_a_refusal_is_shared_too():
    source = Source()
    first, later = await ask_during_a_read(SharedReads(), source, None)
    assert await first == "old"
    for task in later:
        with pytest.raises(NotFound):
            await task
    assert source.reads == 2


async def test_a_reader_that_is_cancelled_leaves_the_others_a_fresh_answer():
    source = Source()
    first, (reader, *others) = await ask_during_a_read(SharedReads(), source, "new")
    await first
    await asyncio.sleep(0.001)
    reader.cancel()
    assert await asyncio.gather(*others) == ["new"] * 4

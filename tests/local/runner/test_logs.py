"""The end of a log, and what it costs to read."""

import random
from pathlib import Path

import pytest

from tests.support.local_runner import shell
from tiphys.local.runner.files import logs


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


@pytest.mark.parametrize("follow", [False, True])
async def test_a_tail_costs_the_same_however_much_any_container_wrote(host, follow):
    members = [
        shell("echo one; echo two", name="quiet"),
        shell("seq 500000", name="main", dependencies=["quiet"]),
    ]
    await host.run({"containerSet": {"containers": members}})
    before = bytes_read()
    assert await host.log(tail=2, follow=follow) == ["499999", "500000"]
    assert await host.log(container="quiet", tail=1, follow=follow) == ["two"]
    assert bytes_read() - before < 1 << 20


async def test_a_followed_tail_goes_on_with_what_comes_later(host, outside):
    host.start(outside("seq 100000; until [ -e go ]; do sleep 0.02; done; printf end"))
    await host.printed("100000")
    seen = []
    async for line in host.runner.read_log(host.workflow, "a", follow=True, tail=2):
        seen.append(line.text)
        (outside.folder / "go").touch()
    assert seen == ["99999", "100000", "end"]


async def test_a_progress_bar_is_told_as_it_is_drawn_and_then_as_one_line(host, outside):
    host.start(outside(r"printf '1\r2'; until [ -e go ]; do sleep 0.02; done; printf '\r3\377\n'"))
    await host.printed("1\r2")
    seen = []
    async for line in host.runner.read_log(host.workflow, "a", follow=True):
        seen.append(line)
        (outside.folder / "go").touch()
    assert (seen[0].text, seen[0].is_unfinished) == ("1\r2", True)
    assert [line.raw for line in seen if not line.is_unfinished] == [b"1\r2\r3\xff"]


@pytest.mark.parametrize("seed", range(5))
async def test_a_tail_is_the_end_of_the_whole_in_a_log_of_format_1(host, monkeypatch, seed):
    monkeypatch.setattr(logs, "_BATCH_BYTES", 64)
    chance = random.Random(seed)
    lines = [
        f"{n}.5 {chance.choice(['main', 'side'])} {chance.choice('FFP')} "
        + chance.choice(["", f"{n}", " main F ", "x" * 200])
        for n in range(200)
    ]
    text = "\n".join(["#1 main side", *lines, "200.5 main F half writ"])
    (host.home / "steps/uid-1/logs/a").write_text(text)
    for container in ("main", "side"):
        whole = await host.log(container=container)
        assert len(whole) > 30
        for tail in (0, 1, 2, 7, 30, 1000):
            assert await host.log(container=container, tail=tail) == whole[::-1][:tail][::-1]

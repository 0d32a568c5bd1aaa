"""A template's history over 1,000 runs, of which most are only in the archive.

`python -m benchmarks.ui` ends with it, and `python -m benchmarks.ui --history` runs it alone.
Each round has a new server, so its first opening is of runs that the server has not read.
"""

import random
import statistics
import time
import uuid
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import msgspec
from playwright.async_api import Browser

from benchmarks.cluster.meters import cpu_seconds, peak_megabytes
from tests.support.engine.world import World, workflow_of
from tests.support.server.harness import MachineServer
from tiphys.app.local.archive import HomeArchive
from tiphys.engine.run import Run
from tiphys.local.store.store import SqliteStore
from tiphys.spec import keys
from tiphys.spec.types.kinds import Workflow, WorkflowTemplate

NAMESPACE = "history"  # Apart from the list that is measured.
RUNS = 1000
LIVE_RUNS = 200
ROUNDS = 3
LIMIT_MS = 1000
# By template, the items of its loop. It has twelve other steps.
TEMPLATES = {"small": 10, "large": 300}
_DIFFERENT_RUNS = 40
_NAME = "the-run"

# The time from the start of the navigation to the frame after the one in which it is drawn, and
# likewise whole. It runs before the page does, so that no time of asking for it is counted.
_WATCH = """window.times = Promise.all([false, true].map(isWhole => new Promise(resolve => {
    const holds = () => document.querySelector(".history-grid td a")
        && !(isWhole && document.querySelector(".notice")?.textContent.includes("Reading"));
    const look = () => requestAnimationFrame(holds() ? () => resolve(performance.now()) : look);
    requestAnimationFrame(look);
})))"""


def _spec(items: int) -> dict[str, Any]:
    def task(name: str, depends: str = "", template: str = "work", **more: Any) -> dict[str, Any]:
        return {"name": name, "template": template, "depends": depends, **more}

    tasks = [
        task("fetch"),
        task("load", "fetch", withSequence={"count": items}),
        task("rates", "fetch", "flaky"),
        task("check", "load", "check"),
        task("join", "check && rates"),
        task("train", "join"),
        task("score", "train"),
        task("publish", "score"),
    ]
    checks = [[{"name": name, "template": "work"}] for name in ("schema", "nulls", "prices")]
    work = {"container": {"image": "busybox", "command": ["true"]}}
    templates = [
        {"name": "main", "dag": {"tasks": tasks}},
        {"name": "check", "steps": checks},
        {"name": "work", **work},
        {"name": "flaky", "retryStrategy": {"limit": 2}, **work},
    ]
    return {"onExit": "work", "templates": templates}


def _played(spec: dict[str, Any], seed: int) -> bytes:
    """One run of the real engine, in which some steps fail."""
    chance = random.Random(seed)

    def behave(step: Any) -> tuple[int, int, str]:
        name = step.node_name.removeprefix(f"{_NAME}.")
        risk = 0.15 if name.startswith("rates") else 0.06 if name.endswith(("es", "train")) else 0
        return chance.randint(10, 30) + seed * (name == "train"), int(chance.random() < risk), ""

    world, workflow = World(spec, behave=behave), workflow_of(spec)
    workflow.metadata.name = _NAME
    world.run = Run(workflow, world.config)
    return msgspec.json.encode(world.play().workflow)


async def fill(home: Path, store: SqliteStore) -> None:
    archive = HomeArchive(home, store.given)
    for name, items in TEMPLATES.items():
        spec = _spec(items)
        template = WorkflowTemplate(spec=workflow_of(spec).spec)
        template.metadata.name, template.metadata.namespace = name, NAMESPACE
        await store.create(template)
        played = [_played(spec, seed) for seed in range(_DIFFERENT_RUNS)]
        for number in range(RUNS):
            day = time.strftime("%Y-%m-%d", time.gmtime(time.time() + 86400 * (number - RUNS)))
            text = played[number * 7 % _DIFFERENT_RUNS].replace(b"2030-01-01", day.encode())
            text = text.replace(_NAME.encode(), f"{name}-{number}".encode())
            run = msgspec.json.decode(text, type=Workflow)
            run.metadata.namespace, run.metadata.uid = NAMESPACE, str(uuid.uuid4())
            run.metadata.labels |= {keys.WORKFLOW_TEMPLATE: name, keys.COMPLETED: "true"}
            run.metadata.annotations[keys.EXPIRES_AT] = keys.NEVER
            await (archive.put(run) if number < RUNS - LIVE_RUNS else store.create(run))
    await archive.close()


async def _open(browser: Browser, server: MachineServer, name: str) -> list[float]:
    """In milliseconds: until it is drawn, until every run is in it, and the CPU time of that."""
    page = await browser.new_page(viewport={"width": 1360, "height": 820})
    session = await page.context.new_cdp_session(page)
    await session.send("Performance.enable", {"timeDomain": "threadTicks"})
    await page.add_init_script(_WATCH)
    before = cpu_seconds(server.process.pid)
    address = f"{server.url}/workflow-templates/{NAMESPACE}/{name}?tab=history"
    await page.goto(address, wait_until="commit")
    times = await page.evaluate("window.times")
    served = cpu_seconds(server.process.pid) - before
    metrics = {
        m["name"]: m["value"] for m in (await session.send("Performance.getMetrics"))["metrics"]
    }
    if f"of {RUNS:,}" not in await page.locator(".toolbar:has(.search)").inner_text():
        raise RuntimeError("the history lacks some runs")
    await page.close()
    return [*times, served * 1000, metrics["TaskDuration"] * 1000]


async def measure(
    browser: Browser, serving: Callable[[], AbstractContextManager[MachineServer]]
) -> bool:
    loads, peak = defaultdict[str, list[list[float]]](list), 0.0
    for _ in range(ROUNDS):
        with serving() as server:
            for name, items in TEMPLATES.items():
                for opening in ("first opening", "again"):
                    row = f"A loop of {items} and 12 other steps, {opening}"
                    loads[row].append(await _open(browser, server, name))
            peak = max(peak, peak_megabytes(server.process.pid))
    print(f"| History of {RUNS:,} runs | Drawn after | Whole after | Server's CPU | Page's CPU |")
    print("|---" * 5 + "|")
    is_met = True
    for row, each in loads.items():
        figures = [statistics.median(column) for column in zip(*each, strict=True)]
        print(f"| {row} |", *(f"{ms:,.0f} ms |" for ms in figures))
        is_met &= figures[0] <= LIMIT_MS
    print(f"\nThe server's peak memory was {peak:.0f} MB.")
    return is_met

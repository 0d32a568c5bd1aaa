"""The web UI in Chromium: a list over 6,000 workflows, and workflows of 10,000 nodes as they run.

Run it from the project's root: python -m benchmarks.ui
The large workflows run in the real engine and store. Only their steps are scripted.
Then comes a template's history, which `--history` measures alone.
"""

import asyncio
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from playwright.async_api import Browser, Page, async_playwright

from benchmarks import ui_history
from benchmarks.shapes import SHAPES, fan_out, run_to_end, workflow_of
from tests.support.browser import FLAGS, build_ui
from tests.support.server.harness import MachineServer
from tiphys.engine.effects import Answer, Observation, StartStep
from tiphys.engine.run import Run
from tiphys.local.store.store import SqliteStore
from tiphys.ports.runner import StepReport
from tiphys.spec import keys
from tiphys.spec.config.settings import Config

WORKFLOWS = 6_000
NODES = 10_000
LOADS = 3
STEPS_PER_SECOND = 100
WATCHED_SECONDS = 6
LIST_LIMIT_MS = 1000
WORKFLOW_LIMIT_MS = 2000
FRAME_LIMIT_MS = 50  # For 95 frames in 100.

# The time from the start of the navigation to the frame after the one in which it appears.
UNTIL_DRAWN = """selector => new Promise(resolve => {
    const look = () => document.querySelector(selector)
        ? requestAnimationFrame(() => resolve(performance.now()))
        : requestAnimationFrame(look);
    look();
})"""
FRAMES_WHILE_SCROLLING = """seconds => new Promise(resolve => {
    const [canvas, gaps, began] = [document.querySelector(".canvas"), [], performance.now()];
    let last = began;
    const frame = () => {
        const now = performance.now();
        gaps.push(now - last);
        last = now;
        canvas.scrollTop += 12;
        now - began < seconds * 1000 ? requestAnimationFrame(frame) : resolve(gaps);
    };
    requestAnimationFrame(frame);
})"""


class Scripted:
    """A workflow that we drive. Its `completed` label keeps the server's controller off it."""

    def __init__(self, store: SqliteStore, name: str, shape: str) -> None:
        self.workflow = workflow_of(SHAPES[shape](NODES + 6 * STEPS_PER_SECOND * WATCHED_SECONDS))
        self.workflow.metadata.name = name
        self._store = store
        self._run = Run(self.workflow, Config())
        self._running: deque[str] = deque()
        self._changed: set[str] = set()
        self._news: list[Observation] = []

    def _finish_a_step(self) -> None:
        ready = self._run.advance(self._news, time.time())
        self._changed |= ready.changed
        started = [e.step.node_id for e in ready.effects if isinstance(e, StartStep)]
        self._running.extend(started)
        self._news = [Answer(lookup) for lookup in ready.lookups]
        if self._running:
            self._news.append(StepReport(node_id=self._running.popleft(), phase="Succeeded"))

    async def begin(self) -> None:
        while len(self.workflow.status.nodes) < NODES:
            self._finish_a_step()
        self._changed.clear()
        self.workflow.metadata.labels[keys.COMPLETED] = "true"
        self.workflow.metadata = (await self._store.create(self.workflow)).metadata

    async def go_on(self) -> None:
        while True:
            for _ in range(STEPS_PER_SECOND // 10):
                self._finish_a_step()
            changed, self._changed = self._changed, set()
            await self._store.save(self.workflow, changed)
            await asyncio.sleep(0.1)


async def fill(store: SqliteStore) -> None:
    workflow = workflow_of(fan_out(10))
    run_to_end(workflow)
    workflow.status.phase = "Succeeded"
    workflow.metadata.labels = {keys.PHASE: "Succeeded", keys.COMPLETED: "true"}
    workflow.metadata.annotations[keys.EXPIRES_AT] = "never"
    for number in range(WORKFLOWS):
        workflow.metadata.name = f"listed-{number}"
        await store.create(workflow)


async def load(browser: Browser, url: str, selector: str) -> tuple[Page, float]:
    """The median of several loads, each with an empty cache. The last page stays open."""
    times = []
    for number in range(LOADS):
        page = await browser.new_page(viewport={"width": 1360, "height": 820})
        await page.goto(url, wait_until="commit")
        times.append(await page.evaluate(UNTIL_DRAWN, selector))
        if number < LOADS - 1:
            await page.close()
    return page, statistics.median(times)


async def watch(page: Page, scripted: Scripted) -> list[float]:
    """The gaps between frames, with everything unfolded, as the graph scrolls and steps finish."""
    await page.get_by_role("button", name="Unfold all").click()
    counts = page.locator(".vitals .counts")
    before = await counts.inner_text()
    running = asyncio.create_task(scripted.go_on())
    gaps: list[float] = await page.evaluate(FRAMES_WHILE_SCROLLING, WATCHED_SECONDS)
    if running.done() or await counts.inner_text() == before:
        raise RuntimeError("the page was not being updated")
    running.cancel()
    await asyncio.wait([running])
    return gaps


async def measure(browser: Browser, url: str, store: SqliteStore) -> bool:
    print("| Page | Drawn after | Frame, median | 95th percentile | Longest |\n" + "|---" * 5 + "|")
    page, drawn = await load(browser, f"{url}/workflows/default", "tbody tr")
    print(f"| List over {WORKFLOWS:,} workflows | {drawn:.0f} ms | | | |", flush=True)
    is_met = drawn <= LIST_LIMIT_MS
    await page.close()
    for number, shape in enumerate(SHAPES):
        scripted = Scripted(store, f"large-{number}", shape)
        await scripted.begin()
        page, drawn = await load(browser, f"{url}/workflows/default/large-{number}", ".node")
        gaps = await watch(page, scripted)
        await page.close()
        most = statistics.quantiles(gaps, n=20)[-1]
        figures = (drawn, statistics.median(gaps), most, max(gaps))
        print(f"| {NODES:,} nodes, {shape} |", *(f"{ms:.0f} ms |" for ms in figures), flush=True)
        is_met &= drawn <= WORKFLOW_LIMIT_MS and most <= FRAME_LIMIT_MS
    return is_met


@contextmanager
def serving(folder: Path) -> Iterator[MachineServer]:
    server = MachineServer(folder, "--auth-mode=server")
    try:
        server.token = ""
        server.names(listOptions__limit=1)  # It answers once it has listed them all.
        yield server
    finally:
        server.stop()


async def main(folder: Path) -> int:
    build_ui()
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    is_whole = "--history" not in sys.argv
    with closing(SqliteStore(folder / "home")) as store:
        if is_whole:
            await fill(store)
        await ui_history.fill(folder / "home", store)
        async with async_playwright() as playwright:
            program = shutil.which("chromium")
            browser = await playwright.chromium.launch(executable_path=program, args=FLAGS)
            with serving(folder) as server:
                # Chromium's own start goes on through its first pages.
                await (await load(browser, f"{server.url}/userinfo", ".facts"))[0].close()
                is_met = await measure(browser, server.url, store) if is_whole else True
            is_met &= await ui_history.measure(browser, partial(serving, folder))
    print(f"\n{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")
    return 0 if is_met else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(asyncio.run(main(Path(scratch))))

"""Housekeeping over a real store, on an event loop that skips the time in which nothing happens."""

import asyncio
import contextlib
import functools
import inspect
import selectors
from collections import Counter
from datetime import datetime
from unittest import mock

from tiphys.controller.housekeeping.loop import run_housekeeping
from tiphys.controller.settings import SharedSettings
from tiphys.local.store import database as store_database
from tiphys.local.store.store import SqliteStore
from tiphys.ports.listener import Listener
from tiphys.ports.runner import Deletion
from tiphys.spec import keys
from tiphys.spec.config.settings import Config
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.yaml.decoding import decode

SPEC = {"entrypoint": "main", "templates": [{"name": "main", "container": {"image": "alpine"}}]}


def at(text):
    return datetime.fromisoformat(text).timestamp()


class SkippingLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self.now, self.threads = 0.0, set()
        loop = self

        class Selector(selectors.DefaultSelector):
            def select(self, timeout=None):
                if loop.threads:
                    return super().select(0 if timeout == 0 else 0.01)
                loop.now += timeout or 0
                return super().select(0)

        super().__init__(Selector())

    def time(self):
        return self.now

    def run_in_executor(self, *call):
        self.threads.add(future := super().run_in_executor(*call))
        future.add_done_callback(self.threads.discard)
        return future


class FaultyStore:
    """Counts calls by method and kind, and lets `before` and `after` interfere with them."""

    def __init__(self, store):
        self.store, self.watch = store, store.watch
        self.calls, self.before, self.after = Counter(), {}, {}

    def __getattr__(self, method):
        async def call(first, *more, **named):
            what = f"{method} {(first if isinstance(first, type) else type(first)).__name__}"
            self.calls[what] += 1
            if what in self.before:
                await self.before[what]()
            result = await getattr(self.store, method)(first, *more, **named)
            if what in self.after:
                await self.after[what]()
            return result

        return call


def raising(error):
    async def hook():
        raise error

    return hook


class Runner:
    """Notes what it is asked to delete."""

    def __init__(self):
        self.is_down, self.attempts, self.deleted = False, 0, []

    async def delete_artifacts(self, workflow, settings, artifacts):
        self.attempts += 1
        if self.is_down:
            return Deletion({(each.node_id, each.artifact.name): "refused" for each in artifacts})
        self.deleted += [(each.artifact.name, each.repository.s3.bucket) for each in artifacts]
        return Deletion(pods=[f"gc-{self.attempts}"])


class Household(Listener):
    def __init__(self, home):
        self.home, self.origin = home, at("2026-01-01T00:00:10Z")
        self.store = SqliteStore(home, self.clock)
        self.faulty = FaultyStore(self.store)
        self.settings, self.archive, self.runner = SharedSettings(Config()), None, Runner()
        self.events, self.tasks = [], []

    def clock(self):
        return self.origin + asyncio.get_running_loop().time()

    def cron(self, cron, event, detail):
        self.events.append((event, detail))

    def told(self, event):
        return [detail for name, detail in self.events if name == event]

    def start(self):
        work = run_housekeeping(
            self.faulty,
            self.runner,
            self.settings,
            archive=lambda: self.archive,
            listener=self,
            clock=self.clock,
        )
        self.tasks.append(asyncio.create_task(work))

    async def stop(self):
        while self.tasks:
            task = self.tasks.pop()
            task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await task

    async def add(self, kind, name, spec, **metadata):
        body = {"metadata": {"name": name, "namespace": "ns", **metadata}, "spec": spec}
        return await self.store.create(decode(body, kind, strict=False))

    async def finish(self, name, phase="Succeeded", *, ttl=None, archive=False):
        def end(workflow):
            workflow.status.phase, workflow.status.finished_at = phase, to_timestamp(self.clock())
            workflow.metadata.labels |= {keys.PHASE: phase, keys.COMPLETED: "true"}
            if ttl is not None:
                workflow.metadata.annotations[keys.EXPIRES_AT] = to_timestamp(self.clock() + ttl)
            if archive:
                workflow.metadata.labels[keys.ARCHIVING_STATUS] = "Pending"

        await self.store.edit(Workflow, "ns", name, end)

    async def names(self, kind=Workflow):
        return sorted(each.metadata.name for each in (await self.store.list(kind)).items)


def in_skipped_time(test):
    """Run `async def test(house, ...)`."""

    @functools.wraps(test)
    def wrapper(tmp_path, **fixtures):
        async def main():
            house = Household(tmp_path)
            try:
                await test(house, **fixtures)
            finally:
                await house.stop()
                house.store.close()

        # No other process writes to this store.
        quiet = mock.patch.object(store_database, "POLL_SECONDS", 3600)
        with quiet, asyncio.Runner(loop_factory=SkippingLoop) as runner:
            runner.run(main())

    house, *others = inspect.signature(test).parameters.values()
    wrapper.__signature__ = inspect.Signature([house.replace(name="tmp_path"), *others])
    del wrapper.__wrapped__
    return wrapper

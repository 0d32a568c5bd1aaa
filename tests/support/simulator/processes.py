"""Processes on one event loop: groups of tasks that can be paused or killed at any await."""

import asyncio
import contextvars
from collections import deque

from tiphys.testing.virtual_time import VirtualTimeLoop

current = contextvars.ContextVar("process", default=None)


def outside():
    """The context for what goes on whether or not the calling process does."""
    return contextvars.Context()


class Process:
    def __init__(self, name):
        self.name = name
        self.is_paused = self.is_dead = False
        self.turns = 0  # How often any of its tasks has been resumed.
        self.before_turn = {}  # What befalls it, by the number of the turn.
        self.held = []
        self.tasks = {}

    def start(self, main):
        context = outside()
        context.run(current.set, self)
        return context.run(asyncio.create_task, main)

    def pause(self):
        self.is_paused = True

    def resume(self):
        self.is_paused = False
        asyncio.get_running_loop()._ready.extend(self.held)
        self.held.clear()

    def kill(self):
        """Its tasks unwind only to free their memory: nothing more reaches the network."""
        self.is_dead = True
        self.resume()
        for task in list(self.tasks):
            task.cancel()


class ProcessLoop(VirtualTimeLoop):
    def __init__(self):
        super().__init__()
        # Every callback and every timer passes through this queue of asyncio's.
        self._ready = _Turns(self)
        self.set_task_factory(_make_task)


def _make_task(loop, coroutine, **options):
    task = asyncio.Task(coroutine, loop=loop, **options)
    if process := current.get():
        process.tasks[task] = None
        task.add_done_callback(process.tasks.pop)
    return task


class _Turns(deque):
    def __init__(self, loop):
        super().__init__()
        self._nothing = asyncio.Handle(int, (), loop, outside())

    def popleft(self):
        handle = super().popleft()
        if (process := handle._context.get(current)) is None:
            return handle
        process.turns += 1
        if process.turns in process.before_turn:
            process.before_turn.pop(process.turns)()
        if process.is_paused:
            process.held.append(handle)
            return self._nothing
        return handle

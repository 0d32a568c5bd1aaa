"""Plays a file of tests/scenarios, and writes down what the engine did."""

import json

import msgspec

from tests.support.engine.short_forms import WORK
from tests.support.engine.world import START, World
from tiphys.spec.types.status import is_cache_hit
from tiphys.spec.yaml.reading import parse_yaml


def transcript_of(path, *, restart_after_each_write=False):
    scenario = parse_yaml(path.read_text())
    spec = scenario["spec"]
    spec["templates"] += parse_yaml(WORK)
    world = TranscribedWorld(spec, restart_after_each_write)
    for edit in scenario.get("edits", ()):
        world.play(START + edit["at"] - world.now).edit(**edit["spec"])
    world.play()
    assert not world.reports, "a step was never released"
    return "".join(world.lines)


def inner_first(nodes):
    """The nodes in the order in which they were made, but each after those that it contains."""

    def place(outer):
        prefixes = tuple(outer.name + mark for mark in ".[(")
        inner = [
            n for n, node in enumerate(nodes) if node is outer or node.name.startswith(prefixes)
        ]
        return inner[-1], -len(outer.name)

    return sorted(nodes, key=place)


class Restart(Exception):
    """The controller loses its memory, and whatever answers were on their way to it."""


class TranscribedWorld(World):
    def __init__(self, spec, restart_after_each_write):
        super().__init__(spec)
        self.lines = []
        self._restart_after_each_write = restart_after_each_write
        self._written = set()
        self._told = {}

    def edit(self, **changes):
        for field, value in changes.items():
            self._say(f"the user sets {field}: {json.dumps(value)}")
        return super().edit(**changes)

    def _settle(self):
        while True:
            try:
                return super()._settle()
            except Restart:
                self.reload()

    def _act(self):
        status = self.workflow.status
        for node in inner_first(list(status.nodes.values())):
            if node.finished_at or node.message:
                self._tell(node.name, node, " from the cache" if is_cache_hit(node) else "")
            else:
                self._told.pop(node.name, None)
        super()._act()
        while self.samples:
            sample = self.samples.pop(0)
            self._say(f"metric {sample.name} = {sample.value:g}")
        if status.finished_at:
            for condition in status.conditions:
                if condition.message:
                    self._say(f"condition {condition.type}: {condition.message}")
            self._tell("the workflow", status)
            return
        # Once for each state: a restart makes a waiter ask for its lock, and store that, again.
        stored = msgspec.json.encode(self.workflow)
        if self._restart_after_each_write and stored not in self._written:
            self._written.add(stored)
            raise Restart

    def _start(self, step):
        if step.node_id not in self.reports:
            self._say(" ".join(["start", step.node_name, *step.template.container.get("args", ())]))
        super()._start(step)

    def _tell(self, name, state, remark=""):
        text = f"{name} {state.phase}{remark}" + (f": {state.message}" if state.message else "")
        for node in self.workflow.status.nodes.values():
            if node.id != node.name:
                text = text.replace(node.id, f"<{node.name}>")
        if self._told.get(name) != text:
            self._told[name] = text
            self._say(text)

    def _say(self, text):
        self.lines.append(f"{self.now - START:4g}s {text}\n")

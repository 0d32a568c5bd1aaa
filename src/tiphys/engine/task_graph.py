"""The shape of a DAG template: which tasks its targets need, and in what order."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from tiphys.engine.errors import SpecError
from tiphys.expressions.errors import ExpressionError
from tiphys.spec.types.template import DAGTask

if TYPE_CHECKING:
    from tiphys.expressions.depends import Depends

_TASK_NAME = re.compile(r"(?<![\w.-])[a-zA-Z0-9][\w-]*")


def depends_of(task: DAGTask) -> Depends:
    from tiphys.expressions.depends import parse_depends

    return parse_depends(task.depends)


class TaskGraph:
    def __init__(self, tasks: list[DAGTask], target: str) -> None:
        self.tasks = {task.name: task for task in tasks}
        self.needs = {task.name: _needs(task) for task in tasks}
        needed = {name for names in self.needs.values() for name in names}
        self.targets = target.split() or sorted(self.tasks.keys() - needed)
        # Each task comes after those that it needs. Tasks that no target needs are left out.
        self.position: dict[str, int] = {}
        self._walk()
        self.followers: dict[str, list[str]] = {}
        for name in self.position:
            for earlier in self.needs[name]:
                self.followers.setdefault(earlier, []).append(name)

    def _walk(self) -> None:
        entered = set()
        stack = [(name, False) for name in reversed(self.targets)]
        while stack:
            name, is_leaving = stack.pop()
            if is_leaving:
                self.position[name] = len(self.position)
            elif name not in self.tasks:
                raise SpecError(f"task '{name}' is not defined")
            elif name not in entered:
                entered.add(name)
                stack.append((name, True))
                stack.extend((earlier, False) for earlier in reversed(self.needs[name]))
            elif name not in self.position:
                raise SpecError(f"dependency cycle detected at task '{name}'")


def _needs(task: DAGTask) -> tuple[str, ...]:
    if not task.depends:
        return tuple(dict.fromkeys(task.dependencies))
    try:
        return tuple(dict.fromkeys(depends_of(task).tasks))
    except ExpressionError:
        # The task itself ends with that error, after the tasks that it seems to name.
        return tuple(dict.fromkeys(_TASK_NAME.findall(task.depends)))

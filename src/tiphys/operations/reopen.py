"""What runs again. `retry` in all its forms and `resubmit --memoized` decide it here.

A step runs again if it failed the run, or was asked for, and then so does all that follows it.
Whatever contains such a step is reopened, and fires its hooks anew. A daemon is the exception: it
is started again for the steps that need it, and those that it has served keep their results, unless
they were given its address before a step that has yet to run and is given it too.
"""

from collections.abc import Iterable, Iterator

from msgspec import structs

from tiphys.engine.forgiveness import was_daemon
from tiphys.engine.values.mentions import addresses_read_by
from tiphys.operations.graph import is_hook, reach
from tiphys.operations.stored_run import BOUNDARIES, GROUPS, StoredRun, has_steps
from tiphys.operations.suspects import read_by_failures
from tiphys.operations.written import is_attempt
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import (
    FINISHED,
    UNSUCCESSFUL,
    Node,
    NodeType,
    Phase,
    is_cache_hit,
    is_reused,
)
from tiphys.spec.types.template import Template, WorkflowStep, members_of


class Reopening:
    """A plan that grows. It changes nothing: `nodes` gives the nodes that it would leave."""

    def __init__(self, workflow: Workflow) -> None:
        self.run = StoredRun(workflow)
        self.removed: set[str] = set()
        self.reopened: set[str] = set()
        self.restarted: set[str] = set()  # Daemons.
        self.asked_for: set[str] = set()  # No cache may answer for these.
        self._outdated: set[str] = set()  # What follows these has been removed.
        handler = f"{workflow.metadata.name}.onExit"
        self._remove(node for node in self.run.nodes.values() if node.name.startswith(handler))

    def keeps(self, node: Node) -> bool:
        key = node.id
        return not (key in self.removed or key in self.reopened or key in self.restarted)

    def run_again(self, node: Node) -> None:
        """Whatever its outcome was."""
        node = self._whole_step(node)
        if node.id not in self.asked_for:
            self.asked_for.update(each.id for each in self.run.with_contents(node))
            self._redo(node)

    def take_up_failures(self) -> None:
        """Those that failed the run, and those that it forgave.

        One of the latter stays if a step has succeeded after it, and no step that failed read it.
        """
        run = self.run
        if entry := run.named.get(run.workflow.metadata.name):
            self._take_up([entry] if entry.phase in UNSUCCESSFUL else [])
        superseded = run.superseded()
        failed = [
            node
            for node in run.nodes.values()
            if node.phase in UNSUCCESSFUL and node.type != NodeType.CONTAINER
            if node.id not in superseded
        ]
        suspects = run.ids_within(
            each.id for boundary in self.boundaries() for each in read_by_failures(run, boundary)
        )
        self._take_up(node for node in failed if node.id in suspects and not is_hook(node))
        built_on = self._built_on()
        self._take_up(node for node in failed if node.id not in built_on)

    def take_as_reopened(self) -> None:
        """For a run whose failures another program has removed, or made Pending."""
        self.removed.clear()
        for node in self.run.nodes.values():
            awaits_slot = has_steps(node) and node.phase == Phase.PENDING and not was_daemon(node)
            if node.phase not in FINISHED and not awaits_slot:
                self._reopen(node)
        for key in self.reopened:
            self._remove(self.run.hooks(self.run.nodes[key]))

    def takes_a_slot_early(self) -> bool:
        """A node was left Running under `parallelism`, and may starve those that it waits for."""
        nodes = (self.run.nodes[key] for key in self.reopened)
        return any(node.phase == Phase.RUNNING and self._needs_a_slot(node) for node in nodes)

    def restart_daemons(self) -> None:
        """Those that come before a step that has yet to run, and those that were cut short."""
        known = -1
        while known < (known := len(self.removed) + len(self.restarted)):
            for boundary in self.boundaries():
                daemons = [
                    n for n in self.run.steps_in(boundary) if was_daemon(n) and not is_hook(n)
                ]
                if daemons and (template := self.run.written.template_of(boundary)):
                    self._restart_among(daemons, boundary, template)

    def boundaries(self) -> list[Node]:
        """The Steps and DAG nodes that go on."""
        nodes = (self.run.nodes[key] for key in sorted(self.reopened - self.removed))
        return [node for node in nodes if node.type in BOUNDARIES]

    def pending_steps(self, boundary: Node, template: Template) -> Iterator[WorkflowStep]:
        """Those that have something left to run, be it only a hook."""
        is_kept: dict[str, bool] = {}
        for node in self.run.steps_in(boundary):
            if node.type != NodeType.STEP_GROUP and (step := self.run.written.step_of(node)):
                # In a group that goes on, a loop may have items that never began.
                holder = self.run.holder(node)
                may_grow = step.has_loop and holder is not None and self._was_cut_short(holder)
                is_kept[step.name] = is_kept.get(step.name, not may_grow) and self.keeps(node)
        graph = self.run.graph(template)
        for step in members_of(template):
            if not is_kept.get(step.name) and (graph is None or step.name in graph.position):
                yield step

    def nodes(self, now: float) -> dict[str, Node]:
        gone = self.removed | self._reopened_for_nothing()
        # The engine restores all the edges to a node that has none.
        orphans = {child for key in gone for child in self.run.nodes[key].children or ()}
        nodes = {}
        for key, node in self.run.nodes.items():
            if key in gone:
                continue
            nodes[key] = node = self._as_left(node, now)
            node.children = self._among(node.children, gone, orphans)
            node.outbound_nodes = self._among(node.outbound_nodes, gone, ())
        return nodes

    def _take_up(self, failed: Iterable[Node]) -> None:
        work, seen = list(failed), set()
        while work:
            node = work.pop()
            if node.id in seen or node.id in self.removed or node.id in self.restarted:
                continue
            seen.add(node.id)
            if was_daemon(node):
                self._take_up_daemon(node)
            elif has_steps(node):
                self._reopen(node)
                self._remove_followers(node)
                work += self.run.unforgiven(node)
            else:
                self._redo(node)

    def _take_up_daemon(self, daemon: Node) -> None:
        """The steps that had ended when it did were served in full."""
        run, end = self.run, daemon.finished_at or ""
        self._restart(daemon)
        holder = run.holder(daemon)
        start = holder if holder and holder.type in GROUPS else daemon
        later = reach([start.id], lambda key: (n.id for n in run.followers(run.nodes[key])))
        # Times are in whole seconds. A stop, unlike a crash, fails the steps that it interrupts.
        is_tie_suspect = not run.workflow.spec.shutdown
        for key in later - {start.id}:
            for node in run.with_contents(run.nodes[key]):
                own_end = node.finished_at or end
                is_late = own_end > end or (own_end == end and is_tie_suspect)
                if is_late and not has_steps(node) and not was_daemon(node):
                    self._redo(node)
        if boundary := run.nodes.get(daemon.boundary_id):
            self._remove_followers(boundary)

    def _redo(self, node: Node) -> None:
        node = self._whole_step(node)
        self._remove([node])
        self._reopen(self.run.holder(node))
        self._remove_followers(node)

    def _whole_step(self, node: Node) -> Node:
        """An attempt stands for its step, and a container for its pod."""
        if node.type == NodeType.CONTAINER:
            node = self.run.holder(node) or node
        return (self.run.holder(node) or node) if is_attempt(node) else node

    def _restart(self, daemon: Node) -> None:
        self.restarted.add(daemon.id)
        self._remove([*self.run.members(daemon), *self.run.hooks(daemon)])
        self._reopen(self.run.holder(daemon))

    def _remove(self, nodes: Iterable[Node]) -> None:
        work = list(nodes)
        while work:
            if (node := work.pop()).id not in self.removed:
                self.removed.add(node.id)
                work += (*self.run.members(node), *self.run.hooks(node))

    def _reopen(self, node: Node | None) -> None:
        while node is not None and node.id not in self.reopened:
            self.reopened.add(node.id)
            # The run ended before these could be decided.
            self._remove(each for each in self.run.members(node) if _was_abandoned(each))
            node = self.run.holder(node)

    def _remove_followers(self, node: Node) -> None:
        """Its outcome may change, and so may that of each node around it, up to a hook.

        So their hooks go too, and fire anew.
        """
        work = [node]
        while work:
            if (node := work.pop()).id in self._outdated:
                continue
            self._outdated.add(node.id)
            followers = self.run.followers(node)
            self._remove([*followers, *self.run.hooks(node)])
            work += followers
            holder = self.run.holder(node)
            if holder is not None and (not is_hook(node) or is_attempt(node)):
                work.append(holder)

    def _built_on(self) -> set[str]:
        """The nodes after which a step ran and succeeded, and will keep its result."""
        run = self.run
        earlier: dict[str, list[str]] = {}
        for node in run.nodes.values():
            for follower in run.followers(node):
                earlier.setdefault(follower.id, []).append(node.id)
        successes = run.with_holders(
            key for key, node in run.nodes.items() if self.keeps(node) and _ran_well(node)
        )
        starts = (key for success in successes for key in earlier.get(success, ()))
        passed = reach(starts, lambda key: earlier.get(key, ()))

        def parts(key: str) -> Iterator[str]:
            return (each.id for each in (*run.members(run.nodes[key]), *run.hooks(run.nodes[key])))

        return reach(passed, parts)

    def _was_cut_short(self, group: Node) -> bool:
        return group.type == NodeType.STEP_GROUP and group.phase != Phase.SUCCEEDED

    def _restart_among(self, daemons: list[Node], boundary: Node, template: Template) -> None:
        run = self.run
        pending = {step.name for step in self.pending_steps(boundary, template)}
        # Steps of one group start together, so one may wait for a daemon beside it.
        groups = ({step.name for step in group} for group in template.steps or ())
        needed = self._before(pending, template).union(*filter(pending.intersection, groups))
        for daemon in daemons:
            step = run.written.step_of(daemon)
            is_done = daemon.phase == Phase.SUCCEEDED and all(map(self.keeps, run.hooks(daemon)))
            if step and self.keeps(daemon) and (step.name in needed or not is_done):
                self._restart(daemon)
        fresh = {
            s.name for d in daemons if d.id in self.restarted and (s := run.written.step_of(d))
        }
        clients = {s.name for s in members_of(template) if fresh & addresses_read_by(s)}
        # What an earlier client stored in the daemon is gone, and a later one may read it.
        writers = clients & self._before(clients & pending, template)
        for node in run.steps_in(boundary) if clients else ():
            step = run.written.step_of(node)
            if step and step.name in clients and node.id not in self.removed and not is_hook(node):
                holds_writers = node.id in self.reopened and node.type not in GROUPS
                if step.name in writers or holds_writers:
                    self.run_again(node)

    def _before(self, steps: set[str], template: Template) -> set[str]:
        """The steps that end before one of these begins."""
        if graph := self.run.graph(template):
            needs = (need for name in steps for need in graph.needs[name])
            return reach(needs, graph.needs.__getitem__)
        groups = [{step.name for step in group} for group in template.steps or ()]
        last = max((at for at, group in enumerate(groups) if group & steps), default=0)
        return set().union(*groups[:last])

    def _reopened_for_nothing(self) -> set[str]:
        """A node that keeps no result is made anew, with its condition and all its attempts."""
        run, superseded = self.run, self.run.superseded()
        kept = (key for key, node in run.nodes.items() if self.keeps(node) or key in self.restarted)
        needed = run.with_holders(key for key in kept if key not in superseded)
        return run.ids_within(self.reopened - needed)

    def _as_left(self, node: Node, now: float) -> Node:
        if self.keeps(node):
            return structs.replace(node)
        fresh = structs.replace(
            node, message="", cause=None, outputs=None, finished_at=None, memoization_status=None
        )
        fresh.usage, fresh.cache_miss = None, ""
        if node.id in self.restarted or self._needs_a_slot(node):
            # A daemon keeps its address, so that a failure to start it again is not forgiven.
            kind = NodeType.POD if is_reused(node) else node.type
            return structs.replace(fresh, type=kind, phase=Phase.PENDING, started_at=None)
        return structs.replace(fresh, phase=Phase.RUNNING, started_at=to_timestamp(now))

    def _needs_a_slot(self, node: Node) -> bool:
        boundary = self.run.nodes.get(node.boundary_id)
        template = self.run.written.template_of(boundary) if boundary else None
        is_call = node.type not in GROUPS and not is_attempt(node)
        return is_call and template is not None and bool(template.parallelism)

    def _among(self, keys: list[str] | None, *absent: Iterable[str]) -> list[str] | None:
        present = (key for key in keys or () if key in self.run.nodes)
        return [key for key in present if not any(key in each for each in absent)] or None


def _was_abandoned(node: Node) -> bool:
    return node.phase == Phase.OMITTED and node.started_at is None


def _ran_well(node: Node) -> bool:
    is_step = not has_steps(node) and not is_cache_hit(node) and not was_daemon(node)
    return is_step and node.phase == Phase.SUCCEEDED and not is_hook(node)

"""What an unfinished node waits for: down to the steps that run, and those that cannot."""

from collections.abc import Iterable, Iterator

from tiphys.explain.answer import Finding, Kind
from tiphys.explain.failures import root_causes
from tiphys.explain.indexed_run import IndexedRun, is_active
from tiphys.explain.locks import Holders
from tiphys.explain.suspensions import duration_of, resume_time
from tiphys.explain.unstarted import Unstarted, path_of_unstarted, unstarted_in
from tiphys.expressions.durations import in_words
from tiphys.operations.graph import is_hook
from tiphys.operations.written import is_attempt, listed
from tiphys.spec.cause_reader import cause_of
from tiphys.spec.times import to_seconds
from tiphys.spec.types.cause import Reason
from tiphys.spec.types.status import FINISHED, STEP_TYPES, Node, NodeType, Phase

_PENDING: dict[str, tuple[Kind, str]] = {
    Reason.QUOTA: (Kind.QUOTA, "waits for room in a resource quota"),
    Reason.CAPACITY: (Kind.QUOTA, "waits for room on this machine"),
    Reason.IMAGE: (Kind.IMAGE, "waits for an image that cannot be pulled"),
    Reason.SCHEDULER: (Kind.SCHEDULER, "waits for the scheduler to find it a host"),
    Reason.VOLUME: (Kind.STARTING, "waits for a volume"),
    Reason.CONTAINER_CONFIG: (Kind.STARTING, "has a container that cannot be made"),
}
_BOUNDARIES = (NodeType.STEPS, NodeType.DAG)
_TAKE_A_SLOT = (NodeType.POD, NodeType.RETRY, *_BOUNDARIES)


class Waits:
    def __init__(self, run: IndexedRun) -> None:
        self._run = run
        self.holders = Holders(run)
        self._limits: dict[str, tuple[Kind, str, str] | None] = {}
        self._unstarted: dict[str, dict[str, Unstarted]] = {}
        self._active: dict[str, list[Node]] = {}
        for node in run.nodes.values():
            if node.type in _TAKE_A_SLOT and is_active(node) and not is_attempt(node):
                self._active.setdefault(node.boundary_id, []).append(node)

    def unstarted(self, boundary: Node) -> dict[str, Unstarted]:
        if boundary.id not in self._unstarted:
            found = unstarted_in(self._run, boundary) if boundary.type in _BOUNDARIES else ()
            self._unstarted[boundary.id] = {each.step.name: each for each in found}
        return self._unstarted[boundary.id]

    def below(self, starts: Iterable[Node]) -> list[Finding]:
        findings: list[Finding] = []
        work, seen = list(starts)[::-1], set()
        while work:
            node = work.pop()
            if node.id in seen or node.phase in FINISHED:
                continue
            seen.add(node.id)
            inner = [member for member in self._run.members(node) if is_active(member)]
            if own := self._own_wait(node, inner):
                findings.append(own)
            else:
                findings.extend(self._held_back_in(node))
                work.extend(reversed(inner))
        return findings

    def of_unstarted(self, asked: list[Unstarted]) -> list[Finding]:
        """Their own waits, then those of the steps that they wait for."""
        findings = [self._describe_unstarted(each) for each in asked]
        awaited: list[Node] = []
        work, seen = list(asked), {(each.boundary.id, each.step.name) for each in asked}
        while work:
            unstarted = work.pop()
            awaited.extend(unstarted.awaited)
            for name in unstarted.needs:
                earlier = self.unstarted(unstarted.boundary).get(name)
                if earlier is None or (key := (unstarted.boundary.id, name)) in seen:
                    continue
                seen.add(key)
                work.append(earlier)
                if not earlier.needs and earlier.items == 0 and not unstarted.awaited:
                    findings.append(self._describe_unstarted(earlier))
        return findings + self.below(awaited)

    def _own_wait(self, node: Node, inner: list[Node]) -> Finding | None:
        run = self._run
        if lock := node.synchronization_status and node.synchronization_status.waiting:
            if not self.holders.has(node, lock):
                return self.holders.describe_wait(node, lock)
            return self._held_back(node, "")
        if node.type == NodeType.SUSPEND:
            return self._describe_suspension(node)
        if node.type == NodeType.RETRY and not inner:
            is_backoff = cause_of(node).reason == Reason.BACKOFF
            return self._describe_backoff(node) if is_backoff else self._held_back(node, "")
        if node.type not in STEP_TYPES and node.type != NodeType.CONTAINER:
            return None
        if node.phase == Phase.PENDING:
            return self._describe_pending(node)
        role = "is a daemon, and has" if node.daemoned else "has"
        since = to_seconds(node.started_at) if node.started_at else run.now
        details = [f"It began {in_words(max(run.now - since, 0))} ago.", node.message]
        finding = run.finding(node, Kind.RUNNING, f"{role} not ended yet", details)
        return run.with_log(finding, node)

    def _held_back_in(self, node: Node) -> Iterator[Finding]:
        """The steps that are due, and have no node because there is no slot."""
        boundary = node if node.type in _BOUNDARIES else self._run.nodes.get(node.boundary_id)
        if boundary is None or node.type == NodeType.STEPS or self._limit(boundary.id) is None:
            return
        unstarted = self.unstarted(boundary)
        if node.type == NodeType.TASK_GROUP:
            task = self._run.written.step_of(node)
            due = [unstarted[task.name]] if task and task.name in unstarted else []
        elif node.type == NodeType.DAG:
            due = [each for each in unstarted.values() if each.items == 0]
        else:
            due = list(unstarted.values()) if node.type == NodeType.STEP_GROUP else []
        yield from (self._describe_unstarted(each) for each in due if not each.needs)

    def _describe_unstarted(self, unstarted: Unstarted) -> Finding:
        if unstarted.needs:
            summary = f"waits for {listed(unstarted.needs)} to end"
            hooks = [node for node in unstarted.awaited if is_hook(node)]
            details = [f"That includes {self._run.listed(hooks)}."] if hooks else []
            finding = self._run.finding(None, Kind.DEPENDENCY, summary, details)
        else:
            finding = self._held_back(None, unstarted.boundary.id)
        finding.name = path_of_unstarted(self._run, unstarted)
        if unstarted.items is None:
            finding.details.append("That holds for any items of its loop that have not begun.")
        elif unstarted.items:
            finding.details.append(f"Items of its loop that have not begun: {unstarted.items:,}.")
        return finding

    def _held_back(self, node: Node | None, boundary_id: str) -> Finding:
        kind, summary, detail = self._limit(boundary_id) or (
            Kind.CONTROLLER,
            "is due, and waits for the controller to start it",
            "",
        )
        return self._run.finding(node, kind, summary, [detail])

    def _limit(self, boundary_id: str) -> tuple[Kind, str, str] | None:
        if boundary_id not in self._limits:
            self._limits[boundary_id] = self._find_limit(boundary_id)
        return self._limits[boundary_id]

    def _find_limit(self, boundary_id: str) -> tuple[Kind, str, str] | None:
        run = self._run
        if run.workflow.spec.suspend:
            return Kind.SUSPENDED, "waits for the workflow to be resumed", ""
        boundary = run.nodes.get(boundary_id)
        template = run.written.template_of(boundary) if boundary else None
        limits = [(run.spec.parallelism, run.active_pods, "the workflow")]
        if template is not None:
            owner = f"the template {template.name}".strip()
            limits.insert(0, (template.parallelism, self._active.get(boundary_id, []), owner))
        for limit, active, owner in limits:
            if limit and len(active) >= limit:
                summary = f"waits for a slot, since {owner} has parallelism: {limit}"
                return Kind.PARALLELISM, summary, f"Taken by {run.listed(active)}."
        return None

    def _describe_pending(self, node: Node) -> Finding:
        kind, summary = _PENDING.get(cause_of(node).reason, (Kind.STARTING, "is starting"))
        return self._run.finding(node, kind, summary, [node.message])

    def _describe_suspension(self, node: Node) -> Finding:
        run = self._run
        duration, due = duration_of(run.written, node), resume_time(run.written, node)
        outputs = node.outputs.parameters if node.outputs else ()
        wanted = [each.name for each in outputs if each.value is None]
        details = [
            f"It goes on by itself in {in_words(max(due - run.now, 0))}." if due else "",
            f"It takes the output parameters {listed(wanted)}." if wanted else "",
        ]
        summary = f"waits out its duration, {duration}" if duration else "waits to be resumed"
        return run.finding(node, Kind.SUSPENDED, summary, details)

    def _describe_backoff(self, retry: Node) -> Finding:
        run = self._run
        attempts = run.attempts(retry)
        wait = cause_of(retry).seconds
        summary = f"waits out a backoff of {in_words(wait)} before attempt {len(attempts) + 1}"
        finding = run.finding(retry, Kind.BACKOFF, summary)
        if attempts and (ended := attempts[-1].finished_at):
            left = max(to_seconds(ended) + wait - run.now, 0)
            finding.details.append(f"That is due in {in_words(left)}.")
        for failure in root_causes(run, attempts[-1:])[:1]:
            finding.details.append(f"{failure.name} {failure.summary}.")
            finding.pod, finding.container = failure.pod, failure.container
        return finding

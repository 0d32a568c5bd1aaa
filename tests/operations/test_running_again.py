"""A run that fails and goes on with the fault gone ends as a clean run does."""

import os
import random
import re

import pytest

from tests.support.engine.connected import Timeless
from tests.support.engine.world import START, World

SEEDS = int(os.environ.get("TIPHYS_ENGINE_SEEDS", "100"))
FAILED = ("Failed", "Error")
NOT_RUN = ("Skipped", "Omitted")


class Trial:
    """One generated workflow, in which the `faults` make some steps fail."""

    def __init__(self, seed, faults=(), reloads=None):
        self.generator = Timeless(seed)
        self.faults = dict(faults)
        self.daemons_seen = {}
        self.world = World(self.generator.spec(), behave=self._behave, reloads=reloads)

    def _behave(self, step):
        seconds, code, text = self.generator.behave(step)
        nodes = self.world.workflow.status.nodes
        before = self.generator.before(step.template.name)
        self.daemons_seen[self.plain(step.node_name)] = {
            node.template_name
            for node in map(nodes.get, self.world.reports)
            if node.daemoned and node.template_name in before
            if step.node_name.startswith(nodes[node.boundary_id].name)
        }
        if fault := self.faults.get(Timeless.work_of(step)):
            return min(seconds, 4), fault, "9"
        return seconds, code, text

    def plain(self, name):
        """Without the workflow's name and the numbers of attempts."""
        return re.sub(r"\(\d+\)", "(*)", name.removeprefix(self.world.workflow.metadata.name))

    def nodes(self):
        """All but the attempts that a later one replaced, and what is in those."""
        nodes = self.world.workflow.status.nodes.values()
        names = {node.name for node in nodes}
        return [
            node
            for node in nodes
            if not any(
                f"{node.name[: attempt.start()]}({int(attempt[1]) + 1})" in names
                for attempt in re.finditer(r"\((\d+)\)", node.name)
            )
        ]

    def outcome(self):
        status = self.world.workflow.status
        nodes = {
            self.plain(node.name): (node.phase, node.outputs and node.outputs.parameters)
            for node in self.nodes()
            if not self._depends_on_a_hit(node)
        }
        exported = {each.name for each in status.outputs.parameters} if status.outputs else set()
        # As after any automatic retry, what an earlier attempt exported stays.
        current = {node.id for node in self.nodes()}
        stale = {node.template_name for node in status.nodes.values() if node.id not in current}
        ran = {node.template_name for node in self.nodes() if node.phase not in NOT_RUN}
        return status.phase, nodes, exported - (stale - ran)

    def failed_work(self):
        pods = (node for node in self.nodes() if node.type == "Pod" and node.phase in FAILED)
        return {(node.template_name, node.inputs.parameters[0].value) for node in pods}

    def has_outlived_a_daemon(self):
        """One failed, and was no longer needed by the time of its next attempt."""
        is_attempt = re.compile(r"\(\d+\)$").search
        return any(is_attempt(node.name) and node.phase == "Skipped" for node in self.nodes())

    def _depends_on_a_hit(self, node):
        """Which of two like steps fills the cache is a race. The other has no attempt or hook."""
        generator, nodes = self.generator, self.world.workflow.status.nodes
        name = node.template_name or nodes[node.boundary_id].template_name
        subjects = [*filter(None, map(generator.hook_owner.get, generator.around(name)))]
        subjects += [name] if re.search(r"\(\d+\)$", node.name) else []
        return any("memoize" in generator.by_name[each] for each in subjects)


def had_to_run_twice(generator, name, failed, exit_handler):
    """It follows a failure, is a daemon, or is in a hook of what runs again."""
    holding = {outer for each in failed for outer in generator.around(each)}

    def runs_again(template):
        is_daemon = generator.by_name[template].get("daemon")
        return is_daemon or not holding.isdisjoint(generator.before(template))

    owners = filter(None, map(generator.hook_owner.get, generator.around(name)))
    return (
        runs_again(name)
        or exit_handler in generator.around(name)
        or any(owner in holding or runs_again(owner) for owner in owners)
    )


@pytest.mark.parametrize("how", ["retry", "resubmit_memoized"])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_it_ends_as_a_clean_run_does(seed, how):
    dice, clean = random.Random(seed), Trial(seed)
    clean.world.play()
    sound = (step for step in clean.world.steps.values() if not clean.generator.behave(step)[1])
    work = sorted(set(map(Timeless.work_of, sound)))
    chosen = dice.sample(work, min(len(work), dice.choice((0, 1, 1, 1, 2, 3))))
    faults = {each: dice.choice((1, 1, 64)) for each in chosen}
    trial = Trial(seed, faults, lambda: dice.random() < 0.1)
    world = trial.world
    if not faults:  # The fault is a user's stop.
        world.play(dice.randint(0, int(clean.world.now - START)) + 0.5)
        if world.ready.verdict is None:
            world.edit(shutdown=dice.choice(("Stop", "Terminate")), suspend=dice.random() < 0.3)
    if faults or world.ready.verdict is None:
        world.play()
    if world.workflow.status.phase == "Succeeded":
        return
    failed = {n.template_name for n in trial.nodes() if n.phase in FAILED and n.template_name}
    succeeded = {node.name[1:] for node in trial.nodes() if node.phase == "Succeeded"}

    trial.faults, trial.daemons_seen = {}, {}
    getattr(world, how)().play()

    assert set(world.starts.values()) <= {1}
    for name in world.starts:
        template, handler = world.steps[name].template.name, world.workflow.spec.on_exit
        if name.removeprefix(world.workflow.metadata.name) in succeeded:
            assert had_to_run_twice(trial.generator, template, failed, handler), name
    # A failure that the run forgave and built on did not fail it. It stays, as it does in Argo.
    stays = faults.keys() & trial.failed_work()
    if stays:
        assert len(faults) > 1 or clean.world.workflow.status.phase != "Succeeded"
    is_daemon = (trial.generator.by_name[template].get("daemon") for template, _ in stays)
    if any(is_daemon) or (faults and trial.has_outlived_a_daemon()):
        return  # Whether a daemon fails before it is stopped is a race, which no clean run shows.
    if stays:
        if any(Timeless.work_of(world.steps[name]) in stays for name in world.starts):
            return  # It stayed in one item of a loop and not in another, which no clean run shows.
        clean = Trial(seed, {each: faults[each] for each in stays})
        clean.world.play()
    assert trial.outcome() == clean.outcome()
    for name, daemons in trial.daemons_seen.items():
        assert daemons >= clean.daemons_seen.get(name, set()), name


@pytest.mark.parametrize("seed", sorted({*range(SEEDS), 342}))  # 342 keeps a DAG with a slot.
def test_after_kubeflows_terminate_or_a_failure_its_retry_succeeds(seed):
    dice, clean = random.Random(seed), Trial(seed)
    clean.world.play()
    work = sorted(set(map(Timeless.work_of, clean.world.steps.values())))
    faults = dict.fromkeys(dice.sample(work, min(len(work), dice.choice((0, 1, 1)))), 1)
    trial = Trial(seed, faults)
    world = trial.world
    if not faults:
        world.play(dice.randint(0, int(clean.world.now - START)) + 0.5)
        if world.ready.verdict is None:
            world.edit(active_deadline_seconds=0)
    if faults or world.ready.verdict is None:
        world.play()
    if clean.world.workflow.status.phase == "Succeeded" != world.workflow.status.phase:
        trial.faults = {}
        world.retry_as_kubeflow_does().play()
        assert world.workflow.status.phase == "Succeeded"
        assert set(world.starts.values()) <= {1}

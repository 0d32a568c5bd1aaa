"""Proof that the checks can fail: with each safeguard turned off, a test notices."""

from collections import deque
from functools import partial

import pytest

from tests.reliability import test_api_faults as api
from tests.reliability import test_founding_failures as founding
from tests.reliability import test_leaders_and_locks as leaders
from tests.reliability import test_pod_faults as pods
from tests.support.simulator.checks import Violation
from tests.support.simulator.storm import run_seed
from tiphys.base.errors import Conflict
from tiphys.controller.controller import Controller
from tiphys.controller.locks.manager import LockManager
from tiphys.controller.operation import Operation
from tiphys.controller.reconciler import Reconciler
from tiphys.engine.effects import ReleaseStep
from tiphys.kube.client.apis import WORKFLOWS
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.watch import read_metadata
from tiphys.kube.election.lease import Term
from tiphys.kube.runner.context import Context
from tiphys.kube.runner.orphans import Orphans
from tiphys.kube.store.store import KubeStore


def storing_before_release(patch):
    save = Operation._save

    async def release_first(self):
        for effect in self._effects:
            if isinstance(effect, ReleaseStep):
                self._steps.release(effect.key, discard=effect.discard)
        await save(self)

    patch(Operation, "_save", release_first)


def the_live_read(patch):
    async def from_the_cache(self, namespace, name):
        known = self.cache.get(namespace, name)
        return known and known.pod

    patch(Context, "read_pod", from_the_cache)


def conditional_writes(patch):
    write = KubeStore._write

    async def over_any_version(self, workflow, *rest):
        metadata = workflow.metadata
        present = await self._client.get(WORKFLOWS, metadata.namespace, metadata.name)
        metadata.resource_version = read_metadata(present).resource_version
        try:
            await write(self, workflow, *rest)
        except Conflict:
            await over_any_version(self, workflow, *rest)

    patch(KubeStore, "_write", over_any_version)


def paging(patch):
    page = KubeClient.list_page
    patch(KubeClient, "list_page", lambda *given, **named: page(*given, **named | {"limit": 0}))


def keeping_names_taken(patch):
    patch(Context, "may_be_created_late", lambda self, pod: False)


def checking_the_lease(patch):
    patch(Context, "require_lease", lambda self: None)


def minding_a_former_leader(patch):
    patch(Term, "former_leader_may_act", lambda self: False)


def hearing_every_holder_first(patch):
    patch(Controller, "_heard_from", lambda self, key: self._around.locks.restored.set())


def fencing_waiters(patch):
    async def nothing(self, workflow, config):
        pass

    patch(Reconciler, "_fence", nothing)


def freeing_the_locks_of_what_is_gone(patch):
    patch(LockManager, "forget", lambda *_: None)


def releasing_orphans(patch):
    patch(Orphans, "review", lambda *_, **__: None)


NOTICED_BY = [
    (
        storing_before_release,
        founding.test_a_result_is_stored_before_its_pod_may_go,
        "no step is called deleted",
    ),
    (
        the_live_read,
        founding.test_a_new_leader_does_not_take_its_empty_cache_for_proof,
        "no step is called deleted",
    ),
    (conditional_writes, api.test_an_edit_made_during_a_write_survives, "no edit is lost"),
    (
        paging,
        founding.test_a_backlog_is_listed_in_pages_as_metadata_and_holds_up_no_new_work,
        "never came about",
    ),
    (
        keeping_names_taken,
        partial(
            api.test_a_create_that_lands_after_its_repeat_has_run_finds_the_name_taken,
            meanwhile="nothing",
        ),
        "one pod for each attempt",
    ),
    (
        keeping_names_taken,
        api.test_a_step_that_is_stopped_before_it_begins_keeps_its_name_from_a_late_create,
        "one pod for each attempt",
    ),
    (
        checking_the_lease,
        leaders.test_a_leader_that_wakes_deposed_collects_no_pod_that_it_is_still_creating,
        "one pod for each attempt",
    ),
    (
        minding_a_former_leader,
        leaders.test_a_paused_leaders_late_create_does_not_run_a_finished_step_again,
        "one pod for each attempt",
    ),
    (
        hearing_every_holder_first,
        leaders.test_a_successor_grants_nothing_before_it_has_read_every_holder,
        "no lock is over its limit",
    ),
    (
        fencing_waiters,
        partial(
            leaders.test_a_dead_leaders_grant_that_lands_late_does_not_let_two_in, level="template"
        ),
        "no lock is over its limit",
    ),
    (
        freeing_the_locks_of_what_is_gone,
        partial(
            leaders.test_every_ending_of_a_holder_or_a_waiter_frees_its_place,
            whom="holder",
            ending="delete",
        ),
        "every workflow ends",
    ),
    (
        releasing_orphans,
        pods.test_pods_of_a_workflow_deleted_while_no_controller_ran_lose_their_finalizer,
        "no finalizer is left",
    ),
]


@pytest.mark.parametrize(("turn_off", "test", "complaint"), NOTICED_BY)
def test_a_test_fails_without(turn_off, test, complaint, monkeypatch):
    turn_off(monkeypatch.setattr)
    with pytest.raises(AssertionError, match=complaint):
        test()


@pytest.mark.slow
@pytest.mark.parametrize("turn_off", [the_live_read, conditional_writes])
def test_random_seeds_fail_without(turn_off, monkeypatch):
    turn_off(monkeypatch.setattr)
    with pytest.raises(Violation):
        deque(map(run_seed, range(300)), maxlen=0)

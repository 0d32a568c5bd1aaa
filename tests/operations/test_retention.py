import math
from collections import namedtuple

import pytest

from tiphys.operations.retention import due_for_deletion, recorded_expiry
from tiphys.spec import keys
from tiphys.spec.config.settings import RetentionPolicy
from tiphys.spec.types.base import ObjectMeta

Run = namedtuple("Run", "name created outcome")
NOW = 100


def due(policy, *runs, expired=""):
    expiries = [(run, NOW if run.name in expired else None) for run in runs]
    return sorted(run.name for run in due_for_deletion(expiries, policy, NOW))


def test_each_outcome_keeps_its_newest_and_within_a_second_the_last_seen():
    runs = [Run("a", "2", "Succeeded"), Run("b", "2", "Succeeded"), Run("c", "1", "Succeeded")]
    runs += [Run("d", "1", "Failed"), Run("e", "3", "Error"), Run("f", "1", "Unknown")]
    assert due(RetentionPolicy(completed=1, failed=1), *runs) == ["a", "c", "e"]
    assert due(None, *runs) == []


def test_an_expired_workflow_takes_no_place():
    runs = Run("a", "1", "Succeeded"), Run("b", "2", "Succeeded")
    assert due(RetentionPolicy(completed=1), *runs, expired="b") == ["b"]


@pytest.mark.parametrize(
    ("text", "expiry"), [("1970-01-01T00:01:00Z", 60), ("never", math.inf), ("", None), ("0", None)]
)
def test_the_recorded_expiry(text, expiry):
    assert recorded_expiry(ObjectMeta(annotations={keys.EXPIRES_AT: text})) == expiry

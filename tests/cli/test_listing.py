"""`list` and `delete` over a backlog that takes several pages."""

import time
from contextlib import closing

import pytest

from tiphys.cli.main import main
from tiphys.local.store.store import SqliteStore
from tiphys.spec import keys
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import WorkflowStatus

DAY = 86400


@pytest.fixture
async def backlog(tmp_path):
    """`day-N` ended N and a half days ago, and failed if N is odd."""
    with closing(SqliteStore(tmp_path)) as store:
        await store.create(Workflow(metadata=ObjectMeta(name="new", namespace="default")))
        await store.create(Workflow(metadata=ObjectMeta(name="far", namespace="other")))
        for age in range(6):
            phase = "Failed" if age % 2 else "Succeeded"
            labels = {keys.PHASE: phase, keys.COMPLETED: "true"}
            metadata = ObjectMeta(name=f"day-{age}", namespace="default", labels=labels)
            ended = to_timestamp(time.time() - (age + 0.5) * DAY)
            status = WorkflowStatus(phase=phase, finished_at=ended, message="a\x1b[2J\nb")
            await store.create(Workflow(metadata=metadata, status=status))


@pytest.fixture
def say(backlog, tmp_path, capsys):
    def run(line):
        with pytest.raises(SystemExit) as ending:
            main([*line.split(), "--home", str(tmp_path)])
        assert ending.value.code == 0
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        ("", "new day-0 day-1 day-2 day-3 day-4 day-5"),
        ("--running", "new"),
        ("--status pending,Failed", "new day-1 day-3 day-5"),
        ("--older 3d --status Succeeded", "day-4"),
        ("-A --prefix f", "far"),
        ("--completed --field-selector metadata.name!=day-2,status.phase=Succeeded", "day-0 day-4"),
    ],
)
def test_list_filters(say, flags, names):
    assert say(f"list -o name --chunk-size 2 {flags}").split() == names.split()


def test_the_table_has_argos_columns_and_keeps_messages_as_text(say):
    heading, row = say("list --prefix day-1").splitlines()
    assert heading.split() == ["NAME", "STATUS", "AGE", "DURATION", "PRIORITY", "MESSAGE"]
    assert row.endswith(r"a\x1b[2J\nb")


def test_deleting_by_age_spares_the_rest_and_can_be_repeated(say):
    assert say("delete --older 2d --dry-run").count("(dry-run)") == 4
    assert say("delete --older 2d --query-chunk-size 2").count("deleted") == 4
    assert say("delete --older 2d") == "No resources found\n"
    assert sorted(say("list -A -o name").split()) == ["day-0", "day-1", "far", "new"]

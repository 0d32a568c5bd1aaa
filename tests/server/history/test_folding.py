"""Runs of the real engine, as columns and as a grid."""

import random

import pytest

from tests.support.engine.world import World
from tiphys.server.history import folding
from tiphys.server.history.folding import Column
from tiphys.server.history.grid import Grid
from tiphys.server.history.loops import merge_items
from tiphys.spec.types.status import Node, Usage

WORK = {
    "name": "work",
    "inputs": {"parameters": [{"name": "do", "default": "for=1"}]},
    "container": {"image": "a", "args": ["{{inputs.parameters.do}}"]},
}


def step(name, do="for=1", template="work", **more):
    arguments = {"parameters": [{"name": "do", "value": do}]}
    return {"name": name, "template": template, "arguments": arguments, **more}


def steps(*groups, name="main", **more):
    return {"name": name, "steps": [[each] for each in groups], **more}


def play(*templates, seconds=None, behave=None, **spec):
    options = {"behave": behave} if behave else {}
    return World({"templates": [*templates, WORK], **spec}, **options).play(seconds)


def column_of(world):
    """As a cluster gives the nodes: in no order."""
    nodes = list(world.workflow.status.nodes.items())
    random.Random(0).shuffle(nodes)
    return Column(world.workflow.metadata.name, dict(nodes))


def cells_of(world):
    """By step, in the grid's order: its state, seconds, items, failed items, retries and link."""
    column, nodes = column_of(world), world.workflow.status.nodes
    order = Grid([column]).steps
    pairs = zip(order, column.cells(order), strict=True)
    return [(name, *cell[:-1], nodes[cell.node_id].name) for name, cell in pairs]


def test_a_loop_is_one_cell_that_leads_to_its_failed_item():
    loop = step("each", "{{item}}", withItems=["for=3", "exit=1", "out=a.b[0]"])
    after = step("after", depends="each")
    assert cells_of(play({"name": "main", "dag": {"tasks": [after, loop]}})) == [
        ("each", "Failed", 3, 3, 1, 0, "w.each(1:exit=1)"),
        ("after", "Omitted", 0, 1, 0, 0, "w.after"),
    ]
    assert cells_of(play(steps(loop))) == [("each", "Failed", 3, 3, 1, 0, "w[0].each(1:exit=1)")]


@pytest.mark.parametrize("is_dag", [True, False])
def test_merging_the_items_that_succeeded_changes_no_cell(monkeypatch, is_dag):
    items = ["for=2", "for=7", "exit=1", *["for=1"] * 9]
    loops = [
        step("each", "{{item}}", withItems=items, continueOn={"failed": True}),
        step("good", "{{item}}", withItems=items[:2] * 6, onExit="work"),
        step("plain", "{{item}}", withItems=items[:2] * 6),
    ]
    tasks = [*loops, step("after", dependencies=["each", "plain"])]
    group = {"steps": [[*loops, step("beside")], [step("after")]]}
    world = play(
        {"name": "main", **({"dag": {"tasks": tasks}} if is_dag else group)}, parallelism=5
    )
    assert sorted(merge_items(world.workflow.status.nodes)[1].values())[-2:] == [11, 12]
    merged = cells_of(world)
    monkeypatch.setattr(folding, "merge_items", lambda nodes: (nodes, {}))
    assert merged == cells_of(world)


def fails_at_first(request):
    return 2, int(request.node_name.endswith("(0)") or "(0)[" in request.node_name), ""


def test_attempts_are_one_cell_with_the_last_one_s_result():
    flaky = {**WORK, "name": "flaky", "retryStrategy": {"limit": 2}}
    world = play(steps(step("a", template="flaky")), flaky, behave=fails_at_first)
    assert cells_of(world) == [("a", "Succeeded", 4, 1, 0, 1, "w[0].a")]
    assert (column_of(world).failed, column_of(world).retried) == ((), ("a",))


def test_a_retried_entrypoint_has_the_steps_of_its_last_attempt():
    world = play(steps(step("a"), retryStrategy={"limit": 1}), behave=fails_at_first)
    assert cells_of(world) == [("a", "Succeeded", 2, 1, 0, 1, "w(1)[0].a")]


def test_nested_steps_follow_their_holder_which_is_not_blamed_for_them():
    inner = steps(step("z"), step("y", "exit=1"), name="inner")
    outer = {"name": "outer", "template": "inner", "withItems": [1, 2]}
    world = play(steps(step("start", onExit="work"), outer), inner, onExit="work")
    assert [cell[:2] for cell in cells_of(world)] == [
        *[("start", "Succeeded"), ("start.onExit", "Succeeded")],
        *[("outer", "Failed"), ("outer.z", "Succeeded"), ("outer.y", "Failed")],
        ("onExit", "Succeeded"),
    ]
    assert column_of(world).failed == ("outer.y",)


def test_a_recursion_adds_no_rows():
    again = {"name": "again", "template": "main", "when": "{{steps.flip.outputs.result}} == 1"}
    results = iter("1110")
    world = play(steps(step("flip"), again), behave=lambda _: (1, 0, next(results)))
    assert [(cell[0], cell[3]) for cell in cells_of(world)] == [("flip", 4), ("again", 4)]


def test_a_run_of_one_template_has_one_row():
    assert cells_of(play(entrypoint="work")) == [("work", "Succeeded", 1, 1, 0, 0, "w")]


def test_what_has_not_ended_has_no_time():
    gate = {"name": "gate", "suspend": {}}
    main = {"name": "main", "steps": [[step("a", "for=9"), {"name": "b", "template": "gate"}]]}
    found = cells_of(play(main, gate, seconds=2))
    assert [cell[:3] for cell in found] == [("a", "Running", -1), ("b", "Suspended", -1)]


def test_the_containers_of_a_set_are_its_steps_and_a_pod_s_usage_counts_once():
    def node(name, kind, phase, **more):
        used = Usage(cpu_seconds=1.5, peak_memory_bytes=len(name))
        return Node(id=name, name=name, type=kind, phase=phase, usage=used, **more)

    nodes = [
        node("w", "DAG", "Failed", children=["w.set", "w.b"]),
        node("w.set", "Pod", "Failed", boundary_id="w", children=["w.set.a"]),
        node("w.set.a", "Container", "Failed", boundary_id="w.set"),
        node("w.b", "Pod", "Succeeded", boundary_id="w"),
    ]
    column = Column("w", {each.id: each for each in nodes})
    assert (Grid([column]).steps, column.failed) == (["b", "set", "set.a"], ("set.a",))
    assert (column.cpu_seconds, column.peak_memory_bytes) == (3, 5)


def test_a_reused_step_is_no_part_of_the_trend():
    world = play(steps(step("a", "for=5"), step("b", "exit=1")))
    first = column_of(world)
    again = column_of(world.resubmit_memoized().play())
    assert again.cells(["a"])[0].state == "Reused"
    (row,) = Grid([again, first]).rows(["a"], [])
    assert (row.median, row.trend) == (5, [5])


def test_the_grid_has_the_steps_of_every_version_of_a_template():
    old = [play(steps(step("c", f"for={n}"), step("gone"), step("a", "exit=1"))) for n in (2, 4)]
    new = play(steps(step("c", "for=9"), step("added"), step("a")))
    columns = [column_of(world) for world in (new, *reversed(old))]
    grid = Grid(columns)
    assert grid.steps == ["c", "gone", "added", "a"]
    rows = {row.step: row for row in grid.rows(grid.steps, columns)}
    assert (rows["c"].trend, rows["c"].median) == ([2, 4, 9], 4)
    assert [cell is not None for cell in rows["gone"].cells] == [False, True, True]
    (worst,), count = grid.failing()
    assert (worst.step, worst.failures, worst.runs, count) == ("a", 2, 3, 1)

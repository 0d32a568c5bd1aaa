import pytest

from tests.support.engine.graphs import finished
from tests.support.engine.world import START
from tests.support.played import dag, played, step, steps, task
from tiphys.cli.render.report import describe_report
from tiphys.cli.render.report_page import report_page
from tiphys.results.report import report_on
from tiphys.spec.types.cause import Cause
from tiphys.spec.types.status import MemoizationStatus, Usage

PATCH = "containers: [{name: main, resources: {requests: {memory: '{{inputs.parameters.m}}'}}}]"
PATHS = {
    "a diamond": (
        [dag(task("a"), task("b", "a", s=9), task("c", "a", s=3), task("d", "b && c"))],
        {},
        "a b d",
    ),
    "a lone step that ends last": ([dag(task("a"), task("b", "a"), task("z", s=9))], {}, "z"),
    "a loop in a nested template": (
        [
            steps([step("in", "inner"), step("x", s=3)], [step("end")]),
            dag(task("each", more={"withItems": [2, 7, 4]}, s="{{item}}"), name="inner"),
        ],
        {},
        "in.each(1:7) end",
    ),
    "attempts": ([steps([step("a", "twice"), step("b", s=6)], [step("c")])], {}, "a(0) a(1) c"),
    "a skipped task": (
        [dag(task("a", s=5), task("no", "a", more={"when": "false"}), task("c", "no"), task("d"))],
        {},
        "a c",
    ),
    "exit hooks": (
        [dag(task("a", more={"hooks": {"exit": {"template": "long"}}}), task("b", "a"))],
        {"onExit": "short"},
        "a a.onExit b onExit",
    ),
    "a daemon": ([dag(task("d", template="daemon"), task("a", "d", s=5))], {}, "a"),
    "one step": ([], {"entrypoint": "short"}, "w"),
}


@pytest.mark.parametrize(("templates", "spec", "path"), PATHS.values(), ids=PATHS)
def test_the_critical_path_takes_as_long_as_the_run(templates, spec, path):
    report = report_on(played(*templates, **spec).workflow, 0)
    assert " ".join(report.critical_path) == path
    assert report.critical_seconds == report.run.seconds


def test_measured_times_choose_among_steps_that_end_in_one_second():
    world = played(dag(task("a"), task("b"), task("c")))
    for name, (start, seconds) in {"a": (0, 0.5), "b": (0.6, 0.1), "c": (0, 0.2)}.items():
        world.node(f"w.{name}").usage = Usage(start_time=START + start, run_seconds=seconds)
    assert report_on(world.workflow, 0).critical_path == ["b"]


def test_nodes_that_lead_in_a_circle_are_reported():
    workflow = finished("w DAG Failed - w.a\nw.a Pod Failed w w.b\nw.b Pod Failed w w.a")
    assert [each.name for each in report_on(workflow, 0).steps] == ["a", "b"]


@pytest.mark.parametrize(
    ("fields", "asked"),
    [
        ({}, (0.5, 1 << 30)),
        (
            {"sidecars": [{"name": "s", "image": "x", "resources": {"limits": {"cpu": 1}}}]},
            (1.5, 1 << 30),
        ),
        (
            {"podSpecPatch": PATCH},
            (0.5, 3 << 20),
        ),
    ],
)
def test_requests_are_those_of_the_pod(fields, asked):
    resources = {"requests": {"cpu": "500m"}, "limits": {"cpu": "2", "memory": "1Gi"}}
    sized = {"name": "sized", "container": {"image": "x", "resources": resources}}
    sized |= {"inputs": {"parameters": [{"name": "m"}]}} | fields
    (use,) = report_on(played(steps([step("a", "sized", m="3Mi")]), sized).workflow, 0).steps
    assert (use.requested_cpus, use.requested_memory_bytes) == asked


def test_a_step_that_did_not_run_is_marked_and_takes_no_time():
    world = played(steps(*([step(name)] for name in ("ran", "stub", "hit", "memo"))))
    world.node("w[0].ran").cache_miss = "its script changed"
    world.node("w[1].stub").cause = Cause("Stubbed")
    world.node("w[2].hit").cause = Cause("Cached")
    world.node("w[3].memo").memoization_status = MemoizationStatus(hit=True)
    report = report_on(world.workflow, 0)
    assert [each.origin for each in report.steps] == ["", "stubbed", "cached", "memoized"]
    assert report.critical_path == ["ran"]
    for shown in (describe_report(report, shows_all=False), report_page([report])):
        assert "1 stubbed, 1 cached and 1 memoized" in shown
        assert "cache miss: its script changed" in shown


def test_the_page_keeps_text_as_text_and_has_no_values():
    item = "<script src=x>"
    world = played(steps([step("a", more={"withItems": [item]}, out="hunter2")]))
    page = report_page([report_on(world.workflow, 0)])
    assert "&lt;script src=x&gt;" in page
    assert ("<script" in page, "hunter2" in page, "http:" in page, "https:" in page) == (False,) * 4

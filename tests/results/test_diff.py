import pytest
from msgspec import structs

from tests.support.played import played, step, steps
from tiphys.cli.render.diff import describe_diff
from tiphys.results.changes import changes
from tiphys.results.diff import Comparison, Place
from tiphys.spec.types.template import Template


def compared(left, right, contents=None):
    right.workflow.metadata.uid = "other"
    return Comparison(left.workflow, right.workflow).diff(contents or {}, 0)


def said(found):
    return [(each.path, each.left, each.right) for each in found]


def named(*names):
    return [{"name": name} for name in names]


@pytest.mark.parametrize(
    ("path", "left", "right", "expected"),
    [
        ("env", named("a", "b"), named("a", "new", "b"), [("env[new]", None, {"name": "new"})]),
        ("env", named("a", "b"), named("b", "a"), [("env (order)", ["a", "b"], ["b", "a"])]),
        ("templates", named("a", "b"), named("b", "a"), []),
        ("args", ["a", "b"], ["a", "c"], [("args[1]", "b", "c")]),
        ("args", ["a"], ["a", "c"], [("args", ["a"], ["a", "c"])]),
        ("withItems", [1], [True], [("withItems[0]", 1, True)]),
        ("x", [], None, [("x", [], None)]),
        (
            "steps",
            [named("a")],
            [named("a"), named("b")],
            [("steps[b]", None, {"name": "b"}), ("steps (order)", [["a"]], [["a"], ["b"]])],
        ),
    ],
)
def test_changes(path, left, right, expected):
    assert said(changes(path, left, right)) == expected


def test_runs_that_are_alike_differ_in_nothing():
    diff = compared(*(played(steps([step("a", "twice")], [step("b")])) for _ in range(2)))
    assert (diff.spec, diff.parameters, diff.outputs) == ([], [], [])
    assert [(each.name, each.differs) for each in diff.steps] == [("a", False), ("b", False)]
    assert "are the same" in describe_diff(diff, shows_all=False, colour=False)


def test_items_are_matched_by_value_and_then_by_position():
    def looped(*items):
        return played(steps([step("a", more={"withItems": [*items]}, out="{{item}}")]))

    diff = compared(looped("x", "y", "old", "gone"), looped("y", "x", "new"))
    assert [(s.left.name, s.right and s.right.name, s.differs) for s in diff.steps] == [
        ("a(1:y)", "a(0:y)", False),
        ("a(0:x)", "a(1:x)", False),
        ("a(2:old)", "a(2:new)", True),
        ("a(3:gone)", None, True),
    ]
    assert said(diff.steps[2].changes) == [
        ("inputs.out", "old", "new"),
        ("outputs.o", "old", "new"),
    ]


def test_a_stored_templates_script_is_shown_by_line():
    runs = [played(steps([step("a")])) for _ in range(2)]
    for world, line in zip(runs, ("old", "\x1b[2Jnew"), strict=True):
        template = Template(name="t", script={"source": f"first\n{line}\nlast"})
        world.workflow.status.stored_templates["namespaced/lib/t"] = template
    text = describe_diff(compared(*runs), shows_all=False, colour=False)
    assert "storedTemplates[namespaced/lib/t].script.source:\n" in text
    assert "     first\n    -old\n    +" in text
    assert "\x1b" not in text


def test_artifacts_are_the_same_only_if_their_contents_are_known_to_be():
    left, right = (played(steps([step("a", "make")])) for _ in range(2))
    assert "both runs wrote to" in compared(left, right).steps[0].artifacts[0].detail

    node = right.node("w[0].a")
    (artifact,) = node.outputs.artifacts
    moved = structs.replace(artifact, s3=structs.replace(artifact.s3, key="other"))
    node.outputs = structs.replace(node.outputs, artifacts=[moved])
    places = [place for place, _ in Comparison(left.workflow, right.workflow).to_read()]
    assert places == [Place(0, node.id, "f"), Place(1, node.id, "f")]

    def outcome(*contents):
        (found,) = compared(left, right, dict(zip(places, contents, strict=True))).steps
        return found.differs, [(each.state, each.detail) for each in found.artifacts]

    assert outcome({"": "1"}, {"": "1"}) == (False, [])
    assert outcome({"": "1"}, "it is gone") == (False, [("unknown", "it is gone")])
    assert outcome({"a": "1", "b": "1"}, {"a": "2", "c": "1"}) == (
        True,
        [("changed", "added c; changed a; removed b")],
    )


def test_a_long_value_is_cut_around_where_it_differs():
    runs = (played(steps([step("a", out=f"{'x' * 500}{word}{'y' * 500}")])) for word in ("A", "B"))
    text = describe_diff(compared(*runs), shows_all=False, colour=False)
    assert ("xAy" in text, "xBy" in text, "Add --all" in text, "y" * 300 in text) == (
        True,
        True,
        True,
        False,
    )

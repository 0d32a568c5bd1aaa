from itertools import combinations
from xml.etree import ElementTree

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.manifests import SAY, manifest, workflow
from tiphys.graph.layout import arrange
from tiphys.graph.outline import DEEPEST, MOST_NESTED_BOXES, outline
from tiphys.graph.svg import as_svg
from tiphys.graph.text import as_dot, as_mermaid
from tiphys.spec.yaml.reading import read_text


def draw(text, depth=DEEPEST):
    *stored, own = (document.resource for document in read_text(text))
    specs = {each.metadata.name: each.spec for each in stored}
    return outline("demo", own.spec, [own.spec.entrypoint], lambda name, _: specs.get(name), depth)


def arrows(box):
    names = {each.id: each.lines[0] if each.lines else "+" for each in box.boxes}
    return {
        f"{names[each.source]}>{names[each.target]} {each.label}".strip() for each in box.arrows
    }


def test_a_dag_shows_what_each_task_waits_for():
    root = draw(
        workflow(
            "dag: {tasks: [{name: a}, {name: b, depends: a},"
            " {name: c, depends: '!(a.Failed || a.Errored) && b.Skipped', onExit: say}]}",
            "onExit: say",
        )
    )
    assert arrows(root) == {"main>say on exit"}
    assert arrows(root.boxes[0]) == {
        "a>b",
        "a>c not Failed, not Errored",
        "b>c Skipped",
        "c>say on exit",
    }


def test_parallel_groups_meet_in_a_junction():
    root = draw(
        workflow("steps: [[{name: a}, {name: b}], [], [{name: c}, {name: d}], [{name: e}]]")
    )
    assert arrows(root.boxes[0]) == {"a>+", "b>+", "+>c", "+>d", "c>e", "d>e"}


def test_stored_templates_open_and_recursion_stays_shut():
    loop = "{name: loop, steps: [[{name: again, template: loop, withItems: [1, 2]}]]}"
    text = manifest(f"templates: [{loop}]", "WorkflowTemplate", "lib") + "---\n"
    text += workflow("steps: [[{name: a, templateRef: {name: lib, template: loop}}]]")
    (again,) = draw(text).boxes[0].boxes[0].boxes
    assert (again.lines, again.boxes) == (["again", "loop (recursion)", "for each of 2 items"], [])
    assert draw(text, depth=1).boxes[0].boxes[0].boxes == []


def test_calls_that_multiply_are_cut_short():
    calls = "[[{{name: a, template: t{0}}}, {{name: b, template: t{0}}}]]"
    templates = ", ".join(f"{{name: t{n}, steps: {calls.format(n + 1)}}}" for n in range(40))
    text = as_dot(draw(manifest(f"entrypoint: t0\ntemplates: [{templates}, {SAY}]")))
    assert 1000 < text.count("label=") <= MOST_NESTED_BOXES


def test_a_users_text_stays_text():
    root = draw(workflow("""steps: [[{name: a, when: '"]<script>\\ & `#1;'}]]"""))
    assert '#34;#93;#60;script#62;#92; #38; #96;#35;1#59;"' in as_mermaid(root)
    assert 'when \\"]<script>\\\\ &amp; `#1;"' in as_dot(root)
    picture = ElementTree.fromstring(as_svg(root))
    assert 'when "]<script>\\ & `#1;' in [each.text for each in picture.findall(".//{*}text")]


@settings(deadline=None)
@given(st.sets(st.tuples(st.integers(0, 9), st.integers(0, 9)), max_size=20))
def test_boxes_never_overlap_and_arrows_point_onward(pairs):
    sizes = {str(n): (20 + 15 * n, 10 + 7 * (n % 3)) for n in range(10)}
    layout = arrange(sizes, [(str(a), str(b)) for a, b in pairs if a < b], gap=30)
    for a, b in combinations(sizes, 2):
        distances = [abs(p - q) for p, q in zip(layout.centres[a], layout.centres[b], strict=True)]
        assert any(distances[axis] >= (sizes[a][axis] + sizes[b][axis]) / 2 for axis in (0, 1))
    for route in layout.routes:
        assert [along for _, along in route] == sorted(along for _, along in route)
        assert all(-1e-6 <= across <= layout.size[0] + 1e-6 for across, _ in route)

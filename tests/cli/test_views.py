import yaml
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from tests.support.engine.graphs import finished
from tiphys.cli.render.tree import Tree
from tiphys.cli.render.workflow import Style, step_lines
from tiphys.spec.yaml.reading import parse_yaml
from tiphys.spec.yaml.writing import to_yaml

TEXT = (
    st.text() | st.text(" \n\t:#-'\"|yn01e.[]{},") | st.sampled_from(["y", "No", "1e3", "0o7", "~"])
)
VALUES = st.recursive(
    TEXT | st.none() | st.booleans() | st.integers(-999, 999),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


@settings(deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(VALUES)
@example([["a\n  b\n", {"<<": "x\n\ny"}], "a\n\n", " a\nb", "a\n ", "a\n\tb\n\t", "\ta\nb"])
def test_printed_yaml_reads_back_the_same_by_gos_rules_and_by_pythons(value):
    printed = to_yaml({"value": value})
    assert parse_yaml(printed) == yaml.safe_load(printed) == {"value": value}


def test_steps_are_drawn_as_argo_draws_them():
    table = """
        w          Steps      Failed     -  w[0]
        w[0]       StepGroup  Succeeded  w  w[0].a
        w[0].a     Retry      Succeeded  w  w[0].a(0)
        w[0].a(0)  Suspend    Succeeded  w  w[1]
        w[1]       StepGroup  Failed     w  w[1].b w[1].c
        w[1].b     Skipped    Skipped    w
        w[1].c     Retry      Failed     w  w[1].c(0) w[1].c(1)
        w[1].c(0)  HTTP       Error      w
        w[1].c(1)  HTTP       Failed     w
        w.onExit   Suspend    Running    -
    """
    workflow = finished(table)
    assert step_lines(workflow, Tree(workflow).rows(), None, Style())[1:] == [
        " ✖ w",
        " ├───✔ a(0)",
        " └─┬─○ b",
        "   └─✖ c",
        "     ├─⚠ c(0)",
        "     └─✖ c(1)",
        "",
        " ǁ onExit",
    ]


def test_a_folded_loop_shows_its_failures_first_and_counts_the_rest():
    items = [f"w.a({i}:x)" for i in range(1200)]
    rows = [
        f"{item} HTTP {'Failed' if i == 900 else 'Succeeded'} w" for i, item in enumerate(items)
    ]
    workflow = finished(
        "\n".join(["w DAG Failed - w.a", f"w.a TaskGroup Failed w {' '.join(items)}", *rows])
    )
    lines = step_lines(workflow, Tree(workflow).rows(fold_at=2), None, Style(utf8=False))
    assert lines[3:] == [
        "   |-Succeeded a(0:x)",
        "   |-Failed a(900:x)",
        "   `-~ 1,198 more: 1,198 succeeded",
    ]

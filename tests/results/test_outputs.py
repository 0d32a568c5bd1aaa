import pytest

from tests.support.played import played, step, steps
from tiphys.base.errors import NotFound
from tiphys.results.outputs import chosen_steps, wanted_artifacts
from tiphys.results.steps import RunSteps


def test_the_entrypoints_outputs_and_a_step_of_its_name_stay_apart():
    own = {"parameters": [{"name": "p", "value": "x"}]}
    run = RunSteps(played(steps([step("main")]) | {"outputs": own}).workflow)
    assert list(chosen_steps(run, "")) == ["(main)", "main"]
    assert list(chosen_steps(run, "main")) == ["main"]
    with pytest.raises(NotFound, match="Did you mean 'main'"):
        chosen_steps(run, "mian")


def test_a_folder_is_a_steps_own_even_where_case_is_ignored():
    run = RunSteps(played(steps([step(name, "make") for name in ("a", "A", "b")])).workflow)
    first, second, third = (each.folder for each in wanted_artifacts(run, chosen_steps(run, "")))
    assert (first.lower() != second.lower(), third) == (True, "b")
    assert [each.folder for each in wanted_artifacts(run, chosen_steps(run, "A"))] == [second]

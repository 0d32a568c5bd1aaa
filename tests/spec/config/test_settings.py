import pytest

from tiphys.spec.config.reading import read_config
from tiphys.spec.config.settings import Config
from tiphys.spec.problems import InvalidInput
from tiphys.spec.types.kinds import ConfigMap


def test_both_forms_give_the_same_settings():
    defaults = "spec:\n  synchronization: {mutex: {name: old}}\n"
    data = {"parallelism": "3", "instanceID": "7", "workflowDefaults": defaults}
    single = "parallelism: 3\ninstanceId: 7\nworkflowDefaults:\n  spec:\n    synchronization:\n"
    single += "      mutexes: [{name: old}]"
    config = read_config(ConfigMap(data=data))
    assert config == read_config(ConfigMap(data={"config": single}))
    assert (config.parallelism, config.instance_id) == (3, "7")


@pytest.mark.parametrize("data", [{}, {"config": ""}, {"links": ""}])
def test_nothing_set(data):
    assert read_config(ConfigMap(data=data)) == Config()


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        ({"paralelism": "3"}, "Did you mean 'parallelism'"),
        ({"parallelism": "many"}, "data.parallelism: expected a whole number"),
        ({"images": "a: 1\n b: ["}, "data.images: line 2"),
        ({"config": "", "parallelism": "3"}, "only have one"),
    ],
)
def test_refusals(data, reason):
    with pytest.raises(InvalidInput, match=reason):
        read_config(ConfigMap(data=data))

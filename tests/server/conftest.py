import pytest

from tests.support.server.harness import MachineServer, config_map


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server for many tests. Whatever they do, it must log no error."""
    settings = config_map(
        "workflow-controller-configmap",
        persistence="{archive: true}",
        links="[{name: a, url: 'https://a.example'}, {name: b, url: 'javascript:alert(1)'}]",
    )
    with MachineServer(tmp_path_factory.mktemp("server"), objects=[settings]) as server:
        yield server
    assert server.errors() == []

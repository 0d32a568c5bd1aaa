import pytest

from tests.support.local_runner import open_bench


@pytest.fixture(params=["sandbox", "host"])
async def bench(request, tmp_path):
    opened = await open_bench(tmp_path / "home, with: odd\\names", request.param)
    yield opened
    await opened.close()


@pytest.fixture
async def sandbox(tmp_path):
    opened = await open_bench(tmp_path / "home", "sandbox")
    yield opened
    await opened.close()


@pytest.fixture
async def host(tmp_path):
    opened = await open_bench(tmp_path / "home", "host")
    yield opened
    await opened.close()


@pytest.fixture
def outside(tmp_path):
    """A folder of the host that a step can write under any runner, and what mounts it."""
    folder = tmp_path / "outside"
    folder.mkdir()

    def template(script):
        mounts = [{"name": "outside", "mountPath": str(folder)}]
        container = {"image": "busybox", "command": ["sh", "-c", script]}
        return {
            "container": container | {"volumeMounts": mounts, "workingDir": str(folder)},
            "volumes": [{"name": "outside", "hostPath": {"path": str(folder)}}],
        }

    template.folder = folder
    return template

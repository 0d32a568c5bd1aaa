"""A namespace's own ConfigMap means the same whichever process runs its workflows."""

import json
from contextlib import nullcontext

import pytest

from tests.support.cli import manifest, settings, shell, until
from tests.support.server.harness import MachineServer, Server
from tiphys.local.settings import HomeSettings
from tiphys.local.store.store import SqliteStore
from tiphys.spec.config.settings import CONFIG_MAP_NAME
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import ConfigMap


def in_namespace(namespace, workflow):
    return workflow | {"metadata": workflow["metadata"] | {"namespace": namespace}}


@pytest.mark.slow
@pytest.mark.parametrize("is_served", [False, True], ids=["background", "server"])
def test_each_namespace_gets_its_own_settings(cli, is_served):
    def own(word, **more):
        images = {"say": {"entrypoint": ["sh", "-c", cli.mark(word)]}}
        return settings(word, images=images, **more)

    kept = own("team", persistence={"archive": True}, retentionPolicy={"completed": 0})
    cli("apply", cli.write(own("default"), kept, own("argo"), name="settings.yaml"))
    say = manifest({"name": "main", "container": {"image": "say"}})
    cli.write(*(in_namespace(each, say) for each in ("default", "team", "other")))
    home = cli.environment["TIPHYS_HOME"]
    with Server(cli.folder, TIPHYS_HOME=home) if is_served else nullcontext():
        cli("submit", "w.yaml")
        until(lambda: sorted(cli.marks()) == ["argo", "default", "team"])
        until(lambda: cli("list", "-A", "--completed", "-o", "name").stdout.split() == ["w", "w"])
        until(lambda: not cli("list", "-n", "team", "-o", "name").stdout)
    archived = json.loads(cli("archive", "list", "-A", "-o", "json").stdout)
    assert [each["metadata"]["namespace"] for each in archived] == ["team"]


def test_an_upload_goes_to_the_repository_of_its_own_namespace(tmp_path):
    elsewhere = {"artifactory": {"repoURL": "http://127.0.0.1:1/unreachable"}}
    arguments = {"artifacts": [{"name": "data", "s3": {"key": "unset"}}]}
    template = manifest(shell("main", "true"), kind="WorkflowTemplate", arguments=arguments)
    objects = [settings("default", artifactRepository=elsewhere), in_namespace("team", template)]
    with MachineServer(tmp_path, objects=objects) as server:
        answer = server.request("POST", "/upload-artifacts/team/w/data", files={"file": b"sent"})
        assert (server.home / "artifacts" / answer.json()["key"]).read_bytes() == b"sent"


@pytest.mark.slow
def test_archive_ttl_applies_to_its_own_namespace_without_a_server(cli):
    brief = settings("team", persistence={"archive": True, "archiveTTL": "1s"})
    cli("apply", cli.write(brief, settings("argo", persistence={"archive": True})))
    cli.write(manifest(shell("main", "true")))
    for namespace in ("other", "team"):
        cli("run", "w.yaml", "-q", "-n", namespace)
    until(lambda: cli("list") and not cli("archive", "list", "-n", "team", "-o", "name").stdout)
    assert cli("archive", "list", "-n", "other", "-o", "name").stdout


async def test_a_namespaces_own_parallelism_limits_no_other(tmp_path):
    store = SqliteStore(tmp_path)
    for namespace, limit in (("team", "2"), ("argo", "5")):
        place = ObjectMeta(name=CONFIG_MAP_NAME, namespace=namespace)
        await store.create(ConfigMap(metadata=place, data={"parallelism": limit}))
    team, other = [await HomeSettings(store).of(ObjectMeta(namespace=n)) for n in ("team", "x")]
    assert (team.parallelism, team.parallelism_in("team")) == (0, 2)
    assert (other.parallelism, other.parallelism_in("x")) == (5, 0)
    store.close()

import json

import pytest

from tests.support.cli import manifest, settings, shell
from tiphys.app.files.documents import Files
from tiphys.app.local.machine import MachineBackend
from tiphys.local.store.given import Bundle
from tiphys.spec.types.kinds import ConfigMap, Workflow


@pytest.mark.parametrize(
    ("namespaces", "expected"),
    [
        (["argo", "default", "other"], "default"),
        (["other", "argo"], "argo"),
        (["other"], ""),
    ],
)
async def test_files_are_checked_under_the_settings_that_the_run_gets(
    tmp_path, namespaces, expected
):
    documents = [manifest(shell("main", "true")), *(settings(n, navColor=n) for n in namespaces)]
    (tmp_path / "w.yaml").write_text("\n---\n".join(map(json.dumps, documents)))
    files, machine = Files([str(tmp_path / "w.yaml")], print), MachineBackend(tmp_path / "home")
    try:
        machine.runner_flag = "host"
        files.place_in("default")
        (workflow,) = files.of_kind(Workflow)
        checked = await files.reader(machine).config_for(machine, workflow.metadata)
        created = await machine.create_checked(workflow, Bundle(files.of_kind(ConfigMap)))
        assert checked.nav_color == expected
        assert checked == await machine.settings.of(created.metadata)
    finally:
        await machine.close()

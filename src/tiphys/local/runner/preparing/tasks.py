"""http, data and plugin steps: our executor, supervised and adopted like any container."""

import os
import sys
from collections.abc import Sequence

import msgspec

from tiphys.base.errors import PortError
from tiphys.local.home import artifact_folder
from tiphys.local.runner.context import RunnerContext
from tiphys.local.runner.files.folders import file_name, write_file
from tiphys.local.runner.files.journal import OUTCOME_FILE
from tiphys.local.runner.isolations.isolation import Setting
from tiphys.local.runner.kubelet.downward import STEP_IP
from tiphys.local.runner.kubelet.sources import Sources
from tiphys.local.supervisor.jobs import Container, new_container
from tiphys.pods.build import MAIN
from tiphys.ports.runner import Step
from tiphys.ports.task import Plugin, Task
from tiphys.spec import keys
from tiphys.spec.secret_refs import secrets_of
from tiphys.spec.types.base import KubeObject
from tiphys.spec.types.kinds import ConfigMap

_PLUGIN = "ExecutorPlugin"


async def plugin_containers(context: RunnerContext, step: Step) -> list[KubeObject]:
    """The sidecars of the workflow's own plugins, or else of those that its namespace has."""
    from tiphys.pods.plugins import from_config_map, from_workflow

    sidecars = [from_workflow(plugin) for plugin in step.settings.executor_plugins]
    if not sidecars:
        namespace, selector = step.workflow.namespace, f"{keys.CONFIG_MAP_TYPE}={_PLUGIN}"
        stored = (await context.store.list(ConfigMap, namespace, selector=selector)).items
        given = [
            each
            for each in await context.given.all_of(step.workflow, ConfigMap)
            if each.metadata.namespace == namespace
            and each.metadata.labels.get(keys.CONFIG_MAP_TYPE) == _PLUGIN
        ]
        names = {each.metadata.name for each in given}
        others = [each for each in stored if each.metadata.name not in names]
        sidecars = [from_config_map(config_map) for config_map in (*given, *others)]
    if not sidecars:
        raise PortError(
            "no executor plugin is installed: give its ConfigMap with the workflow,"
            " or name a running one in TIPHYS_PLUGINS"
        )
    return [{"env": []} | sidecar.container for sidecar in sidecars]


def plugins_of(setting: Setting, containers: Sequence[KubeObject]) -> list[Plugin]:
    if setting.step.template.plugin is None:
        return []
    from tiphys.executor.plugin import parse_plugins, write_tokens  # It loads an HTTP client.

    if not containers:
        return parse_plugins(os.environ.get("TIPHYS_PLUGINS", ""))
    plugins = [
        Plugin(
            each["name"],
            f"http://{STEP_IP}:{each['ports'][0]['containerPort']}",
            f"{setting.job['folder']}/{file_name(each['name'])}.token",
        )
        for each in containers
    ]
    write_tokens(plugins)
    return plugins


def executor_container(
    context: RunnerContext, setting: Setting, sources: Sources, plugins: list[Plugin]
) -> Container:
    step, folder = setting.step, setting.job["folder"]
    for selector in secrets_of(step.template):
        content = sources.value("secret", selector.name, selector.key, optional=True)
        if content is not None:
            os.makedirs(secret := f"{folder}/secrets/{file_name(selector.name)}", exist_ok=True)
            write_file(f"{secret}/{file_name(selector.key)}", content, 0o600)
    if plugins:
        setting.job["progress"] = f"{folder}/progress"
    task = Task(
        workflow=step.workflow,
        template=step.template,
        outcome_file=f"{folder}/{OUTCOME_FILE}",
        scratch_dir=f"{folder}/scratch",
        secrets_dir=f"{folder}/secrets",
        home=str(artifact_folder(context.home)),
        places=setting.record.places,
        plugins=plugins,
        progress_file=setting.job["progress"],
    )
    write_file(f"{folder}/task", msgspec.json.encode(task), 0o600)
    argv = [sys.executable, "-P", "-m", "tiphys.executor", "run", f"{folder}/task"]
    # The whole environment, as for the artifacts that this process moves itself.
    return new_container(MAIN, "main", argv, dict(os.environ))

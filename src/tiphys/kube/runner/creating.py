"""One attempt at creating a step's pod, with all that must be looked up or exist first."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

import msgspec

from tiphys.base.errors import AlreadyExists, PortError, Throttled, Unavailable
from tiphys.kube.client.apis import CONFIG_MAPS, PODS
from tiphys.kube.client.listing import list_pages
from tiphys.kube.runner.context import Context
from tiphys.kube.runner.images import Entrypoints
from tiphys.pods import needs, plugins
from tiphys.pods.entrypoints import UnknownEntrypoint
from tiphys.pods.manifest import Manifest, step_manifest
from tiphys.pods.observed import Pod, read_pod
from tiphys.ports.runner import Step
from tiphys.spec import keys
from tiphys.spec.config.settings import Image
from tiphys.spec.types.kinds import ConfigMap

T = TypeVar("T")
log = logging.getLogger(__name__)


class PluginPolicy(msgspec.Struct, frozen=True):
    """Plugins run other people's containers, so each source of them is off unless asked for."""

    controller_namespace: str
    from_config_maps: bool
    from_workflows: bool


class Creator:
    def __init__(self, context: Context, policy: PluginPolicy) -> None:
        self._context = context
        self._policy = policy
        self._entrypoints = Entrypoints(context.client)

    async def prepare(self, step: Step, run: int) -> Manifest:
        context = self._context
        if needs.is_agent_work(step.template) and context.config.disable_agent_pod_creation:
            raise PortError("http and plugin templates are turned off by disableAgentPodCreation")
        make = partial(step_manifest, step, context.config, context.installation, run=run)
        return await self.build(
            step, lambda images, found: make(now=context.clock(), images=images, plugins=found)
        )

    async def build(
        self, step: Step, make: Callable[[dict[str, Image], list[plugins.PluginSidecar]], T]
    ) -> T:
        """`make` is called with the plugins, and with each entrypoint that it turns out to need."""
        sidecars = await self._plugins(step) if step.template.plugin is not None else []
        images: dict[str, Image] = {}
        while True:
            try:
                return make(images, sidecars)
            except UnknownEntrypoint as wanted:
                images[wanted.image] = await self._entrypoints.look_up(
                    wanted.image, step.workflow.namespace, wanted.account, wanted.pull_secrets
                )

    async def create(self, namespace: str, manifest: Manifest) -> Pod:
        """The pod that comes back has only its metadata."""
        context = self._context
        waited = await context.rate_limit.wait() if context.rate_limit else 0
        if context.meter:
            context.meter.observe("resource_rate_limiter_latency", waited)
        answer = await self._send(namespace, manifest)
        if (context.config.pod_spec_log_strategy or {}).get("allPods"):
            log.info("Created pod: %s", msgspec.json.encode(manifest.pod).decode())
        return read_pod(answer)

    async def _send(self, namespace: str, manifest: Manifest) -> bytes:
        context = self._context
        if manifest.config_map is not None:
            with suppress(AlreadyExists):
                await context.client.create(
                    CONFIG_MAPS, namespace, manifest.config_map, metadata_only=True
                )
        has_left = False

        def leave() -> None:
            nonlocal has_left
            context.require_lease()
            has_left = True

        try:
            return await context.client.create(
                PODS, namespace, manifest.pod, metadata_only=True, last_check=leave
            )
        except (Unavailable, asyncio.CancelledError) as error:
            if has_left and not isinstance(error, Throttled):
                context.note_unanswered_create((namespace, manifest.pod["metadata"]["name"]))
            raise

    async def _plugins(self, step: Step) -> list[plugins.PluginSidecar]:
        if step.settings.executor_plugins:
            if not self._policy.from_workflows:
                raise PortError(
                    "workflow-level executor plugins are disabled in the controller. To enable "
                    "them, set the environment variable ARGO_WORKFLOW_LEVEL_EXECUTOR_PLUGINS=true"
                )
            return [plugins.from_workflow(each) for each in step.settings.executor_plugins]
        if not self._policy.from_config_maps:
            raise PortError(
                "executor plugins are disabled in the controller. To enable them, set the "
                "environment variable ARGO_EXECUTOR_PLUGINS=true"
            )
        found: dict[str, plugins.PluginSidecar] = {}
        # A plugin in the workflow's namespace replaces the controller's of the same name.
        for namespace in dict.fromkeys(
            (self._policy.controller_namespace, step.workflow.namespace)
        ):
            selector = f"{keys.CONFIG_MAP_TYPE}=ExecutorPlugin"
            pages = list_pages(self._context.client, CONFIG_MAPS, namespace, selector=selector)
            async for page in pages:
                for item in page.items or ():
                    try:
                        plugin = plugins.from_config_map(msgspec.json.decode(item, type=ConfigMap))
                    except PortError as error:
                        log.warning("Passing over a plugin in %s: %s", namespace, error)
                    else:
                        found[plugin.name] = plugin
        if not found:
            raise PortError("no ConfigMap in reach is labelled as an ExecutorPlugin")
        return list(found.values())

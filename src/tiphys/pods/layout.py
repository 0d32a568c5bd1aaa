"""The shapes of a pod on Kubernetes: bare, with the launcher, with a helper, or the executor's."""

from collections.abc import Mapping, Sequence
from typing import Any

from tiphys.base.errors import PortError
from tiphys.expressions.durations import parse_duration
from tiphys.expressions.errors import ExpressionError
from tiphys.pods import artifact_paths, needs
from tiphys.pods import own_containers as own
from tiphys.pods.artifact_plugins import ArtifactPlugins, plugins_of
from tiphys.pods.build import (
    MAIN,
    PROGRESS_FILE,
    all_containers,
    draft_pod,
    main_names,
    mirroring_names,
    pauses_for_debugging,
)
from tiphys.pods.entrypoints import settle_command
from tiphys.pods.files import Files, add_mounts
from tiphys.pods.observed import DEFAULT_GRACE_SECONDS
from tiphys.pods.placement import is_for_windows
from tiphys.pods.plan import (
    LAUNCHER_INSTALLED,
    give_plan,
    log_file,
    sources_of,
)
from tiphys.pods.plugins import PluginSidecar, add_plugins
from tiphys.ports.runner import Step
from tiphys.ports.task import Task
from tiphys.spec import keys
from tiphys.spec.config.settings import Config, Image
from tiphys.spec.types.artifact import Artifact, ArtifactLocation
from tiphys.spec.types.base import KubeObject
from tiphys.spec.types.template import ContainerSetTemplate, Template
from tiphys.spec.types.values import Inputs, Outputs

# Nobody reads a bare step's progress, but writing it must work. Every pod can write here.
_UNREAD_PROGRESS = {"name": "ARGO_PROGRESS_FILE", "value": "/dev/shm/argo-progress"}
_READ_PROGRESS = {"name": "ARGO_PROGRESS_FILE", "value": PROGRESS_FILE}
_PROGRESS_INTERVAL = "ARGO_PROGRESS_PATCH_TICK_DURATION"
_AGENT_AUTHORITIES = "argo-workflows-agent-ca-certificates"


class Layout:
    """One step's pod spec with our own containers, mounts and files in it."""

    def __init__(
        self,
        step: Step,
        config: Config,
        installation: own.Installation,
        images: Mapping[str, Image],
        plugins: Sequence[PluginSidecar],
    ) -> None:
        self._step, self._template, self._config = step, step.template, config
        self._installation = installation
        draft = draft_pod(step, config, own.executor_container(installation, config))
        self.spec, self._init, self._wait = draft.spec, draft.init, draft.wait
        self.files = Files(step.workflow)
        self._artifact_plugins = ArtifactPlugins(config, installation, self.spec, draft.plugins)
        wanted = main_names(step.template)
        self.mains = [each for each in self.spec["containers"] if each.get("name") in wanted]
        if not self.mains:
            raise PortError("the podSpecPatch removes the step's main container")
        self._main = next((each for each in self.mains if each["name"] == MAIN), self.mains[0])
        self._sidecars = [each for each in self.spec["containers"] if each not in self.mains]
        self._is_windows = is_for_windows(self.spec)
        self._user_mounts = list(self._main.get("volumeMounts") or ())
        self._plans: dict[str, dict[str, Any]] = {}
        self.task: Task | None = None  # What the executor runs in place of a command.
        self._account = needs.executor_account(step)

        self.is_executor = needs.runs_executor(step.template)
        self.progress = step.template.plugin is not None or (
            not (self.is_executor or self._is_windows) and needs.reports_progress(step)
        )
        self.helper = not self.is_executor and self._needs_helper()
        self.launched = self.is_executor or self.helper or self._needs_launcher()
        if self._is_windows:
            self._require_no_linux_container()
        self._lay_out(images, plugins)

    def _has_results(self) -> bool:
        has_parameters = bool(needs.file_parameters(self._template))
        return has_parameters or self._step.captures_result or self.progress

    def _saves_artifacts(self) -> bool:
        return bool(self._template.outputs.artifacts) or needs.archives_logs(self._template)

    def _needs_helper(self) -> bool:
        # The executor's token must stay out of the user's container.
        return self._saves_artifacts() or bool(self._account and self._has_results())

    def _needs_launcher(self) -> bool:
        is_set = self._template.container_set is not None
        if is_set or self._has_results() or pauses_for_debugging(self.mains):
            return True
        # See `_keep_off_pid_one`. That is not worth a look-up of the entrypoint, which may fail.
        return self._has_neighbours() and bool(self._main.get("command")) and not self._is_windows

    def _has_neighbours(self) -> bool:
        """Some other container runs while the main one does."""
        return (
            len(self.spec["containers"]) > 1
            or any(each.get("restartPolicy") == "Always" for each in self.spec["initContainers"])
            or bool(self._plugins_for(self._inputs()))
        )

    def _inputs(self) -> list[Artifact]:
        return artifact_paths.wanted_inputs(self._template.inputs.artifacts)

    def _plugins_for(self, artifacts: Sequence[ArtifactLocation], logs: bool = False) -> list[str]:
        log = [ArtifactLocation()] if logs and needs.archives_logs(self._template) else []
        return plugins_of([*artifacts, *log], self._template.archive_location)

    def _require_no_linux_container(self) -> None:
        if self.is_executor:
            raise PortError(
                "resource, data, http and plugin templates cannot run on Windows nodes. "
                "Give this template the nodeSelector `kubernetes.io/os: linux`"
            )
        if self.launched or self._inputs():
            raise PortError(
                "a step on a Windows node cannot have artifacts, archived logs, output parameters, "
                "a used or memoized result, a container set or a debug pause, since the Tiphys "
                "image is for Linux only"
            )

    def _lay_out(self, images: Mapping[str, Image], plugins: Sequence[PluginSidecar]) -> None:
        for container in self.spec["containers"]:
            if not (self.is_executor and container is self._main):
                is_launched = self.launched and any(container is each for each in self.mains)
                settle_command(container, self.spec, self._config, images, is_launched=is_launched)
        for container in all_containers(self.spec):
            self.files.offload(container)
        if self._template.script and (source := self._template.script.get("source")):
            self._show_to_step([self.files.add_script(source)])
        if self.is_executor:
            self._run_executor(plugins)
        else:
            self._stage_inputs()
            if self.launched:
                self._launch_mains()
        if self._init["name"] in self._plans:
            own.confine(self._init, self.spec)
            self.spec["initContainers"].insert(0, self._init)
        self._start_artifact_plugins()
        if not self.launched:
            self._drop_progress()
        self._keep_off_pid_one()
        self._hand_out_plans()

    def _start_artifact_plugins(self) -> None:
        if self._account:  # A plugin reads its Secrets from the API server.
            for container in self._artifact_plugins.containers.values():
                own.mount_account(container, self.spec, own.account_secret(self._account))
        self._artifact_plugins.start_first()

    def _plan(self, container: KubeObject, **fields: Any) -> None:
        self._plans.setdefault(container["name"], {}).update(fields)

    def _show_to_step(self, mounts: list[KubeObject]) -> None:
        names = mirroring_names(self._template) | {each["name"] for each in self.mains}
        for container in all_containers(self.spec):
            if container.get("name") in names:
                add_mounts(container, mounts)

    def _stage_inputs(self) -> None:
        artifacts = self._inputs()
        if not artifacts:
            return
        places, mounts = artifact_paths.route_inputs(artifacts, self._init, self._main, self.spec)
        self._show_to_step(mounts)
        part = self._part_of_template(inputs=Inputs(artifacts=artifacts))
        task = own.new_task(self._step.workflow, template=part, inputs=places)
        own.run_executor(self._init, self.spec, self.files, "stage", task)
        own.confine_like(self._init, self._main, self.spec)
        self._artifact_plugins.serve(self._init, self._plugins_for(artifacts))
        self._plan(self._init, outcome_file=own.OUTCOME_FILE)

    def _part_of_template(self, **fields: Any) -> Template:
        template = self._template
        return Template(name=template.name, archive_location=template.archive_location, **fields)

    def _launch_mains(self) -> None:
        if self._init["name"] not in self._plans:
            own.run_launcher_alone(self._init, self.spec)
        self._plan(self._init, install=True)
        for container in all_containers(self.spec):
            add_mounts(container, [own.RUN_MOUNT])
        for container in self.mains:
            container["command"] = [LAUNCHER_INSTALLED, *container["command"]]
            self._plan(
                container, hand_over=self.helper, keep_log=needs.archives_logs(self._template)
            )
        if (container_set := self._template.container_set) is not None:
            self._order_set(container_set)
        if self._main["name"] == MAIN:
            sources = sources_of(needs.file_parameters(self._template))
            self._plan(self._main, parameters=sources, result=self._step.captures_result)
        if self.helper:
            self._add_helper()
        self._launch_sidecars()
        if self.progress:
            self._report_progress(self._wait if self.helper else self._main)

    def _launch_sidecars(self) -> None:
        """One with no command runs its image's entrypoint, which was made to be a first process."""
        step = [each["name"] for each in self.mains] + ([self._wait["name"]] if self.helper else [])
        grace = self.spec.get("terminationGracePeriodSeconds", DEFAULT_GRACE_SECONDS)
        for sidecar in self._sidecars:
            if sidecar.get("command"):
                sidecar["command"] = [LAUNCHER_INSTALLED, *sidecar["command"]]
                self._plan(sidecar, sidecar_of=step, grace_seconds=grace)

    def _report_progress(self, reporter: KubeObject) -> None:
        self._plan(reporter, progress=True)
        # First, so that a value that the step gives itself wins.
        if interval := self._installation.progress_interval:
            reporter["env"] = [
                {"name": _PROGRESS_INTERVAL, "value": interval},
                *reporter.get("env", ()),
            ]

    def _order_set(self, container_set: ContainerSetTemplate) -> None:
        retries = _retries(container_set)
        after = {each.get("name"): each.get("dependencies") for each in container_set.containers}
        for container in self.mains:
            self._plan(container, dependencies=after.get(container["name"]) or [], **retries)

    def _add_helper(self) -> None:
        helper, names = self._wait, [each["name"] for each in self.mains]
        self._plan(helper, mains=names)
        if self._saves_artifacts():
            artifacts = self._template.outputs.artifacts
            paths, copies = artifact_paths.route_outputs(
                artifacts, helper, self._main, self._user_mounts
            )
            task = own.new_task(
                self._step.workflow,
                template=self._part_of_template(outputs=Outputs(artifacts=artifacts)),
                paths=paths,
                logs={name: log_file(name) for name in names},
            )
            own.run_executor(helper, self.spec, self.files, "collect", task)
            own.confine_like(helper, self._main, self.spec)
            self._artifact_plugins.serve(helper, self._plugins_for(artifacts, logs=True))
            self._plan(helper, outcome_file=own.OUTCOME_FILE)
            is_stranger = not own.can_read_all_of(helper, self._main, self.spec)
            self._plan(self._main, copy=copies, share_copies=is_stranger)
        else:
            own.run_launcher_alone(helper, self.spec)
            own.confine(helper, self.spec)
        if self._account:
            own.mount_account(helper, self.spec, own.account_secret(self._account))
        self.spec["containers"].append(helper)

    def _run_executor(self, sidecars: Sequence[PluginSidecar]) -> None:
        template, main = self._template, self._main
        plugins = add_plugins(sidecars, self.spec)
        if plugins:
            task = own.new_task(self._step.workflow, plugins=plugins)
            own.run_executor(self._init, self.spec, self.files, "stage", task)
            self._plan(self._init, outcome_file=own.OUTCOME_FILE)
        part = self._part_of_template(
            inputs=Inputs(artifacts=template.inputs.artifacts),
            outputs=template.outputs,
            resource=template.resource,
            http=template.http,
            data=template.data,
        )
        task = own.new_task(
            self._step.workflow,
            template=template if plugins else part,  # A plugin is sent all of it.
            plugins=plugins,
            progress_file=PROGRESS_FILE if self.progress else "",
            in_cluster=True,
            kubeconfig=self._mount_kubeconfig(),
        )
        self.task = task
        own.run_executor(main, self.spec, self.files, "run", task)
        own.confine(main, self.spec)
        source = template.data.source if template.data else None
        read = [source.artifact_paths] if source and source.artifact_paths else []
        used = [*template.inputs.artifacts, *read]
        has_log = not needs.is_agent_work(template)
        self._artifact_plugins.serve(main, self._plugins_for(used, logs=has_log))
        self._plan(main, outcome_file=own.OUTCOME_FILE)
        if self.progress:
            self._report_progress(main)
        if needs.is_agent_work(template):
            self._trust_agent_authorities()
        if self._account:
            own.mount_account(main, self.spec, own.account_secret(self._account))
        elif plugins:
            own.mount_account(main, self.spec, own.own_account())

    def _mount_kubeconfig(self) -> str:
        if not (given := self._config.kube_config) or self._template.resource is None:
            return ""
        name, path = (
            given.get("volumeName") or "kubeconfig",
            given.get("mountPath") or "/kube/config",
        )
        own.add_volume(self.spec, {"name": name, "secret": {"secretName": given.get("secretName")}})
        mount = {"name": name, "mountPath": path, "subPath": given.get("secretKey")}
        add_mounts(self._main, [mount | {"readOnly": True}])
        return path

    def _trust_agent_authorities(self) -> None:
        """The system's authorities still apply, through OpenSSL's folder of them."""
        secret = {"secretName": _AGENT_AUTHORITIES, "optional": True}
        own.add_volume(self.spec, {"name": _AGENT_AUTHORITIES, "secret": secret})
        add_mounts(self._main, [{"name": _AGENT_AUTHORITIES, "mountPath": "/argo/ca"}])
        bundle = {"name": "SSL_CERT_FILE", "value": "/argo/ca/ca-certificates.crt"}
        self._main["env"] = [bundle, *(self._main.get("env") or ())]

    def _drop_progress(self) -> None:
        for container in all_containers(self.spec):
            variables = container.get("env") or ()
            container["env"] = [_UNREAD_PROGRESS if v == _READ_PROGRESS else v for v in variables]

    def _keep_off_pid_one(self) -> None:
        """Linux gives a first process no default for SIGTERM, so `sleep` would outlast a stop.

        Containers that share processes can read each other's variables, Secrets and tokens through
        /proc. So only a lone container is helped in this way, and any other by the launcher.
        """
        is_alone = not self.launched and not self._has_neighbours()
        if is_alone and not self.spec.get("hostPID") and not self._is_windows:
            self.spec.setdefault("shareProcessNamespace", True)

    def _hand_out_plans(self) -> None:
        if not self._plans:
            return
        containers = all_containers(self.spec)
        labels = {keys.WORKFLOW: self._step.workflow.name}
        if self._installation.instance_id:
            labels[keys.INSTANCE_ID] = self._installation.instance_id
        for container in containers:
            if (fields := self._plans.get(container.get("name", ""))) is not None:
                give_plan(
                    container,
                    self.files,
                    len(containers),
                    namespace=self._step.workflow.namespace,
                    pod=self._step.name,
                    labels=labels,
                    **fields,
                )


def _retries(container_set: ContainerSetTemplate) -> dict[str, Any]:
    strategy = container_set.retry_strategy
    if strategy is None or strategy.retries is None:
        return {}
    try:
        # Despite its name, Argo's `retries` counts the first attempt too.
        attempts = max(int(strategy.retries), 1)
        return {"attempts": attempts, "retry_seconds": parse_duration(strategy.duration or "0s")}
    except (ValueError, ExpressionError) as error:
        raise PortError(f"containerSet.retryStrategy: {error}") from None

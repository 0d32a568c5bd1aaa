"""`tiphys controller`: its flags and variables, which are those of Argo's workflow-controller."""

import logging
import os
import secrets
import socket
from typing import Any

import click

from tiphys.app.controller.settings import ControllerSettings
from tiphys.app.logs import set_up_service_logs
from tiphys.cli.flags.services import flag, log_flags, switch
from tiphys.cli.options import current_options, override_options
from tiphys.controller.housekeeping.workers import Workers
from tiphys.expressions.durations import parse_duration
from tiphys.expressions.errors import ExpressionError
from tiphys.kube.election.lease import Timing
from tiphys.kube.store.compression import ALGORITHMS, LEVEL_VARIABLE
from tiphys.kube.store.compression import LEVELS as COMPRESSION_LEVELS
from tiphys.kube.store.workflow_writer import Packing
from tiphys.spec.config.settings import CONFIG_MAP_NAME
from tiphys.spec.config.variables import refuse_unsupported

log = logging.getLogger(__name__)

# Each workflow and each pod has a task of its own, so they need no pool, and there is no glog.
WITHOUT_EFFECT = ("workflow-workers", "pod-cleanup-workers", "gloglevel")
_COUNT = click.IntRange(1, 1000)
_WORKERS = Workers()
_PORT = click.IntRange(0, 65535)


def _flags_without_effect(command: Any) -> Any:
    for name in WITHOUT_EFFECT:
        command = click.option(f"--{name}", type=int, hidden=True)(command)
    return command


@click.command()
@flag("--configmap", default=CONFIG_MAP_NAME, help="The ConfigMap that holds the settings.")
@flag("--executor-image", default="", help="The Tiphys image, for the helpers in steps' pods.")
@flag(
    "--executor-image-pull-policy",
    type=click.Choice(["", "Always", "IfNotPresent", "Never"]),
    default="",
    metavar="POLICY",
    help="Its pull policy: Always, IfNotPresent or Never.",
)
@switch("--namespaced", help="Manage one namespace, and need no rights outside it.")
@flag("--managed-namespace", default="", help="The namespace for --namespaced, if not its own.")
@flag("--instanceid", "instance_id", default="", help="Overrides the ConfigMap's instanceID.")
@switch("--executor-plugins", help="Run the plugins that ConfigMaps define.")
@switch("--workflow-level-executor-plugins", help="Run the plugins that workflows define.")
@flag("--qps", type=click.FloatRange(0), default=0, help="Requests a second. 0 for no limit.")
@flag("--burst", type=click.IntRange(1), default=30, help="Requests at once, under --qps.")
@flag("--cron-workflow-workers", type=_COUNT, default=_WORKERS.cron, help="CronWorkflows at once.")
@flag(
    "--workflow-ttl-workers",
    type=_COUNT,
    default=_WORKERS.ttl,
    help="Expired workflows to delete at once.",
)
@flag(
    "--workflow-archive-workers",
    type=_COUNT,
    default=_WORKERS.archive,
    help="Workflows to archive at once.",
)
@log_flags
@flag("--health-port", type=_PORT, metavar="PORT", default=6060, help="The port of /healthz.")
@flag(
    "--metrics-port",
    type=_PORT,
    metavar="PORT",
    help="Overrides metricsConfig.port, which is 9090.",
)
@flag("--namespace", "-n", default="", help="The controller's namespace. [default: the pod's]")
@click.option("--kubeconfig", default="", metavar="FILE", help="The kubeconfig, outside a pod.")
@click.option("--context", default="", metavar="NAME", help="The kubeconfig's context.")
@override_options
@_flags_without_effect
def controller(**flags: Any) -> None:
    """Run workflows on Kubernetes, as one of any number of replicas."""
    set_up_service_logs(flags["loglevel"], flags["log_format"])
    for name in WITHOUT_EFFECT:
        if flags[name.replace("-", "_")] is not None:
            log.info("--%s is accepted, but Tiphys has nothing that it would set", name)
    settings = read_settings(flags)

    from tiphys.app.controller.process import run_controller

    run_controller(settings)


def read_settings(flags: dict[str, Any]) -> ControllerSettings:
    from tiphys.spec.config.reading import read_override_allowlist

    others = ("loglevel", "log_format", *(name.replace("-", "_") for name in WITHOUT_EFFECT))
    flags = {name: value for name, value in flags.items() if name not in others}
    if flags["managed_namespace"] and not flags["namespaced"]:
        raise click.UsageError("--managed-namespace needs --namespaced.")
    before_verb = current_options()
    for name in ("namespace", "kubeconfig", "context", "instance_id"):
        flags[name] = flags[name] or getattr(before_verb, name)
    workers = Workers(
        cron=flags.pop("cron_workflow_workers"),
        ttl=flags.pop("workflow_ttl_workers"),
        archive=flags.pop("workflow_archive_workers"),
    )
    settings = ControllerSettings(
        workers=workers,
        identity=os.environ.get("LEADER_ELECTION_IDENTITY")
        or f"{socket.gethostname()}_{secrets.token_hex(4)}",
        election=None if _is_true("LEADER_ELECTION_DISABLE") else _timing(),
        packing=_packing(),
        progress_interval=os.environ.get("ARGO_PROGRESS_PATCH_TICK_DURATION", ""),
        overrides=before_verb.overrides,
        **flags,
    )
    if len(settings.identity.split()) != 1:
        raise click.UsageError("LEADER_ELECTION_IDENTITY must be one word.")
    read_override_allowlist(os.environ)
    refuse_unsupported(os.environ)
    return settings


def _is_true(variable: str) -> bool:
    return os.environ.get(variable) == "true"


def _timing() -> Timing:
    def seconds(name: str, default: float) -> float:
        variable = f"LEADER_ELECTION_{name}"
        try:
            return parse_duration(text) if (text := os.environ.get(variable)) else default
        except ExpressionError as error:
            raise click.UsageError(f"{variable}: {error}") from None

    usual = Timing()
    timing = Timing(
        seconds("LEASE_DURATION", usual.lease),
        seconds("RENEW_DEADLINE", usual.renew_deadline),
        seconds("RETRY_PERIOD", usual.retry),
    )
    if not 0 < timing.retry < timing.renew_deadline < timing.lease:
        raise click.UsageError(
            "LEADER_ELECTION_RETRY_PERIOD, _RENEW_DEADLINE and _LEASE_DURATION must be positive, "
            "and each longer than the one before."
        )
    return timing


def _packing() -> Packing:
    size = os.environ.get("MAX_WORKFLOW_SIZE", "") or "0"
    if not size.isdecimal():
        raise click.UsageError(f"MAX_WORKFLOW_SIZE must be a number of bytes, not {size!r}.")
    algorithm = os.environ.get("WORKFLOW_COMPRESSION_ALGORITHM", "").lower() or "gzip"
    if algorithm not in ALGORITHMS:
        raise click.UsageError(f"WORKFLOW_COMPRESSION_ALGORITHM must be {', '.join(ALGORITHMS)}.")
    if os.environ.get(LEVEL_VARIABLE, "") not in (levels := COMPRESSION_LEVELS[algorithm]):
        _, lowest, *_, highest = levels
        raise click.UsageError(f"{LEVEL_VARIABLE} must be {lowest} to {highest} for {algorithm}.")
    return Packing(
        max_size=int(size) or Packing().max_size,
        algorithm=algorithm,
        always_offload=_is_true("ALWAYS_OFFLOAD_NODE_STATUS"),
    )

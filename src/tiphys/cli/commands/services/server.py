"""`tiphys server`: its flags and variables, which are those of `argo server`."""

import logging
import os
import re
from pathlib import Path
from typing import Any

import click

from tiphys.app.logs import set_up_service_logs
from tiphys.cli.flags.services import flag, log_flags, switch
from tiphys.cli.options import F, current_options, local_only_options, shared_options
from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.regex import compile_pattern
from tiphys.local.detection import WISHES
from tiphys.server import limits
from tiphys.server.settings import ServerSettings, is_loopback
from tiphys.spec.config.settings import CONFIG_MAP_NAME

log = logging.getLogger(__name__)

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_MODES = {
    "client": ["client"],
    "server": ["server"],
    "sso": ["sso"],
    "hybrid": ["client", "server"],
}
# An event's workflows are stored before it is answered, so there is no queue to size. Nor is
# there a glog.
WITHOUT_EFFECT = (
    "event-operation-queue-size",
    "event-worker-count",
    "event-async-dispatch",
    "gloglevel",
)
_ONLY_ON_CLUSTERS = ("namespaced", "managed_namespace", "tls_certificate_secret_name")


def _flags_without_effect(command: F) -> F:
    for name in WITHOUT_EFFECT:
        command = click.option(f"--{name}", is_flag=False, flag_value="true", hidden=True)(command)
    return command


@click.command()
@flag(
    "--port",
    "-p",
    type=click.IntRange(0, 65535),
    default=2746,
    help="The port. 0 takes a free one.",
)
@flag("--address", help="Where to listen. [default: 127.0.0.1, and everywhere in a pod]")
@switch(
    "--secure",
    "-e",
    default=None,
    help="Serve only HTTPS, or if false only HTTP. [default: both on one machine's loopback]",
)
@flag("--tls-cert-file", type=_FILE, help="A certificate chain. [default: a self-signed one]")
@flag("--tls-key-file", type=_FILE, help="The key of --tls-cert-file.")
@flag("--tls-certificate-secret-name", default="", help="A Secret with tls.crt and tls.key.")
@switch("--hsts", default=True, help="With --secure, tell browsers to keep to HTTPS.")
@flag(
    "--auth-mode",
    multiple=True,
    default=["client"],
    help="How callers log in: client, server or sso. It may be repeated.",
)
@flag("--allowed-host", multiple=True, help="Another name that the server is reached by, or *.")
@flag("--access-control-allow-origin", default="", help="Another origin whose pages may call.")
@flag(
    "--base-href",
    default=lambda: os.environ.get("BASE_HREF", "/"),
    help="The path under which a proxy serves it.",
)
@flag("--x-frame-options", default="DENY", help="The value of the header X-Frame-Options.")
@flag(
    "--allowed-link-protocol",
    multiple=True,
    default=["http", "https"],
    help="A protocol that links in the settings may use.",
)
@flag(
    "--api-rate-limit",
    type=click.IntRange(0),
    default=1000,
    help="Requests a second that one address may make.",
)
@switch("--browser", "-b", help="Open the UI in a browser.")
@click.option("--runner", type=click.Choice(WISHES), help="How steps run. [env: TIPHYS_RUNNER]")
@flag("--configmap", default=CONFIG_MAP_NAME, help="The ConfigMap that holds the settings.")
@switch("--namespaced", help="Serve one namespace, and need no rights outside it.")
@flag("--managed-namespace", default="", help="The namespace for --namespaced, if not its own.")
@flag(
    "--kube-api-qps",
    type=click.FloatRange(0),
    default=0,
    help="Requests a second to Kubernetes. 0 means no limit.",
)
@flag(
    "--kube-api-burst",
    type=click.IntRange(1),
    default=30,
    help="Requests in one burst, under --kube-api-qps.",
)
@log_flags
@_flags_without_effect
@shared_options
def server(**flags: Any) -> None:
    """Serve Argo's API and the web UI: for this machine, or with --kube for a cluster.

    On one machine it is the controller too. It then runs programs as you, so it listens on
    loopback and asks for the token that `tiphys auth token` prints.
    """
    options = current_options()
    if not options.kube:
        options = local_only_options()
    set_up_service_logs("debug" if options.verbose else flags["loglevel"], flags["log_format"])
    for name in WITHOUT_EFFECT:
        if flags[name.replace("-", "_")] is not None:
            log.info("--%s is accepted, but Tiphys has nothing that it would set", name)
    settings = read_settings(flags, options.kube)
    if "server" in settings.auth_modes and not options.kube:
        reach = "on this machine" if is_loopback(settings.address) else "who reaches the port"
        log.warning("No token is asked for: anyone %s can run programs as you", reach)

    from tiphys.app.server.process import run_server

    run_server(options, settings, flags)


def _check(flags: dict[str, Any], is_cluster: bool) -> None:
    if not is_cluster:
        given = [name for name in (*_ONLY_ON_CLUSTERS, "kube_api_qps") if flags[name]]
        given += ["configmap"] if flags["configmap"] != CONFIG_MAP_NAME else []
        if given:
            raise click.UsageError(f"--{given[0].replace('_', '-')} needs --kube.")
    elif flags["runner"]:
        raise click.UsageError("--runner is for one machine, and not for --kube.")
    if flags["managed_namespace"] and not flags["namespaced"]:
        raise click.UsageError("--managed-namespace needs --namespaced.")
    if bool(flags["tls_cert_file"]) != bool(flags["tls_key_file"]):
        raise click.UsageError("--tls-cert-file and --tls-key-file go together.")
    has_certificate = flags["tls_cert_file"] or flags["tls_certificate_secret_name"]
    if has_certificate and flags["secure"] is False:
        raise click.UsageError("A certificate is of no use with --secure=false.")


def read_settings(flags: dict[str, Any], is_cluster: bool = True) -> ServerSettings:
    _check(flags, is_cluster)
    words = [word for value in flags["auth_mode"] for word in value.split(",")]
    if unknown := [word for word in words if word not in _MODES]:
        raise click.UsageError(f"--auth-mode is client, server or sso, not {unknown[0]!r}.")
    base = "/".join(["", *filter(None, flags["base_href"].split("/")), ""])
    if not re.fullmatch(r"[\w./~-]+", base, re.ASCII):
        raise click.UsageError(f"--base-href must be a plain path, not {flags['base_href']!r}.")
    address, secure = flags["address"], flags["secure"]
    if address is None:
        address = "" if is_cluster and "KUBERNETES_SERVICE_HOST" in os.environ else "127.0.0.1"
    if secure is None and (is_cluster or not is_loopback(address)):
        secure = True
    return ServerSettings(
        address=address,
        port=flags["port"],
        secure=secure,
        hsts=flags["hsts"],
        base_href=base,
        auth_modes=frozenset(mode for word in words for mode in _MODES[word]),
        allowed_hosts=flags["allowed_host"],
        allowed_origin=flags["access_control_allow_origin"].rstrip("/"),
        frame_options=flags["x_frame_options"],
        link_protocols=flags["allowed_link_protocol"],
        rate_limit=flags["api_rate_limit"],
        upload_bytes=_bytes_in("ARGO_SERVER_MAX_ARTIFACT_UPLOAD_BYTES") or limits.UPLOAD_BYTES,
        grpc_list_bytes=_bytes_in("GRPC_MESSAGE_SIZE") or limits.GRPC_LIST_BYTES,
        serves_artifacts=os.environ.get("ARGO_ARTIFACT_SERVER") != "false",
        address_headers=tuple(os.environ.get("IP_KEY_FUNC_HEADERS", "").replace(",", " ").split()),
        unlisted_labels=_pattern_in("DISABLE_VALUE_LIST_RETRIEVAL_KEY_PATTERN"),
        guards_metrics=os.environ.get("ARGO_SERVER_METRICS_AUTH") != "false",
        artifact_policy=os.environ.get("ARGO_ARTIFACT_CONTENT_SECURITY_POLICY", ""),
        sso_delegates=os.environ.get("SSO_DELEGATE_RBAC_TO_NAMESPACE") == "true",
    )


def _bytes_in(variable: str) -> int:
    if not (text := os.environ.get(variable) or "0").isdecimal():
        raise click.UsageError(f"{variable} must be a number of bytes.")
    return int(text)


def _pattern_in(variable: str) -> str:
    try:
        if pattern := os.environ.get(variable, ""):
            compile_pattern(pattern)
    except ExpressionError as error:
        raise click.UsageError(f"{variable}: {error}") from None
    return pattern

"""The options that say where a command acts. They may come before or after the verb."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from tiphys.base.kube_overrides import KubeOverrides
from tiphys.service.options import Options

F = TypeVar("F", bound=Callable[..., Any])

_GIVEN = "tiphys.options"
_OVERRIDES = frozenset(KubeOverrides.__struct_fields__)


def _remember(context: click.Context, parameter: click.Parameter, value: Any) -> None:
    if value:
        context.meta.setdefault(_GIVEN, {})[parameter.name] = value


def _option(*names: str, **settings: Any) -> Callable[[F], F]:
    return click.option(*names, expose_value=False, callback=_remember, **settings)


def local_options(command: F) -> F:
    """Add the options of a command that only ever acts on this machine."""
    for option in (
        _option("-v", "--verbose", is_flag=True, help="Log what Tiphys itself does."),
        _option(
            "--home",
            type=click.Path(file_okay=False, path_type=Path),
            help="Where this machine's state is kept. [env: TIPHYS_HOME]",
        ),
        _option("-n", "--namespace", metavar="NAME", help="The namespace. [env: TIPHYS_NAMESPACE]"),
    ):
        command = option(command)
    return command


def override_options(command: F) -> F:
    """Add kubectl's options that replace a part of the kubeconfig's context."""
    for option in (
        _option("--as-uid", metavar="UID", help="The UID to impersonate."),
        _option(
            "--as-group", "as_groups", multiple=True, metavar="NAME", help="A group to impersonate."
        ),
        _option("--as", "as_user", metavar="NAME", help="The user to impersonate. Implies --kube."),
        _option("--user", metavar="NAME", help="The kubeconfig user. Implies --kube."),
        _option("--cluster", metavar="NAME", help="The kubeconfig cluster. Implies --kube."),
    ):
        command = option(command)
    return command


def _kube_options(command: F, note: str = "") -> F:
    for option in (
        _option("--instanceid", "instance_id", metavar="ID", help="The controller's instance ID."),
        override_options,
        _option("--context", metavar="NAME", help=f"The kubeconfig context.{note}"),
        _option("--kubeconfig", metavar="FILE", help=f"The kubeconfig file.{note}"),
    ):
        command = option(command)
    return command


def cluster_options(command: F) -> F:
    """Add the options of a command that only ever acts on a cluster."""
    namespace = _option("-n", "--namespace", metavar="NAME", help="The controller's namespace.")
    return namespace(_option("--kube", is_flag=True, hidden=True)(_kube_options(command)))


def shared_options(command: F) -> F:
    """Add the options that choose a backend. `current_options` reads them."""
    command = _kube_options(command, " Implies --kube.")
    for option in (
        _option("--kube", is_flag=True, help="Act on a Kubernetes cluster. [env: TIPHYS_KUBE]"),
        _option("-k", "--insecure-skip-verify", is_flag=True, help="Trust any TLS certificate."),
        _option("-H", "--header", "headers", multiple=True, help="A header for the server."),
        _option("--token", help="The token for the server. [env: TIPHYS_TOKEN]"),
        _option(
            "-s",
            "--server",
            metavar="URL",
            help="Act through a Tiphys or Argo server. [env: TIPHYS_SERVER]",
        ),
    ):
        command = option(command)
    return local_options(command)


def current_options() -> Options:
    """The options of the running command, with the environment behind them."""
    given = dict(click.get_current_context().meta.get(_GIVEN, {}))
    if given.keys() & {"kubeconfig", "context", "cluster"}:
        given["kube"] = True
    if overrides := {name: given.pop(name) for name in _OVERRIDES & given.keys()}:
        # Who acts says nothing of where, so it must not turn a command away from its server.
        if "server" in given or ("kube" not in given and _environment("TIPHYS_SERVER")):
            raise click.UsageError(
                "--as, --user and --cluster apply to a kubeconfig, and not to a server. "
                "Use --kube, or give the server that user's --token."
            )
        given |= {"kube": True, "overrides": KubeOverrides(**overrides)}
    places = [f"--{name}" for name in ("server", "kube", "home") if name in given]
    if len(places) > 1:
        raise click.UsageError(f"{' and '.join(places)} name different places. Give only one.")
    # ARGO_SERVER and KUBECONFIG choose nothing: Tiphys never touches a cluster unasked.
    if not places and (server := _environment("TIPHYS_SERVER")):
        given["server"] = server
    elif not places:
        given["kube"] = _is_on("TIPHYS_KUBE")
    inherited: dict[str, Any] = {
        "namespace": _environment("TIPHYS_NAMESPACE", "ARGO_NAMESPACE"),
        "token": _environment("TIPHYS_TOKEN", "ARGO_TOKEN"),
        "instance_id": _environment("TIPHYS_INSTANCEID", "ARGO_INSTANCEID"),
        "insecure_skip_verify": _is_on("TIPHYS_INSECURE_SKIP_VERIFY", "ARGO_INSECURE_SKIP_VERIFY"),
    }
    return Options(**(inherited | given))


def local_only_options() -> Options:
    """For a command that acts on this machine, whatever place the environment names."""
    given = click.get_current_context().meta.setdefault(_GIVEN, {})
    if given.keys() & {"server", "kube", "kubeconfig", "context", *_OVERRIDES}:
        raise click.UsageError("This command acts only on this machine.")
    if not current_options().is_local:
        from tiphys.local.home import find_home

        given["home"] = find_home()  # So that the commands that we suggest come here too.
    return current_options()


def cluster_only_options() -> Options:
    """For a command that acts on a cluster, whatever place the environment names."""
    given = click.get_current_context().meta.setdefault(_GIVEN, {})
    if given.keys() & {"server", "home"}:
        raise click.UsageError("This command acts only on a cluster, through a kubeconfig.")
    given["kube"] = True
    return current_options()


def _environment(*names: str) -> str:
    return next(filter(None, map(os.environ.get, names)), "")


def _is_on(*names: str) -> bool:
    return _environment(*names).lower() in ("1", "true", "yes", "on")

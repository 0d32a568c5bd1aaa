"""Finding a cluster and credentials for it: in a kubeconfig, or in the pod that we run in."""

import base64
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from tiphys.base.errors import BadUsage, PortError
from tiphys.base.kube_overrides import NO_OVERRIDES, KubeOverrides
from tiphys.kube.client.credentials import (
    Credentials,
    ExecPlugin,
    PluginCredentials,
    StoredCredentials,
)
from tiphys.spec.problems import InvalidInput
from tiphys.spec.yaml.reading import decode_text, parse_yaml

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
T = TypeVar("T")


class ClusterAccess(msgspec.Struct, frozen=True, kw_only=True):
    server: str
    # Each transport makes its own, since it may run on another thread's event loop.
    credentials: Callable[[], Credentials]
    namespace: str = "default"
    authority: str = ""  # PEM. The system's authorities are trusted if it is empty.
    insecure: bool = False
    server_name: str = ""
    proxy: str = ""
    impersonation: tuple[tuple[str, str], ...] = ()  # Headers.


class _Cluster(msgspec.Struct, rename="kebab", omit_defaults=True):
    server: str
    certificate_authority: str = ""
    certificate_authority_data: bytes = b""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""


class _User(msgspec.Struct, rename="kebab"):
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    client_certificate: str = ""
    client_certificate_data: bytes = b""
    client_key: str = ""
    client_key_data: bytes = b""
    username: str = ""
    password: str = ""
    exec: ExecPlugin | None = None
    auth_provider: dict[str, Any] | None = None
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []


class _Context(msgspec.Struct):
    cluster: str
    user: str = ""
    namespace: str = ""


def find_cluster(
    kubeconfig: str = "", context: str = "", overrides: KubeOverrides = NO_OVERRIDES
) -> ClusterAccess:
    """Look where kubectl does: the file named, $KUBECONFIG, ~/.kube/config, then the pod."""
    if kubeconfig:
        return _Kubeconfig([Path(kubeconfig)]).access(context, overrides)
    named = [Path(path) for path in os.environ.get("KUBECONFIG", "").split(os.pathsep) if path]
    candidates = named or [Path(os.path.expanduser("~/.kube/config"))]
    if found := [path for path in candidates if os.path.exists(path)]:
        return _Kubeconfig(found).access(context, overrides)
    if "KUBERNETES_SERVICE_HOST" in os.environ and not (
        context or overrides.cluster or overrides.user
    ):
        return msgspec.structs.replace(
            in_cluster(), impersonation=_impersonation(_User(), overrides)
        )
    raise PortError(
        f"no cluster is configured: there is no {' or '.join(map(str, candidates))}. "
        "Name a kubeconfig with --kubeconfig or $KUBECONFIG."
    )


def in_cluster(folder: Path = SERVICE_ACCOUNT) -> ClusterAccess:
    host = os.environ["KUBERNETES_SERVICE_HOST"]
    port = os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    return ClusterAccess(
        server=f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
        credentials=lambda: StoredCredentials(token_file=folder / "token"),
        namespace=_read(folder / "namespace").strip(),
        authority=_read(folder / "ca.crt"),
    )


def _read(path: Path) -> str:
    return _read_bytes(path).decode(errors="replace")


def _read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise PortError(f"cannot read {path}: {error.strerror}") from None


class _Kubeconfig:
    """Several files as one. The first to set a value or to define a name wins."""

    def __init__(self, paths: list[Path]) -> None:
        self._names = ", ".join(map(str, paths))
        self._current = ""
        self._entries: dict[tuple[str, str], tuple[Path, dict[str, Any]]] = {}
        for path in paths:
            try:
                self._add(path, parse_yaml(decode_text(_read_bytes(path), str(path))) or {})
            except InvalidInput as error:
                # The problem's own text quotes the line, which may hold a token.
                position = error.problems[0].position
                place = f"{path}:{position.line}" if position and position.line else path
                raise PortError(f"{place}: the kubeconfig is not valid YAML") from None
            except (AttributeError, KeyError, TypeError, ValueError):
                raise PortError(f"{path} is not a kubeconfig") from None

    def _add(self, path: Path, content: dict[str, Any]) -> None:
        self._current = self._current or str(content.get("current-context") or "")
        for section in ("cluster", "user", "context"):
            for entry in content.get(f"{section}s") or ():
                values = {k: v for k, v in (entry.get(section) or {}).items() if v is not None}
                self._entries.setdefault((section, str(entry["name"])), (path, values))

    def _find(self, section: str, name: str, kind: type[T]) -> tuple[Path, T]:
        """An entry, and the folder that its relative paths start from."""
        if (section, name) not in self._entries:
            known = ", ".join(sorted(n for s, n in self._entries if s == section)) or "none"
            raise PortError(f"{self._names}: there is no {section} {name!r}. There are: {known}")
        path, values = self._entries[section, name]
        # Go's base64 passes over line breaks, which `base64` without -w0 leaves.
        values = {
            k: "".join(str(v).split()) if k.endswith("-data") else v for k, v in values.items()
        }
        try:
            return path.absolute().parent, msgspec.convert(values, kind)
        except msgspec.ValidationError as error:
            raise PortError(f"{path}: {section} {name!r}: {error}") from None

    def access(self, wanted: str, overrides: KubeOverrides) -> ClusterAccess:
        if name := wanted or self._current:
            _, context = self._find("context", name, _Context)
        elif overrides.cluster:
            context = _Context(overrides.cluster)
        else:
            raise PortError(f"{self._names}: no current-context is set. Choose one with --context.")
        context.cluster = overrides.cluster or context.cluster
        context.user = overrides.user or context.user
        folder, cluster = self._find("cluster", context.cluster, _Cluster)
        if cluster.certificate_authority and not cluster.certificate_authority_data:
            authority = _read(folder / cluster.certificate_authority)
            cluster.certificate_authority_data = authority.encode()
        cluster.certificate_authority = ""
        user = _User()
        if context.user:
            folder, user = self._find("user", context.user, _User)
        if user.auth_provider:
            raise PortError(
                f"{self._names}: user {context.user!r} has an auth-provider, which is not "
                "supported. Use its exec plugin instead, such as kubelogin."
            )
        return ClusterAccess(
            server=cluster.server if "://" in cluster.server else f"https://{cluster.server}",
            credentials=lambda: _credentials(user, folder, cluster),
            namespace=context.namespace or "default",
            authority=cluster.certificate_authority_data.decode(errors="replace"),
            insecure=cluster.insecure_skip_tls_verify,
            server_name=cluster.tls_server_name,
            proxy=cluster.proxy_url,
            impersonation=_impersonation(user, overrides),
        )


def _impersonation(user: _User, overrides: KubeOverrides) -> tuple[tuple[str, str], ...]:
    name = overrides.as_user or user.as_user
    if not name and (overrides.as_uid or overrides.as_groups):
        raise BadUsage("--as-group and --as-uid need a user to impersonate: add --as.")
    headers = [
        ("Impersonate-User", name),
        ("Impersonate-Uid", overrides.as_uid or user.as_uid),
        *(("Impersonate-Group", group) for group in overrides.as_groups or user.as_groups),
    ]
    return tuple(header for header in headers if header[1])


def _credentials(user: _User, folder: Path, cluster: _Cluster) -> Credentials:
    if (plugin := user.exec) and not (user.token or user.token_file):
        if os.sep in plugin.command:
            plugin = msgspec.structs.replace(plugin, command=str(folder / plugin.command))
        return PluginCredentials(plugin, msgspec.to_builtins(cluster))
    authorization = user.token and f"Bearer {user.token}"
    if user.username and not authorization:
        pair = f"{user.username}:{user.password}".encode()
        authorization = f"Basic {base64.b64encode(pair).decode()}"

    def either(data: bytes, file: str) -> bytes | Path:
        return folder / file if file and not data else data

    return StoredCredentials(
        authorization=authorization,
        token_file=folder / user.token_file if user.token_file else None,
        certificate=either(user.client_certificate_data, user.client_certificate),
        key=either(user.client_key_data, user.client_key),
    )

"""Wiring `tiphys server --kube`."""

import asyncio
import logging
import ssl
from typing import Any

from tiphys.app.server.serving import given_certificate, serve_site
from tiphys.base.certificates import self_signed
from tiphys.base.errors import PortError
from tiphys.controller.config_watch import follow_config
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.http import HttpTransport
from tiphys.kube.client.kubeconfig import find_cluster
from tiphys.kube.client.rate_limit import RateLimit
from tiphys.kube.store.persistence import Persistence
from tiphys.kube.store.store import KubeStore
from tiphys.server.auth.sso import read_sso_settings
from tiphys.server.http import tls
from tiphys.server.settings import ServerSettings
from tiphys.server.sites.cluster import ClusterSite
from tiphys.service.options import Options
from tiphys.spec.config.settings import Config
from tiphys.spec.types.kinds import Secret

log = logging.getLogger(__name__)

_CERTIFICATE_SECONDS = 60


async def serve_cluster(options: Options, settings: ServerSettings, flags: dict[str, Any]) -> None:
    access = find_cluster(options.kubeconfig, options.context, options.overrides)
    namespace = options.namespace or access.namespace
    managed = flags["managed_namespace"] or namespace
    qps = flags["kube_api_qps"]
    limit = RateLimit(qps, flags["kube_api_burst"]) if qps else None
    async with KubeClient(HttpTransport(access), rate_limit=limit) as client:
        database = Persistence(KubeStore(client), namespace)
        site = ClusterSite(
            client,
            database,
            namespace=namespace,
            managed_namespace=managed if flags["namespaced"] else "",
            instance_id=options.instance_id,
        )
        configured = asyncio.Event()

        def apply(config: Config) -> None:
            if "sso" in settings.auth_modes:
                read_sso_settings(config.sso)
            site.configure(config)
            configured.set()

        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(follow_config(site.store, namespace, flags["configmap"], apply))
                await configured.wait()
                context, pem = None, await _certificate(site, flags)
                if settings.secure:
                    context = tls.tls_context(pem or b"".join(self_signed()))
                renewing = _follow_certificate(site, flags, context, pem)
                await serve_site(site, settings, context, flags["browser"], str, renewing)
        finally:
            await database.close()


async def _certificate(site: ClusterSite, flags: dict[str, Any]) -> bytes:
    if not (name := flags["tls_certificate_secret_name"]):
        return given_certificate(flags)
    data = (await site.store.get(Secret, site.namespace, name)).data
    if not (data.get("tls.key") and data.get("tls.crt")):
        raise PortError(f"the Secret {name} needs the keys tls.crt and tls.key")
    return data["tls.key"] + b"\n" + data["tls.crt"]


async def _follow_certificate(
    site: ClusterSite, flags: dict[str, Any], context: ssl.SSLContext | None, pem: bytes
) -> None:
    """A renewed certificate serves new connections, with no restart."""
    while context and pem:
        await asyncio.sleep(_CERTIFICATE_SECONDS)
        try:
            if (renewed := await _certificate(site, flags)) != pem:
                tls.tls_context(renewed)  # A load that fails would leave ours half changed.
                tls.load_certificate(context, renewed)
                pem = renewed
                log.info("The renewed TLS certificate applies")
        except (PortError, OSError) as error:
            log.warning("The TLS certificate stays as it was: %s", error)

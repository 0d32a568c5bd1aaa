"""Serving a site on a port, on one machine or on a cluster."""

import asyncio
import logging
import ssl
import webbrowser
from collections.abc import Callable, Coroutine
from typing import Any

from tiphys.server.app import make_app
from tiphys.server.http.listening import bind, serve_on
from tiphys.server.settings import ServerSettings
from tiphys.server.sites.site import Site

log = logging.getLogger(__name__)


def given_certificate(flags: dict[str, Any]) -> bytes:
    files = filter(None, (flags["tls_key_file"], flags["tls_cert_file"]))
    return b"\n".join(file.read_bytes() for file in files)


async def serve_site(
    site: Site,
    settings: ServerSettings,
    context: ssl.SSLContext | None,
    opens_browser: bool,
    announce: Callable[[str], str],
    alongside: Coroutine[Any, Any, None],
) -> None:
    """`announce` is given the server's URL, and returns the one for a browser."""
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(alongside)
        listener = bind(settings.address, settings.port)
        tasks.create_task(site.run())
        host = "localhost" if settings.address in ("", "0.0.0.0", "::") else settings.address
        authority = f"{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        url = f"{'https' if settings.secure else 'http'}://{authority}{settings.base_href}"
        link = announce(url)
        log.info("Listening", extra={"url": url, "auth": ",".join(sorted(settings.auth_modes))})
        if opens_browser:
            tasks.create_task(asyncio.to_thread(webbrowser.open, link))
        await serve_on(listener, make_app(site, settings), settings, context)

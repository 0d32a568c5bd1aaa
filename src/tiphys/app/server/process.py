"""The server's process: a site, a port, and on one machine the controller."""

import asyncio
import logging
import signal
import ssl
import sys
import webbrowser
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from tiphys.app import memory
from tiphys.app.local.housekeeping import serve
from tiphys.app.local.machine import open_machine
from tiphys.app.local.server_url import note_server_url
from tiphys.base.errors import PortError
from tiphys.local.detection import describe_runner
from tiphys.server.app import make_app
from tiphys.server.auth.sso import read_sso_settings
from tiphys.server.http import tls
from tiphys.server.http.listening import bind, serve_on
from tiphys.server.settings import ServerSettings
from tiphys.server.sites.machine import MachineSite
from tiphys.server.sites.site import Site
from tiphys.service.options import Options

log = logging.getLogger(__name__)


def run_server(options: Options, settings: ServerSettings, flags: dict[str, Any]) -> None:
    async def main() -> None:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task is not None
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, task.cancel)
        with suppress(asyncio.CancelledError):
            if options.kube:
                from tiphys.app.server.cluster import serve_cluster

                await serve_cluster(options, settings, flags)
            else:
                await _serve_machine(options, settings, flags)

    memory.tune_for_long_run()
    asyncio.run(main())


async def _serve_machine(options: Options, settings: ServerSettings, flags: dict[str, Any]) -> None:
    async with open_machine(options) as machine:
        if not machine.ownership.try_serve():
            raise PortError(f"another server is already running on {machine.home}")
        machine.runner_wish = flags["runner"] or machine.runner_wish
        log.info("%s", describe_runner(machine.runner_name))
        site = MachineSite(machine.home, machine, machine.store, machine.config)
        site.token.read()
        if "sso" in settings.auth_modes:
            if read_sso_settings((await site.config()).sso).rbac.enabled:
                raise PortError("sso.rbac needs service accounts, and one machine has none")
            log.warning("Anyone whom the OIDC provider admits can run programs as you")
        context = None
        if settings.secure is not False:
            context = tls.tls_context(
                given_certificate(flags) or tls.home_certificate(machine.home)
            )

        def announce(url: str) -> str:
            note_server_url(machine.home, url)
            if "client" not in settings.auth_modes:
                return url
            link = f"{url}auth/enter?ticket={site.token.ticket()}"
            if sys.stderr.isatty():  # Never in a log, which others may read.
                print(f"\n  Open {link}\n  Programs need: tiphys auth token\n", file=sys.stderr)
            return link

        await serve_site(site, settings, context, flags["browser"], announce, serve(machine))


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

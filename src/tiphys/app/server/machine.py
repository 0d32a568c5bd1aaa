"""Wiring `tiphys server` on one machine, where it also runs the controller."""

import logging
import sys
from typing import Any

from tiphys.app.local.housekeeping import serve
from tiphys.app.local.machine import open_machine
from tiphys.app.local.server_url import note_server_url
from tiphys.app.server.serving import given_certificate, serve_site
from tiphys.base.errors import PortError
from tiphys.local.detection import describe_runner
from tiphys.server.auth.sso import read_sso_settings
from tiphys.server.http import tls
from tiphys.server.settings import ServerSettings
from tiphys.server.sites.machine import MachineSite
from tiphys.service.options import Options

log = logging.getLogger(__name__)


async def serve_machine(options: Options, settings: ServerSettings, flags: dict[str, Any]) -> None:
    async with open_machine(options) as machine:
        if not machine.ownership.try_serve():
            raise PortError(f"another server is already running on {machine.home}")
        machine.runner_flag = flags["runner"]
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

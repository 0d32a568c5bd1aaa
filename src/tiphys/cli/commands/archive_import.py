"""`tiphys archive import`."""

import os
from contextlib import aclosing
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, unquote, urlsplit

import click

from tiphys.cli import errors
from tiphys.cli.backends import with_backend
from tiphys.cli.render import text
from tiphys.operations.requests import Refused
from tiphys.service.backend import Backend
from tiphys.service.service import Service
from tiphys.spec.types.base import KeySelector

if TYPE_CHECKING:
    from tiphys.sql.archive import Archive
    from tiphys.sql.database import Database

_PASSWORD_VARIABLE = "TIPHYS_DATABASE_PASSWORD"
_SCHEMES = {"postgresql": "postgresql", "postgres": "postgresql", "mysql": "mysql"}


@click.command("import")
@click.argument("url", required=False)
@click.option("--from-cluster", default="", help="Argo's persistence.clusterName, if it differs.")
@click.option("--from-instanceid", default="", help="The instance ID that Argo ran under.")
@with_backend
async def import_argo_archive(
    backend: Backend, url: str | None, from_cluster: str, from_instanceid: str
) -> int:
    """Copy an archive that Argo wrote into this one. Argo's tables are only read.

    URL is postgresql://USER@HOST:PORT/DATABASE or mysql://..., with the password in
    TIPHYS_DATABASE_PASSWORD. Without it, Argo's tables are in this archive's own database. What is
    already here is skipped, so the command may be interrupted and repeated.
    """
    from tiphys.sql.argo_tables import ImportProgress, import_archive

    target = await _target(backend)
    if url is None and target.database.is_file:
        raise click.UsageError("Give the URL of Argo's database.")
    source = _connect(url) if url else target.database
    progress = ImportProgress()
    try:
        cluster = from_cluster or target.database.cluster
        pages = import_archive(source, target, cluster=cluster, instance_id=from_instanceid)
        async with aclosing(pages):
            async for progress in pages:
                if (
                    done := progress.imported + progress.present + len(progress.failures)
                ) % 1000 == 0:
                    click.echo(f"{done:,} so far", err=True)
    finally:
        if url:
            await source.close()
    for uid, reason in progress.failures.items():
        click.echo(text.printable(f"{uid}: {reason}"), err=True)
    click.echo(
        f"{progress.imported:,} imported, {progress.present:,} already here, "
        f"{len(progress.failures):,} failed"
    )
    return errors.FAILED if progress.failures else errors.SUCCEEDED


async def _target(backend: Backend) -> "Archive":
    from tiphys.app.local.machine import Machine
    from tiphys.sql.archive import Archive

    found = None
    if isinstance(backend, Machine):
        found = backend.archive
    elif isinstance(backend, Service):
        found = await backend.find_archive()
    if not isinstance(found, Archive):
        raise Refused(
            "an import writes to the database itself. Run it where that can be reached, with "
            "--kube and TIPHYS_CONTROLLER_CONFIG=NAMESPACE, and with persistence.archive on."
        )
    return found


def _connect(url: str) -> "Database":
    from tiphys.sql.database import connect

    try:
        parts = urlsplit(url)
        kind, port, options = _SCHEMES[parts.scheme], parts.port, dict(parse_qsl(parts.query))
    except (KeyError, ValueError):
        # The URL is not repeated, since it may hold a password.
        raise click.UsageError(
            "URL must be postgresql://USER@HOST:PORT/DATABASE or mysql://..."
        ) from None
    server: dict[str, Any] = {
        "host": parts.hostname,
        "port": port,
        "database": unquote(parts.path.lstrip("/")),
        "userNameSecret": {"key": "user"},
        "passwordSecret": {"key": "password"},
    }
    if kind == "mysql":
        server["options"] = options
    elif options.keys() - {"sslmode"}:
        raise click.UsageError("The only option of a PostgreSQL URL is sslmode.")
    else:
        server |= {"ssl": True, "sslMode": options.get("sslmode")}
    login = {
        "user": unquote(parts.username or ""),
        "password": unquote(parts.password or "") or os.environ.get(_PASSWORD_VARIABLE, ""),
    }

    async def secrets(selector: KeySelector) -> bytes:
        return login[selector.key].encode()

    return connect({kind: server}, secrets)

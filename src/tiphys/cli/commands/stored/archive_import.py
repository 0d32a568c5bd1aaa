"""`tiphys archive import`."""

from contextlib import aclosing

import click

from tiphys.cli import errors
from tiphys.cli.backends import with_backend
from tiphys.cli.render import text
from tiphys.service.backend import Backend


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
    from tiphys.app.archive_import import connect_to_url, target_archive
    from tiphys.sql.argo_tables import ImportProgress, import_archive

    target = await target_archive(backend)
    if url is None and target.database.is_file:
        raise click.UsageError("Give the URL of Argo's database.")
    source = connect_to_url(url) if url else target.database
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

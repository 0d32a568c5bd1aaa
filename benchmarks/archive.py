"""How long a page of 50 takes among 100,000 archived workflows.

Run it from the project's root: python -m benchmarks.archive [sqlite] [postgresql] [mysql]
"""

import asyncio
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.support.sql.servers import Mysql, Postgres
from tests.support.sql.workflows import finished
from tiphys.ports.archive import ArchiveQuery
from tiphys.sql.archive.archive import Archive
from tiphys.sql.archive.tables import SCHEMA
from tiphys.sql.database import connect, open_file

WORKFLOWS = 100_000
QUERIES = {
    "newest": ArchiveQuery(),
    "one namespace of 20": ArchiveQuery(namespace="ns7"),
    "a label on 10%": ArchiveQuery(selector="team=t3"),
    "a label on the oldest 5%": ArchiveQuery(selector="era=e0"),
    "a label on one": ArchiveQuery(selector="commit=c17"),
    "two labels and a namespace": ArchiveQuery(namespace="ns3", selector="team=t3,era!=e19"),
    "a name prefix": ArchiveQuery(name_prefix="job17-"),
    "part of a name that none has": ArchiveQuery(name="zzz", name_filter="Contains"),
}


def workflow(n):
    labels = {"team": f"t{n % 10}", "era": f"e{n * 20 // WORKFLOWS}", "commit": f"c{n}"}
    return finished(f"job{n % 300}-{n}", 1_700_000_000 + n, f"ns{n % 20}", **labels)


async def report(title, call):
    times = []
    for _ in range(7):
        began = time.perf_counter()
        await call()
        times.append(time.perf_counter() - began)
    print(f"  {title:<32}{statistics.median(times) * 1000:6.1f} ms", flush=True)


async def measure(database):
    archive = Archive(database)
    for start in range(0, WORKFLOWS, 1000):
        await archive.put_all([workflow(n) for n in range(start, start + 1000)])
        if start in (1000, WORKFLOWS - 1000) and database.settings.postgresql:
            # Autovacuum does this by itself, for a table that fills over more than a minute.
            await database.write(SCHEMA, lambda db: db.exec_driver_sql("ANALYZE"))
    for title, query in QUERIES.items():
        await report(title, lambda query=query: archive.page(query, limit=50))
    deep = (await archive.page(ArchiveQuery(), limit=1, offset=WORKFLOWS - 100)).next
    await report("the last page", lambda: archive.page(ArchiveQuery(), limit=50, after=deep))
    await archive.close()


def main():
    for name in sys.argv[1:] or ["sqlite", "postgresql", "mysql"]:
        print(name, flush=True)
        with ExitStack() as stack:
            if name == "sqlite":
                folder = stack.enter_context(tempfile.TemporaryDirectory())
                database = open_file(Path(folder, "archive.db"))
            else:
                kind = {"postgresql": Postgres, "mysql": Mysql}[name]
                stack.callback((server := kind(kind.find())).close)
                site = server.new_database()
                database = connect(site.settings, site.secrets)
            asyncio.run(measure(database))


if __name__ == "__main__":
    main()

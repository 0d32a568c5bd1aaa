"""The database of the tests that need the server.

Before each test the suite empties the archive, by querying Argo's tables itself. Tiphys keeps its
archive in other tables, so the suite is shown empty ones, and those of Tiphys are emptied for it.
"""

from lab.errors import run

NAME = "argo_e2e"
SEE_EMPTY_TABLES = {"PGOPTIONS": "-c search_path=empty,public"}
EMPTY_TABLES = """
CREATE SCHEMA empty;
CREATE TABLE empty.argo_archived_workflows_labels (clustername text, uid text, name text);
CREATE TABLE empty.argo_archived_workflows (
    clustername text, instanceid text, namespace text, name text, uid text, phase text,
    creationtimestamp timestamp, startedat timestamp, finishedat timestamp, workflow jsonb
)
"""
EMPTY_ARCHIVE = """
DO $$ BEGIN
    TRUNCATE tiphys_archive, tiphys_archive_bodies, tiphys_archive_labels;
EXCEPTION WHEN undefined_table THEN NULL;
END $$
"""


def execute(database: str, *statements: str) -> None:
    address = f"postgresql://postgres:password@127.0.0.1/{database}"
    run("psql", "--set=ON_ERROR_STOP=1", *(f"--command={each}" for each in statements), address)


def create() -> None:
    """Start afresh, so that Tiphys and Argo do not see each other's rows."""
    execute("postgres", f"DROP DATABASE IF EXISTS {NAME} WITH (FORCE)", f"CREATE DATABASE {NAME}")
    execute(NAME, EMPTY_TABLES)


def empty_archive() -> None:
    execute(NAME, EMPTY_ARCHIVE)

"""The web UI on a cluster whose archive and locks are in a database server, with S3."""

import json

import pytest

from lab.layout import NODE_IP
from tests.support.browser import tab_on
from tests.support.lab.browser import USER_RIGHTS, chromium_in_the_lab, server_for_browsers
from tests.support.lab.served import add_account
from tests.support.lab.steps import REPOSITORY_LOGIN
from tests.support.server import storage_suite
from tests.support.server.harness import config_map, secret
from tests.support.sql.fixtures import serve
from tests.support.sql.servers import Mariadb, Mysql, Postgres

pytestmark = pytest.mark.lab

REPOSITORY = {
    "endpoint": f"{NODE_IP}:9000",
    "bucket": "my-bucket",
    "insecure": True,
    "accessKeySecret": {"name": "my-minio-cred", "key": "accesskey"},
    "secretKeySecret": {"name": "my-minio-cred", "key": "secretkey"},
}


@pytest.fixture(params=[Postgres, Mysql, Mariadb], ids=lambda kind: kind.__name__.lower())
def database_server(request):
    yield from serve(request.param)


def test_the_archive_artifacts_and_locks(database_server, namespace, replicas, tmp_path):
    database = database_server.new_database()
    settings = {
        "persistence": database.settings | {"archive": True},
        "synchronization": database.settings | {"enableAPI": True, "controllerName": "test"},
        "artifactRepository": {"s3": REPOSITORY},
    }
    namespace.apply(
        REPOSITORY_LOGIN,
        secret("database", **database.secret),
        config_map("workflow-controller-configmap", config=json.dumps(settings)),
    )
    replicas.start(LEADER_ELECTION_DISABLE="true")
    token = add_account(namespace, "user", USER_RIGHTS)
    with (
        server_for_browsers(tmp_path, namespace, token) as server,
        chromium_in_the_lab() as browser,
        tab_on(browser, server) as page,
    ):
        storage_suite.see_an_archived_run_and_retry_it(page, server)
        storage_suite.see_a_database_lock_change_hands(page, server)
    assert server.errors() == []

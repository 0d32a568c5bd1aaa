"""On one machine. tests/lab/test_ui_storage.py does the same with database servers and S3."""

from tests.support.server import storage_suite


def test_an_archived_run_keeps_its_log_and_artifacts_and_can_be_retried(page, server):
    storage_suite.see_an_archived_run_and_retry_it(page, server)


def test_a_database_lock_shows_its_limit_its_holder_and_its_queue(page, server):
    storage_suite.see_a_database_lock_change_hands(page, server)

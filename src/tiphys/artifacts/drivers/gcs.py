"""Google Cloud Storage."""

from obstore.store import GCSStore

from tiphys.artifacts.driver import Driver, Secrets, secret_text
from tiphys.artifacts.drivers.objects import CLIENT_OPTIONS, RETRIES, ObjectDriver, settings_errors
from tiphys.spec.artifact import GCSArtifact


def open_driver(details: GCSArtifact, secrets: Secrets) -> Driver:
    name = f"GCS bucket {details.bucket}"
    key = secret_text(secrets, details.service_account_key_secret)
    with settings_errors(name):
        store = GCSStore(
            details.bucket,
            # Without a key, Google's default credentials apply: Workload Identity in a pod.
            config={"service_account_key": key} if key else {},
            # Only a key's own `gcs_base_url` can name a plain HTTP server.
            client_options={**CLIENT_OPTIONS, "allow_http": True},
            retry_config=RETRIES,
        )
    return ObjectDriver(name, store)

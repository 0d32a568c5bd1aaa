"""Azure Blob Storage."""

from __future__ import annotations

from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from obstore.store import AzureStore

from tiphys.artifacts.driver import Driver, Secrets, secret_text
from tiphys.artifacts.drivers.objects import CLIENT_OPTIONS, RETRIES, ObjectDriver, settings_errors
from tiphys.artifacts.errors import ArtifactError
from tiphys.spec.artifact import AzureArtifact

if TYPE_CHECKING:
    from obstore.store import AzureConfig


def open_driver(details: AzureArtifact, secrets: Secrets) -> Driver:
    name = f"Azure container {details.container}"
    with settings_errors(name):
        endpoint = urlsplit(details.endpoint)
        if endpoint.scheme not in ("http", "https") or not endpoint.hostname:
            raise ArtifactError("azure.endpoint must be like https://ACCOUNT.blob.core.windows.net")
        # An emulator has the account in its path.
        account = endpoint.path.strip("/") or endpoint.hostname.partition(".")[0]
        config: AzureConfig = {"account_name": account, "endpoint": details.endpoint.rstrip("/")}
        if not details.use_sdk_creds:
            key = secret_text(secrets, details.account_key_secret).strip()
            if not key:
                raise ArtifactError("azure.accountKeySecret is required unless useSDKCreds is true")
            if "sig=" in key and "&" in key:
                config["sas_key"] = key.removeprefix("?")
            else:
                config["account_key"] = key
        store = AzureStore(
            details.container,
            config=config,
            client_options={**CLIENT_OPTIONS, "allow_http": endpoint.scheme == "http"},
            retry_config=RETRIES,
        )
    return ObjectDriver(name, store)

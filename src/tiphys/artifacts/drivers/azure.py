"""Azure Blob Storage."""

from typing import Any
from urllib.parse import urlsplit

from obstore.store import AzureStore

from tiphys.artifacts.driver import Driver, Secrets, secret_text
from tiphys.artifacts.drivers.objects import CLIENT_OPTIONS, RETRIES, ObjectDriver, settings_errors
from tiphys.artifacts.errors import ArtifactError
from tiphys.spec.types.artifact import AzureArtifact


class AzureDriver(ObjectDriver):
    lists_by_prefix = True

    def stored_key(self, key: str) -> str:
        return self._plain_or_folder(key)


def open_driver(details: AzureArtifact, secrets: Secrets) -> Driver:
    name = f"Azure container {details.container}"
    with settings_errors(name):
        endpoint = urlsplit(details.endpoint)
        if endpoint.scheme not in ("http", "https") or not endpoint.hostname:
            raise ArtifactError("azure.endpoint must be like https://ACCOUNT.blob.core.windows.net")
        # An emulator has the account in its path.
        account = endpoint.path.strip("/") or endpoint.hostname.partition(".")[0]
        # obstore takes each setting that is left out here from an AZURE_* variable.
        config: Any = {
            "account_name": account,
            "endpoint": details.endpoint.rstrip("/"),
            "use_emulator": False,
            "skip_signature": False,
        }
        if not details.use_sdk_creds:
            key = secret_text(secrets, details.account_key_secret).strip()
            if not key:
                raise ArtifactError("azure.accountKeySecret is required unless useSDKCreds is true")
            if "sig=" in key and "&" in key:
                config |= {"credential_type": "sas_token", "sas_key": key.removeprefix("?")}
            else:
                config |= {"credential_type": "access_key", "account_key": key}
        store = AzureStore(
            details.container,
            config=config,
            client_options={**CLIENT_OPTIONS, "allow_http": endpoint.scheme == "http"},
            retry_config=RETRIES,
        )
    return AzureDriver(name, store)

"""Alibaba Cloud's Object Storage Service."""

from urllib.parse import urlsplit

from tiphys.artifacts.driver import Driver, Secrets, secret_text
from tiphys.artifacts.drivers.operators import OperatorDriver
from tiphys.artifacts.errors import ArtifactError
from tiphys.artifacts.unsupported import why_unsupported
from tiphys.artifacts.web import is_address
from tiphys.spec.types.artifact import OSSArtifact


class OssDriver(OperatorDriver):
    lists_by_prefix = True

    def __init__(self, details: OSSArtifact, secrets: Secrets) -> None:
        self._why_no_saving = why_unsupported(details)
        endpoint = details.endpoint if "://" in details.endpoint else f"https://{details.endpoint}"
        settings = {"bucket": details.bucket, "endpoint": endpoint}
        if is_address(urlsplit(endpoint).hostname or ""):
            settings["addressing_style"] = "path"
        if not details.use_sdk_creds:
            settings["access_key_id"] = secret_text(secrets, details.access_key_secret)
            settings["access_key_secret"] = secret_text(secrets, details.secret_key_secret)
            if not (settings["access_key_id"] and settings["access_key_secret"]):
                raise ArtifactError("oss needs accessKeySecret and secretKeySecret, or useSDKCreds")
        if details.security_token:
            settings["security_token"] = details.security_token
        super().__init__(f"OSS bucket {details.bucket}", "oss", **settings)

    def stored_key(self, key: str) -> str:
        # No name in OSS begins with a slash, so no other object can be meant.
        return self._plain_or_folder(key.lstrip("/"))

    def prepare_to_save(self, key: str) -> None:
        if self._why_no_saving:
            raise ArtifactError(self._why_no_saving)


def open_driver(details: OSSArtifact, secrets: Secrets) -> Driver:
    return OssDriver(details, secrets)

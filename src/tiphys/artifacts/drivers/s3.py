"""S3, and the servers that speak its protocol."""

from __future__ import annotations

import base64
import os
import re
import ssl
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from obstore.store import S3Store

from tiphys.artifacts import web
from tiphys.artifacts.driver import Driver, Secrets, secret_text
from tiphys.artifacts.drivers.objects import CLIENT_OPTIONS, RETRIES, ObjectDriver, settings_errors
from tiphys.artifacts.drivers.s3_sdk import SdkDriver, Server, find_credential
from tiphys.artifacts.errors import AccessDenied, ArtifactError, UnsupportedKey
from tiphys.artifacts.keyed import is_plain
from tiphys.base.tls import verifying_context
from tiphys.spec.types.artifact import S3Artifact, S3EncryptionOptions

if TYPE_CHECKING:
    from obstore.store import S3Credential

_AWS = "s3.amazonaws.com"
_REGION_IN_HOST = re.compile(r"s3[.-](?:[\w.]+\.)?([a-z]{2}(?:-[a-z]+)+-\d+)\.amazonaws\.com")
_HOSTS_THAT_NAME_BUCKETS = (".amazonaws.com", ".amazonaws.com.cn", ".aliyuncs.com")


class S3Driver(ObjectDriver):
    """obstore starts quickly, but takes only plain keys. The others go through boto3."""

    def __init__(self, details: S3Artifact, secrets: Secrets) -> None:
        self.name = f"S3 bucket {details.bucket}"
        self._details = details
        encryption = details.encryption_options
        if encryption is None or not encryption.enable_encryption:
            encryption = S3EncryptionOptions()
        self._encryption = encryption
        self._password = secret_text(secrets, encryption.server_side_customer_key_secret)
        self._authority = secret_text(secrets, details.ca_secret)
        scheme, host = _server(details)
        _check_encryption(encryption, self._password, scheme)

        region = details.region or _find_region(scheme, host, details.bucket, self._authority)
        if host == _AWS:
            host = f"s3.{region}.amazonaws.com"
        in_host = _names_bucket_in_host(details, host)
        endpoint = f"{scheme}://{details.bucket}.{host}" if in_host else f"{scheme}://{host}"
        # obstore takes each setting that is left out here from an AWS_* variable.
        self._config: dict[str, Any] = {
            "region": region,
            "aws_endpoint_url_s3": endpoint,  # This beats `endpoint`, wherever each came from.
            "virtual_hosted_style_request": in_host,
            "s3_express": False,
            "disable_bulk_delete": True,  # Google's S3 interface lacks it.
        }
        creation = details.create_bucket_if_not_present
        # A locking bucket demands a checksum.
        checksums = ".amazonaws." in host or bool(creation and creation.object_locking)
        if checksums:
            self._config["checksum_algorithm"] = "SHA256"

        self._credential = _static_credential(details, secrets)
        if self._credential is None and (details.role_arn or details.use_sdk_creds):
            self._credential = find_credential(details.role_arn, region)
        if self._credential is not None:
            self._config["skip_signature"] = False
        server = Server(f"{scheme}://{host}", region, in_host, self._authority, checksums)
        self._sdk = SdkDriver(
            self.name, details.bucket, server, self._credential, encryption, self._customer_key
        )
        super().__init__(
            self.name, self._open_store(_managed_encryption(encryption, self._password))
        )

    def upload_parts(self) -> tuple[int, int]:
        part_bytes, at_once = super().upload_parts()
        mebibytes = _number_in("ARTIFACT_S3_UPLOAD_PART_SIZE_MIB", 5, 5120)  # S3's own bounds.
        return mebibytes << 20 or part_bytes, _number_in(
            "ARTIFACT_S3_UPLOAD_THREADS", 1, 1000
        ) or at_once

    def store_for(self, key: str) -> Any:
        if not (secret := self._customer_key(key)):
            return self._store
        return self._open_store(
            {
                "aws_server_side_encryption": "sse-c",
                "aws_sse_customer_key_base64": base64.b64encode(secret).decode(),
            }
        )

    def prepare_to_save(self, key: str) -> None:
        if (creation := self._details.create_bucket_if_not_present) is not None:
            self._sdk.create_bucket(locking=creation.object_locking)

    def read(self, key: str) -> Iterator[bytes]:
        return super().read(key) if is_plain(key) else self._sdk.read(key)

    def write(self, source: Path, key: str) -> None:
        if is_plain(key) and not self._encryption.kms_encryption_context:
            super().write(source, key)
        else:
            self._sdk.write(source, key)

    def exists(self, key: str) -> bool:
        return super().exists(key) if is_plain(key) else self._sdk.exists(key)

    def remove(self, key: str) -> None:
        if is_plain(key):
            super().remove(key)
        else:
            self._sdk.remove(key)

    def keys_below(self, key: str) -> Iterator[str]:
        # In the listing of a whole bucket, obstore drops a key's leading slash and says nothing.
        # Elsewhere it stops at a key that is not plain, or if it may not look at an empty object.
        if key:
            with suppress(UnsupportedKey, AccessDenied):
                return iter([*super().keys_below(key)])
        return self._sdk.keys_below(key)

    def _customer_key(self, key: str) -> bytes:
        return customer_key(self._password, self._details.bucket, key) if self._password else b""

    def _open_store(self, encryption: dict[str, str]) -> S3Store:
        options = CLIENT_OPTIONS | {"allow_http": True}
        if self._authority:
            options["root_certificate"] = self._authority
        credential = self._credential
        config: Any = self._config | encryption  # obstore's type lacks the keys of SSE-C.
        with settings_errors(self.name):
            return S3Store(
                self._details.bucket,
                client_options=options,
                retry_config=RETRIES,
                # With none, obstore tries the environment, a web identity and the machine's role.
                credential_provider=(lambda: credential) if credential else None,
                config=config,
            )


def open_driver(details: S3Artifact, secrets: Secrets) -> Driver:
    return S3Driver(details, secrets)


def customer_key(password: str, bucket: str, key: str) -> bytes:
    """An object's SSE-C key, derived as Argo's S3 library does, so each reads the other's."""
    from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

    salt = (bucket + key).encode()
    try:
        derivation = Argon2id(salt=salt, length=32, iterations=1, lanes=4, memory_cost=64 << 10)
    except ValueError:
        raise ArtifactError("with a customer key, bucket and key need 8 bytes together") from None
    return derivation.derive(password.encode())


def _server(details: S3Artifact) -> tuple[str, str]:
    scheme, _, host = details.endpoint.rstrip("/").rpartition("://")
    if scheme not in ("", "http", "https") or not re.fullmatch(r"[\w.:\[\]-]+", host, re.ASCII):
        raise ArtifactError(f"s3.endpoint must be HOST or HOST:PORT, not {details.endpoint!r}")
    if not re.fullmatch(r"[\w.:-]+", details.bucket, re.ASCII):
        raise ArtifactError(f"s3.bucket {details.bucket!r} is not a bucket's name")
    return scheme or ("http" if details.insecure else "https"), host


def _names_bucket_in_host(details: S3Artifact, host: str) -> bool:
    if details.addressing_style not in ("", "path", "virtual-hosted"):
        raise ArtifactError(
            f"s3.addressingStyle must be path or virtual-hosted, not {details.addressing_style!r}"
        )
    if details.addressing_style:
        return details.addressing_style == "virtual-hosted"
    # A dot in the name would not match the server's certificate.
    return host.endswith(_HOSTS_THAT_NAME_BUCKETS) and "." not in details.bucket


def _find_region(scheme: str, host: str, bucket: str, authority: str) -> str:
    if named := _REGION_IN_HOST.search(host):
        return named[1]
    try:
        return _ask_region(f"{scheme}://{host}/{quote(bucket)}", authority) or "us-east-1"
    except (ArtifactError, ssl.SSLError):  # The real request will fail too, and say why.
        return "us-east-1"


@cache
def _ask_region(url: str, authority: str) -> str:
    """A server names a bucket's region even while it refuses the request."""
    tls = verifying_context(authority) if authority else None
    with web.send("HEAD", url, tls=tls, timeout=30) as response:
        return response.headers.get("x-amz-bucket-region", "")


def _static_credential(details: S3Artifact, secrets: Secrets) -> S3Credential | None:
    access_key = secret_text(secrets, details.access_key_secret).strip()
    secret_key = secret_text(secrets, details.secret_key_secret).strip()
    if not access_key and not secret_key:
        return None
    if not access_key or not secret_key:
        raise ArtifactError("s3 needs both accessKeySecret and secretKeySecret, or neither")
    return {
        "access_key_id": access_key,
        "secret_access_key": secret_key,
        "token": secret_text(secrets, details.session_token_secret).strip() or None,
        "expires_at": None,
    }


def _check_encryption(options: S3EncryptionOptions, password: str, scheme: str) -> None:
    if options.kms_encryption_context and not options.kms_key_id:
        raise ArtifactError("kmsEncryptionContext needs kmsKeyId")
    if not password:
        return
    if options.kms_key_id:
        raise ArtifactError("kmsKeyId and serverSideCustomerKeySecret cannot be set together")
    if scheme != "https":
        raise ArtifactError("serverSideCustomerKeySecret cannot be used with insecure: true")


def _managed_encryption(options: S3EncryptionOptions, password: str) -> dict[str, str]:
    if not options.enable_encryption or password:
        return {}
    if options.kms_key_id:
        return {"server_side_encryption": "aws:kms", "sse_kms_key_id": options.kms_key_id}
    return {"server_side_encryption": "AES256"}


def _number_in(variable: str, least: int, most: int) -> int:
    """0 if it is not set."""
    text = os.environ.get(variable, "")
    if text and not (text.isdecimal() and least <= int(text) <= most):
        raise ArtifactError(f"{variable} must be a number from {least} to {most}, not {text!r}")
    return int(text or 0)

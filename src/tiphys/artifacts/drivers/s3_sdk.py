"""The parts of S3 that obstore lacks. They need boto3, which is slow to import, so it waits."""

from __future__ import annotations

import base64
import json
import ssl
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from tiphys.artifacts.content_type import content_type
from tiphys.artifacts.drivers.aws_session import shared_session
from tiphys.artifacts.errors import AccessDenied, ArtifactError, ArtifactNotFound
from tiphys.artifacts.files import CHUNK_BYTES
from tiphys.artifacts.keyed import KeyedDriver
from tiphys.base.importing import IMPORTING
from tiphys.base.tls import verifying_context
from tiphys.spec.types.artifact import S3EncryptionOptions

if TYPE_CHECKING:
    from obstore.store import S3Credential


class Server(NamedTuple):
    url: str
    region: str
    bucket_in_host: bool
    authority: str
    wants_checksums: bool


def find_credential(role: str, region: str) -> S3Credential:
    """What AWS's own chain finds, or the role that it may then assume."""
    with _errors(f"assume the role {role}" if role else "find credentials"):
        with shared_session(region, finds_credentials=True) as session:
            found = session.client("sts") if role else session.get_credentials()
        if role:
            answer = found.assume_role(RoleArn=role, RoleSessionName="tiphys")
            names = ("AccessKeyId", "SecretAccessKey", "SessionToken")
            key, secret, token = (answer["Credentials"][name] for name in names)
        elif found:
            frozen = found.get_frozen_credentials()
            key, secret, token = frozen.access_key, frozen.secret_key, frozen.token
        else:
            raise ArtifactError("useSDKCreds is set, but the AWS SDK finds no credentials")
    return {"access_key_id": key, "secret_access_key": secret, "token": token, "expires_at": None}


class SdkDriver(KeyedDriver):
    def __init__(
        self,
        name: str,
        bucket: str,
        server: Server,
        credential: S3Credential | None,
        encryption: S3EncryptionOptions,
        customer_key: Callable[[str], bytes],
    ) -> None:
        self.name, self._bucket, self._server = name, bucket, server
        self._credential, self._encryption = credential, encryption
        self._customer_key = customer_key

    def read(self, key: str) -> Iterator[bytes]:
        with self._errors(f"read {key}", key):
            answer = self._client.get_object(Bucket=self._bucket, Key=key, **self._sealing(key))
        return self._chunks(answer["Body"], key)

    def write(self, source: Path, key: str) -> None:
        options = self._sealing(key) or self._managed_encryption()
        options["ContentType"] = content_type(source.name, key)
        if self._server.wants_checksums:
            options["ChecksumAlgorithm"] = "SHA256"
        with self._errors(f"upload {key}"):
            self._client.upload_file(str(source), self._bucket, key, ExtraArgs=options)

    def exists(self, key: str) -> bool:
        with suppress(ArtifactNotFound), self._errors(f"look for {key}", key):
            self._client.head_object(Bucket=self._bucket, Key=key, **self._sealing(key))
            return True
        return False

    def remove(self, key: str) -> None:
        with suppress(ArtifactNotFound), self._errors(f"delete {key}", key):
            self._client.delete_object(Bucket=self._bucket, Key=key)

    def keys_below(self, key: str) -> Iterator[str]:
        with self._errors(f"list {key}/"):
            pages = self._client.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self._bucket, Prefix=key and f"{key}/"):
                keys = (entry["Key"] for entry in page.get("Contents", ()))
                yield from (each for each in keys if not each.endswith("/"))

    def create_bucket(self, *, locking: bool) -> None:
        bucket, region = self._bucket, self._server.region
        options: dict[str, Any] = {}
        if region != "us-east-1":
            options["CreateBucketConfiguration"] = {"LocationConstraint": region}
        if locking:
            options["ObjectLockEnabledForBucket"] = True
        with _errors(f"create the bucket {bucket}"):
            client = self._client
            try:
                client.head_bucket(Bucket=bucket)
                return
            except client.exceptions.ClientError as error:
                # A refusal may only mean that we may write objects and do nothing else.
                if _status(error) != 404:
                    return
            try:
                client.create_bucket(Bucket=bucket, **options)
            except (
                client.exceptions.BucketAlreadyOwnedByYou,
                client.exceptions.BucketAlreadyExists,
            ):
                return  # Another step was quicker.
            if self._encryption.enable_encryption:
                key = self._encryption.kms_key_id
                default = {"SSEAlgorithm": "AES256"}
                if key:
                    default = {"SSEAlgorithm": "aws:kms", "KMSMasterKeyID": key}
                rules = {"Rules": [{"ApplyServerSideEncryptionByDefault": default}]}
                client.put_bucket_encryption(Bucket=bucket, ServerSideEncryptionConfiguration=rules)

    def _chunks(self, body: Any, key: str) -> Iterator[bytes]:
        with self._errors(f"read {key}"), body:
            yield from body.iter_chunks(CHUNK_BYTES)

    def _sealing(self, key: str) -> dict[str, Any]:
        secret = self._customer_key(key)
        return {"SSECustomerAlgorithm": "AES256", "SSECustomerKey": secret} if secret else {}

    def _managed_encryption(self) -> dict[str, Any]:
        if not self._encryption.kms_key_id:
            return {"ServerSideEncryption": "AES256"} if self._encryption.enable_encryption else {}
        options = {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": self._encryption.kms_key_id}
        if context := self._encryption.kms_encryption_context:
            try:
                json.loads(context)
            except ValueError as error:
                raise ArtifactError(f"kmsEncryptionContext is not JSON: {error}") from None
            options["SSEKMSEncryptionContext"] = base64.b64encode(context.encode()).decode()
        return options

    @cached_property
    def _client(self) -> Any:
        from botocore.config import Config

        server, credential = self._server, self._credential
        with shared_session(server.region, finds_credentials=not credential) as session:
            client = session.client(
                "s3",
                region_name=server.region,
                endpoint_url=server.url,
                aws_access_key_id=credential and credential["access_key_id"],
                aws_secret_access_key=credential and credential["secret_access_key"],
                aws_session_token=credential and credential.get("token"),
                # Each of these would otherwise come from a variable or from ~/.aws/config.
                config=Config(
                    s3={
                        "addressing_style": "virtual" if server.bucket_in_host else "path",
                        "use_accelerate_endpoint": False,
                        "use_dualstack_endpoint": False,
                    },
                    use_dualstack_endpoint=False,
                    use_fips_endpoint=False,
                    request_checksum_calculation="when_required",
                ),
            )
        client.meta.events.register("before-send", _sender(server.url, self._authorities()))
        return client

    def _authorities(self) -> str | None:
        """A file of those that obstore trusts. boto3 would use a list of its own."""
        system = ssl.get_default_verify_paths().cafile
        if not self._server.authority:
            return system
        with tempfile.NamedTemporaryFile("wb", prefix="authorities-", delete=False) as file:
            weakref.finalize(self, Path(file.name).unlink, missing_ok=True)
            file.write(f"{self._server.authority}\n".encode())
            file.write(Path(system).read_bytes() if system else b"")
        return file.name

    @contextmanager
    def _errors(self, purpose: str, key: str = "") -> Iterator[None]:
        try:
            with _errors(f"{purpose} in {self.name}"):
                yield
        except ArtifactError as error:
            if "NoSuchBucket" in str(error):
                raise ArtifactError(f"{self.name} does not exist") from error
            if key and _status(error.__cause__) == 404:
                raise self._missing(key) from error
            raise


@contextmanager
def _errors(purpose: str) -> Iterator[None]:
    try:
        with IMPORTING:
            from boto3.exceptions import Boto3Error
            from botocore.exceptions import BotoCoreError, ClientError
    except ImportError:
        raise ArtifactError(f"to {purpose} we need boto3: pip install 'tiphys[s3]'") from None
    try:
        yield
    except (Boto3Error, BotoCoreError, ClientError) as error:
        kind = AccessDenied if _status(error) == 403 else ArtifactError
        raise kind(f"failed to {purpose}: {error}") from error


def _status(error: BaseException | None) -> int | None:
    answer = getattr(error, "response", None)
    return answer["ResponseMetadata"]["HTTPStatusCode"] if answer else None


def _sender(url: str, authorities: str | None) -> Callable[..., Any]:
    """boto3 takes no TLS context, and its own lets no intermediate authority be an anchor.

    No documented setting changes that, so this overrides a private method. The test of intermediate
    authorities in test_tls.py fails if botocore stops calling it.
    """
    from botocore.httpsession import URLLib3Session
    from botocore.utils import get_environ_proxies

    class Http(URLLib3Session):  # type: ignore[misc]
        def _get_ssl_context(self) -> ssl.SSLContext:
            return verifying_context()

    http = Http(verify=authorities or True, proxies=get_environ_proxies(url))
    return lambda request, **_: http.send(request)

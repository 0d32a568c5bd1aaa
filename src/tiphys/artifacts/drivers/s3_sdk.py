"""The parts of S3 that obstore lacks. They need boto3, which is slow to import, so it waits."""

from __future__ import annotations

import base64
import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tiphys.artifacts.errors import ArtifactError
from tiphys.spec.artifact import S3Artifact, S3EncryptionOptions

if TYPE_CHECKING:
    from obstore.store import S3Credential


class Sdk:
    def __init__(
        self, details: S3Artifact, url: str, region: str, bucket_in_host: bool, authority: str
    ) -> None:
        self._details, self._url, self._region = details, url, region
        self._bucket_in_host, self._authority = bucket_in_host, authority
        self._encryption = details.encryption_options or S3EncryptionOptions()

    def find_credential(self) -> S3Credential:
        """What AWS's own chain finds, or the role that it may then assume."""
        role = self._details.role_arn
        with self._session(f"assume the role {role}" if role else "find credentials") as session:
            if role:
                answer = session.client("sts").assume_role(RoleArn=role, RoleSessionName="tiphys")
                names = ("AccessKeyId", "SecretAccessKey", "SessionToken")
                key, secret, token = (answer["Credentials"][name] for name in names)
            elif found := session.get_credentials():
                frozen = found.get_frozen_credentials()
                key, secret, token = frozen.access_key, frozen.secret_key, frozen.token
            else:
                raise ArtifactError("useSDKCreds is set, but the AWS SDK finds no credentials")
        return {
            "access_key_id": key,
            "secret_access_key": secret,
            "token": token,
            "expires_at": None,
        }

    def create_bucket(self, credential: S3Credential | None) -> None:
        bucket, creation = self._details.bucket, self._details.create_bucket_if_not_present
        options: dict[str, Any] = {}
        if self._region != "us-east-1":
            options["CreateBucketConfiguration"] = {"LocationConstraint": self._region}
        if creation and creation.object_locking:
            options["ObjectLockEnabledForBucket"] = True
        with self._client(credential, f"create the bucket {bucket}") as client:
            try:
                client.head_bucket(Bucket=bucket)
                return
            except client.exceptions.ClientError as error:
                # A refusal may only mean that we may write objects and do nothing else.
                if error.response["ResponseMetadata"]["HTTPStatusCode"] != 404:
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

    def upload_with_context(self, credential: S3Credential | None, source: Path, key: str) -> None:
        context = self._encryption.kms_encryption_context
        try:
            json.loads(context)
        except ValueError as error:
            raise ArtifactError(f"kmsEncryptionContext is not JSON: {error}") from None
        encryption = {
            "ServerSideEncryption": "aws:kms",
            "SSEKMSKeyId": self._encryption.kms_key_id,
            "SSEKMSEncryptionContext": base64.b64encode(context.encode()).decode(),
        }
        with self._client(credential, f"upload {key}") as client:
            client.upload_file(str(source), self._details.bucket, key, ExtraArgs=encryption)

    @contextmanager
    def _session(self, purpose: str) -> Iterator[Any]:
        try:
            from boto3.exceptions import Boto3Error
            from boto3.session import Session
            from botocore.exceptions import BotoCoreError, ClientError
        except ImportError:
            raise ArtifactError(f"to {purpose} we need boto3: pip install 'tiphys[s3]'") from None
        try:
            yield Session(region_name=self._region)
        except (Boto3Error, BotoCoreError, ClientError) as error:
            raise ArtifactError(f"failed to {purpose}: {error}") from error

    @contextmanager
    def _client(self, credential: S3Credential | None, purpose: str) -> Iterator[Any]:
        with self._session(purpose) as session, tempfile.NamedTemporaryFile("w") as authority:
            from botocore.config import Config

            authority.write(self._authority)
            authority.flush()
            yield session.client(
                "s3",
                endpoint_url=self._url,
                aws_access_key_id=credential and credential["access_key_id"],
                aws_secret_access_key=credential and credential["secret_access_key"],
                aws_session_token=credential and credential.get("token"),
                verify=authority.name if self._authority else None,
                config=Config(
                    s3={"addressing_style": "virtual" if self._bucket_in_host else "path"}
                ),
            )

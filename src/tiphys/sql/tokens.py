"""Passwords that a cloud issues for a few minutes. Each new connection asks for its own."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

from tiphys.base.errors import PortError, Unavailable
from tiphys.base.importing import IMPORTING
from tiphys.sql.settings import AwsToken, AzureToken, PostgresServer

_DEFAULT_PORT = 5432
_AZURE_SECONDS = 20  # Its SDK would wait five minutes for each answer.


def token_source(server: PostgresServer) -> Callable[[dict[str, Any]], str] | None:
    """What gives the password for a connection's arguments. It blocks, and raises Unavailable."""
    azure, aws = server.azure_token, server.aws_rds_token
    if not server.uses_token:
        return None
    if azure.enabled and aws.enabled:
        raise PortError("only one of azureToken or awsRDSToken may be enabled, not both")
    if aws.enabled and not server.ssl:
        raise PortError("SSL must be enabled (ssl: true) when using AWS RDS IAM authentication")
    if server.user_name_secret is None:
        raise PortError("a login by token needs postgresql.userNameSecret")
    return partial(_from_azure, azure) if azure.enabled else partial(_from_aws, aws)


def _from_azure(settings: AzureToken, _: dict[str, Any]) -> str:
    with IMPORTING:
        from azure.core.exceptions import AzureError
        from azure.identity import DefaultAzureCredential

    limits = {"connection_timeout": _AZURE_SECONDS, "read_timeout": _AZURE_SECONDS}
    try:
        with DefaultAzureCredential(**limits) as credential:
            return str(credential.get_token(settings.scope).token)
    except (AzureError, ValueError) as error:
        raise Unavailable(f"Azure gives no token for the database: {error}") from None


def _from_aws(settings: AwsToken, connection: dict[str, Any]) -> str:
    with IMPORTING:
        from boto3.session import Session
        from botocore.exceptions import BotoCoreError, ClientError

    host, port = connection["host"], connection.get("port", _DEFAULT_PORT)
    try:
        # Go's SDK reads AWS_REGION, and boto3 only AWS_DEFAULT_REGION.
        session = Session(region_name=settings.region or os.environ.get("AWS_REGION"))
        return str(session.client("rds").generate_db_auth_token(host, port, connection["user"]))
    except (BotoCoreError, ClientError, OSError, ValueError) as error:
        raise Unavailable(f"AWS gives no token for the database: {error}") from None

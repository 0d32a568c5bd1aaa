"""The `persistence` and `synchronization` sections of the controller's settings, typed."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, field

from tiphys.base.errors import PortError
from tiphys.spec.types.base import Frozen, KeySelector

_TableName = Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", max_length=50)]
_Name = Annotated[str, Meta(max_length=64)]
_NotNegative = Annotated[float, Meta(ge=0)]
_Seconds = Annotated[float, Meta(gt=0)]


class Server(Frozen, frozen=True):
    host: str = ""
    port: Annotated[int, Meta(ge=0, le=65535)] = 0
    database: str = ""
    table_name: _TableName = "argo_workflows"  # Where Argo offloads nodes.
    user_name_secret: KeySelector | None = None
    password_secret: KeySelector | None = None

    @property
    def uses_token(self) -> bool:
        return False


class AzureToken(Frozen, frozen=True):
    enabled: bool = False
    scope: str = "https://ossrdbms-aad.database.windows.net/.default"


class AwsToken(Frozen, frozen=True):
    enabled: bool = False
    region: str = ""


class PostgresServer(Server, frozen=True):
    ssl: bool = False
    ssl_mode: str = ""
    azure_token: AzureToken = AzureToken()
    aws_rds_token: AwsToken = field(default=AwsToken(), name="awsRDSToken")

    @property
    def uses_token(self) -> bool:
        return self.azure_token.enabled or self.aws_rds_token.enabled


class MysqlServer(Server, frozen=True):
    options: dict[str, str] = {}


class ConnectionPool(Frozen, frozen=True):
    max_idle_conns: int = 0
    max_open_conns: int = 0
    conn_max_lifetime: str = ""


class Reconnection(Frozen, frozen=True):
    max_retries: Annotated[int, Meta(ge=0)] = 0
    base_delay_seconds: _NotNegative = 0
    max_delay_seconds: _NotNegative = 0
    retry_multiple: _NotNegative = 0

    def pauses(self) -> Iterator[float]:
        """Argo's, with its value for each field that is 0."""
        step = (self.base_delay_seconds or 0.1) * (self.retry_multiple or 1)
        for attempt in range(self.max_retries or 5):
            yield min(step * (attempt + 1), self.max_delay_seconds or 30)


class DatabaseSettings(Frozen, frozen=True):
    postgresql: PostgresServer | None = None
    """A PostgreSQL server: `host`, `port`, `database`, `userNameSecret` and `passwordSecret`."""
    mysql: MysqlServer | None = None
    """A MySQL server, with the same fields."""
    connection_pool: ConnectionPool = ConnectionPool()
    """`maxOpenConns`, which is 8 if it is unset, `maxIdleConns` and `connMaxLifetime`."""
    connection_timeout_seconds: int = 0
    """How long to wait for a connection. 0 means 5 seconds."""
    reconnection_config: Reconnection | None = None
    """How a call waits for a database that it cannot reach: `maxRetries` (5) pauses, which grow by
    `baseDelaySeconds` (0.1) times `retryMultiple` (1), up to `maxDelaySeconds` (30)."""
    skip_migration: bool = False
    """Never create or alter a table."""
    cluster_name: _Name = ""
    """Keeps the clusters that share a database apart. If it is unset, it is `default`."""

    @property
    def server(self) -> Server | None:
        return self.postgresql or self.mysql


class LockSettings(Frozen, frozen=True):
    controller_name: _Name = ""
    """This installation's name, which its replicas share and no other installation has."""
    limit_table_name: _TableName = "sync_limit"
    """The table of semaphores' sizes."""
    state_table_name: _TableName = "sync_state"
    """The table of holders and waiters."""
    controller_table_name: _TableName = "sync_controller"
    """The table of controllers' heartbeats."""
    lock_table_name: _TableName = "sync_lock"
    """The table through which controllers take turns to change a lock."""
    poll_seconds: _Seconds = 1
    """How late another controller's release, or a new limit, may be noticed."""
    heartbeat_seconds: _Seconds = 60
    """How often a controller shows that it is alive."""
    inactive_controller_seconds: _Seconds = 600
    """After this much silence from a controller, its waiters are passed over."""


S = TypeVar("S", DatabaseSettings, LockSettings)


def read_settings(section: Mapping[str, Any], kind: type[S]) -> S:
    try:
        return msgspec.convert(_without_blanks(section), kind)
    except msgspec.ValidationError as error:
        raise PortError(f"the database settings are invalid: {error}") from None


def _without_blanks(value: Any) -> Any:
    """Go reads null and "" as if the field were absent, and Helm charts write both."""
    if not isinstance(value, Mapping):
        return value
    return {key: _without_blanks(each) for key, each in value.items() if each not in (None, "")}

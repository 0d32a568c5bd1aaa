"""Artifacts, where they are kept, and repositories."""

from msgspec import field

from tiphys.spec.types.base import Empty, Frozen, KeySelector, Metadata


class CreateS3BucketOptions(Frozen, frozen=True):
    object_locking: bool = False


class S3EncryptionOptions(Frozen, frozen=True):
    enable_encryption: bool = False
    kms_key_id: str = ""
    kms_encryption_context: str = ""
    server_side_customer_key_secret: KeySelector | None = None


class S3Bucket(Frozen, frozen=True):
    endpoint: str = ""
    bucket: str = ""
    region: str = ""
    insecure: bool | None = None
    addressing_style: str = ""
    access_key_secret: KeySelector | None = None
    secret_key_secret: KeySelector | None = None
    session_token_secret: KeySelector | None = None
    ca_secret: KeySelector | None = None
    role_arn: str = field(default="", name="roleARN")
    use_sdk_creds: bool = field(default=False, name="useSDKCreds")
    create_bucket_if_not_present: CreateS3BucketOptions | None = None
    encryption_options: S3EncryptionOptions | None = None


class S3Artifact(S3Bucket, frozen=True):
    key: str = ""


class S3Repository(S3Bucket, frozen=True):
    key_format: str = ""
    key_prefix: str = ""


class GCSBucket(Frozen, frozen=True):
    bucket: str = ""
    service_account_key_secret: KeySelector | None = None


class GCSArtifact(GCSBucket, frozen=True):
    key: str = field(default_factory=str)


class GCSRepository(GCSBucket, frozen=True):
    key_format: str = ""


class AzureContainer(Frozen, frozen=True):
    endpoint: str = field(default_factory=str)
    container: str = field(default_factory=str)
    account_key_secret: KeySelector | None = None
    use_sdk_creds: bool = field(default=False, name="useSDKCreds")


class AzureArtifact(AzureContainer, frozen=True):
    blob: str = field(default_factory=str)


class AzureRepository(AzureContainer, frozen=True):
    blob_name_format: str = ""


class OSSLifecycleRule(Frozen, frozen=True):
    mark_infrequent_access_after_days: int = 0
    mark_deletion_after_days: int = 0


class OSSBucket(Frozen, frozen=True):
    endpoint: str = ""
    bucket: str = ""
    access_key_secret: KeySelector | None = None
    secret_key_secret: KeySelector | None = None
    security_token: str = ""
    use_sdk_creds: bool = field(default=False, name="useSDKCreds")
    create_bucket_if_not_present: bool = False
    lifecycle_rule: OSSLifecycleRule | None = None


class OSSArtifact(OSSBucket, frozen=True):
    key: str = field(default_factory=str)


class OSSRepository(OSSBucket, frozen=True):
    key_format: str = ""


class HDFSCluster(Frozen, frozen=True):
    addresses: list[str] = []
    hdfs_user: str = ""
    force: bool = False
    data_transfer_protection: str = ""
    krb_ccache_secret: KeySelector | None = field(default=None, name="krbCCacheSecret")
    krb_keytab_secret: KeySelector | None = None
    krb_username: str = ""
    krb_realm: str = ""
    krb_config_config_map: KeySelector | None = None
    krb_service_principal_name: str = ""


class HDFSArtifact(HDFSCluster, frozen=True):
    path: str = field(default_factory=str)


class HDFSRepository(HDFSCluster, frozen=True):
    path_format: str = ""


class ArtifactoryAuth(Frozen, frozen=True):
    username_secret: KeySelector | None = None
    password_secret: KeySelector | None = None


class ArtifactoryArtifact(ArtifactoryAuth, frozen=True):
    url: str = field(default_factory=str)


class ArtifactoryRepository(ArtifactoryAuth, frozen=True):
    repo_url: str = field(default="", name="repoURL")
    key_format: str = ""


class PluginArtifact(Frozen, frozen=True):
    name: str = ""
    configuration: str = ""
    connection_timeout_seconds: int = 0
    key: str = field(default_factory=str)


class PluginRepository(Frozen, frozen=True):
    name: str = ""
    configuration: str = field(default_factory=str)
    key_format: str = ""


class GitArtifact(Frozen, frozen=True):
    repo: str = ""
    revision: str = ""
    branch: str = ""
    single_branch: bool = False
    depth: int | None = None
    fetch: list[str] = []
    disable_submodules: bool = False
    username_secret: KeySelector | None = None
    password_secret: KeySelector | None = None
    ssh_private_key_secret: KeySelector | None = None
    insecure_ignore_host_key: bool = False
    insecure_skip_tls: bool = field(default=False, name="insecureSkipTLS")


class Header(Frozen, frozen=True):
    name: str = ""
    value: str = field(default_factory=str)


class BasicAuth(Frozen, frozen=True):
    username_secret: KeySelector | None = None
    password_secret: KeySelector | None = None


class ClientCertAuth(Frozen, frozen=True):
    client_cert_secret: KeySelector | None = None
    client_key_secret: KeySelector | None = None


class OAuth2EndpointParam(Frozen, frozen=True):
    key: str = ""
    value: str = ""


class OAuth2Auth(Frozen, frozen=True):
    client_id_secret: KeySelector | None = field(default=None, name="clientIDSecret")
    client_secret_secret: KeySelector | None = None
    token_url_secret: KeySelector | None = field(default=None, name="tokenURLSecret")
    scopes: list[str] = []
    endpoint_params: list[OAuth2EndpointParam] = []


class HTTPAuth(Frozen, frozen=True):
    basic_auth: BasicAuth | None = None
    client_cert: ClientCertAuth | None = None
    oauth2: OAuth2Auth | None = None


class HTTPArtifact(Frozen, frozen=True):
    url: str = field(default_factory=str)
    headers: list[Header] = []
    auth: HTTPAuth | None = None
    save_stream_via_file: bool = False


class RawArtifact(Frozen, frozen=True):
    data: str = field(default_factory=str)


class ArtifactLocation(Frozen, frozen=True):
    archive_logs: bool | None = None
    s3: S3Artifact | None = None
    gcs: GCSArtifact | None = None
    azure: AzureArtifact | None = None
    oss: OSSArtifact | None = None
    hdfs: HDFSArtifact | None = None
    artifactory: ArtifactoryArtifact | None = None
    git: GitArtifact | None = None
    http: HTTPArtifact | None = None
    raw: RawArtifact | None = None
    plugin: PluginArtifact | None = None


class TarStrategy(Frozen, frozen=True):
    compression_level: int | None = None


class ArchiveStrategy(Frozen, frozen=True):
    tar: TarStrategy | None = None
    zip: Empty | None = None
    none: Empty | None = None


class ArtifactGC(Frozen, frozen=True):
    strategy: str = ""
    service_account_name: str = ""
    pod_metadata: Metadata | None = None


class WorkflowArtifactGC(ArtifactGC, frozen=True):
    force_finalizer_removal: bool = False
    pod_spec_patch: str = ""


class Artifact(ArtifactLocation, frozen=True):
    name: str = field(default_factory=str)
    path: str = ""
    from_: str = field(default="", name="from")
    from_expression: str = ""
    sub_path: str = ""
    optional: bool = False
    mode: int | None = None
    recurse_mode: bool = False
    global_name: str = ""
    archive: ArchiveStrategy | None = None
    artifact_gc: ArtifactGC | None = field(default=None, name="artifactGC")
    deleted: bool = False


class ArtifactRepository(Frozen, frozen=True):
    archive_logs: bool | None = None
    s3: S3Repository | None = None
    gcs: GCSRepository | None = None
    azure: AzureRepository | None = None
    oss: OSSRepository | None = None
    hdfs: HDFSRepository | None = None
    artifactory: ArtifactoryRepository | None = None
    plugin: PluginRepository | None = None


class ArtifactRepositoryRef(Frozen, frozen=True):
    config_map: str = ""
    key: str = ""

"""The fields of Argo's artifact locations that no driver honours."""

from tiphys.spec.types.artifact import HDFSArtifact, OSSArtifact


def why_unsupported(details: object) -> str:
    """Empty for any value but a location that has such a field."""
    if isinstance(details, HDFSArtifact) and (
        details.krb_ccache_secret
        or details.krb_keytab_secret
        or details.krb_config_config_map
        or details.krb_username
        or details.krb_realm
        or details.krb_service_principal_name
        or details.data_transfer_protection
    ):
        return "HDFS with Kerberos (the krb* fields and dataTransferProtection) is not supported"
    rule = details.lifecycle_rule if isinstance(details, OSSArtifact) else None
    if rule and (rule.mark_infrequent_access_after_days or rule.mark_deletion_after_days):
        return "oss.lifecycleRule is not supported: set the rule on the bucket"
    return ""

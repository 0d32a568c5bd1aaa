"""The labels, annotations and finalizers that Argo's clients rely on, and our own."""

ARGO = "workflows.argoproj.io/"
OWN = "tiphys.io/"

# Labels of a workflow.
PHASE = ARGO + "phase"
COMPLETED = ARGO + "completed"
INSTANCE_ID = ARGO + "controller-instanceid"
WORKFLOW_TEMPLATE = ARGO + "workflow-template"
CLUSTER_WORKFLOW_TEMPLATE = ARGO + "cluster-workflow-template"
CRON_WORKFLOW = ARGO + "cron-workflow"
RESUBMITTED_FROM = ARGO + "resubmitted-from-workflow"
ARCHIVING_STATUS = ARGO + "workflow-archiving-status"
BACKFILL = ARGO + "backfill"
CREATOR = ARGO + "creator"
CREATOR_LABELS = (CREATOR, f"{CREATOR}-email", f"{CREATOR}-preferred-username")

# The values of ARCHIVING_STATUS.
ARCHIVING_PENDING = "Pending"
ARCHIVED = "Archived"
PERSISTED = "Persisted"  # The archive's own copy has it.

# Annotations of a workflow.
SCHEDULED_TIME = ARGO + "scheduled-time"
POD_NAME_FORMAT = ARGO + "pod-name-format"
TRACE_ID = ARGO + "trace-id"  # Its pods have it too.
# The number of this run, or of the next once it has finished, since `argo retry` leaves it alone.
# A retry reuses pod names, so steps carry it too.
RUN_NUMBER = OWN + "run"
# The number of the last run that the controller has checked and set up.
BEGUN_RUN = OWN + "begun-run"
# The number of the last run for which Tiphys, and not Argo's CLI, chose what runs again.
REOPENED_RUN = OWN + "reopened-run"
# The number of the run that Tiphys took over from Argo's controller.
ARGO_RUN = OWN + "argo-run"
# A new leader writes this on a workflow that waits for a lock, only to change its version.
FENCE = OWN + "fence"
# Which runner a workflow on one machine uses, so that resuming it finds its steps.
RUNNER = OWN + "runner"
# When a finished workflow's `ttlStrategy` ends, so that retention needs only metadata.
EXPIRES_AT = OWN + "expires-at"
NEVER = "never"  # Its value when there is no TTL. Workflows that Argo finished have no value.
# Until it begins, the fingerprint of its template as a form of the UI showed that.
SEEN_TEMPLATE = OWN + "seen-template"

# What the last manual retry decided about caches and edited templates.
RETRY = OWN + "retry"
# The artifacts of the steps that retries have removed, which artifact GC has yet to delete.
DISCARDED_ARTIFACTS = OWN + "discarded-artifacts"
# Which try this is, and on a cluster the earlier ones. `operations/tries.py` has its form.
TRIES = OWN + "tries"
# Never stored. It marks what was read as an earlier try of a workflow.
EARLIER_TRY = OWN + "earlier-try"
# Under `templateReferencing`, the controller's proof that it made the copies in the status.
SIGNATURE = OWN + "signature"

# Which steps have been given to which workers. `spec/reuse.py` has its form.
WORKERS = OWN + "workers"
# The keys under our prefix that are a user's to set, to "true" or "false".
REUSE_PODS = OWN + "reuse-pods"
CACHE = OWN + "cache"
SWITCHES = (REUSE_PODS, CACHE)

ARTIFACT_GC_FINALIZER = ARGO + "artifact-gc"

# Labels and annotations of a pod or a template.
WORKFLOW = ARGO + "workflow"
ON_EXIT = ARGO + "on-exit"
NODE_ID = ARGO + "node-id"
NODE_NAME = ARGO + "node-name"
SPAN_ID = ARGO + "span-id"
PROGRESS = ARGO + "progress"
DISPLAY_NAME = ARGO + "display-name"
TITLE = ARGO + "title"

CONFIG_MAP_TYPE = ARGO + "configmap-type"
PARALLELISM_LIMIT = ARGO + "parallelism-limit"

# What Argo's controller and kubectl add to an object, and an export therefore carries along.
_STATE = frozenset(
    {
        PHASE,
        COMPLETED,
        ARCHIVING_STATUS,
        POD_NAME_FORMAT,
        TRACE_ID,
        "kubectl.kubernetes.io/last-applied-configuration",
    }
)


def template_label(name: str, *, is_cluster_wide: bool = False) -> tuple[str, str]:
    """The label of a template's runs. Its value has at most 63 characters."""
    key = CLUSTER_WORKFLOW_TEMPLATE if is_cluster_wide else WORKFLOW_TEMPLATE
    return key, name[:63].rstrip("-.")


def is_own(key: str) -> bool:
    """Tiphys keeps its state under it, so no value for it is taken from a user."""
    return key.startswith(OWN) and key not in SWITCHES


def without_own(pairs: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in pairs.items() if not is_own(key)}


def is_state(key: str) -> bool:
    """It records what has happened to one object, and so means nothing on another."""
    return key in _STATE or is_own(key)


def without_state(pairs: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in pairs.items() if not is_state(key)}


def describe_reserved(key: str) -> str:
    return f"'{key}' cannot be set, since Tiphys keeps its own state under {OWN}"


def is_taken_over(annotations: dict[str, str], run: int) -> bool:
    """Argo's controller had that run before Tiphys did."""
    return annotations.get(ARGO_RUN) == str(run)

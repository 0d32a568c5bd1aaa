"""Setting a loaded workflow up, before any of its templates is called."""

from msgspec import structs

from tiphys.engine.catalog import Catalog
from tiphys.engine.context import Context
from tiphys.engine.effects import ReadEstimates
from tiphys.engine.errors import SpecError
from tiphys.engine.retry_record import retry_record
from tiphys.engine.values.globals import fixed_variables
from tiphys.engine.values.slots import Slots
from tiphys.engine.workflow import joining
from tiphys.engine.workflow.restrictions import Restrictions
from tiphys.expressions.tags import expand
from tiphys.spec import keys
from tiphys.spec.locations import repository_location
from tiphys.spec.merge import with_default_metadata
from tiphys.spec.types.status import FINISHED, Phase
from tiphys.spec.types.template import NO_ARGUMENTS
from tiphys.spec.types.workflow_spec import WorkflowSpec

KINSHIP_LABELS = (keys.WORKFLOW_TEMPLATE, keys.CLUSTER_WORKFLOW_TEMPLATE, keys.CRON_WORKFLOW)


class SetUp:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.restrictions = Restrictions(context)
        self.has_begun = False  # It has set a new run up, and nobody has been told yet.
        self._is_checked = False

    def advance(self) -> None:
        """Runs on every load. It may wait at each lookup, and then runs again from its start."""
        context, workflow = self.context, self.context.workflow
        context.retry_record = retry_record(workflow.metadata)
        self.restrictions.enforce()
        # A run is stored with a phase once it has been set up, whatever an annotation claims.
        begun = workflow.status.phase and workflow.metadata.annotations.get(keys.BEGUN_RUN)
        is_beginning = begun != str(context.number)
        spec = joining.joined_spec(context, is_beginning=is_beginning)
        context.spec = spec  # For the clean-up, should this fail.
        if is_beginning and not self._is_checked:
            joining.check(context)
            self._is_checked = True
            self._label(spec)
        try:
            fixed = fixed_variables(context, spec)
        except SpecError as error:
            raise joining.InvalidSpec(f"failed to set global parameters: {error}") from None
        header = Slots(structs.replace(spec, templates=[]))
        if spec.workflow_metadata is not None:
            wanted = Slots(spec.workflow_metadata).fill(lambda text: expand(text, fixed))
            joining.refuse_own_keys(wanted.annotations, wanted.labels, wanted.labels_from)
            if is_beginning:
                joining.apply_metadata(workflow, wanted, fixed)
        resolved = header.fill(lambda text: expand(text, fixed))
        context.spec = structs.replace(resolved, templates=spec.templates)
        context.globals.parent = fixed
        context.catalog = Catalog(context, context.spec)
        if is_beginning or self.restrictions.has_dropped_copies:
            self._store_copies(spec)
        status, labels = workflow.status, workflow.metadata.labels
        label = next((label for label in KINSHIP_LABELS if label in labels), None)
        is_wanted = is_beginning or status.estimated_duration
        if label and is_wanted and not context.config.skip_estimates:
            estimates = context.need(ReadEstimates(label, labels[label]))
            context.nodes.estimates = estimates.nodes
            if is_beginning:
                status.estimated_duration = estimates.workflow
        if is_beginning:
            self._begin_run()
        stored = status.artifact_repository_ref
        repository = stored.artifact_repository if stored else None
        context.repository = repository_location(repository, context.number)
        context.claims, volumes = joining.claims_for(workflow, resolved)
        status.persistent_volume_claims = volumes
        context.settings = Slots(
            structs.replace(
                resolved,
                volumes=[*resolved.volumes, *volumes],
                arguments=NO_ARGUMENTS,
                template_defaults=None,
                hooks={},
                metrics=None,
                workflow_metadata=None,
            )
        )

    def _label(self, spec: WorkflowSpec) -> None:
        workflow, defaults = self.context.workflow, self.context.config.workflow_defaults
        if defaults is not None:
            joined = with_default_metadata(workflow.metadata, defaults.metadata)
            workflow.metadata.labels = joined.labels
            workflow.metadata.annotations = joined.annotations
        if reference := spec.workflow_template_ref:
            key, name = keys.template_label(reference.name, is_cluster_wide=reference.cluster_scope)
            workflow.metadata.labels[key] = name

    def _store_copies(self, spec: WorkflowSpec) -> None:
        """Of what the run takes from other objects, so that later edits of those don't reach it."""
        context, status = self.context, self.context.workflow.status
        if status.artifact_repository_ref is None:
            reference = context.spec.artifact_repository_ref
            status.artifact_repository_ref = joining.find_repository(context, reference)
        context.catalog.store_referenced(context.spec)
        defaults = context.config.workflow_defaults
        if spec.workflow_template_ref is not None or (defaults and defaults.spec):
            status.stored_workflow_template_spec = structs.replace(spec, shutdown="")

    def _begin_run(self) -> None:
        """What is done once for each run, a retry's too."""
        context, workflow = self.context, self.context.workflow
        status, metadata = workflow.status, workflow.metadata
        status.synchronization, status.task_results_completion_status = None, {}
        is_taken_over = keys.is_taken_over(metadata.annotations, context.number)
        for node in () if is_taken_over else list(context.nodes.by_id.values()):
            if node.phase not in FINISHED:
                # Its arguments may have been changed. If it is Pending, it has yet to run.
                started_at = None if node.phase == Phase.PENDING else node.started_at
                context.nodes.update(node, inputs=None, started_at=started_at, finished_at=None)
        pod_names = "v1" if context.config.name_pods_by_node else "v2"
        metadata.annotations.setdefault(keys.POD_NAME_FORMAT, pod_names)
        metadata.annotations.pop(keys.SEEN_TEMPLATE, None)
        metadata.annotations[keys.BEGUN_RUN] = str(context.number)
        self.has_begun = True

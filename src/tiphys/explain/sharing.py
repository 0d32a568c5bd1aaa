"""Why steps that were asked to share pods did not."""

from tiphys.explain.answer import Finding
from tiphys.explain.indexed_run import IndexedRun
from tiphys.operations.written import listed
from tiphys.spec import reuse
from tiphys.spec.types.status import STEP_TYPES
from tiphys.spec.types.template import Template


def add_sharing(run: IndexedRun, findings: list[Finding], *, of_workflow: bool) -> None:
    """Asked about the whole workflow, its first finding tells of every template."""
    workflow, written = run.workflow, run.written
    annotations = workflow.metadata.annotations
    stored = reuse.read_placements(annotations) or reuse.Placements(reuse.PLACEMENTS_FORMAT, 0)
    templates = [*written.spec.templates, *workflow.status.stored_templates.values()]
    asked = {
        each.name: each
        for each in templates
        if reuse.asks_for_reuse(each, written.spec, annotations) or each.name in stored.own
    }
    if of_workflow:
        reasons = ((name, _why_own_pods(each, stored)) for name, each in asked.items())
        findings[0].details += [
            f"{name} gets pods of its own: {why}." for name, why in reasons if why
        ]
        return
    for finding in findings if asked else ():
        node = run.nodes.get(finding.node_id)
        template = written.template_of(node) if node and node.type in STEP_TYPES else None
        if template is not None and template.name in asked:
            finding.details += _of_template(template, list(asked.values()), stored)


def _why_own_pods(template: Template, stored: reuse.Placements) -> str:
    found = stored.own.get(template.name) or stored.notes.get(template.name)
    is_step = bool(template.container or template.script or template.http or template.plugin)
    return (
        reuse.why_own_pod(template) or found or (stored.own.get(reuse.ALL_TEMPLATES, "") * is_step)
    )


def _of_template(template: Template, asked: list[Template], stored: reuse.Placements) -> list[str]:
    if why := _why_own_pods(template, stored):
        return [f"It gets a pod of its own: {why}."]
    if not (template.container or template.script):
        return []
    lines = []
    if fields := reuse.varying_fields(template):
        lines.append(f"It shares a pod only with steps whose {listed(fields)} came out the same.")
    others = [
        each for each in asked if (each.container or each.script) and not reuse.why_own_pod(each)
    ]
    for other in others:
        if fields := reuse.differing_fields(template, other):
            lines.append(f"It shares no pod with {other.name}, which differs in {listed(fields)}.")
    return lines[:5]

import { withQuery } from "../lib/api";
import { pageOf, workflowPage } from "../lib/kinds";
import { phaseOf } from "../parts/phase";
import { type Subject, useLatest } from "./latest";

/** The list of all that a widget may show. It asks for a login if that is what is missing. */
export function listPage({ namespace, name, label }: Subject): string {
  return withQuery(pageOf("Workflow", { namespace, name }), { label: !name && label });
}

/** It fits Argo's frame of 200 by 20 pixels. */
export function Badge({ subject, target }: { subject: Subject; target: string }) {
  const { workflow, lack, error } = useLatest(subject);
  const name = workflow?.metadata.name ?? (subject.name || "workflow");
  const phase = workflow && phaseOf(workflow);
  return (
    <a
      class="status-badge"
      data-phase={phase ?? ""}
      href={workflow ? workflowPage(workflow) : listPage(subject)}
      target={target}
      title={error?.message ?? name}
    >
      <span class="clip">{name}</span>
      <span>{phase?.toLowerCase() ?? lack ?? "loading"}</span>
    </a>
  );
}

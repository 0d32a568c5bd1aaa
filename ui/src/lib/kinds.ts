/** Where each kind of object has its page, and how Argo's API stores it. */

import { path, withQuery } from "./api";
import { ARGO, type Metadata, type Workflow } from "./types";

export const KINDS = {
  Workflow: { segment: "workflows", field: "workflow", noun: "workflow" },
  WorkflowTemplate: { segment: "workflow-templates", field: "template", noun: "template" },
  ClusterWorkflowTemplate: {
    segment: "cluster-workflow-templates",
    field: "template",
    noun: "cluster template",
  },
  CronWorkflow: { segment: "cron-workflows", field: "cronWorkflow", noun: "cron workflow" },
  WorkflowEventBinding: {
    segment: "workflow-event-bindings",
    field: "binding",
    noun: "event binding",
  },
  EventSource: { segment: "event-sources", field: "eventSource", noun: "event source" },
  Sensor: { segment: "sensors", field: "sensor", noun: "sensor" },
};

export type Kind = keyof typeof KINDS;

export function isKind(text: string | null | undefined): text is Kind {
  return Object.hasOwn(KINDS, text ?? "");
}

/** An object's page, or its list's if there is no name. Argo's API has the same paths. */
export function pageOf(kind: Kind, { namespace, name }: Partial<Metadata>): string {
  const scope = kind === "ClusterWorkflowTemplate" ? "" : path`/${namespace}`;
  return KINDS[kind].segment + scope + (name ? path`/${name}` : "");
}

export function apiOf(kind: Kind, metadata: Partial<Metadata>): string {
  return `api/v1/${pageOf(kind, metadata)}`;
}

/** It is in the archive, and no longer in the store. */
export function isArchived({ metadata }: Workflow): boolean {
  return metadata.labels?.[`${ARGO}workflow-archiving-status`] === "Persisted";
}

export function workflowPage(workflow: Workflow): string {
  const { metadata } = workflow;
  return withQuery(pageOf("Workflow", metadata), { uid: isArchived(workflow) && metadata.uid });
}

/** An object whose JSON is never parsed here, since that would round its large numbers. */
export interface Encoded {
  kind: Kind;
  metadata: Metadata;
  json: string;
}

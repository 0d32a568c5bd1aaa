/** Asking the server to do something to a workflow, as it was seen. */

import { act, runOf } from "../lib/acting";
import { hasStatus, path } from "../lib/api";
import { count, moment, seconds } from "../lib/format";
import { apiOf, isArchived } from "../lib/kinds";
import type { Workflow } from "../lib/types";
import { phaseOf } from "../parts/phase";

export function archiveRoute({ metadata }: Workflow): string {
  return path`api/v1/archived-workflows/${metadata.uid}`;
}

function routeOf(workflow: Workflow): string {
  return isArchived(workflow) ? archiveRoute(workflow) : apiOf("Workflow", workflow.metadata);
}

export function operate(workflow: Workflow, verb: string, body: object = {}): Promise<Workflow> {
  const { namespace, name } = workflow.metadata;
  const seen = { kind: "Workflow", object: workflow } as const;
  return act(
    "PUT",
    `${routeOf(workflow)}/${verb.toLowerCase()}`,
    { namespace, name, ...body },
    seen,
  );
}

/** What is gone already is no fault. If it `isThorough`, a live one's copy in the archive goes too. */
export async function remove(workflow: Workflow, isThorough: boolean): Promise<Workflow> {
  const unlessGone = (error: unknown) => {
    if (!hasStatus(error, 404)) throw error;
  };
  const seen = { kind: "Workflow", object: workflow, isThorough } as const;
  await act("DELETE", routeOf(workflow), undefined, seen).catch(unlessGone);
  // Second, or the controller could archive it again.
  if (isThorough && !isArchived(workflow))
    await act("DELETE", archiveRoute(workflow)).catch(unlessGone);
  return workflow;
}

export function subjectOf(workflows: Workflow[]): string {
  const [first] = workflows;
  return first && workflows.length === 1
    ? first.metadata.name
    : count(workflows.length, "workflow");
}

/** The number of a run also grows when it ends. */
export function wasRetried(workflow: Workflow): boolean {
  return runOf(workflow) > (workflow.status?.finishedAt ? 2 : 1);
}

/** What tells this run of a workflow from its others, and from others of its name. */
export function versionOf(workflow: Workflow): string {
  const { startedAt, finishedAt } = workflow.status ?? {};
  const [event, time] = finishedAt ? ["ended", finishedAt] : ["started", startedAt];
  return [phaseOf(workflow), time && `${event} ${moment(seconds(time))}`]
    .concat(isArchived(workflow) ? "in the archive" : [])
    .filter(Boolean)
    .join(", ");
}

/** Called for each workflow once the server has acted on it. */
export type OnDone = (verb: string, workflow: Workflow, result: Workflow) => void;

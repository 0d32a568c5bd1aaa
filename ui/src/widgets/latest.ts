/** Which workflow a widget shows. */

import { ApiError, withQuery } from "../lib/api";
import { useJson } from "../lib/hooks";
import { apiOf } from "../lib/kinds";
import type { List, Workflow } from "../lib/types";

// Not a stream: a dashboard may have many widgets, and a browser allows a host six connections.
const POLL_SECONDS = 3;
const FIELDS = ["metadata", "spec.suspend", "status.phase", "status.finishedAt"];

/** With a name, a label selector, both or neither. */
export interface Subject {
  namespace: string;
  name?: string;
  label?: string;
}

/** The newest workflow that matches, or else a few words on why there is none to show. */
export function useLatest({ namespace, name, label }: Subject): {
  workflow?: Workflow;
  lack?: string;
  error?: Error;
} {
  const { data, error } = useJson<List<Workflow>>(
    withQuery(apiOf("Workflow", { namespace }), {
      "listOptions.fieldSelector": name && `metadata.name=${name}`,
      "listOptions.labelSelector": label,
      "listOptions.limit": 1,
      fields: FIELDS.map((field) => `items.${field}`).join(","),
      archived: "true",
    }),
    POLL_SECONDS,
  );
  // The last answer goes too, since nothing here could mark it as old, and a login may have ended.
  if (error) {
    const status = error instanceof ApiError ? error.status : 500;
    const lacks = { 0: "unreachable", 400: "invalid", 401: "log in", 403: "no access" };
    return { lack: lacks[status as keyof typeof lacks] ?? "unavailable", error };
  }
  const workflow = data?.items?.[0];
  return data && !workflow ? { lack: "not found" } : { workflow };
}

import { act, type Seen } from "../lib/acting";
import { apiOf, pageOf } from "../lib/kinds";
import type { Resource } from "../lib/types";
import type { Run } from "../parts/action";

/** Submit a template or a cron workflow, unless it has changed, and go to the new workflow. */
export async function submitFrom(seen: Seen, namespace: string, run: Run, submitOptions = {}) {
  const body = { resourceKind: seen.kind, resourceName: seen.object.metadata.name, submitOptions };
  const address = apiOf("Workflow", { namespace, name: "submit" });
  const workflow = await act<Resource>("POST", address, body, seen);
  run.goTo(pageOf("Workflow", workflow.metadata));
}

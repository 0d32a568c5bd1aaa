/** An editor whose documents become new objects. */

import { useState } from "preact/hooks";
import { act } from "../lib/acting";
import { hasStatus, messageOf } from "../lib/api";
import { apiOf, type Encoded, KINDS, type Kind, pageOf } from "../lib/kinds";
import type { Metadata, Resource } from "../lib/types";
import type { Run } from "../parts/action";
import { tell } from "../parts/toast";
import type { Draft } from "./drafts";
import { YamlEditor } from "./yaml";

/** Each may refer to those of an earlier kind, and a template to another of its own. */
const ORDER = [
  "ClusterWorkflowTemplate",
  "WorkflowTemplate",
  "CronWorkflow",
  "WorkflowEventBinding",
  "EventSource",
  "Sensor",
  "Workflow",
];

/** By the JSON that was sent, what has been created of it. A second try leaves those out. */
type Created = Map<string, { kind: Kind; metadata: Metadata }>;

function listed(created: Created): string {
  const names = [...created.values()].map(
    ({ kind, metadata }) => `the ${KINDS[kind].noun} ${metadata.name}`,
  );
  return names.join(", ");
}

async function createAll(resources: Encoded[], created: Created, run: Run): Promise<void> {
  // Two workflows may be written alike, and differ only in the name that each will get.
  const seen = resources.map((resource, index) => {
    const twins = resources.slice(0, index).filter(({ json }) => json === resource.json).length;
    return { ...resource, key: `${resource.metadata.namespace} ${twins} ${resource.json}` };
  });
  for (const wanted of ORDER) {
    const queue = seen.filter(({ kind, key }) => kind === wanted && !created.has(key));
    let refusals = 0;
    for (let next = queue.shift(); next; next = queue.shift()) {
      const { kind, metadata, json, key } = next;
      if (resources.length > 1) run.report(`${created.size} of ${resources.length} created.`, true);
      if (run.cancelled.aborted) throw new Error("Cancelled.");
      try {
        const address = apiOf(kind, { namespace: metadata.namespace });
        const made = await act<Resource>("POST", address, `{"${KINDS[kind].field}":${json}}`);
        created.set(key, { kind, metadata: made.metadata });
        refusals = 0;
      } catch (error) {
        // It may refer to a template that is still in the queue.
        const isInvalid = hasStatus(error, 400);
        if (!isInvalid || !kind.endsWith("Template") || ++refusals > queue.length) throw error;
        queue.push(next);
      }
    }
  }
}

interface CreatingProps {
  subject: string;
  /** What it holds if there is no draft. */
  text: string;
  /** For the documents that name none. */
  namespace: string;
  verb: "Create" | "Submit";
  restart: () => void;
  onCreated?: () => void;
}

export function CreatingEditor({ text, namespace, onCreated, ...rest }: CreatingProps) {
  const [created] = useState<Created>(new Map());
  const save = async (_: Draft, resources: Encoded[], run: Run) => {
    const placed = resources.map(({ metadata, ...rest }) => ({
      ...rest,
      metadata: { ...metadata, namespace: metadata.namespace || namespace },
    }));
    await createAll(placed, created, run).catch((error) => {
      const before = created.size ? `Created only ${listed(created)}. ` : "";
      throw new Error(before + messageOf(error));
    });
    const last = [...created.values()].at(-1);
    if (created.size > 1) tell(`Created ${listed(created)}`);
    if (last) run.goTo(pageOf(last.kind, last.metadata));
    onCreated?.();
    return undefined;
  };
  return <YamlEditor {...rest} stored={{ text }} destination={{ namespace }} save={save} />;
}

/** The editor for a new object of any kind. */

import { useState } from "preact/hooks";
import type { Draft } from "../editor/drafts";
import { YamlEditor } from "../editor/yaml";
import { get, messageOf, withQuery } from "../lib/api";
import { useTitle } from "../lib/hooks";
import { apiOf, create, type Encoded, KINDS, type Kind, pageOf } from "../lib/kinds";
import { keepingNamespace, navigate } from "../lib/router";
import { Icon } from "../parts/icon";

const SPEC = `entrypoint: greet
arguments:
  parameters:
    - name: message
      value: Hello
      description: What to print.
templates:
  - name: greet
    container:
      image: busybox
      command: [echo, "{{workflow.parameters.message}}"]`;

function example(kind: Kind): string {
  const indent = (text: string) => text.replace(/^/gm, "  ");
  const spec =
    kind === "CronWorkflow" ? `schedules: ["0 6 * * *"]\nworkflowSpec:\n${indent(SPEC)}` : SPEC;
  const name = kind === "Workflow" ? "generateName: hello-" : "name: hello";
  return `apiVersion: argoproj.io/v1alpha1\nkind: ${kind}\nmetadata:\n  ${name}\nspec:\n${indent(spec)}\n`;
}

/** A name that is in use stops all of them. A workflow of the archive leaves its name free. */
async function refuseTakenNames(resources: Encoded[]): Promise<void> {
  const seen = new Set<string>();
  for (const { kind, metadata } of resources.filter(({ metadata }) => metadata.name)) {
    const address = apiOf(kind, metadata);
    const exists = () =>
      get(address).then(
        () => true,
        () => false,
      );
    if (seen.has(address) || (kind !== "Workflow" && (await exists()))) {
      const fault = seen.has(address) ? "is given twice" : "already exists";
      throw new Error(`The ${KINDS[kind].noun} ${metadata.name} ${fault}. Nothing was created.`);
    }
    seen.add(address);
  }
}

/** Gives the page of the last. If one fails, the error names those that were created. */
async function createAll(resources: Encoded[]): Promise<string> {
  await refuseTakenNames(resources);
  // Workflows go last, since they may refer to the templates beside them.
  const rank = ({ kind }: Encoded) => ["CronWorkflow", "Workflow"].indexOf(kind);
  const created: string[] = [];
  let page = "";
  for (const resource of resources.toSorted((a, b) => rank(a) - rank(b))) {
    const { metadata } = await create(resource).catch((error) => {
      const before = created.length ? `Created only ${created.join(", ")}. ` : "";
      throw new Error(before + messageOf(error));
    });
    created.push(`the ${KINDS[resource.kind].noun} ${metadata.name}`);
    page = pageOf(resource.kind, metadata);
  }
  return page;
}

export function NewLink({ kind }: { kind: Kind }) {
  return (
    <a class="button primary" href={keepingNamespace(withQuery("new", { kind }))}>
      <Icon name="plus" />
      New {KINDS[kind].noun}
    </a>
  );
}

export function NewPage({ kind, namespace }: { kind: Kind; namespace: string }) {
  const title = `New ${KINDS[kind].noun}`;
  useTitle(title);
  const [discards, setDiscards] = useState(0);
  const save = async (_: Draft, resources: Encoded[]) => {
    const placed = resources.map(({ metadata, ...rest }) => ({
      ...rest,
      metadata: { ...metadata, namespace: metadata.namespace || namespace },
    }));
    navigate(await createAll(placed));
    return undefined;
  };
  return (
    <div class="page whole">
      <div class="heading">
        <div class="about">
          <h1>{title}</h1>
          <p class="description">
            {kind === "ClusterWorkflowTemplate"
              ? "Every namespace can use it."
              : `It goes in the namespace ${namespace}, unless it names another.`}{" "}
            Paste Argo's YAML as it is, or drop a file on the text.
          </p>
        </div>
      </div>
      <YamlEditor
        key={`${kind} ${discards}`}
        subject={kind}
        stored={{ text: example(kind) }}
        onDiscard={() => setDiscards(discards + 1)}
        namespace={namespace}
        verb={kind === "Workflow" ? "Submit" : "Create"}
        save={save}
      />
    </div>
  );
}

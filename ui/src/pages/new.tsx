/** The editor for a new object of any kind. */

import { YamlEditor } from "../editor/yaml";
import { withQuery } from "../lib/api";
import { useTitle } from "../lib/hooks";
import { create, isKind, KINDS, type Kind, pageOf } from "../lib/kinds";
import { navigate } from "../lib/router";
import type { Resource } from "../lib/types";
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

export function NewLink({ kind }: { kind: Kind }) {
  return (
    <a class="button primary" href={withQuery("new", { kind })}>
      <Icon name="plus" />
      New {KINDS[kind].noun}
    </a>
  );
}

export function NewPage({ kind, namespace }: { kind: Kind; namespace: string }) {
  const title = `New ${KINDS[kind].noun}`;
  useTitle(title);
  const save = async (resources: Resource[]) => {
    // Workflows go last, since they may refer to the templates beside them.
    const rank = (resource: Resource) => ["CronWorkflow", "Workflow"].indexOf(resource.kind ?? "");
    let page = "";
    for (const resource of resources.toSorted((a, b) => rank(a) - rank(b))) {
      if (!isKind(resource.kind)) continue;
      page = pageOf(resource.kind, (await create(resource.kind, resource, namespace)).metadata);
    }
    navigate(page);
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
        value={example(kind)}
        namespace={namespace}
        verb={kind === "Workflow" ? "Submit" : "Create"}
        save={save}
      />
    </div>
  );
}

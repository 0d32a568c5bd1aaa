/** The text that the editor for a new object begins with. */

import type { Kind } from "../lib/kinds";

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

const indent = (text: string) => text.replace(/^/gm, "  ");

const SPECS: Partial<Record<Kind, string>> = {
  CronWorkflow: `schedules: ["0 6 * * *"]\nworkflowSpec:\n${indent(SPEC)}`,
  WorkflowEventBinding: `event:
  selector: discriminator == "hello"
submit:
  workflowTemplateRef:
    name: hello
  arguments:
    parameters:
      - name: message
        valueFrom:
          event: payload.message`,
  EventSource: `calendar:
  tick:
    interval: 1h`,
  Sensor: `dependencies:
  - name: tick
    eventSourceName: hello
    eventName: tick
triggers:
  - template:
      name: greet
      argoWorkflow:
        operation: submit
        source:
          resource:
            apiVersion: argoproj.io/v1alpha1
            kind: Workflow
            metadata:
              generateName: hello-
            spec:
              workflowTemplateRef:
                name: hello`,
};

export function example(kind: Kind): string {
  const name = kind === "Workflow" ? "generateName: hello-" : "name: hello";
  const spec = indent(SPECS[kind] ?? SPEC);
  return `apiVersion: argoproj.io/v1alpha1\nkind: ${kind}\nmetadata:\n  ${name}\nspec:\n${spec}\n`;
}

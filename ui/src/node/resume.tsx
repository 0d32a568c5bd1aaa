/** Resuming Suspend nodes, with the values that they ask to be supplied. */

import { useState } from "preact/hooks";
import { get, messageOf } from "../lib/api";
import type { NodeStatus, Parameter, Workflow } from "../lib/types";
import { Dialog, showDialog, tell } from "../parts/dialog";
import { type Entered, enteredValue, givenValue, ParameterFields } from "../parts/parameters";
import type { Step, Target } from "../workflow/feed";
import { operate } from "../workflow/operations";
import { type Detail, detailRoute } from "./detail";

// Beyond so many, the rest take their defaults, or are resumed from their own panels.
const MOST_ASKED = 12;

/** An output to supply takes its choices and its description from the input of the same name. */
function wanted({ inputs, outputs }: NodeStatus): Parameter[] {
  const supplied = outputs?.parameters?.filter(({ valueFrom }) => valueFrom?.supplied) ?? [];
  return supplied.map((output) => {
    const input = inputs?.parameters?.find(({ name }) => name === output.name);
    const choices = input?.enum ?? output.enum;
    const preset =
      choices && !choices.includes(input?.value ?? "")
        ? input?.default
        : input && givenValue(input);
    return {
      name: output.name,
      enum: choices,
      description: input?.description ?? output.description,
      default: output.valueFrom?.default ?? preset,
    };
  });
}

interface ResumeProps {
  workflow: Workflow;
  forms: { step: Step; parameters: Parameter[] }[];
  isWhole: boolean;
}

function Resume({ workflow, forms, isWhole }: ResumeProps) {
  const [entered, setEntered] = useState<Record<string, Entered>>({});
  const [supplied] = useState(new Set<string>());
  const subject = isWhole ? workflow.metadata.name : forms[0]?.step.label;
  const action = async () => {
    for (const { step, parameters } of forms.filter(({ step }) => !supplied.has(step.id))) {
      if (isWhole && !parameters.length) continue;
      const values = parameters.map((each) => [
        each.name,
        enteredValue(each, entered[step.id] ?? {}) ?? each.default,
      ]);
      await operate(workflow, "set", {
        nodeFieldSelector: `id=${step.id}`,
        // A resume that followed this could catch a later Suspend node, which nobody has approved.
        phase: isWhole ? undefined : "Succeeded",
        outputParameters: values.length ? JSON.stringify(Object.fromEntries(values)) : undefined,
      });
      supplied.add(step.id);
    }
    if (isWhole) await operate(workflow, "Resume");
    tell(`Resumed ${subject}`);
  };
  return (
    <Dialog title={`Resume ${subject}?`} verb="Resume" action={action}>
      {forms.map(({ step, parameters }) => (
        <div key={step.id} class="stack">
          <p class="muted">
            <strong>{step.label}</strong>{" "}
            {parameters.length ? "asks for these values." : "is waiting for you."}
          </p>
          <ParameterFields
            parameters={parameters}
            entered={entered[step.id] ?? {}}
            onChange={(values) => setEntered({ ...entered, [step.id]: values })}
          />
        </div>
      ))}
    </Dialog>
  );
}

/** With `isWhole`, the workflow and all its Suspend nodes go on, and otherwise only these. */
export async function askToResume(
  target: Target,
  workflow: Workflow,
  steps: Step[],
  isWhole: boolean,
) {
  const formOf = async (step: Step) => {
    const { node } = await get<Detail>(detailRoute(target, step.id));
    return { step, parameters: wanted(node) };
  };
  try {
    const forms = await Promise.all(steps.slice(0, MOST_ASKED).map(formOf));
    showDialog(<Resume workflow={workflow} forms={forms} isWhole={isWhole} />);
  } catch (error) {
    tell(messageOf(error), { isError: true });
  }
}

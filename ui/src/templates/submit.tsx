/** The form that submits a template, made from its parameters. */

import { useState } from "preact/hooks";
import type { Kind } from "../lib/kinds";
import { useRoute } from "../lib/router";
import type { Parameter, Template } from "../lib/types";
import { ActionState, type Run, useAction } from "../parts/action";
import { Button } from "../parts/controls";
import { assignments, type Entered, ParameterFields } from "../parts/parameters";
import { submitFrom } from "./submission";

/** The workflow's own, then those inputs of the entrypoint that they do not fill. */
function parametersOf({ spec }: Template, entrypoint: string): Parameter[] {
  const own = spec.arguments?.parameters ?? [];
  const inputs = spec.templates?.find(({ name }) => name === entrypoint)?.inputs?.parameters ?? [];
  return [
    ...own.map((each) => {
      const input = inputs.find(({ name }) => name === each.name);
      return { enum: input?.enum, description: input?.description, ...each };
    }),
    ...inputs.filter(
      (input) => input.value === undefined && !own.some(({ name }) => name === input.name),
    ),
  ];
}

/** Argo's links fill the form with `?parameters[NAME]=VALUE`. */
function prefilled(query: URLSearchParams): Entered {
  const pairs = [...query].map(([key, value]) => [/^parameters\[(.+)\]$/.exec(key)?.[1], value]);
  return Object.fromEntries(pairs.filter(([name]) => name));
}

interface SubmitProps {
  kind: Kind;
  template: Template;
  namespace: string;
  reload: () => void;
}

export function SubmitForm({ kind, template, namespace, reload }: SubmitProps) {
  const { query } = useRoute();
  const names = template.spec.templates?.map(({ name }) => name) ?? [];
  const [chosen, setEntrypoint] = useState("");
  const entrypoint = names.includes(chosen) ? chosen : (template.spec.entrypoint ?? "");
  const [entered, setEntered] = useState(() => prefilled(query));
  const [labels, setLabels] = useState("");
  const action = useAction();
  const parameters = parametersOf(template, entrypoint);

  const submitAsShown = async (run: Run) => {
    // A default that holds a tag is for the engine to resolve, so only the workflow's own are sent.
    const sent = parameters.map((each) =>
      template.spec.arguments?.parameters?.some(({ name }) => name === each.name)
        ? each
        : { name: each.name },
    );
    const options = { entryPoint: entrypoint, parameters: assignments(sent, entered), labels };
    await submitFrom({ kind, object: template }, namespace, run, options);
  };
  const submit = async (event: Event) => {
    event.preventDefault();
    if (!(await action.start(submitAsShown))) reload();
  };

  return (
    <form class="card" aria-label="Submit" onSubmit={submit}>
      <div class="row toolbar">
        <h2>Submit</h2>
      </div>
      <div class="stack padded">
        {!parameters.length && <p class="muted">It takes no parameters.</p>}
        <ParameterFields parameters={parameters} entered={entered} onChange={setEntered} />
        <details open={!template.spec.entrypoint || undefined}>
          <summary>Entrypoint and labels</summary>
          <div class="stack">
            <label class="field">
              Entrypoint
              <select
                required
                value={entrypoint}
                onChange={(event) => setEntrypoint(event.currentTarget.value)}
              >
                {!names.includes(entrypoint) && (
                  <option value={entrypoint}>{entrypoint || "Choose…"}</option>
                )}
                {names.map((name) => (
                  <option key={name}>{name}</option>
                ))}
              </select>
            </label>
            <label class="field">
              Labels
              <input
                type="text"
                placeholder="team=data,ticket=42"
                value={labels}
                onInput={(event) => setLabels(event.currentTarget.value)}
              />
            </label>
          </div>
        </details>
        <ActionState action={action} />
      </div>
      <div class="row footer">
        <span class="muted grow">Runs in {namespace}</span>
        <Button label="Submit" icon="play" look="primary" isBusy={action.isBusy} />
      </div>
    </form>
  );
}

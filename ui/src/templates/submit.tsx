/** The form that submits a template, made from its parameters. */

import { useState } from "preact/hooks";
import { useDraft } from "../editor/drafts";
import { type Kind, pageOf } from "../lib/kinds";
import { useRoute } from "../lib/router";
import type { Parameter, Template } from "../lib/types";
import { ActionState, type Run, useAction } from "../parts/action";
import { Button } from "../parts/controls";
import { assignments, type Entered, ParameterFields } from "../parts/parameters";
import { Notice } from "../parts/states";
import { ArtifactField, type Files, uploadAll } from "./artifacts";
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

/** What has been entered and not submitted. A browser keeps no chosen file. */
interface Form {
  entered: Entered;
  entrypoint: string;
  labels: string;
}

export function SubmitForm({ kind, template, namespace, reload }: SubmitProps) {
  const linked = prefilled(useRoute().query);
  // A link that fills in other values begins another form.
  const [draft, keep] = useDraft<Form>(
    `${pageOf(kind, template.metadata)} ${JSON.stringify(linked)}`,
  );
  const form = draft ?? { entered: linked, entrypoint: "", labels: "" };
  const { entered, labels } = form;
  const change = (changes: Partial<Form>) => keep({ ...form, ...changes });
  const [files, setFiles] = useState<Files>(new Map());
  const action = useAction();
  const [wasFilled] = useState(!!(form.entrypoint || labels));

  const { spec } = template;
  // An entrypoint that changed under the form would otherwise be submitted unseen.
  const [firstEntrypoint] = useState(spec.entrypoint);
  const isUnfolded = wasFilled || !spec.entrypoint || spec.entrypoint !== firstEntrypoint;
  const names = spec.templates?.map(({ name }) => name) ?? [];
  const entrypoint = names.includes(form.entrypoint) ? form.entrypoint : (spec.entrypoint ?? "");
  const [parameters, artifacts] = [
    parametersOf(template, entrypoint),
    spec.arguments?.artifacts ?? [],
  ];
  const unknown = Object.keys(linked).filter((key) => !parameters.some(({ name }) => name === key));
  const choose = (name: string, file?: File) => {
    const others = [...files].filter(([other]) => other !== name);
    setFiles(new Map(file ? [...others, [name, file]] : others));
  };

  const submitAsShown = async (run: Run) => {
    // A default that holds a tag is for the engine to resolve, so only the workflow's own are sent.
    const sent = parameters.map((each) =>
      spec.arguments?.parameters?.some(({ name }) => name === each.name)
        ? each
        : { name: each.name },
    );
    const shown = new Map([...files].filter(([key]) => artifacts.some(({ name }) => name === key)));
    const options = {
      entryPoint: entrypoint,
      parameters: assignments(sent, entered),
      artifacts: await uploadAll(shown, { kind, namespace, template: template.metadata.name }, run),
      labels,
    };
    await submitFrom({ kind, object: template }, namespace, run, options);
    keep();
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
      <fieldset class="stack padded" disabled={action.isBusy}>
        {!parameters.length && <p class="muted">It takes no parameters.</p>}
        {unknown.length > 0 && (
          <Notice phase="Pending">
            The link gives {unknown.join(", ")}, which this form does not have and will not submit.
          </Notice>
        )}
        <ParameterFields
          parameters={parameters}
          entered={entered}
          onChange={(values) => change({ entered: values })}
        />
        {artifacts.map((artifact) => (
          <ArtifactField
            key={artifact.name}
            artifact={artifact}
            file={files.get(artifact.name)}
            onChange={(file) => choose(artifact.name, file)}
          />
        ))}
        <details open={isUnfolded || undefined}>
          <summary>Entrypoint and labels</summary>
          <div class="stack">
            <label class="field">
              Entrypoint
              <select
                required
                value={entrypoint}
                onChange={(event) => change({ entrypoint: event.currentTarget.value })}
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
                onInput={(event) => change({ labels: event.currentTarget.value })}
              />
            </label>
          </div>
        </details>
        <ActionState action={action} />
      </fieldset>
      <div class="row footer">
        <span class="muted grow">Runs in {namespace}</span>
        {action.canCancel && <Button label="Cancel" onClick={action.cancel} />}
        {draft && !action.isBusy && <Button label="Reset" look="quiet" onClick={() => keep()} />}
        <Button label="Submit" icon="play" look="primary" isBusy={action.isBusy} />
      </div>
    </form>
  );
}

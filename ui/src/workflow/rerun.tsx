/** The dialogs of Retry and Resubmit. */

import { useState } from "preact/hooks";
import { count } from "../lib/format";
import { useJson } from "../lib/hooks";
import { pageOf } from "../lib/kinds";
import { navigate } from "../lib/router";
import type { Workflow } from "../lib/types";
import { Check } from "../parts/controls";
import { showDialog } from "../parts/dialog";
import { assignments, type Entered, ParameterFields } from "../parts/parameters";
import { isFailure, phaseOf } from "../parts/phase";
import { Notice } from "../parts/states";
import { useAffectedSteps } from "./affected";
import { ownRoute, targetOf } from "./feed";
import { type Asked, Question } from "./question";
import { operate } from "./requests";

interface Start {
  id: string;
  label: string;
}

/** After a retry or a resubmit, the workflow to look at may be another. */
export function goToResult(workflow: Workflow, result: Workflow): void {
  if (result.metadata.uid !== workflow.metadata.uid) navigate(pageOf("Workflow", result.metadata));
}

/**
 * The parameters of one workflow can be changed. `pinned` are sent even if they are not. The answer
 * about the steps that they affect holds for this `scope` only.
 */
function useRerun(verb: string, workflows: Workflow[], scope: object, pinned: Entered = {}) {
  const [entered, setEntered] = useState<Entered>({});
  const parameters = (workflows.length === 1 && workflows[0]?.spec?.arguments?.parameters) || [];
  const body = { parameters: assignments(parameters, { ...pinned, ...entered }), ...scope };
  const affected = useAffectedSteps(body);
  const perform = (workflow: Workflow) =>
    operate(workflow, verb, { ...body, affectedSteps: affected.choice }).catch(affected.ask);
  const fields = (
    <>
      <ParameterFields parameters={parameters} entered={entered} onChange={setEntered} />
      {affected.question}
    </>
  );
  return { perform, fields, reopening: affected.choice === "rerun" ? body.parameters : [] };
}

/** The server's word on it, since a lost volume or artifact adds steps that nobody chose. */
function Plan({ address }: { address: string }) {
  const { data, error, isStale } = useJson<string[]>(address);
  if (error) return <Notice phase="Pending">{error.message}</Notice>;
  if (!data || isStale) return <p class="muted">Finding the steps that run again…</p>;
  return (
    <div class="field">
      {count(data.length, "step")} will run again
      {data.length > 0 && (
        <pre class="value block plan" tabIndex={0}>
          {data.join("\n")}
        </pre>
      )}
    </div>
  );
}

export function Retry({ from: first, ...asked }: Asked & { from?: Start }) {
  const { workflows } = asked;
  const only = workflows.length === 1 ? workflows[0] : undefined;
  const [id, setId] = useState(first?.id ?? "");
  const listed = useJson<Start[]>(only && ownRoute(targetOf(only), "retry-starts")).data ?? [];
  const starts =
    !first || listed.some((each) => each.id === first.id) ? listed : [first, ...listed];
  const from = starts.find((each) => each.id === id);
  const fromNodes = from ? [from.id] : [];
  const { perform, fields, reopening } = useRerun("Retry", workflows, { fromNodes });
  const what = from
    ? "This step and all that follow it run again, as do any that failed."
    : "Failed steps, and all that follow them, run again.";
  return (
    <Question
      {...asked}
      verb="Retry"
      done="Retrying"
      title={from && `Retry from ${from.label}?`}
      warning={`${what} So do those whose files are needed and gone. Their results and logs are replaced.`}
      perform={perform}
    >
      {only && (
        <>
          <label class="field">
            From the step
            <select value={id} onChange={(event) => setId(event.currentTarget.value)}>
              {isFailure(phaseOf(only)) && <option value="">Those that failed</option>}
              {starts.map((each) => (
                <option key={each.id} value={each.id}>
                  {each.label}
                </option>
              ))}
            </select>
          </label>
          <Plan
            address={ownRoute(targetOf(only), "retry-plan", {
              from: fromNodes,
              parameter: reopening,
            })}
          />
        </>
      )}
      {fields}
    </Question>
  );
}

export function askToRetryFrom(workflow: Workflow, { id, label }: Start): void {
  const onDone = (_: string, old: Workflow, result: Workflow) => goToResult(old, result);
  showDialog(<Retry workflows={[workflow]} from={{ id, label }} onDone={onDone} />);
}

/** Its template's defaults may have changed, so the values that the dialog shows must be sent. */
function valuesShown({ spec }: Workflow): Entered {
  const parameters = (spec?.workflowTemplateRef && spec.arguments?.parameters) || [];
  const pairs = parameters.map(({ name, value, valueFrom }) => [
    name,
    valueFrom ? undefined : value,
  ]);
  return Object.fromEntries(pairs.filter(([, value]) => value !== undefined));
}

export function Resubmit(asked: Asked) {
  const [memoized, setMemoized] = useState(false);
  const [first] = asked.workflows;
  const pinned = first && valuesShown(first);
  const { perform, fields } = useRerun("Resubmit", asked.workflows, { memoized }, pinned);
  const warning =
    "A new workflow starts from the same specification, with any stored template as that is now.";
  return (
    <Question {...asked} verb="Resubmit" done="Resubmitted" warning={warning} perform={perform}>
      {asked.workflows.every((workflow) => isFailure(phaseOf(workflow))) && (
        <Check
          label="Reuse the results of steps that succeeded"
          checked={memoized}
          onChange={setMemoized}
        />
      )}
      {fields}
    </Question>
  );
}

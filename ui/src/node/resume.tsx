/** Resuming Suspend nodes, with the values that they ask to be supplied. */

import { useState } from "preact/hooks";
import { act } from "../lib/acting";
import { get, messageOf } from "../lib/api";
import { moment, seconds } from "../lib/format";
import type { NodeStatus, Parameter, Resource, Workflow } from "../lib/types";
import { onEach, type Run } from "../parts/action";
import { Dialog, showDialog } from "../parts/dialog";
import { type Entered, enteredValue, givenValue, ParameterFields } from "../parts/parameters";
import { tell } from "../parts/toast";
import { ownRoute } from "../workflow/feed";
import { subjectOf } from "../workflow/requests";
import { ParameterValues } from "./values";

const READ_AT_ONCE = 20;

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

interface Gate {
  /** Its path, with the steps that it is in. */
  label: string;
  node: NodeStatus;
}

/** What waited in a workflow when the dialog opened. Nothing else is resumed. */
interface Waiting extends Workflow {
  isSuspended: boolean;
  gates: Gate[];
}

function gatesRoute({ metadata: { namespace = "", name } }: Resource): string {
  return ownRoute({ namespace, name, uid: "" }, "gates");
}

interface GateProps {
  gate: Gate;
  entered: Entered;
  onChange: (entered: Entered) => void;
}

function GateFields({ gate: { label, node }, ...fields }: GateProps) {
  const asked = wanted(node);
  // The others are on show in the fields.
  const parameters = node.inputs?.parameters?.filter(
    (input) =>
      !asked.some((each) => each.name === input.name && each.default === givenValue(input)),
  );
  return (
    <fieldset class="stack gate" aria-label={label}>
      <p class="muted">
        <strong>{label}</strong> {asked.length ? "asks for these values." : "is waiting for you."}{" "}
        <small>Since {moment(seconds(node.startedAt))}</small>
      </p>
      <ParameterValues title="Inputs" values={{ ...node.inputs, parameters }} />
      <ParameterFields parameters={asked} {...fields} />
    </fieldset>
  );
}

interface ResumeProps {
  waiting: Waiting[];
  subject: string;
  onDone?: () => void;
}

function Resume({ waiting, subject, onDone }: ResumeProps) {
  const [entered, setEntered] = useState<Record<string, Entered>>({});
  const [resumed] = useState(new Set<Waiting>());
  const keyOf = ({ metadata }: Waiting, { node }: Gate) => `${metadata.uid} ${node.id}`;
  const resume = async (workflow: Waiting) => {
    const approvals = workflow.gates.map((gate) => {
      const { label, node } = gate;
      const values = wanted(node).map((each) => [
        each.name,
        enteredValue(each, entered[keyOf(workflow, gate)] ?? {}) ?? each.default,
      ]);
      return { id: node.id, label, startedAt: node.startedAt, values: Object.fromEntries(values) };
    });
    const body = { uid: workflow.metadata.uid, liftsSuspension: workflow.isSuspended, approvals };
    await act("PUT", gatesRoute(workflow), body, { kind: "Workflow", object: workflow });
  };
  const action = async (run: Run) => {
    await onEach(waiting, run, resume, resumed).finally(onDone);
    tell(`Resumed ${subject}`);
  };
  return (
    <Dialog title={`Resume ${subject}?`} verb="Resume" action={action}>
      {waiting.map((workflow) => {
        const { uid, namespace, name } = workflow.metadata;
        return (
          <div key={uid} class="stack">
            <h3>
              {namespace}/{name}
            </h3>
            {workflow.isSuspended && <p class="muted">The workflow is suspended.</p>}
            {workflow.gates.map((gate) => (
              <GateFields
                key={gate.node.id}
                gate={gate}
                entered={entered[keyOf(workflow, gate)] ?? {}}
                onChange={(values) => setEntered({ ...entered, [keyOf(workflow, gate)]: values })}
              />
            ))}
          </div>
        );
      })}
    </Dialog>
  );
}

/**
 * With `nodeId`, only that node goes on, and otherwise all that waits in the workflows now. Of each
 * workflow it needs only the namespace and the name, and it checks the UID if there is one.
 */
export async function askToResume(workflows: Resource[], nodeId?: string, onDone?: () => void) {
  const waitingIn = async (workflow: Resource): Promise<Waiting> => {
    const found = await get<Waiting>(gatesRoute(workflow));
    const { name, uid = found.metadata.uid } = workflow.metadata;
    if (uid !== found.metadata.uid) throw new Error(`Another workflow has taken the name ${name}.`);
    if (!nodeId) return found;
    const gates = found.gates.filter(({ node }) => node.id === nodeId);
    return { ...found, isSuspended: false, gates };
  };
  try {
    const found: Waiting[] = [];
    for (let start = 0; start < workflows.length; start += READ_AT_ONCE) {
      found.push(
        ...(await Promise.all(workflows.slice(start, start + READ_AT_ONCE).map(waitingIn))),
      );
    }
    const waiting = found.filter(({ isSuspended, gates }) => isSuspended || gates.length);
    const [first] = waiting;
    if (!first) return tell("Nothing waits to be resumed");
    const subject = (nodeId && first.gates[0]?.label) || subjectOf(waiting);
    showDialog(<Resume waiting={waiting} subject={subject} onDone={onDone} />);
  } catch (error) {
    tell(messageOf(error), { isError: true });
  }
}

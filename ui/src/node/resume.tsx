/** Resuming Suspend nodes, with the values that they ask to be supplied. */

import { useState } from "preact/hooks";
import { get, messageOf, send } from "../lib/api";
import { count } from "../lib/format";
import type { NodeStatus, Parameter, Workflow } from "../lib/types";
import { Dialog, showDialog, tell } from "../parts/dialog";
import { type Entered, enteredValue, givenValue, ParameterFields } from "../parts/parameters";
import { ownRoute } from "../workflow/feed";
import { operateOnEach } from "../workflow/operations";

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

/** What waited in a workflow when the dialog opened. Nothing else is resumed. */
interface Waiting extends Workflow {
  uid: string;
  isSuspended: boolean;
  gates: { label: string; node: NodeStatus }[];
}

function gatesRoute({ metadata: { namespace = "", name } }: Workflow): string {
  return ownRoute({ namespace, name, uid: "" }, "gates");
}

function Resume({ waiting, subject }: { waiting: Waiting[]; subject: string }) {
  const [entered, setEntered] = useState<Record<string, Entered>>({});
  const [resumed] = useState(new Set<Waiting>());
  const resume = async (workflow: Waiting) => {
    const { uid, isSuspended, gates } = workflow;
    const approvals = gates.map(({ label, node }) => {
      const values = wanted(node).map((each) => [
        each.name,
        enteredValue(each, entered[uid + node.id] ?? {}) ?? each.default,
      ]);
      return { id: node.id, label, startedAt: node.startedAt, values: Object.fromEntries(values) };
    });
    await send("PUT", gatesRoute(workflow), { uid, liftsSuspension: isSuspended, approvals });
    resumed.add(workflow);
  };
  const action = async (cancelled: AbortSignal) => {
    const rest = waiting.filter((workflow) => !resumed.has(workflow));
    await operateOnEach(rest, resume, cancelled);
    tell(`Resumed ${subject}`);
  };
  return (
    <Dialog title={`Resume ${subject}?`} verb="Resume" action={action}>
      {waiting.map(({ uid, metadata, isSuspended, gates }) => (
        <div key={uid} class="stack">
          {waiting.length > 1 && <h3>{metadata.name}</h3>}
          {isSuspended && <p class="muted">The workflow is suspended.</p>}
          {gates.map(({ label, node }) => (
            <div key={node.id} class="stack">
              <p class="muted">
                <strong>{label}</strong>{" "}
                {wanted(node).length ? "asks for these values." : "is waiting for you."}
              </p>
              <ParameterFields
                parameters={wanted(node)}
                entered={entered[uid + node.id] ?? {}}
                onChange={(values) => setEntered({ ...entered, [uid + node.id]: values })}
              />
            </div>
          ))}
        </div>
      ))}
    </Dialog>
  );
}

/** With `nodeId`, only that node goes on, and otherwise all that waits in the workflows now. */
export async function askToResume(workflows: Workflow[], nodeId?: string): Promise<void> {
  const waitingIn = async (workflow: Workflow): Promise<Waiting> => {
    const found = { ...workflow, ...(await get<Omit<Waiting, "metadata">>(gatesRoute(workflow))) };
    if (!nodeId) return found;
    const gates = found.gates.filter(({ node }) => node.id === nodeId);
    return { ...found, isSuspended: false, gates };
  };
  try {
    const found = await Promise.all(workflows.map(waitingIn));
    const waiting = found.filter(({ isSuspended, gates }) => isSuspended || gates.length);
    const [first] = waiting;
    if (!first) return tell("Nothing waits to be resumed");
    const name = (nodeId && first.gates[0]?.label) || first.metadata.name;
    const subject = waiting.length > 1 ? count(waiting.length, "workflow") : name;
    showDialog(<Resume waiting={waiting} subject={subject} />);
  } catch (error) {
    tell(messageOf(error), { isError: true });
  }
}

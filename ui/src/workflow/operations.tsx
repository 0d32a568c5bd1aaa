/** What can be done to a workflow, for its own page and for many at once in the list. */

import { useState } from "preact/hooks";
import { messageOf, path, send } from "../lib/api";
import { count } from "../lib/format";
import { apiOf, isArchived, pageOf } from "../lib/kinds";
import { navigate } from "../lib/router";
import { ARGO, type Workflow } from "../lib/types";
import { Button, Check } from "../parts/controls";
import { attempt, Dialog, showDialog, tell } from "../parts/dialog";
import type { IconName } from "../parts/icon";
import { assignments, type Entered, ParameterFields } from "../parts/parameters";
import { isFailure, isUnderWay, phaseOf } from "../parts/phase";
import { useAffectedSteps } from "./affected";

const AT_ONCE = 4;

interface Operation {
  verb: string;
  done: string;
  icon: IconName;
  applies: (workflow: Workflow) => boolean;
  /** What the user is told before it is done. Without it, nothing is asked. */
  warning?: string;
  isDangerous?: boolean;
}

const isLive = (workflow: Workflow) => isUnderWay(phaseOf(workflow));

const OPERATIONS: Operation[] = [
  { verb: "Resume", done: "Resumed", icon: "play", applies: isLive },
  {
    verb: "Suspend",
    done: "Suspended",
    icon: "pause",
    applies: (w) => isLive(w) && !w.spec?.suspend,
  },
  {
    verb: "Stop",
    done: "Stopping",
    icon: "stop",
    applies: (w) => isLive(w) && !w.spec?.shutdown,
    warning: "Running steps are ended and no more begin. Exit handlers still run.",
    isDangerous: true,
  },
  {
    verb: "Terminate",
    done: "Terminating",
    icon: "terminate",
    applies: isLive,
    warning: "Running steps are ended at once, and exit handlers do not run.",
    isDangerous: true,
  },
  {
    verb: "Retry",
    done: "Retrying",
    icon: "retry",
    applies: (w) => isFailure(phaseOf(w)),
    warning:
      "Failed steps, and all that follow them, run again. Their results and logs are replaced.",
  },
  {
    verb: "Resubmit",
    done: "Resubmitted",
    icon: "repeat",
    applies: () => true,
    warning: "A new workflow starts from the same specification.",
  },
  {
    verb: "Delete",
    done: "Deleted",
    icon: "trash",
    applies: () => true,
    warning: "Running steps are ended, and results and logs are removed. This cannot be undone.",
    isDangerous: true,
  },
];

function archiveRoute({ metadata }: Workflow): string {
  return path`api/v1/archived-workflows/${metadata.uid}`;
}

export function operate(workflow: Workflow, verb: string, body: object = {}): Promise<Workflow> {
  const { namespace, name } = workflow.metadata;
  const address = isArchived(workflow)
    ? archiveRoute(workflow)
    : apiOf("Workflow", workflow.metadata);
  if (verb === "Delete") return send("DELETE", address);
  return send("PUT", `${address}/${verb.toLowerCase()}`, { namespace, name, ...body });
}

/** After a retry or a resubmit, the workflow to look at may be another. */
export function goToResult(workflow: Workflow, result: Workflow): void {
  if (result.metadata.uid !== workflow.metadata.uid) navigate(pageOf("Workflow", result.metadata));
}

const hasArchivedCopy = ({ metadata }: Workflow) =>
  metadata.labels?.[`${ARGO}workflow-archiving-status`] === "Archived";

/** Tries them all, and then reports those that failed. Once cancelled, it begins no more. */
export async function operateOnEach<T extends Workflow>(
  workflows: T[],
  act: (workflow: T) => Promise<unknown>,
  cancelled?: AbortSignal,
) {
  const [queue, faults] = [[...workflows], [] as string[]];
  const work = async () => {
    while (queue.length && !cancelled?.aborted) {
      const workflow = queue.shift() as T;
      const { name } = workflow.metadata;
      await act(workflow).catch((error) => faults.push(`${name}: ${messageOf(error)}`));
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  if (!faults.length && !queue.length) return;
  const total = workflows.length;
  const summary = total > 1 && faults.length ? [`${faults.length} of ${total} failed.`] : [];
  if (queue.length) summary.unshift(`Cancelled, with ${queue.length} of ${total} not begun.`);
  throw new Error([...summary, ...faults.slice(0, 5)].join("\n"));
}

interface QuestionProps {
  operation: Operation;
  workflows: Workflow[];
  onDone: (verb: string, workflow: Workflow, result: Workflow) => void;
}

function Question({ operation, workflows, onDone }: QuestionProps) {
  const { verb, done, warning, isDangerous } = operation;
  const [entered, setEntered] = useState<Entered>({});
  const [isMemoized, setMemoized] = useState(false);
  const [isThorough, setThorough] = useState(false);
  const [finished] = useState(new Set<Workflow>());
  const only = workflows.length === 1 ? workflows[0] : undefined;
  const subject = only?.metadata.name ?? count(workflows.length, "workflow");
  const isRerun = verb === "Retry" || verb === "Resubmit";
  const parameters = (isRerun && only?.spec?.arguments?.parameters) || [];
  const given = assignments(parameters, entered);
  const affected = useAffectedSteps(given);

  const act = async (workflow: Workflow) => {
    const body = {
      parameters: given,
      memoized: isMemoized || undefined,
      affectedSteps: affected.choice,
    };
    const result = await operate(workflow, verb, isRerun ? body : {}).catch(affected.ask);
    finished.add(workflow);
    if (isThorough && hasArchivedCopy(workflow)) await send("DELETE", archiveRoute(workflow));
    onDone(verb, workflow, result);
  };
  // If some fail, a second try must not repeat the others.
  const action = (cancelled: AbortSignal) =>
    operateOnEach(
      workflows.filter((workflow) => !finished.has(workflow)),
      act,
      cancelled,
    ).then(() => tell(`${done} ${subject}`));

  return (
    <Dialog title={`${verb} ${subject}?`} verb={verb} isDangerous={isDangerous} action={action}>
      <p class="muted">{warning}</p>
      <ParameterFields parameters={parameters} entered={entered} onChange={setEntered} />
      {verb === "Resubmit" && workflows.every((workflow) => isFailure(phaseOf(workflow))) && (
        <Check
          label="Reuse the results of steps that succeeded"
          checked={isMemoized}
          onChange={setMemoized}
        />
      )}
      {affected.question}
      {verb === "Delete" && workflows.some(hasArchivedCopy) && (
        <Check label="Delete from the archive too" checked={isThorough} onChange={setThorough} />
      )}
    </Dialog>
  );
}

interface OperationsProps {
  workflows: Workflow[];
  onDone: QuestionProps["onDone"];
  /** It asks what to resume. Without it, there is no such button. */
  resume?: (workflows: Workflow[]) => Promise<void>;
}

/** A button for each operation that applies to one of them at least. */
export function Operations({ workflows, onDone, resume }: OperationsProps) {
  const begin = (operation: Operation, chosen: Workflow[]) => {
    const { verb, done, warning } = operation;
    if (verb === "Resume") return resume?.(chosen);
    if (warning)
      return showDialog(<Question operation={operation} workflows={chosen} onDone={onDone} />);
    const subject =
      chosen.length === 1 ? chosen[0]?.metadata.name : count(chosen.length, "workflow");
    const act = async (workflow: Workflow) => onDone(verb, workflow, await operate(workflow, verb));
    return attempt(operateOnEach(chosen, act), `${done} ${subject}`);
  };
  return (
    <>
      {OPERATIONS.map((operation) => {
        const { verb, icon, applies } = operation;
        const chosen = verb === "Resume" && !resume ? [] : workflows.filter(applies);
        const look = verb === "Resume" ? "primary" : undefined;
        return (
          chosen.length > 0 && (
            <Button
              key={verb}
              label={verb}
              icon={icon}
              look={look}
              onClick={() => begin(operation, chosen)}
            />
          )
        );
      })}
    </>
  );
}

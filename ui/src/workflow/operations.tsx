/** What can be done to a workflow, for its own page and for many at once in the list. */

import type { Workflow } from "../lib/types";
import { ActionButton } from "../parts/action";
import { showDialog } from "../parts/dialog";
import type { IconName } from "../parts/icon";
import { isFailure, isUnderWay, phaseOf } from "../parts/phase";
import { Notice } from "../parts/states";
import { tell } from "../parts/toast";
import { askToDelete } from "./deletion";
import { type Asked, Question } from "./question";
import { type OnDone, operate, subjectOf } from "./requests";
import { Resubmit, Retry } from "./rerun";

interface Operation {
  verb: string;
  icon: IconName;
  applies: (workflow: Workflow) => boolean;
  begin: (asked: Asked) => unknown;
}

const GRACE =
  "A step that ignores SIGTERM is killed after its grace period, 30 seconds unless it sets another.";

const isLive = (workflow: Workflow) => isUnderWay(phaseOf(workflow));
const goesOn = (workflow: Workflow) => isLive(workflow) && !workflow.spec?.shutdown;
const canTerminate = (workflow: Workflow) =>
  isLive(workflow) && workflow.spec?.shutdown !== "Terminate";

/** One workflow is suspended with no question, since Resume undoes that. */
async function suspend(asked: Asked): Promise<void> {
  const [only, another] = asked.workflows;
  if (!only || another) {
    const warning = "No more steps begin until they are resumed. Running steps go on.";
    return showDialog(<Question {...asked} verb="Suspend" done="Suspended" warning={warning} />);
  }
  asked.onDone("Suspend", only, await operate(only, "Suspend"));
  tell(`Suspended ${subjectOf([only])}`);
}

function shutDown(verb: string, done: string, handlers: string) {
  const warning = `Running steps are told to end, and no more begin. ${handlers} ${GRACE}`;
  return (asked: Asked) =>
    showDialog(<Question {...asked} verb={verb} done={done} warning={warning} isDangerous />);
}

const OPERATIONS: Operation[] = [
  { verb: "Suspend", icon: "pause", applies: (w) => goesOn(w) && !w.spec?.suspend, begin: suspend },
  {
    verb: "Stop",
    icon: "stop",
    applies: goesOn,
    begin: shutDown("Stop", "Stopping", "Exit handlers still run."),
  },
  {
    verb: "Terminate",
    icon: "terminate",
    applies: canTerminate,
    begin: shutDown("Terminate", "Terminating", "Exit handlers do not run."),
  },
  {
    verb: "Retry",
    icon: "retry",
    applies: (w) => isFailure(phaseOf(w)),
    begin: (asked) => showDialog(<Retry {...asked} />),
  },
  {
    verb: "Resubmit",
    icon: "repeat",
    applies: () => true,
    begin: (asked) => showDialog(<Resubmit {...asked} />),
  },
  { verb: "Delete", icon: "trash", applies: () => true, begin: askToDelete },
];

interface OperationsProps {
  workflows: Workflow[];
  onDone: OnDone;
  /** It asks what to resume. Without it, there is no such button. */
  resume?: (workflows: Workflow[]) => Promise<void>;
}

/** A button for each operation that applies to one of them at least. */
export function Operations({ workflows, onDone, resume }: OperationsProps) {
  const resumable = workflows.filter(canTerminate);
  return (
    <>
      {resume && resumable.length > 0 && (
        <ActionButton label="Resume" icon="play" look="primary" perform={() => resume(resumable)} />
      )}
      {OPERATIONS.map(({ verb, icon, applies, begin }) => {
        const chosen = workflows.filter(applies);
        const asked = { workflows: chosen, others: workflows.length - chosen.length, onDone };
        const perform = async () => begin(asked);
        return (
          chosen.length > 0 && (
            <ActionButton key={verb} label={verb} icon={icon} perform={perform} />
          )
        );
      })}
    </>
  );
}

/** Stop and Terminate take effect only once the running steps have ended. */
export function ShutdownNotice({ workflow }: { workflow: Workflow }) {
  const { shutdown } = workflow.spec ?? {};
  if (!shutdown || !isLive(workflow)) return null;
  const wait =
    shutdown === "Stop"
      ? "Stopping: it waits for its running steps to end, and then for its exit handlers."
      : "Terminating: it waits for its running steps to end.";
  return (
    <Notice phase="Pending">
      {wait} {GRACE}
    </Notice>
  );
}

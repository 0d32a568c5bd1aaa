/** The dialog that deletes workflows, and if asked their copies in the archive. */

import { useState } from "preact/hooks";
import { act } from "../lib/acting";
import { get, hasStatus } from "../lib/api";
import { isArchived } from "../lib/kinds";
import { ARGO, type Workflow } from "../lib/types";
import { Check } from "../parts/controls";
import { showDialog } from "../parts/dialog";
import { type Asked, Question } from "./question";
import { archiveRoute, operate, wasRetried } from "./requests";

const WARNING = "Running steps are ended, and results and logs are removed. This cannot be undone.";

/** A retry removes the label, and leaves the copy of the run before it. */
async function mayHaveCopy(workflow: Workflow): Promise<boolean> {
  if (isArchived(workflow)) return false;
  if (workflow.metadata.labels?.[`${ARGO}workflow-archiving-status`]) return true;
  if (!wasRetried(workflow)) return false;
  return get(archiveRoute(workflow)).then(
    () => true,
    () => false,
  );
}

function unlessGone(error: unknown): void {
  if (!hasStatus(error, 404)) throw error;
}

function Deletion({ hasCopies, ...asked }: Asked & { hasCopies: boolean }) {
  const [isThorough, setThorough] = useState(false);
  const perform = async (workflow: Workflow) => {
    await operate(workflow, "Delete").catch(unlessGone);
    // Second, or the controller could archive it again.
    if (isThorough && !isArchived(workflow))
      await act("DELETE", archiveRoute(workflow)).catch(unlessGone);
    return workflow;
  };
  return (
    <Question
      {...asked}
      verb="Delete"
      done="Deleted"
      warning={WARNING}
      isDangerous
      perform={perform}
    >
      {hasCopies && (
        <Check label="Delete from the archive too" checked={isThorough} onChange={setThorough} />
      )}
    </Question>
  );
}

export async function askToDelete(asked: Asked): Promise<void> {
  const answers = await Promise.all(asked.workflows.map(mayHaveCopy));
  showDialog(<Deletion {...asked} hasCopies={answers.includes(true)} />);
}

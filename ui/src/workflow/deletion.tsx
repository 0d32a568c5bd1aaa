/** The dialog that deletes workflows, and if asked their copies in the archive. */

import { useState } from "preact/hooks";
import { get } from "../lib/api";
import { isArchived } from "../lib/kinds";
import { ARGO, type Workflow } from "../lib/types";
import { Check } from "../parts/controls";
import { showDialog } from "../parts/dialog";
import { type Asked, Question } from "./question";
import { archiveRoute, remove, wasRetried } from "./requests";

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

function Deletion({ hasCopies, ...asked }: Asked & { hasCopies: boolean }) {
  const [isThorough, setThorough] = useState(false);
  return (
    <Question
      {...asked}
      verb="Delete"
      done="Deleted"
      warning={WARNING}
      isDangerous
      perform={(workflow) => remove(workflow, isThorough)}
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

/** The banner of a workflow's page. */

import { count } from "../lib/format";
import { Button } from "../parts/controls";
import { isFailure, phaseOf } from "../parts/phase";
import { Notice } from "../parts/states";
import type { View } from "./view";

/** Only the server can tell which failures are retried or handled, so it names the step. */
export function Trouble({ view }: { view: View }) {
  const { head, failure, isDeleted } = view.feed;
  const message = head.status?.message;
  if (isDeleted) return <Notice phase="Omitted">This workflow has been deleted.</Notice>;
  const step = failure && view.tree.units.get(failure.nodeId)?.step;
  if (!failure || !step) {
    const phase = isFailure(phaseOf(head)) ? "Failed" : "Pending";
    return message ? <Notice phase={phase}>{message}</Notice> : null;
  }
  // "child 'ID' failed" says less than the step does.
  const isInherited = head.status?.cause?.reason === "ChildFailed";
  const isSaid = !message || message === step.message;
  return (
    <Notice>
      <span class="grow">
        {!isSaid && !isInherited && `${message} · `}
        {failure.name}: {step.message || step.phase}
        {failure.others > 0 && ` (and ${count(failure.others, "more failure")})`}
      </span>
      <Button
        label="Go to first failure"
        onClick={() => view.choose(step.id, { nodePanelView: "" })}
      />
    </Notice>
  );
}

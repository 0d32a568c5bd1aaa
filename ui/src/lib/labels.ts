/** Label selectors. */

import { ARGO } from "./types";

/** The label by which a run names what it was made from. */
export const SOURCE_LABELS = {
  WorkflowTemplate: `${ARGO}workflow-template`,
  ClusterWorkflowTemplate: `${ARGO}cluster-workflow-template`,
  CronWorkflow: `${ARGO}cron-workflow`,
};

export function runsOf(kind: keyof typeof SOURCE_LABELS, name: string): string {
  return `${SOURCE_LABELS[kind]}=${name}`;
}

/** A selector has no escapes, so any other text would be read as more of the selector. */
export function isLabelValue(text: string): boolean {
  return /^[a-z\d]([\w.-]{0,61}[a-z\d])?$/i.test(text);
}

/** A comma within the parentheses of `in (a,b)` parts nothing. */
export function splitAtCommas(selector: string): string[] {
  return selector.split(/,(?![^(]*\))/);
}

/** As people type them: with spaces in place of commas, or with a comma to spare. */
export function labelTerms(text: string): string[] {
  const parted = text.replace(/(=\s*[\w.-]+|\))\s+(?=[\w!])/g, "$1,");
  return splitAtCommas(parted).flatMap((term) => term.trim() || []);
}

/** How a step got its result, and what it used, in the same words in every view. */

import { bytes, cpuTime } from "../lib/format";
import type { Step } from "./feed";

export const MEANINGS: Record<string, string> = {
  Reused: "It did not run. It keeps the result of the run that was resubmitted.",
  Cached: "It did not run. Its result came from a cache.",
  Stubbed: "It did not run. A stub gave its result.",
  Worker: "It was given to a worker: a pod that it shares with other steps.",
};

export function Mark({ step: { mark } }: { step: Step }) {
  return mark ? (
    <span class="chip origin" data-mark={mark} title={MEANINGS[mark]}>
      {mark}
    </span>
  ) : null;
}

export const didNotRun = ({ mark }: Step) => !!mark && mark !== "Worker";
export const cpuOf = ({ cpu }: Step) => (cpu ? cpuTime(cpu) : "");
export const memoryOf = ({ memory }: Step) => (memory ? bytes(memory) : "");

export function usageOf(step: Step): string {
  return [step.cpu && `${cpuOf(step)} CPU`, memoryOf(step)].filter(Boolean).join(" · ");
}

/** In a list, which workflows wait for a person. */

import { useEffect, useMemo } from "preact/hooks";
import { path } from "../lib/api";
import { useJson } from "../lib/hooks";
import { FIRST_PAGE, setQuery, useFlag } from "../lib/router";
import type { List, Workflow } from "../lib/types";
import { isUnderWay, PhaseIcon, phaseOf } from "../parts/phase";

/** Their UIDs. It asks again whenever the list is new, unless all in it have ended. */
export function useWaiting(namespace: string, list?: List<Workflow>): Set<string | undefined> {
  const mayWait = list?.items?.some((workflow) => isUnderWay(phaseOf(workflow)));
  const { data, reload } = useJson<string[]>(
    mayWait ? path`tiphys/v1/waiting/${namespace}` : undefined,
  );
  useEffect(reload, [list]);
  return useMemo(() => new Set(mayWait ? data : []), [data, mayWait]);
}

export function WaitingChip({ namespace }: { namespace?: string }) {
  return (
    <a class="chip for-person" data-phase="Suspended" href={path`inbox/${namespace}`}>
      <PhaseIcon phase="Suspended" isLabelled />
      <span>Waits for a person</span>
    </a>
  );
}

export function WaitingFilter() {
  const [isOn] = useFlag("waiting");
  return (
    <div class="toggles alone">
      <button
        type="button"
        title="Those that wait for a person"
        aria-pressed={isOn}
        onClick={() => setQuery({ ...FIRST_PAGE, waiting: !isOn })}
      >
        <PhaseIcon phase="Suspended" isLabelled />
        Waiting
      </button>
    </div>
  );
}

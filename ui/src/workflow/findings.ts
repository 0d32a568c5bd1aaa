/** What a user looks for in a run: where it failed, and where the time went. */

import { isFailure, isUnderWay } from "../parts/phase";
import type { Unit } from "./tree";

/** The failed step that ended first. One that a retry made up for counts only if it is alone. */
export function firstFailure(top: Unit): Unit | undefined {
  let best: { unit: Unit; rank: number } | undefined;
  const visit = (unit: Unit, isForgiven: boolean): boolean => {
    const { step, members } = unit;
    let hasCause = false;
    for (const member of members) {
      const isSuperseded = unit.isRetried && member !== members.at(-1);
      const isPassed = unit !== top && step.phase === "Succeeded";
      hasCause = visit(member, isForgiven || isSuperseded || isPassed) || hasCause;
    }
    if (hasCause || unit === top || !isFailure(step.phase)) return hasCause;
    const rank = (isForgiven ? 2 ** 40 : 0) + (step.end || step.start);
    if (!best || rank < best.rank) best = { unit, rank };
    return true;
  };
  visit(top, false);
  return best?.unit;
}

/** The chain that decided when the workflow ended: from the last to end, back through what it awaited. */
export function criticalPath(top: Unit): Set<Unit> {
  const path = new Set<Unit>();
  const ending = ({ step }: Unit) => step.end || (isUnderWay(step.phase) ? Infinity : step.start);
  const latest = (units: Iterable<Unit>) => {
    let found: Unit | undefined;
    for (const unit of units) {
      const isTie = found && ending(unit) === ending(found) && unit.step.start < found.step.start;
      if (!found || ending(unit) > ending(found) || isTie) found = unit;
    }
    return found;
  };
  const trace = ({ members }: Unit) => {
    const followed = new Set(members.flatMap((member) => [...member.after]));
    let unit = latest(members.filter((member) => !followed.has(member)));
    for (; unit && !path.has(unit); unit = latest(unit.after)) {
      path.add(unit);
      trace(unit);
    }
  };
  trace(top);
  return path;
}

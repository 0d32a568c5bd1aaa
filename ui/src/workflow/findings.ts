/** What a user looks for in a run: where it failed, and where the time went. */

import { isFailure, isUnderWay } from "../parts/phase";
import type { Unit } from "./tree";

/** In a run that is under way, the failed step that ended first, but for those that are retried. */
export function firstFailure(top: Unit): Unit | undefined {
  let first: Unit | undefined;
  const ending = ({ step }: Unit) => step.end || step.start;
  const visit = (unit: Unit): boolean => {
    const { step, members, isRetried } = unit;
    const isOver = isFailure(step.phase);
    if (unit !== top && (step.phase === "Succeeded" || (isRetried && !isOver))) return false;
    const hasCause = (isRetried ? members.slice(-1) : members).map(visit).includes(true);
    if (hasCause || unit === top || !isOver) return hasCause;
    if (!first || ending(unit) < ending(first)) first = unit;
    return true;
  };
  visit(top);
  return first;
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

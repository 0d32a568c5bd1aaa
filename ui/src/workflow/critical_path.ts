import { isUnderWay } from "../parts/phase";
import type { Clock } from "./clock";
import type { Unit } from "./tree";

/** The chain that decided when the workflow ended: from the last to end, back through what it awaited. */
export function criticalPath(top: Unit, clock: Clock): Set<Unit> {
  const path = new Set<Unit>();
  const start = (unit: Unit) => clock.spanOf(unit).start;
  const ending = (unit: Unit) =>
    clock.spanOf(unit).end || (isUnderWay(unit.step.phase) ? Infinity : start(unit));
  const latest = (units: Iterable<Unit>) => {
    let found: Unit | undefined;
    for (const unit of units) {
      const isTie = found && ending(unit) === ending(found) && start(unit) < start(found);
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

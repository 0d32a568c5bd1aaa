/** A step's name after those of the steps that it lies in, such as `build.compile(0:arm)`. */

import type { Step } from "./feed";

export interface Paths {
  /** The path of what it lies in. Empty for a step of the entrypoint. */
  placeOf: (step: Step) => string;
  pathOf: (step: Step) => string;
}

/** The members of the others already begin with their names, or the others have none. */
const NAMING = ["DAG", "Steps", "Pod"];

export function pathsIn(steps: Map<number, Step>, workflowName: string): Paths {
  const places = new Map<Step, string>();
  const joined = (place: string, { label }: Step) => {
    const own = label.startsWith(`${workflowName}.`) ? label.slice(workflowName.length + 1) : label;
    return place ? `${place}.${own}` : own;
  };
  const placeOf = (step: Step): string => {
    const chain: Step[] = [];
    for (let at: Step | undefined = step; at && !places.has(at); at = steps.get(at.holder)) {
      places.set(at, ""); // So that holders which form a circle end.
      chain.push(at);
    }
    for (const inner of chain.reverse()) {
      const holder = steps.get(inner.holder);
      if (!holder) continue;
      const place = places.get(holder) ?? "";
      const isNaming = NAMING.includes(holder.type) && holder.id !== workflowName;
      places.set(inner, isNaming ? joined(place, holder) : place);
    }
    return places.get(step) ?? "";
  };
  return { placeOf, pathOf: (step) => joined(placeOf(step), step) };
}

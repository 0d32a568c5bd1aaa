/** Finding, ordering and naming steps, for the table and the timeline. */

import { useParam } from "../lib/router";
import { Icon } from "../parts/icon";
import { PhaseIcon } from "../parts/phase";
import { byLabel } from "./feed";
import { Mark } from "./marks";
import type { Unit } from "./tree";
import type { View } from "./view";

type Compare = (a: Unit, b: Unit) => number;

/** By the name that the address gives them. */
function orders({ clock, placeOf }: View): Record<string, Compare> {
  const now = Date.now() / 1000;
  // Not made at the top, where every page would wait for it.
  const text = new Intl.Collator(undefined, { numeric: true });
  const byPlace: Compare = (a, b) => {
    const [first, second] = [placeOf(a.step), placeOf(b.step)];
    return first === second ? 0 : text.compare(first, second);
  };
  return {
    Step: byPlace,
    Template: (a, b) => text.compare(a.step.template, b.step.template),
    Started: (a, b) => clock.spanOf(a).start - clock.spanOf(b).start,
    Took: (a, b) => clock.took(a, now) - clock.took(b, now),
    CPU: (a, b) => a.step.cpu - b.step.cpu,
    Memory: (a, b) => a.step.memory - b.step.memory,
    Message: (a, b) => text.compare(a.step.message, b.step.message),
  };
}

/** `sort` is the name of a column, after "-" for the greatest first. */
export function sorted(units: Unit[], sort: string, view: View): Unit[] {
  const all = orders(view);
  const by = sort.replace(/^-/, "");
  const compare = (Object.hasOwn(all, by) ? all[by] : all.Started) as Compare;
  const sign = by === sort ? 1 : -1;
  return units.sort((a, b) => sign * (compare(a, b) || byLabel(a.step, b.step)));
}

/** Those that have every word of the search. */
export function matching(units: Unit[], search: string, view: View): Unit[] {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length) return units;
  return units.filter(({ step }) => {
    const { template, message, phase, mark, id } = step;
    const text = [view.pathOf(step), template, message, phase, mark, id].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  });
}

/** A column's heading. An amount is sorted with the greatest first. */
export function SortBy({ by, fallback = "" }: { by: string; fallback?: string }) {
  const [sort, setSort] = useParam("sort", fallback);
  const [first, second] = ["Took", "CPU", "Memory"].includes(by) ? [`-${by}`, by] : [by, `-${by}`];
  const next = sort === first ? second : sort === second && !fallback ? "" : first;
  return (
    <button
      type="button"
      class="sort"
      data-column={by}
      aria-label={`Sort by ${by}`}
      onClick={() => setSort(next)}
    >
      {by}
      {(sort === first || sort === second) && <Icon name={sort === by ? "up" : "down"} />}
    </button>
  );
}

/** A step out of its tree. What holds it gives way first when there is no room. */
export function StepPath({ unit, view }: { unit: Unit; view: View }) {
  const place = view.placeOf(unit.step);
  return (
    <>
      <PhaseIcon phase={unit.step.phase} />
      <span class="path" title={view.pathOf(unit.step)}>
        {place && <span class="clip muted">{place}.</span>}
        <span class="clip">{view.nameOf(unit)}</span>
      </span>
      <Mark step={unit.step} />
    </>
  );
}

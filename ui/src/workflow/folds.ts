/** Which groups are open. The address has those that differ from how they start. */

import { useMemo } from "preact/hooks";
import type { Query } from "../lib/api";
import { setQuery, useRoute } from "../lib/router";
import { holdersOf, isLoop, type Unit } from "./tree";

const MOST_OPEN_ITEMS = 6;
const MOST_OPEN_STEPS = 24;
const DEEPEST_OPEN = 3;
// Of the groups that were opened or folded by hand, the latest. An address must stay short.
const MOST_REMEMBERED = 100;

export interface Folds {
  /** A new function whenever a fold changes. */
  isOpen: (unit: Unit) => boolean;
  toggle: (unit: Unit) => void;
  setAllOpen: (isOpen: boolean) => void;
  /** The change of the address that shows a unit, and keeps open what is open now. */
  revealing: (unit: Unit | undefined) => Query;
}

function startsOpen(unit: Unit): boolean {
  if (unit.isRetried || unit.depth > DEEPEST_OPEN) return false;
  if (unit.step.type === "StepGroup") return unit.members.length <= MOST_OPEN_STEPS;
  return unit.size <= (isLoop(unit) ? MOST_OPEN_ITEMS : MOST_OPEN_STEPS);
}

/** What holds the chosen unit is open, unless the user has folded it since. */
export function useFolds(workflowName: string, chosen: Unit | undefined): Folds {
  const { query } = useRoute();
  const [all, opened, folded] = [query.get("all"), query.getAll("open"), query.getAll("fold")];
  const keyOf = ({ step }: Unit) => step.id.replace(`${workflowName}-`, "");
  const usually = (unit: Unit) => (all ? all === "open" : startsOpen(unit));
  const around = holdersOf(chosen)
    .filter((unit) => !usually(unit))
    .map(keyOf);
  const open = [...new Set([...opened, ...around])];
  const isOpen = useMemo(() => {
    const wishes = new Map(open.map((key) => [key, true]));
    for (const key of folded) wishes.set(key, false);
    return (unit: Unit) =>
      unit.members.length > 0 &&
      ((wishes.size ? wishes.get(keyOf(unit)) : undefined) ?? usually(unit));
  }, [all, String(open.toSorted()), String(folded)]);

  const without = (keys: string[], gone: string[]) => keys.filter((key) => !gone.includes(key));
  const latest = (keys: string[]) => keys.slice(-MOST_REMEMBERED);
  return {
    isOpen,
    toggle: (unit) => {
      const [key, wish] = [keyOf(unit), !isOpen(unit)];
      const isUsual = wish === usually(unit) && !around.includes(key);
      const own = (isIn: boolean) => (isIn && !isUsual ? [key] : []);
      setQuery({
        open: latest([...without(opened, [key]), ...own(wish)]),
        fold: latest([...without(folded, [key]), ...own(!wish)]),
      });
    },
    setAllOpen: (wish) =>
      setQuery({
        all: wish ? "open" : "folded",
        open: "",
        fold: wish ? "" : latest(holdersOf(chosen).map(keyOf)),
      }),
    revealing: (unit) => ({
      open: latest(without(open, folded)),
      fold: without(folded, holdersOf(unit).map(keyOf)),
    }),
  };
}

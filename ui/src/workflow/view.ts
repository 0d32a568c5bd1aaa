/** What the graph, the timeline and the table share: the tree, its folds and the chosen node. */

import { useMemo } from "preact/hooks";
import type { Query } from "../lib/api";
import { duration, seconds } from "../lib/format";
import { Clock } from "./clock";
import type { Feed, Step } from "./feed";
import { type Folds, useFolds } from "./folds";
import { type Paths, pathsIn } from "./paths";
import { buildTree, findUnit, nameOf, type Tree, tally, type Unit } from "./tree";

export interface View extends Folds, Paths {
  feed: Feed;
  tree: Tree;
  clock: Clock;
  /** Whether the CPU or the memory of any step is known. */
  hasUsage: boolean;
  chosenId: string;
  chosen?: Unit;
  /** `also` is more to change in the address. */
  choose: (id: string, also?: Query) => void;
  nameOf: (unit: Unit) => string;
  took: (unit: Unit, now: number) => string;
}

function anyUsage(steps: Iterable<Step>): boolean {
  for (const { cpu, memory } of steps) if (cpu || memory) return true;
  return false;
}

/** `onChoose` gets the change of the address that shows the node. */
export function useView(
  feed: Feed,
  chosenId: string,
  onChoose: (id: string, changes: Query) => void,
): View {
  const { name } = feed.head.metadata;
  // Steps change in place: `feed` is new at each change, and `feed.shape` when nodes come or go.
  const tree = useMemo(() => buildTree(feed.steps, name), [feed.shape, name]);
  const paths = useMemo(() => pathsIn(feed.steps, name), [tree]);
  const [clock, hasUsage] = useMemo(() => {
    tally(tree.top);
    const began = seconds(feed.head.status?.startedAt);
    return [new Clock(tree.units.values(), began), anyUsage(feed.steps.values())] as const;
  }, [tree, feed]);
  const chosen = findUnit(tree, chosenId);
  const folds = useFolds(name, chosen);
  return {
    ...folds,
    ...paths,
    feed,
    tree,
    clock,
    hasUsage,
    chosenId,
    chosen,
    choose: (id, also) => onChoose(id, { ...folds.revealing(findUnit(tree, id)), ...also }),
    nameOf: (unit) => nameOf(unit, name),
    took: (unit, now) => (clock.spanOf(unit).start ? duration(clock.took(unit, now)) : ""),
  };
}

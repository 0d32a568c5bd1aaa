/** What the graph, the timeline and the table share: the tree, its folds and the chosen node. */

import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import type { Feed } from "./feed";
import {
  buildTree,
  findUnit,
  holdersOf,
  isLoop,
  nameOf,
  type Tree,
  tally,
  type Unit,
} from "./tree";

const MOST_OPEN_ITEMS = 6;
const MOST_OPEN_STEPS = 24;
const DEEPEST_OPEN = 3;

export interface View {
  feed: Feed;
  tree: Tree;
  chosenId: string;
  chosen?: Unit;
  choose: (id: string) => void;
  nameOf: (unit: Unit) => string;
  /** A new function whenever a fold changes. */
  isOpen: (unit: Unit) => boolean;
  toggle: (unit: Unit) => void;
  setAllOpen: (isOpen: boolean) => void;
}

function startsOpen(unit: Unit): boolean {
  if (unit.isRetried || unit.depth > DEEPEST_OPEN) return false;
  if (unit.step.type === "StepGroup") return unit.members.length <= MOST_OPEN_STEPS;
  return unit.size <= (isLoop(unit) ? MOST_OPEN_ITEMS : MOST_OPEN_STEPS);
}

export function useView(feed: Feed, chosenId: string, choose: (id: string) => void): View {
  const { name } = feed.head.metadata;
  // Steps change in place: `feed` is new at each change, and `feed.shape` when nodes come or go.
  const tree = useMemo(() => buildTree(feed.steps, name), [feed.shape, name]);
  useMemo(() => tally(tree.top), [tree, feed]);

  const [folds, setFolds] = useState<{ all?: boolean; own: Map<string, boolean> }>({
    own: new Map(),
  });
  const isOpen = useMemo(
    () => (unit: Unit) =>
      unit.members.length > 0 && (folds.own.get(unit.step.id) ?? folds.all ?? startsOpen(unit)),
    [folds],
  );
  const setOpen = (units: Unit[], wish: boolean) => {
    const changes = units.map(({ step }) => [step.id, wish] as const);
    setFolds(({ all, own }) => ({ all, own: new Map([...own, ...changes]) }));
  };

  const chosen = findUnit(tree, chosenId);
  // Only as it is chosen, since the user may fold it away afterwards.
  useLayoutEffect(() => {
    if (chosen) setOpen(holdersOf(chosen), true);
  }, [chosenId, !chosen]);

  return {
    feed,
    tree,
    chosenId,
    chosen,
    choose,
    nameOf: (unit) => nameOf(unit, name),
    isOpen,
    toggle: (unit) => setOpen([unit], !isOpen(unit)),
    setAllOpen: (all) => setFolds({ all, own: new Map() }),
  };
}

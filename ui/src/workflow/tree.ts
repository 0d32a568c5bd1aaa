/** What contains what. Argo's edges say only what runs next, and run through every level. */

import { type Counts, isFailure, isUnderWay } from "../parts/phase";
import { byLabel, NO_EXTRA, type Step } from "./feed";

export interface Unit {
  step: Step;
  parent?: Unit;
  members: Unit[];
  /** Whether they are attempts at one step. */
  isRetried: boolean;
  /** The members of its parent that it runs after. */
  after: Set<Unit>;
  /** The length of the longest chain of siblings before it. They are in this order. */
  layer: number;
  /** Its index among them. */
  place: number;
  depth: number;
  /** How many steps lie within it, at any depth. */
  size: number;
  /** By phase: a loop's items, a retry's attempts, or else all the steps within. */
  counts: Counts;
}

export interface Tree {
  top: Unit;
  /** By node ID, the unit that shows each node. */
  units: Map<string, Unit>;
  /** Whether some steps lie too deep to be in it. */
  isCut: boolean;
}

/** The type of a unit that has no node: Argo keeps none for a loop among steps. */
export const LOOP = "Loop";
/** What lies deeper is left out, since the views recurse. */
export const DEEPEST = 2000;
/** The depth of a unit that its parent now stands for. */
const MERGED = -1;

export function isLoop({ step }: Unit): boolean {
  return step.type === LOOP || step.type === "TaskGroup";
}

function unitOf(step: Step): Unit {
  return {
    step,
    members: [],
    isRetried: false,
    after: new Set(),
    layer: -1,
    place: 0,
    depth: 0,
    size: 1,
    counts: {},
  };
}

function madeUp(id: string, label: string): Unit {
  const blank = { template: "", message: "", loop: "", phase: "Pending", start: 0, end: 0 };
  return unitOf({
    ...blank,
    id,
    label,
    sortKey: label,
    type: LOOP,
    number: -1,
    holder: -1,
    next: [],
    ...NO_EXTRA,
  });
}

function adopt(parent: Unit, members: Unit[]): void {
  for (const member of members) {
    member.parent = parent;
    parent.members.push(member);
  }
}

export function buildTree(steps: Map<number, Step>, workflowName: string): Tree {
  const top = madeUp("", workflowName);
  const units = new Map<string, Unit>();
  const numbered: Unit[] = [];
  for (const step of steps.values()) {
    const unit = unitOf(step);
    numbered[step.number] = unit;
    units.set(step.id, unit);
  }
  const loopIn = (group: Unit, name: string): Unit => {
    const id = `${group.step.id}/${name}`;
    const loop = units.get(id) ?? madeUp(id, name);
    if (!loop.parent) adopt(group, [loop]);
    units.set(id, loop);
    return loop;
  };
  numbered.forEach((unit) => {
    const holder = numbered[unit.step.holder] ?? top;
    adopt(unit.step.loop ? loopIn(holder, unit.step.loop) : holder, [unit]);
  });
  const isCut = !measure(top, 0);
  numbered.forEach((unit) => {
    for (const number of unit.step.next) link(unit, numbered[number]);
  });
  simplify(top);
  dropRootFrame(top, workflowName);
  measure(top, 0);
  order(top);
  return { top, units, isCut };
}

/** Whether all that it holds was kept. */
function measure(unit: Unit, depth: number): boolean {
  let isWhole = depth <= DEEPEST || !unit.members.length;
  unit.depth = depth;
  if (!isWhole) unit.members = [];
  unit.size = unit.members.length ? 0 : 1;
  for (const member of unit.members) {
    isWhole = measure(member, depth + 1) && isWhole;
    unit.size += member.size;
  }
  return isWhole;
}

/** An edge between any two nodes becomes one between the siblings that hold them. */
function link(start: Unit, end: Unit | undefined): void {
  let from: Unit | undefined = start;
  let to = end;
  // A depth of 0 marks a node whose holders, in a damaged status, never lead to the top.
  while (from?.depth && to?.depth && from !== to) {
    if (from.parent === to.parent) {
      to.after.add(from);
      return;
    }
    if (from.depth >= to.depth) from = from.parent;
    else to = to.parent;
  }
}

/** Put each group's members in layers, and drop the edges that would close a cycle. */
function order({ members }: Unit): void {
  const VISITING = -2;
  const stack = [...members];
  for (let unit = stack.at(-1); unit; unit = stack.at(-1)) {
    if (unit.layer === -1) {
      unit.layer = VISITING;
      for (const earlier of unit.after) {
        if (earlier.layer === VISITING) unit.after.delete(earlier);
        else if (earlier.layer === -1) stack.push(earlier);
      }
      continue;
    }
    stack.pop();
    if (unit.layer !== VISITING) continue;
    unit.layer = 0;
    for (const earlier of unit.after) unit.layer = Math.max(unit.layer, earlier.layer + 1);
  }
  // Then by name, and not by time, so that the drawing holds still as steps start.
  members.sort((a, b) => a.layer - b.layer || byLabel(a.step, b.step));
  members.forEach((member, index) => {
    member.place = index;
    if (member.members.length) order(member);
  });
}

/** A group of one step is that step, and a retry with one attempt is that attempt. */
function simplify(unit: Unit): void {
  const { members, step } = unit;
  const [only] = members;
  if (!only) return;
  members.forEach(simplify);

  if (members.length === 1 && (step.type === "StepGroup" || step.type === "Retry")) {
    if (step.type === "StepGroup") unit.step = only.step;
    unit.isRetried = only.isRetried;
    unit.members = [];
    adopt(unit, only.members);
    only.depth = MERGED;
  } else if (step.type === "Retry") {
    unit.isRetried = true;
    members.sort((a, b) => byLabel(a.step, b.step));
    members.forEach((member, index) => {
      member.after = new Set(members.slice(Math.max(index - 1, 0), index));
    });
  }
}

/** The page is the entrypoint's frame. The exit handler follows whatever ends it. */
function dropRootFrame(top: Unit, workflowName: string): void {
  const root = top.members.find(({ step }) => step.id === workflowName);
  if (!root) return;
  const others = top.members.filter((member) => member !== root);
  const isFrame = root.members.length > 0 && root.step.type !== "Pod" && !root.isRetried;
  const inner = isFrame ? root.members : [root];
  const followed = new Set(inner.flatMap((member) => [...member.after]));
  top.members = [];
  adopt(top, [...inner, ...others]);
  for (const other of others) {
    other.after.delete(root);
    if (other.step.label.endsWith(".onExit"))
      other.after = new Set(inner.filter((m) => !followed.has(m)));
  }
}

/** The unit that stands for a node, which is another's if `simplify` merged it away. */
export function findUnit({ units }: Tree, id: string): Unit | undefined {
  let unit = units.get(id);
  while (unit && unit.depth === MERGED) unit = unit.parent;
  return unit;
}

/** A unit of this very step, whatever `simplify` did with it. */
export function ownUnit({ units }: Tree, step: Step): Unit {
  const unit = units.get(step.id) ?? unitOf(step);
  return unit.step === step ? unit : { ...unit, step };
}

/** Bring the counts, and the phases of loops that have no node, up to date. */
export function tally(unit: Unit): Counts {
  const within: Counts = {};
  const direct: Counts = {};
  for (const member of unit.members) {
    const inner = member.members.length ? tally(member) : undefined;
    const { phase } = member.step;
    direct[phase] = (direct[phase] ?? 0) + 1;
    if (unit.isRetried && member !== unit.members.at(-1)) continue;
    if (!inner) within[phase] = (within[phase] ?? 0) + 1;
    for (const key in inner) within[key] = (within[key] ?? 0) + (inner[key] ?? 0);
  }
  unit.counts = unit.parent && (isLoop(unit) || unit.isRetried) ? direct : within;
  if (unit.step.type === LOOP) summarise(unit, Object.keys(direct));
  return within;
}

function summarise({ step, members }: Unit, phases: string[]): void {
  const isLive = phases.some(isUnderWay);
  const rest = isLive ? "Running" : (phases.find(isFailure) ?? "Succeeded");
  step.phase = phases.length === 1 ? (phases[0] ?? rest) : rest;
  step.start = members.reduce((first, m) => Math.min(first, m.step.start || first), Infinity);
  step.start = Number.isFinite(step.start) ? step.start : 0;
  step.end = isLive ? 0 : members.reduce((last, m) => Math.max(last, m.step.end), 0);
}

export function holdersOf(unit: Unit | undefined): Unit[] {
  const found: Unit[] = [];
  for (let at = unit?.parent; at?.parent && found.length <= DEEPEST; at = at.parent) found.push(at);
  return found;
}

export function nameOf({ step, members }: Unit, workflowName: string): string {
  if (step.type === "StepGroup") {
    const number = Number(/\d+/.exec(step.label)?.[0]) + 1;
    return members.length ? `Step ${number}, in parallel` : `Step ${number}`;
  }
  return step.label.startsWith(`${workflowName}.`)
    ? step.label.slice(workflowName.length + 1)
    : step.label;
}

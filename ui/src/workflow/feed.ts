/** One workflow as it changes: a snapshot, and after that only the nodes that differ. */

import { useLayoutEffect, useState } from "preact/hooks";
import { type ApiError, hasStatus, path, withQuery } from "../lib/api";
import { isArchived } from "../lib/kinds";
import { follow } from "../lib/stream";
import type { Workflow } from "../lib/types";

/** A node, without its inputs and outputs. Nodes name each other by number. */
export interface Step {
  number: number;
  id: string;
  label: string;
  /** The label, such that "item 9" comes before "item 10". */
  sortKey: string;
  type: string;
  phase: string;
  /** The node that contains it, or -1. */
  holder: number;
  start: number;
  end: number;
  template: string;
  message: string;
  /** In a group of steps, the loop that it is an item of. */
  loop: string;
  /** The nodes that run after it. */
  next: number[];
  /** Reused, Cached, Stubbed or Worker, if it is one of those. */
  mark: string;
  /** In seconds and in bytes. 0 where they are not known. */
  cpu: number;
  memory: number;
  /** When a suspend step goes on by itself: 0 if it does not, and -1 if the time is not known. */
  until: number;
}

export const NO_EXTRA = { mark: "", cpu: 0, memory: 0, until: 0 };
const GROUPS = ["DAG", "Steps", "StepGroup", "TaskGroup", "Retry", "Loop"];

/** The step that failed the workflow, or that will. */
export interface Failure {
  nodeId: string;
  name: string;
  others: number;
}

type Row = [
  number,
  string,
  string,
  string,
  string,
  number,
  number,
  number,
  string,
  string,
  string,
  number[],
  Partial<typeof NO_EXTRA>,
];

interface Message {
  snapshot?: boolean;
  deleted?: boolean;
  head?: Workflow;
  nodes?: Row[];
  removed?: number[];
  failure?: Failure | null;
}

export interface Feed {
  /** The workflow without its nodes and templates. */
  head: Workflow;
  /** Changed in place, so that an update costs what it holds. */
  steps: Map<number, Step>;
  /** A new object whenever nodes or edges come or go. */
  shape: object;
  failure?: Failure | null;
  isDeleted: boolean;
}

export interface Target {
  namespace: string;
  name: string;
  /** Only for a workflow in the archive, where a name may be used many times. */
  uid: string;
}

export function targetOf(workflow: Workflow): Target {
  const { namespace = "", name, uid = "" } = workflow.metadata;
  return { namespace, name, uid: isArchived(workflow) ? uid : "" };
}

export function ownRoute(target: Target, rest: string, query = {}): string {
  const workflow = path`tiphys/v1/workflows/${target.namespace}/${target.name}`;
  return withQuery(`${workflow}/${rest}`, { uid: target.uid, ...query });
}

/** A template whose result came from a cache holds no steps. */
export function isGroup({ type, mark }: Step): boolean {
  return !mark && GROUPS.includes(type);
}

export function byLabel(a: Step, b: Step): number {
  return a.sortKey < b.sortKey ? -1 : Number(a.sortKey > b.sortKey);
}

function applied(old: Feed | undefined, message: Message): Feed {
  const steps = message.snapshot || !old ? new Map<number, Step>() : old.steps;
  let isReshaped = steps !== old?.steps;
  for (const number of message.removed ?? []) isReshaped = steps.delete(number) || isReshaped;
  for (const row of message.nodes ?? []) {
    const [number, id, label, type, given, holder, start, end, template, text, loop, next, extra] =
      row;
    const phase = type === "Suspend" && given === "Running" ? "Suspended" : given || "Pending";
    const step = {
      number,
      id,
      label,
      sortKey: label.replace(/\d+/g, (digits) => digits.padStart(9, "0")),
      type,
      phase,
      holder,
      start,
      end,
      template,
      message: text,
      loop,
      next,
      mark: extra.mark ?? "",
      cpu: extra.cpu ?? 0,
      memory: extra.memory ?? 0,
      until: extra.until ?? 0,
    };
    const known = steps.get(number);
    isReshaped ||=
      known?.holder !== holder || known.type !== type || String(known.next) !== String(next);
    steps.set(number, Object.assign(known ?? {}, step));
  }
  return {
    head: message.head ?? old?.head ?? { metadata: { name: "" } },
    steps,
    shape: isReshaped || !old ? {} : old.shape,
    failure: message.snapshot || "failure" in message ? message.failure : old?.failure,
    isDeleted: message.deleted ?? false,
  };
}

export function useFeed(target: Target): { feed?: Feed; error?: ApiError } {
  const [state, setState] = useState<{ feed?: Feed; error?: ApiError }>({});
  const address = ownRoute(target, "stream");
  // Not `useEffect`, which would wait for a frame before it asks.
  useLayoutEffect(() => {
    let feed: Feed | undefined;
    setState({});
    const receive = (message: Message) => {
      feed = applied(feed, message);
      setState({ feed });
    };
    return follow(address, receive, (error) => {
      if (feed && hasStatus(error, 404)) receive({ deleted: true });
      else setState({ error });
    });
  }, [address]);
  return state;
}

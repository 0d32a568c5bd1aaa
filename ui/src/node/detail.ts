import { path } from "../lib/api";
import type { NodeStatus } from "../lib/types";
import { ownRoute, type Target } from "../workflow/feed";

/** All that the server knows of one node. */
export interface Detail {
  node: NodeStatus;
  /** Its template and its status. */
  yaml: string;
  /** The pod that has its log: its own, its set's, or its last attempt's. */
  pod?: string;
  /** The one to show first comes first. */
  containers?: string[];
}

export function detailRoute(target: Target, id: string): string {
  return ownRoute(target, path`nodes/${id}`);
}

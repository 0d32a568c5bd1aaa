import { path } from "../lib/api";
import type { NodeStatus } from "../lib/types";
import { ownRoute, type Target } from "../workflow/feed";
import type { Cause } from "./why";

/** All that the server knows of one node. */
export interface Detail {
  node: NodeStatus;
  /** Its template and its status. */
  yaml: string;
  /** The pod that has its log: its own, its set's, or its last attempt's. */
  pod?: string;
  /** The pod that it shared with other steps, where it had none of its own. */
  worker?: string;
  containers?: string[];
  /** The one whose log says most. Empty for all of them. */
  container?: string;
  /** Of a node that failed, what `tiphys why` says first. */
  cause?: Cause;
}

export function detailRoute(target: Target, id: string): string {
  return ownRoute(target, path`nodes/${id}`);
}

/** Argo's address of an artifact's files. */
export function artifactRoute(target: Target, id: string, side: string, name: string): string {
  const { namespace, uid } = target;
  const [kind, key] = uid ? ["archived-workflows", uid] : ["workflows", target.name];
  return path`artifact-files/${namespace}/${kind}/${key}/${id}/${side}/${name}`;
}

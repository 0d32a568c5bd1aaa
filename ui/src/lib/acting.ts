/** Requests that change something. The server acts only on what the user saw, and only once. */

import { ApiError, get, hasStatus, isUnanswered, send } from "./api";
import { apiOf, type Kind } from "./kinds";
import type { Workflow } from "./types";

/** An object as the page showed it. */
export interface Seen {
  kind: Kind;
  object: Pick<Workflow, "metadata" | "status"> & { spec?: object };
  /** In deleting a workflow: its copy in the archive goes next, so none may still be on its way. */
  isThorough?: boolean;
}

const RUN = "tiphys.io/run";
const CONFLICT = 409;
/** After so long, the same request is taken for a new one. */
const REPEAT_MS = 10 * 60_000;

/** The keys of the requests that got no answer, and so may have taken effect. */
const unanswered = new Map<string, { key: string; until: number }>();

export function runOf({ metadata }: Seen["object"]): number {
  return Number(metadata.annotations?.[RUN]) || 1;
}

/** A workflow's version changes with each step, so its run stands in for that. */
function describe({ kind, object }: Seen): object {
  const { name, uid, resourceVersion: version } = object.metadata;
  if (kind !== "Workflow") return { kind, name, uid, version };
  return { kind, name, uid, run: runOf(object), phase: object.status?.phase };
}

async function sendOnce<T>(method: string, address: string, body?: object | string, seen?: Seen) {
  const request = JSON.stringify([method, address, body]);
  const last = unanswered.get(request);
  const earlier = last && last.until > Date.now() ? last.key : undefined;
  const key = earlier ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  const action = {
    seen: seen && describe(seen),
    key,
    isRepeat: !!earlier,
    isThorough: seen?.isThorough,
  };
  try {
    const result = await send<T>(method, address, body, {
      "Tiphys-Action": JSON.stringify(action),
    });
    unanswered.delete(request);
    return result;
  } catch (error) {
    if (!isUnanswered(error)) throw error;
    unanswered.set(request, { key, until: Date.now() + REPEAT_MS });
    const advice = "If it was done all the same, trying again will not do it twice.";
    throw new ApiError(error.status, `${error.message.replace(/[^.]$/, "$&.")} ${advice}`);
  }
}

/** `seen` is the object that it acts on, or that it submits. */
export async function act<T>(
  method: string,
  address: string,
  body?: object | string,
  seen?: Seen,
): Promise<T> {
  try {
    return await sendOnce<T>(method, address, body, seen);
  } catch (error) {
    if (!hasStatus(error, CONFLICT) || !seen || seen.kind === "Workflow") throw error;
    // A new label, or a cron workflow's status, changes the version and nothing that would run.
    const { kind, object } = seen;
    const now = await get<Seen["object"]>(apiOf(kind, object.metadata));
    const essence = ({ metadata, spec }: Seen["object"]) => JSON.stringify([metadata.uid, spec]);
    const isNewer = now.metadata.resourceVersion !== object.metadata.resourceVersion;
    if (!isNewer || essence(now) !== essence(object)) throw error;
    return act(method, address, body, { kind, object: now });
  }
}

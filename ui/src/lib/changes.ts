import { useEffect } from "preact/hooks";
import { path, withQuery } from "./api";
import { follow } from "./stream";

/** Reload whenever a namespace's workflows change, with `seconds` of rest. Undefined follows none. */
export function useChanges(namespace: string | undefined, reload: () => void, seconds = 0): void {
  useEffect(() => {
    if (namespace === undefined) return;
    const changes = withQuery(path`tiphys/v1/changes/${namespace}`, { every: seconds });
    return follow(changes, reload, reload);
  }, [namespace, reload, seconds]);
}

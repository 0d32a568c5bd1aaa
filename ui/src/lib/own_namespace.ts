/** Someone who may not list every namespace is taken to that of their service account. */

import { useEffect } from "preact/hooks";
import { get, hasStatus } from "./api";
import { narrowTo } from "./router";

// The inbox covers whichever namespaces the user may see.
const NEVER_NARROWED = ["login", "inbox"];
const LISTED_BY_THEMSELVES = ["workflow-templates", "cron-workflows"];

async function onlyNamespace(section: string, signal: AbortSignal): Promise<string | undefined> {
  const user = await get<{ serviceAccountNamespace?: string }>("api/v1/userinfo", signal);
  if (!user.serviceAccountNamespace) return undefined;
  const listed = LISTED_BY_THEMSELVES.includes(section) ? section : "workflows";
  const answer = await get(`api/v1/${listed}/?listOptions.limit=1`, signal).catch((error) => error);
  return hasStatus(answer, 403) ? user.serviceAccountNamespace : undefined;
}

export function useOwnNamespace(section: string, namespace: string): void {
  useEffect(() => {
    if (namespace || NEVER_NARROWED.includes(section)) return;
    const leaving = new AbortController();
    onlyNamespace(section, leaving.signal).then(
      (own) => own && !leaving.signal.aborted && narrowTo(own),
      () => {}, // The page's own requests fail too, and it says why.
    );
    return () => leaving.abort();
  }, [section, namespace]);
}

/** What `tiphys why` says: what a step waits for, or why it did not run. */

import { count } from "../lib/format";
import { useJson } from "../lib/hooks";
import { setQuery } from "../lib/router";
import { ownRoute, type Target } from "../workflow/feed";

interface Cause {
  name: string;
  nodeId: string;
  summary: string;
  details: string[];
  alike: number;
}

export function Why({ target, nodeId }: { target: Target; nodeId?: string }) {
  const { data } = useJson<{ causes: Cause[]; more: number }>(
    ownRoute(target, "why", { node: nodeId }),
    5,
  );
  if (!data?.causes.length) return null;
  return (
    <ul class="why" aria-label="Why">
      {data.causes.map(({ name, nodeId: id, summary, details, alike }) => (
        <li key={name + summary}>
          {id && id !== nodeId ? (
            <button type="button" class="link" onClick={() => setQuery({ nodeId: id })}>
              {name}
            </button>
          ) : (
            <strong>{name}</strong>
          )}{" "}
          {summary}
          {alike > 0 && <span class="muted"> (and {count(alike)} more like it)</span>}
          {details.length > 0 && <p class="muted">{details.join("\n")}</p>}
        </li>
      ))}
      {data.more > 0 && <li class="muted">And {count(data.more)} more.</li>}
    </ul>
  );
}

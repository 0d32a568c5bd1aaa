/** What `tiphys why` says: what a step waits for, or why it did not run. */

import { count } from "../lib/format";
import { useJson } from "../lib/hooks";
import { Cut } from "../parts/cut";
import { ownRoute, type Target } from "../workflow/feed";

export interface Cause {
  name: string;
  nodeId: string;
  summary: string;
  details: string[];
  alike: number;
  /** The one whose log may say more. */
  pod: string;
}

interface WhyProps {
  target: Target;
  nodeId?: string;
  choose: (id: string) => void;
}

export function Why({ target, nodeId, choose }: WhyProps) {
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
            <button type="button" class="link" onClick={() => choose(id)}>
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
      {data.more > 0 && (
        <li>
          <Cut shown={data.causes.length} total={data.causes.length + data.more} noun="cause">
            Open a step for its own.
          </Cut>
        </li>
      )}
    </ul>
  );
}

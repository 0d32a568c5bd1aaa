/** The ways to the page that compares two runs. */

import { path, withQuery } from "../lib/api";
import type { Workflow } from "../lib/types";
import { targetOf } from "../workflow/feed";

function tryOf({ metadata }: Workflow): number {
  try {
    return Number(JSON.parse(metadata.annotations?.["tiphys.io/tries"] ?? "").number) || 1;
  } catch {
    return 1;
  }
}

/** A workflow that was retried is compared with its try before. */
export function CompareLink({ workflow }: { workflow: Workflow }) {
  const [{ namespace, name, uid }, number] = [targetOf(workflow), tryOf(workflow)];
  const before = number > 1 ? { left: `${name}@${number - 1}`, leftUid: uid } : {};
  const query = { ...before, right: name, rightUid: uid };
  return (
    <a class="button" href={withQuery(path`compare/${namespace}`, query)}>
      {number > 1 ? "Earlier tries" : "Compare"}
    </a>
  );
}

/** Of two rows of a list, where the newer comes first. */
export function ComparePair({ workflows }: { workflows: Workflow[] }) {
  const [newer, older] = workflows;
  if (!newer || !older || workflows.length > 2) return null;
  const { namespace, name } = newer.metadata;
  const place = older.metadata.namespace === namespace ? "" : `${older.metadata.namespace}/`;
  const query = {
    left: place + older.metadata.name,
    leftUid: targetOf(older).uid,
    right: name,
    rightUid: targetOf(newer).uid,
  };
  return (
    <a class="button" href={withQuery(path`compare/${namespace}`, query)}>
      Compare
    </a>
  );
}

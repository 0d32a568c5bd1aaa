/** Nothing is cut silently: whatever shows only a part says so with `Cut`. */

import type { ComponentChildren } from "preact";
import { count } from "../lib/format";
import { useParam } from "../lib/router";
import { Button } from "./controls";

interface CutProps {
  shown: number;
  /** Null if it is only known that there may be more. */
  total: number | null;
  noun: string;
  end?: "first" | "last";
  /** Where to find the rest. */
  children?: ComponentChildren;
}

/** It draws nothing if all is shown. */
export function Cut({ shown, total, noun, end = "first", children }: CutProps) {
  if (total !== null && total <= shown) return null;
  const part =
    total === null
      ? `${count(shown, noun)}, and there may be more`
      : `${count(shown)} of ${count(total, noun)}`;
  return (
    <p class="cut" role="note">
      Showing the {end} {part}. {children}
    </p>
  );
}

/** The start of a list, and the note that leads to more. The address keeps how much is shown. */
export function useFirst<T>(
  all: T[],
  { param, step, noun }: { param: string; step: number; noun: string },
): [T[], ComponentChildren] {
  const [limit, setLimit] = useParam(param);
  const most = Number(limit) >= 1 ? Math.floor(Number(limit)) : step;
  const note = (
    <Cut shown={most} total={all.length} noun={noun}>
      <Button label="Show more" onClick={() => setLimit(String(most * 2))} />
    </Cut>
  );
  return [all.slice(0, most), note];
}

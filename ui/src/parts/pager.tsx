import { count } from "../lib/format";
import { setQuery } from "../lib/router";
import { Button } from "./controls";

/** `size` of `count`, from `offset`. */
export interface Paged {
  offset: number;
  count: number;
  size: number;
}

export function Pager({ noun, page }: { noun: string; page: Paged }) {
  const { offset, count: total, size } = page;
  if (total <= size && !offset) return null;
  const turn = (to: number) => setQuery({ offset: Math.max(to, 0) }, { replace: false });
  return (
    <nav class="row" aria-label={`Pages of ${noun.toLowerCase()}`}>
      <span class="muted">
        {noun} {count(offset + 1)} to {count(Math.min(offset + size, total))} of {count(total)}
      </span>
      <Button label="Previous" icon="left" disabled={!offset} onClick={() => turn(offset - size)} />
      <Button
        label="Next"
        icon="right"
        disabled={offset + size >= total}
        onClick={() => turn(offset + size)}
      />
    </nav>
  );
}

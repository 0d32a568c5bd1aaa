/** The lines of a log, with the matches of a search marked. */

import type { ComponentChildren } from "preact";
import { useMemo, useRef } from "preact/hooks";
import { useViewport } from "../lib/hooks";
import { Rows } from "../parts/layout";
import { layOut, type Part } from "./log_rows";
import type { Line, Log } from "./log_stream";

const LINE_HEIGHT = 20;
const WIDEST_SOURCE = 44;
const RULER_COLUMNS = 100;
// In characters, what a row has beside its text, its number and its source: gaps and a scroll bar.
const MARGIN_COLUMNS = 9;

interface MarkedProps {
  text: string;
  part: Part;
  pattern?: RegExp;
  /** It gets the line's first match. */
  onFirst?: (mark: HTMLElement | null) => void;
}

function Marked({ text, part: { from, to }, pattern, onFirst }: MarkedProps) {
  const pieces: ComponentChildren[] = [];
  let [end, isFirst] = [from, true];
  for (const { index, 0: found } of pattern ? text.matchAll(pattern) : []) {
    if (index >= to) break;
    const [start, stop] = [Math.max(index, from), Math.min(index + found.length, to)];
    if (start < stop) {
      const mark = <mark ref={isFirst ? onFirst : undefined}>{text.slice(start, stop)}</mark>;
      pieces.push(text.slice(end, start), mark);
      end = stop;
    }
    isFirst = false;
  }
  return <span>{[...pieces, text.slice(end, to)]}</span>;
}

interface LinesProps {
  log: Log;
  /** Global. */
  pattern?: RegExp;
  /** The index of the line of the match that the search is at, or -1. */
  current: number;
  isWrapped: boolean;
  isFollowing: boolean;
  onScroll: (isAtEnd: boolean) => void;
  /** What to put before a line. */
  sourceOf?: (line: Line) => string;
}

export function LogLines({ log, pattern, current, isWrapped, sourceOf, ...rest }: LinesProps) {
  const [box, ruler] = [useRef<HTMLDivElement>(null), useRef<HTMLSpanElement>(null)];
  const width = useViewport(box).width;
  const across = (width * RULER_COLUMNS) / (ruler.current?.offsetWidth || 720);
  const widest = useMemo(
    () =>
      sourceOf ? log.sources.reduce((most, line) => Math.max(most, sourceOf(line).length), 0) : 0,
    [log, sourceOf],
  );
  const source = Math.floor(Math.min(widest, WIDEST_SOURCE, across / 3));
  const digits = Math.max(String(log.dropped + log.lines.length).length + 1, 5);
  const room = Math.max(Math.floor(across) - source - digits - MARGIN_COLUMNS, 10);
  const columns = isWrapped ? room : Infinity;
  const layout = useMemo(() => layOut(log.lines, columns), [log, columns]);

  // Once for each match, so that the user can scroll away from it.
  const revealed = useRef("");
  const scrollSideways = (mark: HTMLElement | null) => {
    const [rows, key] = [mark?.closest(".rows"), `${pattern} ${current} ${columns}`];
    if (!mark || !rows || revealed.current === key) return;
    revealed.current = key;
    const left =
      mark.getBoundingClientRect().left - rows.getBoundingClientRect().left + rows.scrollLeft;
    const fits = left + mark.offsetWidth < rows.clientWidth;
    rows.scrollLeft = fits ? 0 : left - rows.clientWidth / 3;
  };

  const row = (index: number) => {
    const part = layout.partAt(index);
    const line = log.lines[part.line];
    if (!line) return null;
    const [isChosen, name] = [part.line === current, part.from ? "" : sourceOf?.(line)];
    return (
      <div key={index} class={isChosen ? "entry chosen" : "entry"}>
        <span class="number" style={{ width: `${digits}ch` }}>
          {part.from ? "" : log.dropped + part.line + 1}
        </span>
        {source > 0 && (
          <span class="source" title={name} style={{ width: `${source}ch` }}>
            {name && name.length > source ? `…${name.slice(1 - source)}` : name}
          </span>
        )}
        <Marked
          text={line.text}
          part={part}
          pattern={pattern}
          onFirst={isChosen ? scrollSideways : undefined}
        />
      </div>
    );
  };

  const found = pattern && log.lines[current];
  const reveal = found ? layout.rowOf(current, found.text.search(pattern)) : -1;
  return (
    <div ref={box} class="fill lines">
      <span ref={ruler} class="ruler" style={{ width: `${RULER_COLUMNS}ch` }} />
      <Rows
        label="Log"
        class="log"
        count={layout.count}
        rowHeight={LINE_HEIGHT}
        reveal={pattern || !rest.isFollowing ? reveal : layout.count - 1}
        onScroll={rest.onScroll}
        row={row}
      />
    </div>
  );
}

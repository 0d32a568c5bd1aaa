/** Which part of which line each row of a log has. Rows are of one height, so that few are drawn. */

import type { Line } from "./log_stream";

export interface Part {
  /** The index of the line. */
  line: number;
  from: number;
  to: number;
}

export interface Layout {
  count: number;
  partAt: (row: number) => Part;
  rowOf: (line: number, offset: number) => number;
}

/** `columns` is how many characters a row takes, or Infinity if lines are not wrapped. */
export function layOut(lines: Line[], columns: number): Layout {
  if (columns === Infinity) {
    return {
      count: lines.length,
      partAt: (line) => ({ line, from: 0, to: Infinity }),
      rowOf: (line) => line,
    };
  }
  const firstRows = new Uint32Array(lines.length + 1);
  const firstOf = (line: number) => firstRows[line] ?? 0;
  lines.forEach(({ text }, line) => {
    firstRows[line + 1] = firstOf(line) + (Math.ceil(text.length / columns) || 1);
  });
  const partAt = (row: number): Part => {
    let [line, after] = [0, firstRows.length - 1];
    while (after - line > 1) {
      const middle = (line + after) >> 1;
      if (firstOf(middle) <= row) line = middle;
      else after = middle;
    }
    const text = lines[line]?.text ?? "";
    // Never between the two halves of one character.
    const edge = (at: number) => at + Number((text.codePointAt(at - 1) ?? 0) > 0xffff);
    const from = (row - firstOf(line)) * columns;
    return { line, from: edge(from), to: edge(from + columns) };
  };
  return {
    count: firstOf(lines.length),
    partAt,
    rowOf: (line, offset) => firstOf(line) + Math.floor(offset / columns),
  };
}

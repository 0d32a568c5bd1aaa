/** The cards and the edges that lie in one part of a drawing. */

import type { View } from "../workflow/view";
import { Card } from "./card";
import { type Drawing, overlaps, type Placed } from "./drawing";
import { type Box, type Cell, middle } from "./layers";

const ARROW = 7;
const CROWDED_EDGES = 100;

/** SVG path data for the part of an edge between two layers. */
function outline(upper: Cell, lower: Cell): string {
  const [from, to, bend] = [middle(upper), middle(lower), upper.y + upper.drop];
  const end = lower.ends ? lower.y : lower.y - ARROW;
  const half = (bend + end) / 2;
  const head = lower.ends ? "" : `V${lower.y - 1}m-3.5 -4l3.5 4l3.5 -4`;
  return `M${from} ${upper.y + upper.height}V${bend}C${from} ${half} ${to} ${half} ${to} ${end}${head}`;
}

interface EdgesProps {
  drawing: { boxes: Cell[]; lanes: Cell[] };
  seen: Box;
  chosen?: Cell;
}

export function Edges({ drawing, seen, chosen }: EdgesProps) {
  const [plain, marked]: [string[], string[]] = [[], []];
  const add = (lower: Cell) => {
    if (lower.y < seen.y) return;
    for (const upper of lower.above) {
      const [from, to] = [middle(upper), middle(lower)];
      const isAside = Math.max(from, to) < seen.x || Math.min(from, to) > seen.x + seen.width;
      if (isAside || upper.y > seen.y + seen.height) continue;
      const ends = upper.ends ?? lower.ends ?? [upper, lower];
      (chosen && ends.includes(chosen) ? marked : plain).push(outline(upper, lower));
    }
  };
  drawing.boxes.forEach(add);
  drawing.lanes.forEach(add);
  return (
    <svg class="edges" aria-hidden="true">
      <path class={plain.length > CROWDED_EDGES ? "crowded" : undefined} d={plain.join("")} />
      <path class="chosen" d={marked.join("")} />
    </svg>
  );
}

interface SceneProps {
  view: View;
  drawing: Drawing;
  seen: Box;
  chosen?: Placed;
  /** It stays in the document wherever it is, or the keyboard's focus would be lost. */
  focusedId: string;
  now: number;
}

export function Scene({ view, drawing, seen, chosen, focusedId, now }: SceneProps) {
  const boxes = drawing.boxes.filter(
    (box) => overlaps(box, seen) || box.unit.step.id === focusedId,
  );
  const wanted = focusedId || chosen?.unit.step.id;
  const tabStop = boxes.find(({ unit }) => unit.step.id === wanted) ?? boxes[0];
  return (
    <>
      {boxes.map((box) => (
        <Card key={box.unit.step.id} box={box} view={view} now={now} isTabStop={box === tabStop} />
      ))}
      <Edges drawing={drawing} seen={seen} chosen={chosen} />
    </>
  );
}

/** Where every open unit and every edge lies. An open group is laid out first, then placed as a box. */

import type { Unit } from "../workflow/tree";
import { arrange, type Box, type Cell } from "./layers";

export const CARD = { width: 212, height: 54 };
const HEADER = 38;
const PADDING = 12;

export interface Placed extends Cell {
  unit: Unit;
  /** Only for an open group: its members, and the lanes among them. */
  inner: { boxes: Placed[]; lanes: Cell[] } | undefined;
}

export interface Drawing {
  width: number;
  height: number;
  /** Each group comes before its members. */
  boxes: Placed[];
  lanes: Cell[];
}

type IsOpen = (unit: Unit) => boolean;

function drawMembers({ members }: Unit, isOpen: IsOpen, room: number): Drawing {
  const boxes = members.map((unit): Placed => {
    const inner = isOpen(unit) ? drawMembers(unit, isOpen, room - 2 * PADDING) : undefined;
    const width = inner ? inner.width + 2 * PADDING : CARD.width;
    const height = inner ? inner.height + HEADER + PADDING : CARD.height;
    return {
      x: 0,
      y: 0,
      width,
      height,
      layer: unit.layer,
      above: [],
      drop: 0,
      ends: undefined,
      pull: 0,
      pulls: 0,
      unit,
      inner,
    };
  });
  for (const box of boxes) {
    for (const earlier of box.unit.after) box.above.push(boxes[earlier.place] as Placed);
  }
  const drawing = { width: 0, height: 0, boxes, lanes: arrange(boxes, room) };
  for (const cell of drawing.lanes.concat(boxes)) {
    drawing.width = Math.max(drawing.width, cell.x + cell.width);
    drawing.height = Math.max(drawing.height, cell.y + cell.height);
  }
  return drawing;
}

/** `room` is the width that a grid of items should keep within. */
export function draw(top: Unit, isOpen: IsOpen, room: number): Drawing {
  const whole = drawMembers(top, isOpen, room);
  const flat: Drawing = { ...whole, boxes: [], lanes: [] };
  const flatten = ({ boxes, lanes }: NonNullable<Placed["inner"]>, x: number, y: number) => {
    for (const cell of lanes.concat(boxes)) {
      cell.x += x;
      cell.y += y;
    }
    for (const lane of lanes) flat.lanes.push(lane);
    for (const box of boxes) {
      flat.boxes.push(box);
      if (box.inner) flatten(box.inner, box.x + PADDING, box.y + HEADER);
    }
  };
  flatten(whole, 0, 0);
  return flat;
}

export function overlaps(a: Box, b: Box): boolean {
  return (
    a.x <= b.x + b.width && b.x <= a.x + a.width && a.y <= b.y + b.height && b.y <= a.y + a.height
  );
}

/** The nearest box in a direction, for the arrow keys. Open groups count by their headers. */
export function neighbour<B extends Box>(boxes: B[], from: B, dx: number, dy: number) {
  let best: B | undefined;
  let least = Infinity;
  for (const box of boxes) {
    const [across, down] = [box.x + box.width / 2 - from.x - from.width / 2, box.y - from.y];
    const [along, aside] = [across * dx + down * dy, Math.abs(across * dy + down * dx)];
    const cost = along + aside * (dx ? 100 : 0.1);
    if (along > 0 && cost < least) [best, least] = [box, cost];
  }
  return best;
}

/** Where every open unit and every edge lies. An open group is laid out first, then placed as a box. */

import { edgesAmong, type Unit } from "../workflow/tree";
import { arrange, type Box, type Route } from "./layers";

const CARD = { width: 212, height: 54 };
const HEADER = 38;
const PADDING = 12;

export interface Placed extends Box {
  unit: Unit;
  isOpen: boolean;
}

export interface Edge extends Box {
  from: Unit;
  to: Unit;
  /** The origin of `points`. */
  origin: [number, number];
  points: number[];
}

export interface Drawing {
  width: number;
  height: number;
  /** Each group comes before its members. */
  boxes: Placed[];
  edges: Edge[];
}

interface Nested extends Placed {
  inner: Nested[];
  routes: Route[];
}

function measure(unit: Unit, isOpen: (unit: Unit) => boolean, room: number): Nested {
  const isTop = !unit.parent;
  const box: Nested = {
    unit,
    isOpen: isTop || isOpen(unit),
    x: 0,
    y: 0,
    ...CARD,
    inner: [],
    routes: [],
  };
  if (!box.isOpen) return box;
  box.inner = unit.members.map((member) => measure(member, isOpen, room - 2 * PADDING));
  box.routes = arrange(box.inner, edgesAmong(unit.members), room);
  let [width, height] = [0, 0];
  for (const each of box.inner) {
    width = Math.max(width, each.x + each.width);
    height = Math.max(height, each.y + each.height);
  }
  for (const { points } of box.routes) {
    for (let at = 4; at < points.length - 4; at += 4) width = Math.max(width, points[at] ?? 0);
  }
  box.width = isTop ? width : width + 2 * PADDING;
  box.height = isTop ? height : height + HEADER + PADDING;
  return box;
}

function flatten({ inner, routes }: Nested, x: number, y: number, drawing: Drawing): void {
  for (const { from, to, points } of routes) {
    let [left, right] = [Infinity, -Infinity];
    for (let at = 0; at < points.length; at += 4) {
      left = Math.min(left, points[at] ?? 0);
      right = Math.max(right, points[at] ?? 0);
    }
    const [top = 0, bottom = 0] = [points[1], points.at(-1)];
    drawing.edges.push({
      from: (inner[from] as Nested).unit,
      to: (inner[to] as Nested).unit,
      origin: [x, y],
      points,
      x: x + left,
      y: y + top,
      width: right - left,
      height: bottom - top,
    });
  }
  for (const box of inner) {
    box.x += x;
    box.y += y;
    drawing.boxes.push(box);
    if (box.isOpen) flatten(box, box.x + PADDING, box.y + HEADER, drawing);
  }
}

/** `room` is the width that a grid of items should keep within. */
export function draw(top: Unit, isOpen: (unit: Unit) => boolean, room: number): Drawing {
  const whole = measure(top, isOpen, room);
  const drawing: Drawing = { width: whole.width, height: whole.height, boxes: [], edges: [] };
  flatten(whole, 0, 0, drawing);
  return drawing;
}

/** SVG path data for an edge and its arrowhead. */
export function outline({ points, origin: [left, top] }: Edge): string {
  const ARROW = 7;
  let [data, lastX, lastY] = ["", 0, 0];
  for (let at = 0; at < points.length; at += 4) {
    const [x, entry, exit] = [
      left + (points[at] ?? 0),
      top + (points[at + 1] ?? 0),
      top + (points[at + 3] ?? 0),
    ];
    const isLast = at === points.length - 4;
    const end = isLast ? entry - ARROW : entry;
    const half = (lastY + end) / 2;
    data += at ? `C${lastX} ${half} ${x} ${half} ${x} ${end}` : `M${x} ${entry}`;
    data += isLast ? `V${entry - 1}m-3.5 -4l3.5 4l3.5 -4` : `V${exit}`;
    [lastX, lastY] = [x, exit];
  }
  return data;
}

export function overlaps(a: Box, b: Box): boolean {
  return (
    a.x <= b.x + b.width && b.x <= a.x + a.width && a.y <= b.y + b.height && b.y <= a.y + a.height
  );
}

/** The nearest box in a direction, for the arrow keys. Open groups count by their headers. */
export function neighbour(
  boxes: Placed[],
  from: Placed,
  dx: number,
  dy: number,
): Placed | undefined {
  let best: Placed | undefined;
  let least = Infinity;
  for (const box of boxes) {
    const [across, down] = [box.x + box.width / 2 - from.x - from.width / 2, box.y - from.y];
    const [along, aside] = [across * dx + down * dy, Math.abs(across * dy + down * dx)];
    const cost = along + aside * (dx ? 100 : 0.1);
    if (along > 0 && cost < least) [best, least] = [box, cost];
  }
  return best;
}

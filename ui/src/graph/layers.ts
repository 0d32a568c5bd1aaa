/** A layered drawing, top to bottom, in about linear time. An edge costs only an array's entry. */

export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

/** A box, or else a lane: the place that an edge keeps in a layer that it skips. */
export interface Cell extends Box {
  layer: number;
  /** Where edges come from. */
  above: Cell[];
  /** How far its layer reaches below its top. Its edges run straight down so far. */
  drop: number;
  /** For a lane, the boxes that its edge joins. */
  ends: [Cell, Cell] | undefined;
  /** The mean of its neighbours' middles is `pull / pulls`. */
  pull: number;
  pulls: number;
}

const GAP_X = 16;
const GAP_Y = 36;
const GRID_GAP = 12;
const MOST_LANES = 4000;
// A larger drawing gets one sweep, which is quicker, and leaves its top alone as it grows.
const MOST_POLISHED = 1000;

export const middle = (box: Box) => box.x + box.width / 2;

function addLanes(layers: Cell[][]): Cell[] {
  const lanes: Cell[] = [];
  for (const last of layers.flat()) {
    last.above.forEach((first, index) => {
      if (last.layer - first.layer < 2 || lanes.length > MOST_LANES) return;
      let upper = first;
      for (let layer = first.layer + 1; layer < last.layer; layer++) {
        upper = {
          x: 0,
          y: 0,
          width: 0,
          height: 0,
          layer,
          above: [upper],
          drop: 0,
          ends: [first, last],
          pull: 0,
          pulls: 0,
        };
        layers[layer]?.push(upper);
        lanes.push(upper);
      }
      last.above[index] = upper;
    });
  }
  return lanes;
}

/** Order a layer by the pull on each cell, and put each as near to that as the others allow. */
function settle(layer: Cell[]): void {
  for (const cell of layer) cell.pull = cell.pulls ? cell.pull / cell.pulls : middle(cell);
  layer.sort((a, b) => a.pull - b.pull);
  // Cells that would overlap merge into a block, which sits at the mean of their wishes.
  const blocks: { sum: number; count: number }[] = [];
  let offset = 0;
  for (const cell of layer) {
    cell.x = offset;
    offset += cell.width + GAP_X;
    const block = { sum: cell.pull - middle(cell), count: 1 };
    let last = blocks.at(-1);
    while (last && last.sum / last.count > block.sum / block.count) {
      block.sum += last.sum;
      block.count += last.count;
      blocks.pop();
      last = blocks.at(-1);
    }
    blocks.push(block);
    cell.pull = cell.pulls = 0;
  }
  let index = 0;
  for (const { sum, count } of blocks) {
    for (const end = index + count; index < end; index++)
      (layer[index] as Cell).x += Math.round(sum / count);
  }
}

function sweepDown(layers: Cell[][]): void {
  for (const layer of layers) {
    for (const cell of layer) {
      for (const upper of cell.above) cell.pull += middle(upper);
      cell.pulls += cell.above.length;
    }
    settle(layer);
  }
}

function sweepUp(layers: Cell[][]): void {
  for (const layer of layers.toReversed()) {
    settle(layer);
    for (const cell of layer) {
      for (const upper of cell.above) {
        upper.pull += middle(cell);
        upper.pulls++;
      }
    }
  }
}

/** More room where edges run far to the side, so that they can be told apart. */
function gapAbove(layer: Cell[]): number {
  let reach = 0;
  for (const cell of layer) {
    for (const upper of cell.above) reach = Math.max(reach, Math.abs(middle(upper) - middle(cell)));
  }
  return Math.min(GAP_Y + Math.floor(reach / 400) * 12, 2 * GAP_Y);
}

/** Boxes with no edges, such as a loop's items, in rows. */
function grid(boxes: Box[], room: number): void {
  const width = boxes.reduce((widest, box) => Math.max(widest, box.width), 0) + GRID_GAP;
  const most = Math.max(Math.floor(room / width), 1);
  const columns = Math.ceil(boxes.length / Math.ceil(boxes.length / most));
  let top = 0;
  let bottom = -GRID_GAP;
  boxes.forEach((box, index) => {
    if (index % columns === 0) top = bottom + GRID_GAP;
    box.x = (index % columns) * width;
    box.y = top;
    bottom = Math.max(bottom, top + box.height);
  });
}

/** Places the boxes from (0, 0), and returns the lanes that it added among them. */
export function arrange(boxes: Cell[], room: number): Cell[] {
  if (boxes.every((box) => !box.above.length)) {
    grid(boxes, room);
    return [];
  }
  const layers: Cell[][] = [];
  for (const box of boxes) {
    while (layers.length <= box.layer) layers.push([]);
    layers[box.layer]?.push(box);
  }
  const lanes = addLanes(layers);
  sweepDown(layers);
  if (boxes.length <= MOST_POLISHED) {
    sweepUp(layers);
    sweepDown(layers);
  }
  let y = 0;
  let left = Infinity;
  for (const layer of layers) {
    y += y && gapAbove(layer);
    const drop = layer.reduce((tallest, cell) => Math.max(tallest, cell.height), 0);
    for (const cell of layer) {
      cell.y = y;
      cell.drop = drop;
      left = Math.min(left, cell.x);
    }
    y += drop;
  }
  for (const layer of layers) for (const cell of layer) cell.x -= left;
  return lanes;
}

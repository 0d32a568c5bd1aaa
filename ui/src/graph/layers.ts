/** A layered drawing of boxes and the edges between them, top to bottom, in about linear time. */

export interface Box {
  width: number;
  height: number;
  /** The left and the top, which `arrange` sets. */
  x: number;
  y: number;
}

/** Pairs of points: between the two of a pair it runs straight down, and between pairs it curves. */
export interface Route {
  from: number;
  to: number;
  points: number[];
}

interface Cell extends Box {
  layer: number;
  above: Cell[];
  below: Cell[];
}

const GAP_X = 16;
const GAP_Y = 36;
const GRID_GAP = 12;
// An edge that skips layers gets a lane in each, while there are not too many.
const MOST_LANES = 4000;

function cell(width: number, height: number, layer: number): Cell {
  return { width, height, layer, x: 0, y: 0, above: [], below: [] };
}

const middle = (box: Box) => box.x + box.width / 2;

/** The layer of each of `count` things, by the longest path to it. A cycle ends the search. */
export function layersOf(count: number, edges: [number, number][]): Int32Array {
  const onward = Array.from({ length: count }, (): number[] => []);
  const [layers, waiting] = [new Int32Array(count), new Int32Array(count)];
  for (const [from, to] of edges) {
    onward[from]?.push(to);
    waiting[to] = (waiting[to] ?? 0) + 1;
  }
  const ready = [...onward.keys()].filter((index) => !waiting[index]);
  for (const from of ready) {
    for (const to of onward[from] ?? []) {
      layers[to] = Math.max(layers[to] ?? 0, (layers[from] ?? 0) + 1);
      waiting[to] = (waiting[to] ?? 0) - 1;
      if (!waiting[to]) ready.push(to);
    }
  }
  return layers;
}

/** Order a layer by its neighbours, and put each cell as near to them as the others allow. */
function settle(layer: Cell[], side: "above" | "below"): void {
  const wishes = layer.map((each) => {
    const neighbours = each[side];
    const sum = neighbours.reduce((total, other) => total + middle(other), 0);
    return { each, wish: neighbours.length ? sum / neighbours.length : middle(each) };
  });
  wishes.sort((a, b) => a.wish - b.wish || a.each.x - b.each.x);
  // Cells that would overlap merge into a block, which sits at the mean of their wishes.
  const blocks: { sum: number; count: number }[] = [];
  let offset = 0;
  for (const { each, wish } of wishes) {
    each.x = offset;
    const block = { sum: wish - middle(each), count: 1 };
    offset += each.width + GAP_X;
    for (
      let last = blocks.at(-1);
      last && last.sum / last.count > block.sum / block.count;
      last = blocks.at(-1)
    ) {
      block.sum += last.sum;
      block.count += last.count;
      blocks.pop();
    }
    blocks.push(block);
  }
  let index = 0;
  for (const { sum, count } of blocks) {
    for (const { each } of wishes.slice(index, index + count)) each.x += sum / count;
    index += count;
  }
}

/** More room where edges run far to the side, so that they can be told apart. */
function gapBelow(layer: Cell[]): number {
  let reach = 0;
  for (const each of layer) {
    for (const lower of each.below) reach = Math.max(reach, Math.abs(middle(lower) - middle(each)));
  }
  return Math.min(GAP_Y + Math.floor(reach / 400) * 12, 2 * GAP_Y);
}

/** Boxes with no edges, such as a loop's items, in rows. */
function grid(boxes: Box[], room: number): void {
  const width = boxes.reduce((widest, box) => Math.max(widest, box.width), 0) + GRID_GAP;
  const most = Math.max(Math.floor(room / width), 1);
  const columns = Math.ceil(boxes.length / Math.ceil(boxes.length / most));
  let y = 0;
  for (let first = 0; first < boxes.length; first += columns) {
    const row = boxes.slice(first, first + columns);
    row.forEach((box, column) => {
      [box.x, box.y] = [column * width, y];
    });
    y += Math.max(...row.map((box) => box.height)) + GRID_GAP;
  }
}

/** Places the boxes from (0, 0), and routes the edges, which are pairs of indexes. */
export function arrange(boxes: Box[], edges: [number, number][], room: number): Route[] {
  if (!edges.length) {
    grid(boxes, room);
    return [];
  }
  const depths = layersOf(boxes.length, edges);
  const cells = boxes.map((box, index) => cell(box.width, box.height, depths[index] ?? 0));
  const layers: Cell[][] = [];
  const enter = (each: Cell) => {
    while (layers.length <= each.layer) layers.push([]);
    layers[each.layer]?.push(each);
    return each;
  };
  cells.forEach(enter);
  let lanes = MOST_LANES;
  const chains = edges.map(([from, to]) => {
    const [first, last] = [cells[from], cells[to]] as [Cell, Cell];
    const chain = [first];
    for (let layer = first.layer + 1; layer < last.layer && lanes-- > 0; layer++) {
      chain.push(enter(cell(0, 0, layer)));
    }
    chain.push(last);
    chain.reduce((upper, lower) => {
      upper.below.push(lower);
      lower.above.push(upper);
      return lower;
    });
    return chain;
  });

  for (const layer of layers) settle(layer, "above");
  for (const layer of layers.toReversed()) settle(layer, "below");
  for (const layer of layers) settle(layer, "above");

  const left = layers.flat().reduce((least, each) => Math.min(least, each.x), Infinity);
  const bottoms: number[] = [];
  let y = 0;
  for (const layer of layers) {
    const gap = gapBelow(layer);
    for (const each of layer) [each.x, each.y] = [Math.round(each.x - left), y];
    y += layer.reduce((tallest, each) => Math.max(tallest, each.height), 0);
    bottoms.push(y);
    y += gap;
  }
  cells.forEach(({ x, y }, index) => {
    Object.assign(boxes[index] as Box, { x, y });
  });
  return edges.map(([from, to], index) => {
    const points: number[] = [];
    chains[index]?.forEach((each, place, chain) => {
      const top = place ? each.y : each.y + each.height;
      points.push(
        middle(each),
        top,
        middle(each),
        place === chain.length - 1 ? top : (bottoms[each.layer] ?? top),
      );
    });
    return { from, to, points };
  });
}

/** The graph. It scrolls as any page does, and only what is in view is in the document. */

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { useNow, useViewport } from "../lib/hooks";
import { Button } from "../parts/controls";
import type { View } from "../workflow/view";
import { CARD, type Drawing, draw, neighbour, type Placed } from "./drawing";
import { Scene } from "./scene";

const MARGIN = 32;
// What is drawn moves on in strides, so that most frames of a scroll change nothing.
const STRIDE = 200;
// The least keeps the cards in view to some hundreds.
const ZOOM = { least: 0.3, most: 1.6, step: 1.25, legible: 0.75 };
const BLANK: Drawing = { width: 0, height: 0, boxes: [], lanes: [] };
export const ARROWS: Record<string, [number, number]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

const within = (value: number, least: number, most: number) =>
  Math.min(Math.max(value, least), most);

function dragToScroll(event: PointerEvent, element: HTMLElement): void {
  const isOnCanvas = event.target instanceof Element && !event.target.closest("button");
  if (event.pointerType !== "mouse" || event.button || event.target === element || !isOnCanvas)
    return;
  const [left, top] = [element.scrollLeft + event.clientX, element.scrollTop + event.clientY];
  const drag = new AbortController();
  const move = ({ clientX, clientY }: PointerEvent) =>
    element.scrollTo(left - clientX, top - clientY);
  addEventListener("pointermove", move, { signal: drag.signal });
  addEventListener("pointerup", () => drag.abort(), { signal: drag.signal });
}

export function Graph({ view, firstZoom }: { view: View; firstZoom?: number | "fit" }) {
  const ref = useRef<HTMLDivElement>(null);
  const port = useViewport(ref);
  const now = useNow(!view.feed.head.status?.finishedAt);
  const { tree, isOpen, chosen } = view;
  const room = within(Math.floor((port.width - 2 * MARGIN) / 112) * 112, 260, 1150);
  const drawing = useMemo(
    () => (port.width ? draw(tree.top, isOpen, room) : BLANK),
    [tree, isOpen, room, !port.width],
  );

  const fitting = (space: number, size: number) => (space - 2 * MARGIN) / Math.max(size, 1);
  const [wishedZoom, setZoom] = useState<number>();
  const whole = Math.min(
    fitting(port.width, drawing.width),
    fitting(port.height, drawing.height),
    1,
  );
  const given = firstZoom && within(firstZoom === "fit" ? whole : firstZoom, ZOOM.least, ZOOM.most);
  const zoom = wishedZoom ?? given ?? within(fitting(port.width, drawing.width), ZOOM.legible, 1);
  const offsetAt = (scale: number) =>
    Math.max(Math.round((port.width - drawing.width * scale) / 2), MARGIN);
  const offset = offsetAt(zoom);

  // Scrolling has to wait until the canvas has its new size.
  const scrollAfterDrawing = useRef<[number, number] | null>(null);
  useLayoutEffect(() => {
    if (scrollAfterDrawing.current) ref.current?.scrollTo(...scrollAfterDrawing.current);
    scrollAfterDrawing.current = null;
  });
  const zoomTo = (wish: number, x = port.width / 2, y = port.height / 2) => {
    const scale = within(wish, ZOOM.least, ZOOM.most);
    const [across, down] = [(port.left + x - offset) / zoom, (port.top + y - MARGIN) / zoom];
    scrollAfterDrawing.current = [across * scale + offsetAt(scale) - x, down * scale + MARGIN - y];
    setZoom(scale);
  };

  const bringIntoView = (box: Placed) => {
    const element = ref.current;
    if (!element) return;
    const [x, y] = [offset + box.x * zoom, MARGIN + box.y * zoom];
    const [width, height] = [CARD.width * zoom, CARD.height * zoom];
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = element;
    if (x < scrollLeft || x + width > scrollLeft + clientWidth)
      element.scrollLeft = x + (width - clientWidth) / 2;
    if (y < scrollTop || y + height > scrollTop + clientHeight)
      element.scrollTop = y + (height - clientHeight) / 2;
  };
  const chosenBox = useMemo(
    () => drawing.boxes.find(({ unit }) => unit === chosen),
    [drawing, chosen],
  );
  // Not for each new drawing: an update must not undo the user's scrolling.
  useLayoutEffect(() => {
    const box = chosenBox ?? (port.top || port.left ? undefined : drawing.boxes[0]);
    if (box && port.width) bringIntoView(box);
  }, [view.chosenId, !chosenBox, port.width]);

  const [focusedId, setFocusedId] = useState("");
  const isMovingFocus = useRef(false);
  useLayoutEffect(() => {
    if (isMovingFocus.current) {
      ref.current
        ?.querySelector<HTMLElement>(`[data-id="${CSS.escape(focusedId)}"]`)
        ?.focus({ preventScroll: true });
    }
    isMovingFocus.current = false;
  }, [focusedId]);
  const onKeyDown = (event: KeyboardEvent) => {
    const id = (event.target as HTMLElement).dataset.id;
    const [from, arrow] = [
      drawing.boxes.find(({ unit }) => unit.step.id === id),
      ARROWS[event.key],
    ];
    const next = from && arrow && !event.altKey && neighbour(drawing.boxes, from, ...arrow);
    if (!next) return;
    event.preventDefault();
    isMovingFocus.current = true;
    bringIntoView(next);
    setFocusedId(next.unit.step.id);
  };

  const before = (position: number) => (Math.floor(position / STRIDE) - 1) * STRIDE;
  const seen = {
    x: (before(port.left) - offset) / zoom,
    y: (before(port.top) - MARGIN) / zoom,
    width: (port.width + 3 * STRIDE) / zoom,
    height: (port.height + 3 * STRIDE) / zoom,
  };
  const scene = useMemo(
    () => (
      <Scene
        view={view}
        drawing={drawing}
        seen={seen}
        chosen={chosenBox}
        focusedId={focusedId}
        now={now}
      />
    ),
    [view, drawing, focusedId, now, ...Object.values(seen)],
  );

  return (
    <div class="graph">
      <section
        ref={ref}
        class="canvas"
        aria-label="Graph. The arrow keys move between steps."
        onKeyDown={onKeyDown}
        onPointerDown={(event) => dragToScroll(event, event.currentTarget)}
        onWheel={(event) => {
          if (!event.ctrlKey && !event.metaKey) return;
          event.preventDefault();
          const { left, top } = event.currentTarget.getBoundingClientRect();
          zoomTo(
            zoom * 2 ** (-within(event.deltaY, -30, 30) / 120),
            event.clientX - left,
            event.clientY - top,
          );
        }}
      >
        <div
          class="extent"
          style={{
            width: `${drawing.width * zoom + 2 * MARGIN}px`,
            height: `${drawing.height * zoom + 2 * MARGIN}px`,
          }}
        >
          <div
            class="plane"
            style={{ transform: `translate(${offset}px, ${MARGIN}px) scale(${zoom})` }}
          >
            {scene}
          </div>
        </div>
      </section>
      <div class="tools">
        <Button
          label="Zoom in"
          icon="plus"
          look="quiet"
          isIconOnly
          onClick={() => zoomTo(zoom * ZOOM.step)}
        />
        <Button
          label="Zoom out"
          icon="minus"
          look="quiet"
          isIconOnly
          onClick={() => zoomTo(zoom / ZOOM.step)}
        />
        <Button
          label="Fit to the window"
          icon="fit"
          look="quiet"
          isIconOnly
          onClick={() => zoomTo(whole)}
        />
        <Button
          label="Unfold all"
          icon="unfold"
          look="quiet"
          isIconOnly
          onClick={() => view.setAllOpen(true)}
        />
        <Button
          label="Fold all"
          icon="fold"
          look="quiet"
          isIconOnly
          onClick={() => view.setAllOpen(false)}
        />
      </div>
    </div>
  );
}

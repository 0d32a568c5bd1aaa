import { useMemo, useState } from "preact/hooks";
import { duration, elapsed } from "../lib/format";
import { useNow } from "../lib/hooks";
import { Check } from "../parts/controls";
import { Icon } from "../parts/icon";
import { Rows } from "../parts/layout";
import { PhaseCounts, PhaseIcon } from "../parts/phase";
import { criticalPath } from "./findings";
import { LOOP, type Unit } from "./tree";
import type { View } from "./view";

const ROW_HEIGHT = 32;
const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200];
const MOST_TICKS = 5;

function ticksOver(span: number): number[] {
  const days = Math.ceil(span / MOST_TICKS / 86400) * 86400;
  const step = TICK_SECONDS.find((each) => span / each <= MOST_TICKS) ?? days;
  return Array.from({ length: Math.ceil((span * 0.92) / step) }, (_, index) => index * step);
}

export function Timeline({ view }: { view: View }) {
  const { tree, feed, isOpen } = view;
  const now = useNow(!feed.head.status?.finishedAt);
  const [isPathOnly, setPathOnly] = useState(false);
  const path = useMemo(() => criticalPath(tree.top), [tree, feed]);
  const rows = useMemo(() => {
    const found: Unit[] = [];
    const add = (unit: Unit) => {
      if (isPathOnly && !path.has(unit)) return;
      found.push(unit);
      if (isPathOnly || isOpen(unit)) unit.members.forEach(add);
    };
    tree.top.members.forEach(add);
    return found;
  }, [tree, isOpen, isPathOnly, path]);

  // A retry restarts the clocks of groups, but not of the steps that it keeps.
  const start = useMemo(
    () =>
      [...feed.steps.values()].reduce(
        (first, step) => Math.min(first, step.start || first),
        tree.top.step.start,
      ),
    [feed, tree],
  );
  const span = Math.max((tree.top.step.end || now) - start, 1);
  const share = (seconds: number) => `${(100 * seconds) / span}%`;

  const row = (index: number) => {
    const unit = rows[index] as Unit;
    const { step } = unit;
    const [name, isCritical] = [view.nameOf(unit), path.has(unit)];
    const canFold = unit.members.length > 0 && !isPathOnly;
    return (
      <div
        key={step.id}
        class={`lane ${unit === view.chosen ? "chosen" : ""}`}
        data-phase={step.phase}
      >
        <span class="label" style={{ paddingLeft: `${Math.min(unit.depth - 1, 8) * 16}px` }}>
          {canFold ? (
            <button
              type="button"
              class="fold"
              aria-label={`${isOpen(unit) ? "Fold" : "Unfold"} ${name}`}
              onClick={() => view.toggle(unit)}
            >
              <Icon name={isOpen(unit) ? "down" : "right"} />
            </button>
          ) : (
            <span class="fold" />
          )}
          <button
            type="button"
            class="pick"
            title={name}
            onClick={() => (step.type === LOOP ? view.toggle(unit) : view.choose(step.id))}
          >
            <PhaseIcon phase={step.phase} />
            <span class="clip">{name}</span>
            {isCritical && <span class="unseen">, on the critical path</span>}
          </button>
          {canFold && !isOpen(unit) && <PhaseCounts counts={unit.counts} />}
        </span>
        <span class="track">
          {step.start > 0 && (
            <span
              class={`bar ${isCritical ? "critical" : ""} ${unit.members.length && (isPathOnly || isOpen(unit)) ? "group" : ""}`}
              style={{
                left: share(step.start - start),
                width: share((step.end || now) - step.start),
              }}
            />
          )}
        </span>
        <span class="figure">{elapsed(step.start, step.end, now)}</span>
      </div>
    );
  };

  return (
    <div class="timeline fill">
      <div class="row toolbar">
        <Check label="Critical path only" checked={isPathOnly} onChange={setPathOnly} />
        <span class="grow" />
        <span class="legend">
          <span class="bar critical" /> Critical path
        </span>
        <span class="legend">
          <span class="bar" /> Has slack
        </span>
      </div>
      <div class="lane head">
        <span class="label">Step</span>
        <span class="track">
          {ticksOver(span).map((tick) => (
            <span key={tick} class="tick" style={{ left: share(tick) }}>
              {duration(tick)}
            </span>
          ))}
        </span>
        <span class="figure">Took</span>
      </div>
      <Rows
        label="Timeline"
        class="lanes"
        count={rows.length}
        rowHeight={ROW_HEIGHT}
        reveal={view.chosen ? rows.indexOf(view.chosen) : -1}
        row={row}
      />
    </div>
  );
}

import { useMemo } from "preact/hooks";
import { count, duration } from "../lib/format";
import { useNow } from "../lib/hooks";
import { useFlag, useParam } from "../lib/router";
import { Check, Filter } from "../parts/controls";
import { Icon } from "../parts/icon";
import { Rows } from "../parts/layout";
import { PhaseCounts, PhaseIcon } from "../parts/phase";
import { Empty } from "../parts/states";
import { criticalPath } from "./critical_path";
import { isGroup } from "./feed";
import { cpuOf, Mark, memoryOf } from "./marks";
import { matching, SortBy, StepPath, sorted } from "./steps";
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

function Branch({ unit, view, canFold }: { unit: Unit; view: View; canFold: boolean }) {
  const [name, isOpen] = [view.nameOf(unit), view.isOpen(unit)];
  return canFold ? (
    <button
      type="button"
      class="fold"
      aria-label={`${isOpen ? "Fold" : "Unfold"} ${name}`}
      onClick={() => view.toggle(unit)}
    >
      <Icon name={isOpen ? "down" : "right"} />
    </button>
  ) : (
    <span class="fold" />
  );
}

export function Timeline({ view }: { view: View }) {
  const { tree, feed, isOpen, clock } = view;
  const now = useNow(!feed.head.status?.finishedAt);
  const [isPathOnly, setPathOnly] = useFlag("critical");
  const [[search, setSearch], [sort]] = [useParam("search"), useParam("sort")];
  // A search or an order takes the steps out of their groups.
  const isFlat = !!(search.trim() || sort);
  const path = useMemo(() => criticalPath(tree.top, clock), [tree, clock]);
  const rows = useMemo(() => {
    const found: Unit[] = [];
    const add = (unit: Unit) => {
      if (isPathOnly && !path.has(unit)) return;
      const isStep = !unit.members.length || (!unit.isRetried && !isGroup(unit.step));
      if (!isFlat || isStep) found.push(unit);
      if (isFlat || isPathOnly || isOpen(unit)) unit.members.forEach(add);
    };
    tree.top.members.forEach(add);
    return isFlat ? sorted(matching(found, search, view), sort, view) : found;
  }, [tree, isOpen, isPathOnly, path, search, sort]);

  const origin = clock.at(clock.spanOf(tree.top).start);
  const span = Math.max(clock.took(tree.top, now), 1);
  const share = (seconds: number) => `${(100 * seconds) / span}%`;
  const idle = clock.idle.reduce((sum, { start, end }) => sum + end - start, 0);

  const row = (index: number) => {
    const unit = rows[index] as Unit;
    const { step } = unit;
    const [name, isCritical, { start }] = [view.nameOf(unit), path.has(unit), clock.spanOf(unit)];
    const canFold = unit.members.length > 0 && !isPathOnly && !isFlat;
    const isSpread = unit.members.length > 0 && !isFlat && (isPathOnly || isOpen(unit));
    const indent = isFlat ? 8 : Math.min(unit.depth - 1, 8) * 16;
    return (
      <div
        key={step.id}
        class={`lane ${unit === view.chosen ? "chosen" : ""}`}
        data-phase={step.phase}
      >
        <span class="label" style={{ paddingLeft: `${indent}px` }}>
          {!isFlat && <Branch unit={unit} view={view} canFold={canFold} />}
          <button
            type="button"
            class="pick"
            title={name}
            onClick={() => (step.type === LOOP ? view.toggle(unit) : view.choose(step.id))}
          >
            {isFlat ? (
              <StepPath unit={unit} view={view} />
            ) : (
              <>
                <PhaseIcon phase={step.phase} />
                <span class="clip">{name}</span>
                <Mark step={step} />
              </>
            )}
            {isCritical && <span class="unseen">, on the critical path</span>}
          </button>
          {canFold && !isOpen(unit) && <PhaseCounts counts={unit.counts} />}
        </span>
        <span class="track">
          {start > 0 && (
            <span
              class={`bar ${isCritical ? "critical" : ""} ${isSpread ? "group" : ""}`}
              style={{ left: share(clock.at(start) - origin), width: share(clock.took(unit, now)) }}
            />
          )}
        </span>
        <span class="figure">{view.took(unit, now)}</span>
        {view.hasUsage && (
          <>
            <span class="figure" data-column="CPU">
              {cpuOf(step)}
            </span>
            <span class="figure" data-column="Memory">
              {memoryOf(step)}
            </span>
          </>
        )}
      </div>
    );
  };

  return (
    <div class={view.hasUsage ? "timeline measured fill" : "timeline fill"}>
      <div class="row toolbar">
        <Filter label="Search steps" value={search} onChange={setSearch} isSearch />
        <Check label="Critical path only" checked={isPathOnly} onChange={setPathOnly} />
        <span class="muted grow" role="status">
          {isFlat && count(rows.length, "step")}
        </span>
        {idle > 0 && (
          <span class="legend">
            <span class="break" /> {duration(idle)} before a retry, when no step ran, is left out
          </span>
        )}
        <span class="legend">
          <span class="bar critical" /> Critical path
        </span>
        <span class="legend">
          <span class="bar" /> Has slack
        </span>
      </div>
      <div class="lane head">
        <SortBy by="Step" />
        <span class="track">
          {ticksOver(span).map((tick) => (
            <span key={tick} class="tick" style={{ left: share(tick) }}>
              {duration(tick)}
            </span>
          ))}
          {clock.idle.map(({ start }) => (
            <span
              key={`at ${start}`}
              class="break"
              style={{ left: share(clock.at(start) - origin) }}
            />
          ))}
        </span>
        {["Took", ...(view.hasUsage ? ["CPU", "Memory"] : [])].map((by) => (
          <SortBy key={by} by={by} />
        ))}
      </div>
      {rows.length ? (
        <Rows
          key={`${sort} ${search}`}
          label="Timeline"
          class="lanes"
          count={rows.length}
          rowHeight={ROW_HEIGHT}
          reveal={view.chosen && !isFlat ? rows.indexOf(view.chosen) : -1}
          row={row}
        />
      ) : (
        <Empty icon="search" title="No step matches" text="Try other words." />
      )}
    </div>
  );
}

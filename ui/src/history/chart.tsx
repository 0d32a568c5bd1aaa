/** A bar for each run. The picture stretches, and its words are HTML, so nothing is measured. */

import { useMemo, useState } from "preact/hooks";
import { count, duration, moment } from "../lib/format";
import { navigate } from "../lib/router";
import { isFailure, Phase } from "../parts/phase";

export interface Bar {
  name: string;
  phase: string;
  time: number;
  href: () => string;
  value?: number;
}

export interface Scale {
  format: (value: number) => string;
  /** The least round number that is no less than a value, and has a round half. */
  above: (value: number) => number;
}

export function roundAbove(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 3, 4, 6, 8].find((each) => each * power >= value) ?? 10);
}

export const TIME: Scale = {
  format: duration,
  above: (value) => {
    const unit = [86400, 3600, 60].find((each) => each < value) ?? 1;
    const top = unit * roundAbove(Math.max(value / unit, 1));
    return top + (top % 2);
  },
};

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[(values.length - 1) >> 1] ?? 0;
}

const FEWEST_PLACES = 24; // So that a few bars are not as wide as the page.
const MOST_WITH_GAPS = 200;
const LOWEST = 1.5; // Of 100, so that a run of no time can be seen.

/** One path for each phase. Failures are last, so that they show where bars share a pixel. */
function pathsOf(bars: Bar[], top: number): [string, string][] {
  const paths = new Map<string, string>();
  const gap = bars.length > MOST_WITH_GAPS ? 0 : 0.1;
  bars.forEach(({ phase, value }, index) => {
    if (value === undefined) return;
    const height = Math.max((100 * value) / top, LOWEST).toFixed(1);
    const bar = `M${index + gap} 100v-${height}h${1 - 2 * gap}V100z`;
    paths.set(phase, (paths.get(phase) ?? "") + bar);
  });
  return [...paths].sort(([a], [b]) => Number(isFailure(a)) - Number(isFailure(b)));
}

interface ChartProps {
  label: string;
  /** Oldest first. */
  bars: Bar[];
  scale: Scale;
  /** The first bar and the number of bars to set off. */
  marked?: [number, number];
}

/** To the keyboard and to a screen reader, it is a slider over the runs. */
export function Chart({ label, bars, scale, marked }: ChartProps) {
  const [pointed, point] = useState<number>();
  const { top, middle, most, paths, failures } = useMemo(() => {
    const values = bars.flatMap(({ value }) => value ?? []);
    const most = values.reduce((a, b) => Math.max(a, b), 0);
    const top = scale.above(most || 1);
    const failures = bars.map(({ phase }, at) => (isFailure(phase) ? `M${at + 0.5} 103v3` : ""));
    const middle = values.length ? median(values) : undefined;
    return { top, middle, most, paths: pathsOf(bars, top), failures: failures.join("") };
  }, [bars, scale]);
  const [last, places] = [bars.length - 1, Math.max(bars.length, FEWEST_PLACES)];
  const empty = places - bars.length;
  const within = (index: number) => Math.min(Math.max(index, 0), last);
  const at = within(pointed ?? last);
  const bar = bars[at];
  if (!bar) return null;
  const amount = bar.value === undefined ? "" : scale.format(bar.value);
  const under = (event: MouseEvent) => {
    const { left, width } = (event.currentTarget as Element).getBoundingClientRect();
    return within(Math.floor(((event.clientX - left) / width) * places) - empty);
  };
  const press = (event: KeyboardEvent) => {
    const leap = Math.ceil(bars.length / 10);
    const [back, on] = [at - 1, at + 1];
    const arrows = { ArrowLeft: back, ArrowDown: back, ArrowRight: on, ArrowUp: on };
    const to = { ...arrows, PageDown: at - leap, PageUp: at + leap, Home: 0, End: last }[event.key];
    if (event.key === "Enter") navigate(bar.href());
    if (to === undefined || event.altKey) return;
    event.preventDefault();
    point(within(to));
  };
  return (
    <figure class="chart">
      <figcaption class="row">
        <h2 class="grow">{label}</h2>
        {middle !== undefined && (
          <small>
            Median {scale.format(middle)}, at most {scale.format(most)}
          </small>
        )}
      </figcaption>
      <div class="ticks" aria-hidden="true">
        {[top, top / 2, 0].map((value) => (
          <span key={value}>{value ? scale.format(value) : 0}</span>
        ))}
      </div>
      <div
        class="plot"
        role="slider"
        tabIndex={0}
        aria-label={`${label}, over ${count(bars.length, "run")}. Enter opens the run.`}
        aria-valuemin={1}
        aria-valuemax={bars.length}
        aria-valuenow={at + 1}
        aria-valuetext={[amount, bar.phase, bar.name, moment(bar.time)].filter(Boolean).join(", ")}
        onKeyDown={press}
        onPointerDown={(event) => point(under(event))}
        onPointerMove={(event) => point(under(event))}
        // A finger cannot hover, so it only chooses the run whose link is below.
        onPointerUp={(event) =>
          event.pointerType === "mouse" && !event.button && navigate(bar.href())
        }
      >
        <svg viewBox={`${-empty} 0 ${places} 100`} preserveAspectRatio="none" aria-hidden="true">
          {marked && <rect class="marked" x={marked[0]} width={marked[1]} height="100" />}
          <path class="rule" d={[0, 50, 100].map((y) => `M${-empty} ${y}h${places}`).join("")} />
          {paths.map(([phase, d]) => (
            <path key={phase} class="bars" data-phase={phase} d={d} />
          ))}
          <path class="failures" d={failures} />
          {middle !== undefined && (
            <path class="middle" d={`M${-empty} ${100 - (100 * middle) / top}h${places}`} />
          )}
          {pointed !== undefined && <path class="pointer" d={`M${at + 0.5} 0v100`} />}
        </svg>
      </div>
      <div class="row unwrapped dates" aria-hidden="true">
        <small class="clip">{last > 0 && moment(bars[0]?.time ?? 0)}</small>
        <small class="clip">{moment(bars[last]?.time ?? 0)}</small>
      </div>
      <p class="row unwrapped reading">
        <a class="link clip" href={bar.href()}>
          {bar.name}
        </a>
        <Phase phase={bar.phase} />
        <strong>{amount}</strong>
        <small class="minor">{moment(bar.time)}</small>
      </p>
    </figure>
  );
}

/** It starts at zero, so that a steady step looks steady. */
export function Trend({ values }: { values: number[] }) {
  const [first, last, top] = [values[0], values.at(-1), Math.max(...values, 1)];
  if (values.length < 2 || first === undefined || last === undefined) return null;
  const points = values.map((value, at) => `${at} ${(15 - (14 * value) / top).toFixed(1)}`);
  const words = `From ${duration(first)} to ${duration(last)}`;
  return (
    <svg
      class="trend"
      role="img"
      aria-label={words}
      viewBox={`0 0 ${values.length - 1} 16`}
      preserveAspectRatio="none"
    >
      <title>{words}</title>
      <path class="area" d={`M0 16L${points.join("L")}V16z`} />
      <path d={`M${points.join("L")}`} />
    </svg>
  );
}

/** Runs by steps. It is one stop for the Tab key, and the arrows move within it. */

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { count, duration, moment } from "../lib/format";
import { Trend } from "./chart";
import { type Run, runPage, secondsOf, stepPage } from "./runs";

export type Cell = [
  state: string,
  seconds: number,
  items: number,
  failedItems: number,
  retries: number,
  nodeId: string,
];

export interface Row {
  step: string;
  label: string;
  depth: number;
  /** Newest first. */
  cells: (Cell | null)[];
  median: number | null;
  trend: number[];
  failures: number;
}

const LEGEND = ["Succeeded", "Failed", "Error", "Running", "Suspended", "Reused", "Skipped"];

function describe([state, seconds, items, failedItems, retries]: Cell): string {
  return [
    state,
    seconds >= 0 && duration(seconds),
    items > 1 &&
      (failedItems ? `${count(failedItems)} of ${count(items)} failed` : `${count(items)} times`),
    retries > 0 && `${count(retries, "failed attempt")} before`,
  ]
    .filter(Boolean)
    .join(", ");
}

const STOPS = "a, button";

/** The stop that a key leads to. It passes over the runs that lack a step. */
function stopFrom(cell: HTMLTableCellElement, key: string): HTMLElement | undefined {
  const row = cell.parentElement as HTMLTableRowElement;
  const rows = [...(row.closest("table")?.rows ?? [])];
  const [across, down] = [[...row.cells], rows.map(({ cells }) => cells[cell.cellIndex])];
  const way = {
    ArrowLeft: across.slice(0, cell.cellIndex).reverse(),
    ArrowRight: across.slice(cell.cellIndex + 1),
    ArrowUp: down.slice(0, row.rowIndex).reverse(),
    ArrowDown: down.slice(row.rowIndex + 1),
    Home: across,
    End: across.toReversed(),
  }[key];
  return way?.map((each) => each?.querySelector<HTMLElement>(STOPS)).find(Boolean) ?? undefined;
}

interface GridProps {
  /** Newest first. */
  runs: Run[];
  rows: Row[];
  chosen: string;
  choose: (step: string) => void;
}

export function Grid({ runs, rows, chosen, choose }: GridProps) {
  const box = useRef<HTMLDivElement>(null);
  const [focused, setFocused] = useState("");
  // On a narrow screen, the newest runs are those in view.
  useLayoutEffect(() => box.current?.scrollTo({ left: box.current.scrollWidth }), []);
  const oldestFirst = runs.map((run, index) => ({ run, index, page: runPage(run) })).reverse();
  const longest = Math.max(...runs.map((run) => secondsOf(run) ?? 0), 1);
  const [uid, step] = focused.split(" ");
  const index = runs.findIndex((run) => run.uid === uid);
  const row = rows.find((each) => each.step === step);
  const isThere = step ? row && (!uid || row.cells[index]) : index >= 0;
  const current = isThere ? focused : `${runs[0]?.uid} `;
  const stop = (key: string) => ({ tabIndex: key === current ? 0 : -1, "data-stop": key });
  const press = (event: KeyboardEvent) => {
    const cell = (event.target as Element).closest<HTMLTableCellElement>("td, th");
    const next = cell && !event.altKey && stopFrom(cell, event.key);
    if (!next) return;
    event.preventDefault();
    next.focus();
  };
  return (
    <div class="scrolls" ref={box}>
      <table
        class="history-grid"
        // biome-ignore lint/a11y/noNoninteractiveElementToInteractiveRole: ARIA's grid is a table.
        role="grid"
        aria-label="Steps in each run"
        onKeyDown={press}
        onFocusIn={({ target }) => setFocused((target as HTMLElement).dataset.stop ?? "")}
      >
        <thead>
          <tr>
            <th scope="col" class="step">
              Step
            </th>
            {oldestFirst.map(({ run, page }) => {
              const seconds = secondsOf(run);
              const took = seconds === undefined ? "" : `, ${duration(seconds)}`;
              const words = `${run.name}: ${run.phase}${took}, ${moment(run.start)}`;
              return (
                <th key={run.uid} scope="col" class="run">
                  <a href={page} title={words} aria-label={words} {...stop(`${run.uid} `)}>
                    <span
                      class="square"
                      data-phase={run.phase}
                      style={{ height: `${(100 * (seconds ?? 0)) / longest}%` }}
                    />
                  </a>
                </th>
              );
            })}
            <th scope="col" class="minor figure">
              Trend
            </th>
            <th scope="col" class="minor figure">
              Median
            </th>
            <th scope="col" class="minor figure">
              Failed
            </th>
          </tr>
        </thead>
        <tbody>
          {rows.map(({ step, label, depth, cells, median, trend, failures }) => (
            <tr key={step} class={step === chosen ? "chosen" : undefined}>
              <th scope="row" class="step">
                <button
                  type="button"
                  class="clip"
                  title={`Chart the time of ${step}`}
                  aria-label={step}
                  aria-pressed={step === chosen}
                  style={{ paddingLeft: `${14 * Math.min(depth, 6)}px` }}
                  onClick={() => choose(step === chosen ? "" : step)}
                  {...stop(` ${step}`)}
                >
                  {depth ? label : step}
                </button>
              </th>
              {oldestFirst.map(({ run, index, page }) => {
                const cell = cells[index];
                const words = cell && `${step} in ${run.name}: ${describe(cell)}`;
                return (
                  <td key={run.uid}>
                    {words && (
                      <a
                        class={cell[4] ? "square retried" : "square"}
                        data-phase={cell[0]}
                        href={stepPage(page, cell[5])}
                        title={words}
                        aria-label={words}
                        {...stop(`${run.uid} ${step}`)}
                      />
                    )}
                  </td>
                );
              })}
              <td class="minor figure">
                <Trend values={trend} />
              </td>
              <td class="minor figure">{median === null ? "" : duration(median)}</td>
              <td class="minor figure">{failures ? count(failures) : ""}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function Legend() {
  return (
    <ul class="row grid-legend grow" aria-label="Legend">
      {LEGEND.map((state) => (
        <li key={state}>
          <span class="square" data-phase={state} /> {state}
        </li>
      ))}
      <li>
        <span class="square retried" data-phase="Succeeded" /> Retried
      </li>
    </ul>
  );
}

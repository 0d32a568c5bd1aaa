/** What a history and a report share: many runs, which the server reads a share at a time. */

import { useEffect } from "preact/hooks";
import { path, type Query, withQuery } from "../lib/api";
import { useChanges } from "../lib/changes";
import { count, duration, moment } from "../lib/format";
import { type Loaded, useJson } from "../lib/hooks";
import { pageOf } from "../lib/kinds";
import { setQuery, useParam } from "../lib/router";
import { Button, Select } from "../parts/controls";
import { isFailure } from "../parts/phase";
import { Notice } from "../parts/states";
import { type Bar, median } from "./chart";

export interface Run {
  namespace: string;
  name: string;
  uid: string;
  phase: string;
  start: number;
  end: number;
  isArchived: boolean;
}

export interface ManyRuns {
  /** Newest first. */
  runs: Run[];
  hasOlder: boolean;
  /** For how many of the runs the server has room to keep the steps. */
  covered: number;
  unread: number;
  unreadable: number;
}

const USUAL_RUNS = "1000";
const REFRESH_SECONDS = 3;

export function runPage({ namespace, name, uid, isArchived }: Run): string {
  return withQuery(pageOf("Workflow", { namespace, name }), { uid: isArchived && uid });
}

/** Not with `withQuery`, which is too slow for every cell of a grid. */
export function stepPage(ofRun: string, nodeId?: string): string {
  return nodeId ? ofRun + (ofRun.includes("?") ? "&" : "?") + path`nodeId=${nodeId}` : ofRun;
}

export function secondsOf({ start, end }: Run): number | undefined {
  return end ? Math.max(end - start, 0) : undefined;
}

/** Oldest first, as a chart has them. */
export function barsOf(runs: Run[], own: (run: Run, index: number) => Partial<Bar>): Bar[] {
  const bar = (run: Run, index: number) => {
    const { name, phase, start: time } = run;
    return { name, phase, time, href: () => runPage(run), ...own(run, index) };
  };
  return runs.map(bar).reverse();
}

export function useManyRuns<T extends ManyRuns>(
  route: string | undefined,
  namespace: string,
  query: Query,
): Loaded<T> {
  const [[runs], [before]] = [useParam("runs"), useParam("before")];
  const address = route && withQuery(route, { ...query, runs, before });
  const loaded = useJson<T>(address, 0, ({ unread }) => unread > 0);
  const { data, reload } = loaded;
  // The charts will need the formatter, which can be made while the server works.
  useEffect(() => void (route && moment(1)), [route]);
  // The stream's first tick asks again, which must not hold up the first answer.
  useChanges(route && data ? namespace : undefined, reload, REFRESH_SECONDS);
  return loaded;
}

export function HowMany() {
  const [runs, setRuns] = useParam("runs", USUAL_RUNS);
  const choices = [...new Set(["25", "100", USUAL_RUNS, "10000", runs])];
  const options = choices.map((each): [string, string] => [
    each,
    `Last ${count(Number(each), "run")}`,
  ]);
  return <Select label="How many runs" value={runs} options={options} onChange={setRuns} />;
}

export function Totals({ runs }: { runs: Run[] }) {
  const ended = runs.filter(({ end }) => end);
  const failed = ended.filter(({ phase }) => isFailure(phase)).length;
  const times = ended.flatMap((run) => (isFailure(run.phase) ? [] : (secondsOf(run) ?? [])));
  // Rounded down, so that one failure in a thousand is not a success of 100%.
  const share = Math.floor((1000 * (ended.length - failed)) / ended.length) / 10;
  const totals = [
    ["Runs", count(runs.length)],
    ["Succeeded", ended.length ? `${share}%` : "None yet"],
    ["Failed", count(failed)],
    ["Median time to succeed", times.length ? duration(median(times)) : "None yet"],
  ];
  return (
    <dl class="totals">
      {totals.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** Says what the page leaves out, and leads to it. */
export function Extent({ data, hasSteps }: { data: ManyRuns; hasSteps: boolean }) {
  const { runs, hasOlder, covered, unread, unreadable } = data;
  const before = Number(useParam("before")[0]);
  const isCut = hasSteps && covered < runs.length;
  const shown = isCut ? covered : runs.length;
  // Runs of the same second may be on both sides, so that second is shown again.
  const next = (runs[shown - 1]?.start ?? 0) + 1;
  const turn = (to: number) => setQuery({ before: to, run: "" }, { replace: false });
  const notes = [
    before > 0 && `These runs started before ${moment(before)}.`,
    hasOlder && `There are more than these ${count(runs.length, "run")}.`,
    isCut && `The runs are so large that only the newest ${count(covered)} have their steps here.`,
    unread > 0 && `Reading the steps of ${count(unread, "more run")}…`,
    unreadable > 0 && `The steps of ${count(unreadable, "run")} cannot be read.`,
  ].filter(Boolean);
  if (!notes.length) return null;
  return (
    <Notice phase="Pending">
      <span class="grow">{notes.join(" ")}</span>
      {(hasOlder || isCut) && next !== before && (
        <Button label="Show earlier runs" onClick={() => turn(next)} />
      )}
      {before > 0 && <Button label="Show the latest runs" onClick={() => turn(0)} />}
    </Notice>
  );
}

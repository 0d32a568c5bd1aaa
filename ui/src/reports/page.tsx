/** How long the runs that match took, and what they took. */

import { useMemo } from "preact/hooks";
import { type Bar, Chart, roundAbove, type Scale, TIME } from "../history/chart";
import {
  barsOf,
  Extent,
  HowMany,
  type ManyRuns,
  secondsOf,
  Totals,
  useManyRuns,
} from "../history/runs";
import { path } from "../lib/api";
import { bytes, duration } from "../lib/format";
import { useTitle } from "../lib/hooks";
import { labelTerms } from "../lib/labels";
import { useParam } from "../lib/router";
import { Await, Empty } from "../parts/states";
import { ReportFilters } from "./filters";

type Amounts = Record<string, number | null>;

interface Report extends ManyRuns {
  /** Each run's `resourcesDuration`. */
  requested: Amounts[];
  /** On one machine, what its steps used. */
  measured: Amounts[] | null;
}

// What one second of `resourcesDuration` stands for. Of any other resource, it is one.
const UNITS: Record<string, string> = {
  cpu: "1 core",
  memory: "100 MiB",
  storage: "10 GiB",
  "ephemeral-storage": "10 GiB",
};
const CPU_TIME: Scale = {
  format: (value) => (value < 10 ? `${Number(value.toFixed(2))}s` : duration(value)),
  above: (value) => (value < 10 ? roundAbove(value) : TIME.above(value)),
};
const MEMORY: Scale = { format: bytes, above: (value) => 2 ** Math.ceil(Math.log2(value)) };

function chartsOf({ runs, requested, measured }: Report): [string, Bar[], Scale][] {
  const of = (amounts: Amounts[] | null, name: string) =>
    barsOf(runs, (_, index) => ({ value: amounts?.[index]?.[name] ?? undefined }));
  const resources = [...new Set(requested.flatMap(Object.keys))].sort();
  const charts = resources.map((name): [string, Bar[], Scale] => [
    `Requested ${name === "cpu" ? "CPU" : name}, in time × ${UNITS[name] ?? "1"}`,
    of(requested, name),
    TIME,
  ]);
  charts.push(
    ["CPU time used", of(measured, "cpu"), CPU_TIME],
    ["Peak memory of a step", of(measured, "memory"), MEMORY],
  );
  return charts.filter(([, bars]) => bars.some(({ value }) => value !== undefined));
}

function Charts({ data }: { data: Report }) {
  const times = useMemo(() => barsOf(data.runs, (run) => ({ value: secondsOf(run) })), [data]);
  const charts = useMemo(() => chartsOf(data), [data]);
  return (
    <>
      <Totals runs={data.runs} />
      <div class="card padded">
        <Chart label="Time of each run" bars={times} scale={TIME} />
      </div>
      <div class="charts">
        {charts.map(([label, bars, scale]) => (
          <div key={label} class="card padded">
            <Chart label={label} bars={bars} scale={scale} />
          </div>
        ))}
      </div>
      {!charts.length && !data.unread && (
        <p class="muted">None of these runs has a record of its resources.</p>
      )}
    </>
  );
}

export function ReportsPage({ namespace }: { namespace: string }) {
  useTitle("Reports");
  const selection = { "listOptions.labelSelector": labelTerms(useParam("labels")[0]).join() };
  const loaded = useManyRuns<Report>(path`tiphys/v1/report/${namespace}`, namespace, selection);
  return (
    <div class="page">
      <div class="heading">
        <h1>Reports</h1>
      </div>
      <div class="row report-filters">
        <ReportFilters namespace={namespace} />
        <HowMany />
      </div>
      <Await loaded={loaded}>
        {(data) => (
          <>
            {data.runs.length ? (
              <Charts data={data} />
            ) : (
              <div class="card">
                <Empty
                  icon="search"
                  title="No run matches"
                  text="A report charts the time and the resources of live and archived runs."
                />
              </div>
            )}
            <Extent data={data} hasSteps={!!data.measured} />
          </>
        )}
      </Await>
    </div>
  );
}

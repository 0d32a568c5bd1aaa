/** The history of a template or a cron workflow. */

import { useMemo } from "preact/hooks";
import { path } from "../lib/api";
import { count } from "../lib/format";
import type { Loaded } from "../lib/hooks";
import type { Kind } from "../lib/kinds";
import { namespaceOf, setQuery, useParam, useRoute } from "../lib/router";
import { Button, Filter } from "../parts/controls";
import { type Paged, Pager } from "../parts/pager";
import { Await, Empty } from "../parts/states";
import type { Tab } from "../templates/tabs";
import { Chart, TIME } from "./chart";
import { type Cell, Grid, Legend, type Row } from "./grid";
import {
  barsOf,
  Extent,
  HowMany,
  type ManyRuns,
  runPage,
  secondsOf,
  stepPage,
  Totals,
  useManyRuns,
} from "./runs";

interface History extends ManyRuns {
  /** Which of the runs the rows have cells for. */
  window: { first: number; count: number; size: number };
  steps: Paged;
  rows: Row[];
  failing: { step: string; runs: number; failures: number; retried: number }[];
  failingCount: number;
  /** One step's cell in every run. */
  chosen: { step: string; cells: (Cell | null)[] } | null;
}

function Times({ data: { runs, chosen, window } }: { data: History }) {
  const bars = useMemo(
    () =>
      barsOf(runs, (run, index) => {
        if (!chosen) return { value: secondsOf(run) };
        const [phase = "Not run", seconds = -1, , , , nodeId] = chosen.cells[index] ?? [];
        const href = () => stepPage(runPage(run), nodeId);
        return { phase, value: seconds < 0 ? undefined : seconds, href };
      }),
    [runs, chosen],
  );
  const { first, count: shown } = window;
  return (
    <div class="card padded">
      <Chart
        label={chosen ? `Time of ${chosen.step}` : "Time of each run"}
        bars={bars}
        scale={TIME}
        marked={shown < runs.length ? [runs.length - first - shown, shown] : undefined}
      />
    </div>
  );
}

function Failing({ data }: { data: History }) {
  const { runs, covered, unread, failing, failingCount } = data;
  const read = covered - unread;
  const [chosen, choose] = useParam("step");
  const worst = Math.max(...failing.map(({ failures }) => failures), 1);
  return (
    <section class="card padded failing">
      <div class="row">
        <h2 class="grow">
          Steps that fail most{read < runs.length && `, in ${count(read, "run")}`}
        </h2>
        {failingCount > failing.length && (
          <small>
            {failing.length} of {count(failingCount)}
          </small>
        )}
      </div>
      {!failing.length && <p class="none">No step has failed.</p>}
      <ol>
        {failing.map(({ step, runs: of, failures, retried }) => (
          <li key={step} data-phase="Failed">
            <button
              type="button"
              class="clip"
              title={`Chart the time of ${step}`}
              aria-pressed={step === chosen}
              onClick={() => choose(step === chosen ? "" : step)}
            >
              {step}
            </button>
            <small>
              {count(failures)} of {count(of, "run")}
              {retried > 0 && `, retried in ${count(retried)}`}
            </small>
            <span class="meter">
              <span style={{ width: `${(100 * failures) / worst}%` }} />
            </span>
          </li>
        ))}
      </ol>
    </section>
  );
}

function Steps({ data }: { data: History }) {
  const { runs, covered, rows, steps } = data;
  const { first, count: shown, size } = data.window;
  const [[search], [chosen, choose]] = [useParam("search"), useParam("step")];
  const turn = (to: number) => setQuery({ run: to > 0 && runs[to]?.uid }, { replace: false });
  return (
    <div class="card">
      <div class="row toolbar">
        <Filter
          label="Search steps"
          value={search}
          onChange={(text) => setQuery({ search: text, offset: "" })}
          isSearch
        />
        {chosen && <Button label="Chart whole runs" look="quiet" onClick={() => choose("")} />}
        <div class="row end grow-wide">
          <span class="muted">
            Runs {count(first + 1)} to {count(first + shown)} of {count(covered)}
          </span>
          <Button
            label="Older"
            icon="left"
            disabled={first + shown >= covered}
            onClick={() => turn(first + shown)}
          />
          <Button label="Newer" icon="right" disabled={!first} onClick={() => turn(first - size)} />
        </div>
      </div>
      <Grid
        runs={runs.slice(first, first + shown)}
        // A search may leave out the step that holds one.
        rows={search ? rows.map((row) => ({ ...row, depth: 0 })) : rows}
        chosen={chosen}
        choose={choose}
      />
      {!rows.length && <p class="none">{search ? "No step matches." : "No step has run."}</p>}
      <div class="row footer">
        <Legend />
        <Pager noun="Steps" page={steps} />
      </div>
    </div>
  );
}

/** A hook, so that a page asks for the history without waiting for its object. */
export function useHistoryTab(kind: Kind, name: string): Tab {
  const route = useRoute();
  const namespace = namespaceOf(route);
  const query = ["run", "step", "search", "offset"].map((key) => [key, route.query.get(key)]);
  const address = path`tiphys/v1/history/${kind}/${namespace}/${name}`;
  const wanted = route.query.get("tab") === "history" ? address : undefined;
  const loaded = useManyRuns<History>(wanted, namespace, Object.fromEntries(query));
  return ["history", "History", <Shown key="history" loaded={loaded} namespace={namespace} />];
}

function Shown({ loaded, namespace }: { loaded: Loaded<History>; namespace: string }) {
  return (
    <div class="stack" aria-busy={loaded.isStale}>
      <Await loaded={loaded}>
        {(data) =>
          data.runs.length ? (
            <>
              <div class="row overview">
                <Totals runs={data.runs} />
                <HowMany />
              </div>
              <div class="history-top">
                <Times data={data} />
                <Failing data={data} />
              </div>
              <Steps data={data} />
              <Extent data={data} hasSteps />
            </>
          ) : (
            <>
              <Extent data={data} hasSteps />
              <Empty
                icon="clock"
                title={namespace ? `It has no runs in ${namespace}` : "It has no runs yet"}
                text="Each run becomes a column here, with a cell for each of its steps."
              />
            </>
          )
        }
      </Await>
    </div>
  );
}

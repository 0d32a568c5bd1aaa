import { useMemo, useState } from "preact/hooks";
import { count, elapsed, moment } from "../lib/format";
import { useNow } from "../lib/hooks";
import { Check, Filter, Select } from "../parts/controls";
import { Icon } from "../parts/icon";
import { Rows } from "../parts/layout";
import { PHASES, PhaseIcon } from "../parts/phase";
import { Empty } from "../parts/states";
import { byLabel, type Step } from "./feed";
import type { View } from "./view";

const ROW_HEIGHT = 36;
const GROUPS = ["DAG", "Steps", "StepGroup", "TaskGroup", "Retry"];
const TEXT = new Intl.Collator(undefined, { numeric: true });
const took = (step: Step) => (step.start ? (step.end || Date.now() / 1000) - step.start : 0);

const COLUMNS: Record<string, (a: Step, b: Step) => number> = {
  Step: byLabel,
  Template: (a, b) => TEXT.compare(a.template, b.template),
  Started: (a, b) => a.start - b.start,
  Took: (a, b) => took(a) - took(b),
  Message: (a, b) => TEXT.compare(a.message, b.message),
};

export function NodeTable({ view }: { view: View }) {
  const { feed } = view;
  const now = useNow(!feed.head.status?.finishedAt);
  const [search, setSearch] = useState("");
  const [phase, setPhase] = useState("");
  const [hasGroups, setHasGroups] = useState(false);
  const [order, setOrder] = useState({ by: "Started", sign: 1 });

  const steps = useMemo(() => {
    const words = search.toLowerCase().split(/\s+/).filter(Boolean);
    const isWanted = (step: Step) => {
      if ((phase && step.phase !== phase) || (!hasGroups && GROUPS.includes(step.type)))
        return false;
      if (!words.length) return true;
      const text =
        `${step.label} ${step.template} ${step.message} ${step.phase} ${step.id}`.toLowerCase();
      return words.every((word) => text.includes(word));
    };
    return [...feed.steps.values()]
      .filter(isWanted)
      .sort((a, b) => order.sign * (COLUMNS[order.by]?.(a, b) || byLabel(a, b)));
  }, [feed, search, phase, hasGroups, order]);

  const row = (index: number) => {
    const step = steps[index] as Step;
    return (
      <button
        key={step.id}
        type="button"
        class={`record ${step.id === view.chosenId ? "chosen" : ""}`}
        onClick={() => view.choose(step.id)}
      >
        <span class="pick">
          <PhaseIcon phase={step.phase} />
          <span class="clip">{step.label}</span>
        </span>
        <span class="clip">{step.template}</span>
        <span class="clip">{moment(step.start)}</span>
        <span>{elapsed(step.start, step.end, now)}</span>
        <span class="clip" title={step.message}>
          {step.message}
        </span>
      </button>
    );
  };

  return (
    <div class="records fill">
      <div class="row toolbar">
        <Filter label="Search steps" value={search} onChange={setSearch} isSearch />
        <Select
          label="Phase"
          value={phase}
          options={[["", "Any phase"], ...PHASES]}
          onChange={setPhase}
        />
        <Check label="Groups too" checked={hasGroups} onChange={setHasGroups} />
        <span class="grow" />
        <span class="muted" role="status">
          {count(steps.length, hasGroups ? "node" : "step")}
        </span>
      </div>
      <div class="record head">
        {Object.keys(COLUMNS).map((by) => (
          <button
            key={by}
            type="button"
            aria-label={`Sort by ${by}`}
            onClick={() => setOrder({ by, sign: order.by === by ? -order.sign : 1 })}
          >
            {by}
            {order.by === by && <Icon name={order.sign > 0 ? "up" : "down"} />}
          </button>
        ))}
      </div>
      {steps.length ? (
        <Rows label="Steps" class="" count={steps.length} rowHeight={ROW_HEIGHT} row={row} />
      ) : (
        <Empty icon="search" title="No step matches" text="Try other words, or any phase." />
      )}
    </div>
  );
}

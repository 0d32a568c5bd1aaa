import { useMemo } from "preact/hooks";
import { count, moment } from "../lib/format";
import { useNow } from "../lib/hooks";
import { useFlag, useParam } from "../lib/router";
import { Check, Filter, Select } from "../parts/controls";
import { Rows } from "../parts/layout";
import { PHASES } from "../parts/phase";
import { Empty } from "../parts/states";
import { isGroup } from "./feed";
import { cpuOf, memoryOf } from "./marks";
import { matching, SortBy, StepPath, sorted } from "./steps";
import { ownUnit, type Unit } from "./tree";
import type { View } from "./view";

const ROW_HEIGHT = 36;

export function NodeTable({ view }: { view: View }) {
  const { feed, tree } = view;
  const now = useNow(!feed.head.status?.finishedAt);
  const [search, setSearch] = useParam("search");
  const [phase, setPhase] = useParam("phase");
  const [hasGroups, setHasGroups] = useFlag("groups");
  const [sort] = useParam("sort", "Started");

  const units = useMemo(() => {
    const wanted = [...feed.steps.values()]
      .filter((step) => (!phase || step.phase === phase) && (hasGroups || !isGroup(step)))
      .map((step) => ownUnit(tree, step));
    return sorted(matching(wanted, search, view), sort, view);
  }, [feed, search, phase, hasGroups, sort]);
  const usage = view.hasUsage ? ["CPU", "Memory"] : [];

  const row = (index: number) => {
    const unit = units[index] as Unit;
    const { step } = unit;
    return (
      <button
        key={step.id}
        type="button"
        class={`record ${step.id === view.chosenId ? "chosen" : ""}`}
        onClick={() => view.choose(step.id)}
      >
        <span class="pick">
          <StepPath unit={unit} view={view} />
        </span>
        <span class="clip" data-column="Template" title={step.template}>
          {step.template}
        </span>
        <span class="clip" data-column="Started">
          {moment(view.clock.spanOf(unit).start)}
        </span>
        <span>{view.took(unit, now)}</span>
        {view.hasUsage && <span data-column="CPU">{cpuOf(step)}</span>}
        {view.hasUsage && <span data-column="Memory">{memoryOf(step)}</span>}
        <span class="clip" data-column="Message" title={step.message}>
          {step.message}
        </span>
      </button>
    );
  };

  return (
    <div class={view.hasUsage ? "records measured fill" : "records fill"}>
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
          {count(units.length, hasGroups ? "node" : "step")}
        </span>
      </div>
      <div class="record head">
        {["Step", "Template", "Started", "Took", ...usage, "Message"].map((by) => (
          <SortBy key={by} by={by} fallback="Started" />
        ))}
      </div>
      {units.length ? (
        <Rows
          key={`${sort} ${search} ${phase}`}
          label="Steps"
          class=""
          count={units.length}
          rowHeight={ROW_HEIGHT}
          row={row}
        />
      ) : (
        <Empty icon="search" title="No step matches" text="Try other words, or any phase." />
      )}
    </div>
  );
}

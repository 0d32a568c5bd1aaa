/** How events lead to workflows. Its keys in the address are those of Argo's UI. */

import { useMemo } from "preact/hooks";
import { withQuery } from "../lib/api";
import { useChanges } from "../lib/changes";
import { count } from "../lib/format";
import { useJson } from "../lib/hooks";
import { apiOf } from "../lib/kinds";
import { useFlag, useParam } from "../lib/router";
import type { List, Workflow } from "../lib/types";
import { Check, Filter } from "../parts/controls";
import { NewLink } from "../parts/new_link";
import { Await, Empty, Notice } from "../parts/states";
import { useActivity } from "./activity";
import { FlowGraph } from "./flow_graph";
import { layOut, narrowed } from "./flow_model";
import { FlowPanel } from "./flow_panel";
import { EventsHeading } from "./heading";
import {
  type EventsKind,
  type EventsObject,
  namespacesBeyond,
  SENSOR_LABEL,
  TRIGGER_LABEL,
} from "./objects";

// Not watches: with the logs' streams they would take all six of a browser's connections.
const POLL_SECONDS = 3;
const MOST_WORKFLOWS = 200;

function useObjects(kind: EventsKind, namespace: string) {
  const fields = "items.metadata.name,items.metadata.namespace,items.spec,items.status";
  return useJson<List<EventsObject>>(
    withQuery(apiOf(kind, { namespace }), { fields }),
    POLL_SECONDS,
  );
}

function useWorkflows(namespace: string, isOn: boolean) {
  const address = withQuery(apiOf("Workflow", { namespace }), {
    "listOptions.labelSelector": `${SENSOR_LABEL},${TRIGGER_LABEL}`,
    "listOptions.limit": MOST_WORKFLOWS,
    fields: "metadata,items.metadata,items.spec.suspend,items.status.phase",
    archived: "true",
  });
  const { data, error, reload } = useJson<List<Workflow>>(isOn ? address : undefined);
  useChanges(isOn ? namespace : undefined, reload, 1);
  return isOn ? { data, error } : {};
}

export function FlowPage({ namespace }: { namespace: string }) {
  const [search, setSearch] = useParam("search");
  const [chosenId, choose] = useParam("selectedNode");
  const [hasWorkflows, setHasWorkflows] = useParam("showWorkflows", "true");
  const [isExpanded, setExpanded] = useFlag("expanded");
  const [isCounting, setCounting] = useFlag("showFlow");
  const [sources, sensors] = [
    useObjects("EventSource", namespace),
    useObjects("Sensor", namespace),
  ];
  const workflows = useWorkflows(namespace, hasWorkflows !== "false");
  const activity = useActivity(namespace, isCounting);
  const flow = useMemo(
    () => ({
      sources: sources.data?.items ?? [],
      sensors: sensors.data?.items ?? [],
      workflows: workflows.data?.items ?? [],
    }),
    [sources.data, sensors.data, workflows.data],
  );
  const drawing = useMemo(
    () => layOut(narrowed(flow, search), isExpanded),
    [flow, search, isExpanded],
  );
  const graph = () => {
    if (drawing.cards.length) {
      return (
        <FlowGraph {...drawing} activity={activity.counts} chosenId={chosenId} choose={choose} />
      );
    }
    if (search) return <Empty icon="search" title="Nothing matches" />;
    return (
      <Empty
        icon="bolt"
        title={`No event sources or sensors ${namespace ? `in ${namespace}` : "yet"}`}
        text="Their events, dependencies and triggers are drawn here, with the workflows that they submit."
      />
    );
  };
  const undrawn = namespace && workflows.data ? namespacesBeyond(namespace, flow.sensors) : [];
  const remarks = [
    undrawn.length > 0 &&
      `Workflows in ${undrawn.join(", ")} are not drawn. A trigger's panel leads to them.`,
    workflows.data?.metadata?.continue &&
      `Only the newest ${count(MOST_WORKFLOWS)} workflows are drawn. A trigger's panel leads to all of its own.`,
    isCounting && "The counts begin now. They come from the pods' logs, so they may miss events.",
  ].filter(Boolean);
  return (
    <div class="page whole">
      <EventsHeading namespace={namespace}>
        <NewLink kind="EventSource" />
        <NewLink kind="Sensor" />
      </EventsHeading>
      {workflows.error && (
        <Notice>The workflows cannot be listed: {workflows.error.message}</Notice>
      )}
      {activity.error && <Notice>Events cannot be counted: {activity.error}</Notice>}
      <div class="split">
        <div class="card fill">
          <div class="row toolbar">
            <Filter label="Search the flow" value={search} onChange={setSearch} isSearch />
            <Check
              label="Workflows"
              checked={hasWorkflows !== "false"}
              onChange={(on) => setHasWorkflows(String(on))}
            />
            <Check label="Unfold" checked={isExpanded} onChange={setExpanded} />
            <Check label="Count events" checked={isCounting} onChange={setCounting} />
          </div>
          <Await loaded={sources}>{() => <Await loaded={sensors}>{graph}</Await>}</Await>
          {remarks.length > 0 && <p class="row footer muted">{remarks.join(" ")}</p>}
        </div>
        {chosenId && sources.data && sensors.data && (
          <FlowPanel flow={flow} id={chosenId} close={() => choose("")} />
        )}
      </div>
    </div>
  );
}

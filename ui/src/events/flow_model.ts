/** The cards of the flow, from events through dependencies and triggers to workflows. */

import { CARD } from "../graph/drawing";
import { arrange, type Cell } from "../graph/layers";
import { withQuery } from "../lib/api";
import { count } from "../lib/format";
import { pageOf, workflowPage } from "../lib/kinds";
import type { Metadata, Workflow } from "../lib/types";
import { phaseOf } from "../parts/phase";
import {
  busOf,
  dependenciesOf,
  type EventsObject,
  eventsOf,
  healthOf,
  SENSOR_LABEL,
  TRIGGER_LABEL,
  triggersOf,
  waitsFor,
} from "./objects";

export const COLUMNS = ["Events", "Dependencies", "Triggers", "Workflows"];
const MOST_FOLDED = 3;

/** The layout runs from top to bottom, so a card's place has its axes swapped. */
export interface FlowCard extends Cell {
  /** As in Argo's `?selectedNode=`: NAMESPACE/TYPE/NAME, and /KEY for a part of an object. */
  id: string;
  title: string;
  remark: string;
  phase: string;
  /** Without it, a click selects the card. */
  href?: string;
}

export interface Flow {
  sources: EventsObject[];
  sensors: EventsObject[];
  /** Newest first. */
  workflows: Workflow[];
}

export function idOf(type: string, { namespace, name }: Metadata, key?: string): string {
  return [namespace, type, name, ...(key === undefined ? [] : [key])].join("/");
}

/** A key may hold slashes, and more of them end the ID of a card whose name was taken. */
export function partsOf(id: string) {
  const [namespace = "", type, name = "", ...rest] = id.replace(/\/+$/, "").split("/");
  return { namespace, type, name, key: rest.join("/") };
}

export function runsSelector(sensor: string, trigger?: string): string {
  return `${SENSOR_LABEL}=${sensor}${trigger ? `,${TRIGGER_LABEL}=${trigger}` : ""}`;
}

export function runsPage(namespace: string | undefined, sensor: string, trigger?: string): string {
  const label = runsSelector(sensor, trigger).split(",");
  return withQuery(pageOf("Workflow", { namespace }), { label });
}

/** The objects that hold the text in a name, with those that they are connected to. */
export function narrowed(flow: Flow, search: string): Flow {
  const has = (...named: { name: string }[]) =>
    named.some(({ name }) => name.toLowerCase().includes(search.trim().toLowerCase()));
  const sourceIds = ({ metadata, ...rest }: EventsObject) =>
    dependenciesOf({ metadata, ...rest }).map(({ source }) => `${metadata.namespace}/${source}`);
  const ownId = ({ metadata }: EventsObject) => `${metadata.namespace}/${metadata.name}`;
  const found = new Set(flow.sources.filter((s) => has(s.metadata, ...eventsOf(s))).map(ownId));
  const sensors = flow.sensors.filter(
    (sensor) =>
      has(sensor.metadata, ...dependenciesOf(sensor), ...triggersOf(sensor)) ||
      sourceIds(sensor).some((id) => found.has(id)),
  );
  const wanted = new Set([...found, ...sensors.flatMap(sourceIds)]);
  return { ...flow, sensors, sources: flow.sources.filter((source) => wanted.has(ownId(source))) };
}

class Cards extends Map<string, FlowCard> {
  add(layer: number, face: Omit<FlowCard, keyof Cell>, above: FlowCard[] = []): FlowCard {
    const size = { x: 0, y: 0, width: CARD.height, height: CARD.width, drop: 0 };
    const card = { ...face, ...size, layer, above, ends: undefined, pull: 0, pulls: 0 };
    // A faulty sensor may use a name twice.
    while (this.has(card.id)) card.id += "/";
    this.set(card.id, card);
    return card;
  }
}

function addSource(cards: Cards, source: EventsObject): void {
  const [{ metadata }, { phase, reason }, events] = [source, healthOf(source), eventsOf(source)];
  for (const { name, type } of events) {
    const remark = reason ?? `${metadata.name} · ${type}`;
    cards.add(0, { id: idOf("EventSource", metadata, name), title: name, remark, phase });
  }
  if (events.length) return;
  const remark = reason ?? "It has no events";
  cards.add(0, { id: idOf("EventSource", metadata), title: metadata.name, remark, phase });
}

function addSensor(cards: Cards, sensor: EventsObject, sources: Map<string, EventsObject>): void {
  const [{ metadata }, { phase, reason }] = [sensor, healthOf(sensor)];
  const dependencies = dependenciesOf(sensor).map((dependency) => {
    const owner = { namespace: metadata.namespace, name: dependency.source };
    const source = sources.get(idOf("EventSource", owner));
    const id = idOf("EventSource", owner, dependency.event);
    const lack = source ? `Not an event of “${owner.name}”` : `No event source “${owner.name}”`;
    const event =
      cards.get(id) ?? cards.add(0, { id, title: dependency.event, remark: lack, phase: "Error" });
    const isApart = source && busOf(source) !== busOf(sensor);
    const face = {
      id: idOf("Dependency", metadata, dependency.name),
      title: dependency.name,
      remark: reason ?? (isApart ? "On another event bus" : metadata.name),
      phase: isApart && !reason ? "Error" : phase,
    };
    return { dependency, card: cards.add(1, face, [event]) };
  });
  const triggers = triggersOf(sensor);
  for (const trigger of triggers) {
    const { name: title, type, conditions } = trigger;
    const remark = conditions ? `if ${conditions}` : `${metadata.name} · ${type}`;
    const above = dependencies.filter(({ dependency }) => waitsFor(trigger, dependency));
    const face = { id: idOf("Trigger", metadata, title), title, remark, phase };
    cards.add(
      2,
      face,
      above.map(({ card }) => card),
    );
  }
  if (dependencies.length || triggers.length) return;
  const remark = reason ?? "It has no dependencies";
  cards.add(1, { id: idOf("Sensor", metadata), title: metadata.name, remark, phase });
}

function addWorkflows(cards: Cards, { sensors, workflows }: Flow, isExpanded: boolean): void {
  const groups = new Map<FlowCard, Workflow[]>();
  for (const workflow of workflows) {
    const { namespace, labels = {} } = workflow.metadata;
    // A trigger may submit to another namespace, and the labels do not say from which.
    const named = sensors.filter(({ metadata }) => metadata.name === labels[SENSOR_LABEL]);
    const sensor =
      named.length === 1
        ? named[0]
        : named.find(({ metadata }) => metadata.namespace === namespace);
    const trigger = sensor && cards.get(idOf("Trigger", sensor.metadata, labels[TRIGGER_LABEL]));
    if (trigger) groups.set(trigger, [...(groups.get(trigger) ?? []), workflow]);
  }
  for (const [trigger, all] of groups) {
    const shown = isExpanded || all.length <= MOST_FOLDED ? all : all.slice(0, MOST_FOLDED - 1);
    for (const workflow of shown) {
      const [{ metadata }, phase] = [workflow, phaseOf(workflow)];
      const face = { id: idOf("Workflow", metadata), title: metadata.name, remark: phase, phase };
      cards.add(3, { ...face, href: workflowPage(workflow) }, [trigger]);
    }
    const rest = all[shown.length]?.metadata;
    if (!rest) continue;
    const href = runsPage(rest.namespace, rest.labels?.[SENSOR_LABEL] ?? "", trigger.title);
    const title = `${count(all.length - shown.length)} more`;
    const face = { id: `${trigger.id}/more`, title, remark: "Open the list", phase: "", href };
    cards.add(3, face, [trigger]);
  }
}

export function layOut(flow: Flow, isExpanded: boolean): { cards: FlowCard[]; lanes: Cell[] } {
  const cards = new Cards();
  const sources = new Map(flow.sources.map((each) => [idOf("EventSource", each.metadata), each]));
  for (const source of flow.sources) addSource(cards, source);
  for (const sensor of flow.sensors) addSensor(cards, sensor, sources);
  addWorkflows(cards, flow, isExpanded);
  const all = [...cards.values()];
  return { cards: all, lanes: arrange(all, Number.MAX_SAFE_INTEGER) };
}

/**
 * Reading sensors and event sources. Their CRDs have no schema, so a stored spec may have any
 * shape, and one faulty object must not break the page of all the others.
 */

import type { Condition, Resource } from "../lib/types";

type Fields = Record<string, unknown>;

export type EventsKind = "Sensor" | "EventSource";

export interface EventsObject extends Resource {
  spec?: unknown;
  status?: { conditions?: unknown };
}

/** The labels that a sensor puts on what its triggers create. */
export const SENSOR_LABEL = "events.argoproj.io/sensor";
export const TRIGGER_LABEL = "events.argoproj.io/trigger";

// The keys of an event source's spec, and of a trigger's template, that are not its type.
const SOURCE_SETTINGS = ["template", "service", "eventBusName", "replicas"];
const TRIGGER_SETTINGS = ["name", "conditions", "conditionsReset"];

export function fieldsAt(value: unknown, ...keys: string[]): Fields {
  const fields =
    value && typeof value === "object" && !Array.isArray(value) ? (value as Fields) : {};
  const [key, ...rest] = keys;
  return key === undefined ? fields : fieldsAt(fields[key], ...rest);
}

function itemsOf(value: unknown): Fields[] {
  return Array.isArray(value) ? value.map((item) => fieldsAt(item)) : [];
}

export function textOf(value: unknown): string {
  return value === undefined || typeof value === "object" ? "" : String(value);
}

export interface SourceEvent {
  name: string;
  type: string;
  settings: Fields;
}

export function eventsOf({ spec }: EventsObject): SourceEvent[] {
  return Object.entries(fieldsAt(spec))
    .filter(([type]) => !SOURCE_SETTINGS.includes(type))
    .flatMap(([type, events]) =>
      Object.entries(fieldsAt(events)).map(([name, rest]) => ({
        name,
        type,
        settings: fieldsAt(rest),
      })),
    );
}

export interface Dependency {
  name: string;
  source: string;
  event: string;
  isFiltered: boolean;
}

export function dependenciesOf({ spec }: EventsObject): Dependency[] {
  return itemsOf(fieldsAt(spec).dependencies).map((each) => ({
    name: textOf(each.name),
    source: textOf(each.eventSourceName),
    event: textOf(each.eventName),
    isFiltered: Object.keys(fieldsAt(each.filters)).length > 0,
  }));
}

export interface Trigger {
  name: string;
  type: string;
  /** An expression over the names of dependencies. Without one, it waits for them all. */
  conditions: string;
  /** Where it puts what it creates. */
  namespace: string;
  /** The template that its workflow refers to. */
  template?: { name: string; isCluster: boolean; namespace: string };
}

export function triggersOf({ spec, metadata }: EventsObject): Trigger[] {
  return itemsOf(fieldsAt(spec).triggers).map((trigger) => {
    const template = fieldsAt(trigger.template);
    const type = Object.keys(template).find((key) => !TRIGGER_SETTINGS.includes(key)) ?? "";
    const resource = fieldsAt(template, type, "source", "resource");
    const reference = fieldsAt(resource, "spec", "workflowTemplateRef");
    const namespace = textOf(fieldsAt(resource.metadata).namespace) || (metadata.namespace ?? "");
    const referred = {
      name: textOf(reference.name),
      isCluster: reference.clusterScope === true,
      namespace,
    };
    return {
      name: textOf(template.name),
      type,
      conditions: textOf(template.conditions),
      namespace,
      template: referred.name ? referred : undefined,
    };
  });
}

export function maySubmit({ type }: Trigger): boolean {
  return ["argoWorkflow", "k8s"].includes(type);
}

/** The namespaces that the sensors submit to, other than this one. */
export function namespacesBeyond(namespace: string, sensors: EventsObject[]): string[] {
  const triggers = sensors.flatMap(triggersOf).filter(maySubmit);
  return [...new Set(triggers.map((each) => each.namespace))].filter((each) => each !== namespace);
}

export function waitsFor({ conditions }: Trigger, { name }: Dependency): boolean {
  return !conditions || conditions.split(/[\s&|!()]+/).includes(name);
}

export function busOf({ spec }: EventsObject): string {
  return textOf(fieldsAt(spec).eventBusName) || "default";
}

export function conditionsOf({ status }: EventsObject): Condition[] {
  return itemsOf(status?.conditions).map((each) => ({
    type: textOf(each.type),
    status: textOf(each.status),
    message: textOf(each.message) || textOf(each.reason),
  }));
}

export interface Health {
  /** The phase whose icon and colour it has. */
  phase: string;
  text: string;
  reason?: string;
}

/** What Argo Events' controller last reported. */
export function healthOf(object: EventsObject): Health {
  const conditions = conditionsOf(object);
  const fault = conditions.find(({ status }) => status === "False");
  if (fault) return { phase: "Failed", text: "Failed", reason: fault.message || fault.type };
  const isReady = conditions.length && conditions.every(({ status }) => status === "True");
  return isReady ? { phase: "Succeeded", text: "Ready" } : { phase: "Pending", text: "Pending" };
}

/** What a sensor or an event source is made of, for its own page and for the flow's panel. */

import type { ComponentChildren } from "preact";
import { path, withQuery } from "../lib/api";
import { useJson } from "../lib/hooks";
import { type Kind, pageOf } from "../lib/kinds";
import { isLabelValue } from "../lib/labels";
import { keepingNamespace } from "../lib/router";
import type { Resource } from "../lib/types";
import { Events } from "../node/events";
import { LogView } from "../node/logs";
import type { Modes } from "../pages/login";
import { Select } from "../parts/controls";
import { type Fact, Facts, Section } from "../parts/layout";
import { PhaseIcon } from "../parts/phase";
import { runsPage } from "./flow_model";
import {
  busOf,
  conditionsOf,
  dependenciesOf,
  type EventsKind,
  type EventsObject,
  eventsOf,
  healthOf,
  maySubmit,
  type Trigger,
  textOf,
  triggersOf,
} from "./objects";

export function TemplateLink({ name, isCluster, namespace }: NonNullable<Trigger["template"]>) {
  const page = pageOf(isCluster ? "ClusterWorkflowTemplate" : "WorkflowTemplate", {
    namespace,
    name,
  });
  return (
    <a class="link" href={keepingNamespace(page)}>
      {name}
    </a>
  );
}

export function Status({ of, isBadge }: { of: EventsObject; isBadge?: boolean }) {
  const { phase, text, reason } = healthOf(of);
  return (
    <span class={isBadge ? "phase badge" : "phase"} data-phase={phase} title={reason}>
      <PhaseIcon phase={phase} isLabelled />
      {text}
    </span>
  );
}

interface PartProps {
  name: string;
  type?: string;
  isChosen: boolean;
  facts: Fact[];
}

function Part({ name, type, isChosen, facts }: PartProps) {
  return (
    <li aria-current={isChosen || undefined}>
      <div class="row">
        <strong class="grow">{name}</strong>
        {type && <span class="chip">{type}</span>}
      </div>
      <Facts facts={facts} />
    </li>
  );
}

function Parts({ title, children }: { title: string; children: ComponentChildren[] }) {
  return (
    <Section title={title}>
      {children.length ? <ul class="parts">{children}</ul> : <p class="muted">There are none.</p>}
    </Section>
  );
}

function link(href: string, text: string) {
  return (
    <a class="link" href={href}>
      {text}
    </a>
  );
}

function SensorParts({ of, chosen }: { of: EventsObject; chosen?: string }) {
  const { namespace, name: sensor } = of.metadata;
  const runs = (trigger: Trigger) =>
    maySubmit(trigger) &&
    isLabelValue(trigger.name) &&
    link(runsPage(trigger.namespace, sensor, trigger.name), "List");
  return (
    <>
      <Parts title="Dependencies">
        {dependenciesOf(of).map(({ name, source, event, isFiltered }) => (
          <Part
            key={name}
            name={name}
            type={isFiltered ? "filtered" : ""}
            isChosen={name === chosen}
            facts={[
              [
                "Event source",
                source && link(pageOf("EventSource", { namespace, name: source }), source),
              ],
              ["Event", event],
            ]}
          />
        ))}
      </Parts>
      <Parts title="Triggers">
        {triggersOf(of).map((trigger) => (
          <Part
            key={trigger.name}
            name={trigger.name}
            type={trigger.type}
            isChosen={trigger.name === chosen}
            facts={[
              [
                "Waits for",
                trigger.conditions ? <code>{trigger.conditions}</code> : "Every dependency",
              ],
              ["Template", trigger.template && <TemplateLink {...trigger.template} />],
              ["Workflows", runs(trigger)],
            ]}
          />
        ))}
      </Parts>
    </>
  );
}

/** Parsing has rounded an integer of more than 53 bits. The editor's text is never parsed here. */
function unlessRounded(value: unknown): unknown {
  const isRounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return isRounded ? "(a large number, which the Edit tab shows)" : value;
}

function SourceParts({ of, chosen }: { of: EventsObject; chosen?: string }) {
  const shown = (value: unknown) =>
    textOf(unlessRounded(value)) || (
      <code>{JSON.stringify(value, (_, each) => unlessRounded(each))}</code>
    );
  return (
    <Parts title="Events">
      {eventsOf(of).map(({ name, type, settings }) => (
        <Part
          key={`${type}/${name}`}
          name={name}
          type={type}
          isChosen={name === chosen}
          facts={Object.entries(settings).map(([key, value]) => [key, shown(value)])}
        />
      ))}
    </Parts>
  );
}

export interface ObjectProps {
  kind: EventsKind;
  of: EventsObject;
  /** The name of one of its events, dependencies or triggers. */
  chosen?: string;
}

export function Overview({ kind, of, chosen }: ObjectProps) {
  const conditions = conditionsOf(of).map(
    ({ type, status, message }): Fact => [type, message ? `${status}: ${message}` : status],
  );
  const silence = !conditions.length && "Argo Events has not reported on it yet.";
  return (
    <>
      <Facts facts={[["Event bus", busOf(of)], ["Status", silence], ...conditions]} />
      {kind === "Sensor" ? (
        <SensorParts of={of} chosen={chosen} />
      ) : (
        <SourceParts of={of} chosen={chosen} />
      )}
    </>
  );
}

/** The log of all its pods. With `choose`, it offers to show only the lines about one part. */
export function Log({
  kind,
  of,
  chosen = "",
  choose,
}: ObjectProps & { choose?: (key: string) => void }) {
  const { namespace, name } = of.metadata;
  const address = path`tiphys/v1/argo-events/${kind}/${namespace}/${name}/log`;
  const [noun, parts] = kind === "Sensor" ? ["Trigger", triggersOf(of)] : ["Event", eventsOf(of)];
  const names = new Set([...parts.map((part) => part.name), chosen].filter(Boolean));
  return (
    <LogView
      addressOf={(query) => withQuery(address, { ...query, key: chosen })}
      containers={[]}
      isLive
      stepOf={(pod) => pod.replace(/^.*-(?=\w+( |$))/, "")}
    >
      {choose && (
        <Select
          label={noun}
          value={chosen}
          options={[["", "All lines"], ...names]}
          onChange={choose}
        />
      )}
    </LogView>
  );
}

export function KubeEvents({ kind, of: { metadata } }: { kind: Kind; of: Resource }) {
  const isMachine = useJson<Modes>("auth/modes").data?.cluster === false;
  return (
    <div class="card padded">
      {isMachine ? (
        <p class="muted">
          One machine has no Kubernetes events. The reason for a failure is in the answer to the
          event's sender, and in the server's log.
        </p>
      ) : (
        <Events namespace={metadata.namespace ?? ""} kind={kind} name={metadata.name} />
      )}
    </div>
  );
}

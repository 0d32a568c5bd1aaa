/** The lists of sensors and of event sources, and the page of each. */

import { path, withQuery } from "../lib/api";
import { seconds } from "../lib/format";
import { useJson, useTitle } from "../lib/hooks";
import { apiOf, KINDS, pageOf } from "../lib/kinds";
import { listOf, useParam } from "../lib/router";
import type { List } from "../lib/types";
import { History } from "../list/runs";
import { Heading, When } from "../parts/layout";
import { Links } from "../parts/links";
import { Named } from "../parts/markdown";
import { NewLink } from "../parts/new_link";
import { Await, Notice } from "../parts/states";
import { DeleteButton } from "../templates/deletion";
import { AwaitStored } from "../templates/editing";
import { StoredList } from "../templates/list";
import { StoredTabs } from "../templates/tabs";
import { runsPage, runsSelector } from "./flow_model";
import { EventsHeading } from "./heading";
import {
  dependenciesOf,
  type EventsKind,
  type EventsObject,
  eventsOf,
  healthOf,
  namespacesBeyond,
  triggersOf,
} from "./objects";
import { KubeEvents, Log, Overview, Status } from "./overview";

type Column = [string, (item: EventsObject) => string[]];

const WORDS: Record<
  EventsKind,
  { list: string; purpose: string; warning: string; columns: Column[] }
> = {
  Sensor: {
    list: "Sensors",
    purpose: "A sensor waits for events, and then sets off triggers, such as a workflow.",
    warning: "Its triggers will no longer fire. The workflows that they submitted stay.",
    columns: [
      [
        "Depends on",
        (item) => dependenciesOf(item).map(({ source, event }) => `${source}/${event}`),
      ],
      ["Triggers", (item) => triggersOf(item).map(({ name }) => name)],
    ],
  },
  EventSource: {
    list: "Event sources",
    purpose: "An event source turns webhooks, messages or a calendar into events for sensors.",
    warning: "The sensors that depend on it will get no more of its events.",
    columns: [
      ["Types", (item) => [...new Set(eventsOf(item).map(({ type }) => type))]],
      ["Events", (item) => eventsOf(item).map(({ name }) => name)],
    ],
  },
};

interface Place {
  kind: EventsKind;
  namespace: string;
}

export function ObjectList({ kind, namespace }: Place) {
  const names = (texts: string[]) => (
    <div class="clip" title={texts.join(", ")}>
      {texts.join(", ")}
    </div>
  );
  return (
    <div class="page">
      <EventsHeading namespace={namespace}>
        <NewLink kind={kind} />
      </EventsHeading>
      <StoredList<EventsObject>
        kind={kind}
        namespace={namespace}
        icon="bolt"
        purpose={WORDS[kind].purpose}
        fields={["spec", "status"]}
        columns={[
          ["Status", (item) => <Status of={item} />],
          ...WORDS[kind].columns.map(
            ([title, read]): [string, (item: EventsObject) => ReturnType<typeof names>] => [
              title,
              (item) => names(read(item)),
            ],
          ),
          ["Created", ({ metadata }) => <When time={seconds(metadata.creationTimestamp)} />],
        ]}
      />
    </div>
  );
}

function Dependants({ namespace, name }: { namespace: string; name: string }) {
  const loaded = useJson<List<EventsObject>>(apiOf("Sensor", { namespace }), 10);
  const used = (sensor: EventsObject) =>
    dependenciesOf(sensor).filter(({ source }) => source === name);
  const table = (sensors: EventsObject[]) =>
    sensors.length ? (
      <table>
        <thead>
          <tr>
            <th>Name</th>
            <th>Status</th>
            <th class="minor">Events</th>
          </tr>
        </thead>
        <tbody>
          {sensors.map((sensor) => (
            <tr key={sensor.metadata.uid}>
              <td class="main">
                <Named metadata={sensor.metadata} href={pageOf("Sensor", sensor.metadata)} />
              </td>
              <td>
                <Status of={sensor} />
              </td>
              <td class="minor">
                {used(sensor)
                  .map(({ event }) => event)
                  .join(", ")}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    ) : (
      <p class="none">No sensor depends on it.</p>
    );
  return (
    <div class="card">
      <div class="row toolbar">
        <h2>Sensors</h2>
      </div>
      <div class="scrolls">
        <Await loaded={loaded}>
          {({ items }) => table(items?.filter((each) => used(each).length) ?? [])}
        </Await>
      </div>
    </div>
  );
}

function SensorRuns({ namespace, sensor }: { namespace: string; sensor: EventsObject }) {
  const { name } = sensor.metadata;
  return (
    <div class="stack">
      {namespacesBeyond(namespace, [sensor]).map((other) => (
        <p key={other} class="card padded" role="note">
          The runs below are those in {namespace}. Its triggers also submit to{" "}
          <a class="link" href={runsPage(other, name)}>
            {other}
          </a>
          .
        </p>
      ))}
      <History namespace={namespace} label={runsSelector(name)} />
    </div>
  );
}

export function ObjectPage({ kind, namespace, name }: Place & { name: string }) {
  useTitle(name);
  const loaded = useJson<EventsObject>(apiOf(kind, { namespace, name }), 5);
  const [key, setKey] = useParam("key");
  const page = (object: EventsObject) => {
    const { reason } = healthOf(object);
    const log = (
      <div class="card manifest">
        <Log kind={kind} of={object} chosen={key} choose={setKey} />
      </div>
    );
    return (
      <>
        <Heading
          metadata={object.metadata}
          parent={[WORDS[kind].list, listOf(KINDS[kind].segment, namespace)]}
          badge={<Status of={object} isBadge />}
        >
          <Links
            scope={kind === "Sensor" ? "sensor-logs" : "event-source-logs"}
            subject={{ metadata: object.metadata }}
          />
          <a class="button" href={withQuery(path`event-flow/${namespace}`, { search: name })}>
            Show in the flow
          </a>
          <DeleteButton
            kind={kind}
            resource={object}
            reload={loaded.reload}
            warning={WORDS[kind].warning}
          />
        </Heading>
        {reason && <Notice>{reason}</Notice>}
        <StoredTabs
          kind={kind}
          resource={object}
          reload={loaded.reload}
          more={[
            ["logs", "Logs", log],
            ["events", "Events", <KubeEvents key="events" kind={kind} of={object} />],
          ]}
        >
          <div class="card padded stack">
            <Overview kind={kind} of={object} />
          </div>
          {kind === "Sensor" ? (
            <SensorRuns namespace={namespace} sensor={object} />
          ) : (
            <Dependants namespace={namespace} name={name} />
          )}
        </StoredTabs>
      </>
    );
  };
  return (
    <div class="page">
      <AwaitStored loaded={loaded} kind={kind} namespace={namespace} name={name}>
        {page}
      </AwaitStored>
    </div>
  );
}

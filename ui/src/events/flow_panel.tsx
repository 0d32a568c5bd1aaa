import { useRef } from "preact/hooks";
import { KINDS, pageOf } from "../lib/kinds";
import { useParam } from "../lib/router";
import { Events } from "../node/events";
import { Button, Tabs } from "../parts/controls";
import { usePanel } from "../parts/panel";
import { Empty } from "../parts/states";
import { type Flow, partsOf } from "./flow_model";
import { Log, Overview, Status } from "./overview";

const TABS: [string, string][] = [
  ["summary", "Summary"],
  ["logs", "Logs"],
  ["events", "Events"],
];

/** The sensor or the event source that a card belongs to. */
export function FlowPanel({ flow, id, close }: { flow: Flow; id: string; close: () => void }) {
  const { namespace, type, name, key } = partsOf(id);
  const kind = type === "EventSource" ? "EventSource" : "Sensor";
  const object = (kind === "Sensor" ? flow.sensors : flow.sources).find(
    ({ metadata }) => metadata.namespace === namespace && metadata.name === name,
  );
  const [wished, setTab] = useParam("tab", "summary");
  const tab = TABS.some(([own]) => own === wished) ? wished : "summary";
  const ref = useRef<HTMLElement>(null);
  usePanel(ref, close);
  return (
    <aside
      ref={ref}
      class="card panel fill"
      aria-label={`The ${KINDS[kind].noun} ${name}`}
      tabIndex={-1}
    >
      <div class="row title">
        <h2 class="clip" title={name}>
          {name}
        </h2>
        {object && <Status of={object} isBadge />}
        <span class="grow" />
        {object && (
          <a class="button" href={pageOf(kind, object.metadata)}>
            Open the {KINDS[kind].noun}
          </a>
        )}
        <Button label="Close" icon="close" look="quiet" isIconOnly onClick={close} />
      </div>
      {object ? (
        <Tabs label="About it" tabs={TABS} current={tab} onChange={setTab}>
          {tab === "logs" ? (
            <Log kind={kind} of={object} chosen={type === kind || type === "Trigger" ? key : ""} />
          ) : (
            <div class="summary" tabIndex={0}>
              {tab === "events" ? (
                <Events key={kind + name} namespace={namespace} kind={kind} name={name} />
              ) : (
                <Overview kind={kind} of={object} chosen={key} />
              )}
            </div>
          )}
        </Tabs>
      ) : (
        <Empty
          icon="warning"
          title="Not found"
          text={`The namespace ${namespace} has no ${KINDS[kind].noun} ${name}.`}
        />
      )}
    </aside>
  );
}

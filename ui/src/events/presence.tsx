import type { ComponentChildren } from "preact";
import { useJson } from "../lib/hooks";
import { listOf } from "../lib/router";
import { Await, Empty } from "../parts/states";
import { EventsHeading } from "./heading";

interface Presence {
  isCluster: boolean;
  isInstalled: boolean;
}

/** Draws its children where Argo Events is installed, and otherwise says why there is nothing. */
export function IfInstalled(props: { namespace: string; children: ComponentChildren }) {
  const loaded = useJson<Presence>("tiphys/v1/argo-events", 30);
  if (loaded.data?.isInstalled) return <>{props.children}</>;
  return (
    <div class="page">
      <EventsHeading namespace={props.namespace} />
      <div class="card">
        <Await loaded={loaded}>
          {({ isCluster }) => (
            <Empty
              icon="bolt"
              title={isCluster ? "Argo Events is not installed" : "Argo Events needs a cluster"}
              text={`${
                isCluster
                  ? "This cluster has no CRDs for sensors and event sources."
                  : "This server runs workflows on one machine, which has no sensors or event sources."
              } An event binding starts workflows from webhooks without them.`}
            >
              <a class="button" href={listOf("workflow-event-bindings", props.namespace)}>
                Go to the event bindings
              </a>
            </Empty>
          )}
        </Await>
      </div>
    </div>
  );
}

/** Which of the pages about events an address leads to. */

import { useLayoutEffect } from "preact/hooks";
import { withQuery } from "../lib/api";
import { type Kind, pageOf } from "../lib/kinds";
import { navigate, type Route, setQuery, useRoute } from "../lib/router";
import { BindingList, BindingPage } from "./bindings";
import { partsOf } from "./flow_model";
import { FlowPage } from "./flow_page";
import { IfInstalled } from "./presence";
import { ObjectList, ObjectPage } from "./stored_pages";

const BINDING = "selectedWorkflowEventBinding";
const NO_PANEL = {
  [BINDING]: "",
  sidePanel: "",
  selectedNode: "",
  selectedLogNode: "",
  logTab: "",
};

/** Argo's UI opens in a side panel what has a page here. */
function pageOfPanel({ query }: Route, kind: Kind, namespace: string): string | undefined {
  if (query.get("sidePanel") === "true") return withQuery("new", { kind, namespace });
  const [place, binding] = query.get(BINDING)?.split("/") ?? [];
  if (binding) return pageOf(kind, { namespace: place, name: binding });
  const node = query.get("selectedNode") || query.get("selectedLogNode") || "";
  const { namespace: home, name, key } = partsOf(node);
  return name && withQuery(pageOf(kind, { namespace: home, name }), { tab: "logs", key });
}

function Stored({
  kind,
  namespace,
}: {
  kind: "WorkflowEventBinding" | "Sensor" | "EventSource";
  namespace: string;
}) {
  const route = useRoute();
  const [name, panel] = [route.segments[2], pageOfPanel(route, kind, namespace)];
  useLayoutEffect(() => {
    if (!panel) return;
    setQuery(NO_PANEL); // Or the links back to the list would open the panel again.
    navigate(panel, { replace: true });
  }, [panel]);
  if (kind === "WorkflowEventBinding") {
    return name ? (
      <BindingPage namespace={namespace} name={name} />
    ) : (
      <BindingList namespace={namespace} />
    );
  }
  const place = { kind, namespace };
  return name ? <ObjectPage {...place} name={name} /> : <ObjectList {...place} />;
}

export function EventsPage({ section, namespace }: { section: string; namespace: string }) {
  if (section === "workflow-event-bindings")
    return <Stored kind="WorkflowEventBinding" namespace={namespace} />;
  return (
    <IfInstalled namespace={namespace}>
      {section === "event-flow" ? (
        <FlowPage namespace={namespace} />
      ) : (
        <Stored kind={section === "sensors" ? "Sensor" : "EventSource"} namespace={namespace} />
      )}
    </IfInstalled>
  );
}

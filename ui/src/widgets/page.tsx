/** What Argo's addresses under `widgets/` show: no bar, no login form and no action. */

import { useTitle } from "../lib/hooks";
import { useRoute } from "../lib/router";
import { Badge } from "./badge";
import { GraphWidget } from "./graph";

// Argo's default `nodeSize`, at which a step's card is drawn at its own size.
const NODE_SIZE = 32;

export function Widget() {
  const { segments, query } = useRoute();
  const [, kind, namespace = ""] = segments;
  const subject = { namespace, name: query.get("name") ?? "", label: query.get("label") ?? "" };
  const target = query.get("target") || "_top";
  const options = {
    target,
    hasTools: query.get("showOptions") === "true",
    zoom: Number(query.get("nodeSize")) / NODE_SIZE || undefined,
  };
  useTitle(subject.name || subject.label || "Widget");
  return (
    <main class="widget">
      {kind === "workflow-status-badges" ? (
        <Badge subject={subject} target={target} />
      ) : kind === "workflow-graphs" ? (
        <GraphWidget subject={subject} options={options} />
      ) : (
        <p>There is no such widget.</p>
      )}
    </main>
  );
}

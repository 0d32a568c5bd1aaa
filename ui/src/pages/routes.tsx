/** Which page an address leads to. The addresses are Argo's. */

import { EVENT_SECTIONS, namespaceOf, type Route } from "../lib/router";
import { WorkflowList } from "../list/page";
import { lazy } from "../parts/lazy";
import { WorkflowPage } from "../workflow/page";

const ApiReference = lazy(async () => (await import("../apidocs/page")).ApiReference);
const ComparePage = lazy(async () => (await import("../compare/page")).ComparePage);
const EventsPage = lazy(async () => (await import("../events/page")).EventsPage);
const OtherPage = lazy(async () => (await import("./others")).OtherPage);

export function Page({ route }: { route: Route }) {
  const [section = "workflows", , name = ""] = route.segments;
  const namespace = namespaceOf(route);
  if (EVENT_SECTIONS.includes(section))
    return <EventsPage section={section} namespace={namespace} />;
  switch (section) {
    case "workflows":
      if (!name) return <WorkflowList namespace={namespace} />;
      return <WorkflowPage target={{ namespace, name, uid: route.query.get("uid") ?? "" }} />;
    case "archived-workflows":
      return name ? (
        <WorkflowPage target={{ namespace, name, uid: name }} />
      ) : (
        <WorkflowList namespace={namespace} />
      );
    case "compare":
      return <ComparePage namespace={namespace} />;
    case "apidocs":
      return <ApiReference />;
    default:
      return <OtherPage route={route} />;
  }
}

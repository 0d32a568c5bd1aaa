/** Which page an address leads to. The addresses are Argo's. */

import { CronList, CronPage } from "../cron/pages";
import { InboxPage } from "../inbox/page";
import { isKind } from "../lib/kinds";
import { EVENT_SECTIONS, namespaceOf, type Route } from "../lib/router";
import { WorkflowList } from "../list/page";
import { lazy } from "../parts/lazy";
import { Empty } from "../parts/states";
import { ReportsPage } from "../reports/page";
import { TemplateList, TemplatePage } from "../templates/pages";
import { WorkflowPage } from "../workflow/page";
import { LocksPage } from "./locks";
import { Account } from "./login";
import { NewPage } from "./new";

const ApiReference = lazy(async () => (await import("../apidocs/page")).ApiReference);
const ComparePage = lazy(async () => (await import("../compare/page")).ComparePage);
const EventsPage = lazy(async () => (await import("../events/page")).EventsPage);

export function Page({ route }: { route: Route }) {
  const [section = "workflows", second = "", name = ""] = route.segments;
  const [namespace, kind] = [namespaceOf(route), route.query.get("kind")];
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
    case "workflow-templates":
    case "cluster-workflow-templates": {
      const isCluster = section.startsWith("cluster");
      const props = {
        kind: isCluster ? "ClusterWorkflowTemplate" : "WorkflowTemplate",
        namespace,
      } as const;
      const own = isCluster ? second : name;
      return own ? <TemplatePage {...props} name={own} /> : <TemplateList {...props} />;
    }
    case "cron-workflows":
      return name ? (
        <CronPage namespace={namespace} name={name} />
      ) : (
        <CronList namespace={namespace} />
      );
    case "locks":
      return <LocksPage namespace={namespace} />;
    case "inbox":
      return <InboxPage namespace={namespace} />;
    case "reports":
      return <ReportsPage namespace={namespace} />;
    case "new":
      return <NewPage kind={isKind(kind) ? kind : "Workflow"} namespace={namespace || "default"} />;
    case "compare":
      return <ComparePage namespace={namespace} />;
    case "apidocs":
      return <ApiReference />;
    case "userinfo":
      return <Account />;
    default:
      return (
        <Empty
          icon="search"
          title="There is no such page"
          text="Tiphys has no page for plugins, and none for help."
        >
          <a class="button" href="workflows">
            Go to the workflows
          </a>
        </Empty>
      );
  }
}

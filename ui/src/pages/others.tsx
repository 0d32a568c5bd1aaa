/** The pages that the list and a workflow do without. They are one file: see build.mjs. */

import { CronList, CronPage } from "../cron/pages";
import { InboxPage } from "../inbox/page";
import { isKind } from "../lib/kinds";
import { namespaceOf, type Route } from "../lib/router";
import { Empty } from "../parts/states";
import { ReportsPage } from "../reports/page";
import { TemplateList, TemplatePage } from "../templates/pages";
import { Account } from "./account";
import { LocksPage } from "./locks";
import { NewPage } from "./new";

export function OtherPage({ route }: { route: Route }) {
  const [section = "", second = "", name = ""] = route.segments;
  const [namespace, kind] = [namespaceOf(route), route.query.get("kind")];
  switch (section) {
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

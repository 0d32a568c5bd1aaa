import { useEffect } from "preact/hooks";
import { ApiError, get } from "../lib/api";
import { useTitle } from "../lib/hooks";
import { pageOf } from "../lib/kinds";
import { navigate, useRoute } from "../lib/router";
import { NewLink } from "../pages/new";
import { Button } from "../parts/controls";
import { Links } from "../parts/links";
import { Empty } from "../parts/states";
import { clearFilters, Filters, isFiltered, useSelection } from "./filters";
import { Runs } from "./runs";

/** Someone who may not list every namespace is taken to that of their service account. */
async function narrowToOwnNamespace(): Promise<void> {
  const [before, nobody] = [location.href, { serviceAccountNamespace: "" }];
  const user = await get<typeof nobody>("api/v1/userinfo").catch(() => nobody);
  const namespace = user.serviceAccountNamespace;
  if (!namespace) return;
  const answer = await get("api/v1/workflows/?listOptions.limit=1").catch((error) => error);
  if (answer instanceof ApiError && answer.status === 403 && location.href === before) {
    navigate(pageOf("Workflow", { namespace }), { replace: true });
  }
}

export function WorkflowList({ namespace }: { namespace: string }) {
  const { query } = useRoute();
  useTitle("Workflows");
  useEffect(() => {
    if (!namespace) void narrowToOwnNamespace();
  }, [namespace]);
  const empty = isFiltered(query) ? (
    <Empty icon="search" title="No workflow matches">
      <Button label="Clear the filters" onClick={clearFilters} />
    </Empty>
  ) : (
    <Empty
      icon="workflow"
      title={namespace ? `No workflows in ${namespace}` : "No workflows yet"}
      text={
        <>
          Submit one here, or with <code>tiphys submit FILE</code>. It appears as soon as it is
          stored.
        </>
      }
    />
  );
  return (
    <div class="page">
      <div class="heading">
        <h1>Workflows</h1>
        <div class="row">
          <Links scope="workflow-list" />
          <a class="button" href={pageOf("WorkflowTemplate", { namespace })}>
            From a template
          </a>
          <NewLink kind="Workflow" />
        </div>
      </div>
      <Runs
        namespace={namespace}
        selection={useSelection(query)}
        toolbar={<Filters query={query} />}
        empty={empty}
      />
    </div>
  );
}

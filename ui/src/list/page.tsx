import { useTitle } from "../lib/hooks";
import { pageOf } from "../lib/kinds";
import { useRoute } from "../lib/router";
import { Button } from "../parts/controls";
import { Links } from "../parts/links";
import { NewLink } from "../parts/new_link";
import { Empty } from "../parts/states";
import { clearFilters, Filters, isFiltered, selectionOf } from "./filters";
import { Runs } from "./runs";

export function WorkflowList({ namespace }: { namespace: string }) {
  const { query } = useRoute();
  useTitle("Workflows");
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
        selection={selectionOf(query)}
        toolbar={<Filters query={query} />}
        empty={empty}
      />
    </div>
  );
}

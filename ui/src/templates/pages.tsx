import { useHistoryTab } from "../history/page";
import { withQuery } from "../lib/api";
import { seconds } from "../lib/format";
import { useJson, useTitle } from "../lib/hooks";
import { apiOf, pageOf } from "../lib/kinds";
import { runsOf } from "../lib/labels";
import { keepingNamespace, listOf, useParam } from "../lib/router";
import type { Template } from "../lib/types";
import { History } from "../list/runs";
import { Heading, When } from "../parts/layout";
import { NewLink } from "../parts/new_link";
import { Share } from "../widgets/share";
import { DeleteButton } from "./deletion";
import { AwaitStored } from "./editing";
import { StoredList } from "./list";
import { SubmitForm } from "./submit";
import { StoredTabs } from "./tabs";

interface TemplatesProps {
  kind: "WorkflowTemplate" | "ClusterWorkflowTemplate";
  namespace: string;
}

export function TemplateList({ kind, namespace }: TemplatesProps) {
  useTitle("Templates");
  const [search] = useParam("search");
  const scope = (own: typeof kind, text: string) => (
    <a
      href={keepingNamespace(withQuery(pageOf(own, { namespace }), { search }))}
      aria-current={own === kind ? "page" : undefined}
    >
      {text}
    </a>
  );
  const parameters = ({ spec }: Template) =>
    spec?.arguments?.parameters?.map(({ name }) => name).join(", ");
  return (
    <div class="page">
      <div class="heading">
        <h1>Templates</h1>
        <NewLink kind={kind} />
      </div>
      <StoredList<Template>
        kind={kind}
        namespace={kind === "WorkflowTemplate" ? namespace : ""}
        icon="file"
        purpose="A template is a stored workflow, which anyone can submit from a form."
        fields={["spec.entrypoint", "spec.arguments.parameters.name"]}
        columns={[
          ["Entrypoint", ({ spec }) => spec?.entrypoint],
          ["Parameters", (template) => <div class="clip">{parameters(template)}</div>],
          ["Created", ({ metadata }) => <When time={seconds(metadata.creationTimestamp)} />],
        ]}
      >
        <nav class="toggles" aria-label="Scope">
          {scope("WorkflowTemplate", "Namespace")}
          {scope("ClusterWorkflowTemplate", "Cluster")}
        </nav>
      </StoredList>
    </div>
  );
}

export function TemplatePage({ kind, namespace, name }: TemplatesProps & { name: string }) {
  useTitle(name);
  const loaded = useJson<Template>(apiOf(kind, { namespace, name }));
  const history = useHistoryTab(kind, name);
  const list =
    kind === "WorkflowTemplate"
      ? listOf("workflow-templates", namespace)
      : keepingNamespace(pageOf(kind, {}));
  const label = runsOf(kind, name);
  return (
    <div class="page">
      <AwaitStored loaded={loaded} kind={kind} namespace={namespace} name={name}>
        {(template) => (
          <>
            <Heading metadata={template.metadata} parent={["Templates", list]}>
              <Share namespace={namespace} label={label} />
              <DeleteButton
                kind={kind}
                resource={template}
                reload={loaded.reload}
                warning="Workflows that refer to it can no longer be submitted."
              />
            </Heading>
            <StoredTabs kind={kind} resource={template} reload={loaded.reload} more={[history]}>
              <SubmitForm
                kind={kind}
                template={template}
                namespace={namespace || "default"}
                reload={loaded.reload}
              />
              <History namespace={namespace} label={label} />
            </StoredTabs>
          </>
        )}
      </AwaitStored>
    </div>
  );
}

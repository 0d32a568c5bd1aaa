import { YamlView } from "../editor/view";
import { withQuery } from "../lib/api";
import { moment, seconds } from "../lib/format";
import { useJson } from "../lib/hooks";
import { type Kind, pageOf } from "../lib/kinds";
import { ARGO, type Workflow } from "../lib/types";
import { Events } from "../node/events";
import { ParameterValues } from "../node/values";
import { type Fact, Facts, Section } from "../parts/layout";
import { Await } from "../parts/states";
import { ownRoute, type Target } from "./feed";

const ORIGINS: [string, string, Kind][] = [
  ["Template", "workflow-template", "WorkflowTemplate"],
  ["Cluster template", "cluster-workflow-template", "ClusterWorkflowTemplate"],
  ["Cron workflow", "cron-workflow", "CronWorkflow"],
  ["Resubmitted from", "resubmitted-from-workflow", "Workflow"],
];

export function Summary({ workflow }: { workflow: Workflow }) {
  const { metadata, spec, status } = workflow;
  const { namespace, labels = {} } = metadata;
  const origin = (kind: Kind, name?: string) =>
    name && (
      <a class="link" href={pageOf(kind, { namespace, name })}>
        {name}
      </a>
    );
  return (
    <section class="summary" aria-label="Details" tabIndex={0}>
      <Section title="Run">
        <Facts
          facts={[
            ["Created", moment(seconds(metadata.creationTimestamp))],
            ["Started", moment(seconds(status?.startedAt))],
            ["Finished", moment(seconds(status?.finishedAt))],
            ["Entrypoint", spec?.entrypoint],
            ["Service account", spec?.serviceAccountName],
            ...ORIGINS.map(
              ([text, label, kind]): Fact => [text, origin(kind, labels[ARGO + label])],
            ),
            ["UID", metadata.uid],
            ...(status?.conditions ?? []).map(({ type, message }): Fact => [type, message]),
          ]}
        />
      </Section>
      <ParameterValues title="Parameters" values={spec?.arguments} />
      <ParameterValues title="Outputs" values={status?.outputs} />
      <Section title="Labels">
        <div class="row">
          {Object.entries(labels).map(([key, value]) => (
            <a
              key={key}
              class="chip"
              href={withQuery(pageOf("Workflow", { namespace }), { label: `${key}=${value}` })}
            >
              {key}={value}
            </a>
          ))}
        </div>
      </Section>
      <Section title="Events">
        <Events namespace={namespace ?? ""} kind="Workflow" name={metadata.name} times={status} />
      </Section>
    </section>
  );
}

export function Manifest({ target }: { target: Target }) {
  const loaded = useJson<string>(ownRoute(target, "manifest"));
  return (
    <Await loaded={loaded}>{(manifest) => <YamlView label="Manifest" text={manifest} />}</Await>
  );
}

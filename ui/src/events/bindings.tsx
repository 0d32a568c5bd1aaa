/** WorkflowEventBindings: which events each selects, and what it submits for them. */

import { seconds } from "../lib/format";
import { useJson, useTitle } from "../lib/hooks";
import { apiOf } from "../lib/kinds";
import { listOf } from "../lib/router";
import { ARGO, type Metadata, type Resource, type Spec } from "../lib/types";
import { History } from "../list/runs";
import { type Fact, Facts, Heading, Section, When } from "../parts/layout";
import { NewLink } from "../parts/new_link";
import { Snippet } from "../parts/snippet";
import { DeleteButton } from "../templates/deletion";
import { AwaitStored } from "../templates/editing";
import { StoredList } from "../templates/list";
import { StoredTabs } from "../templates/tabs";
import { curlFor } from "./event_request";
import { EventsHeading } from "./heading";
import { KubeEvents, TemplateLink } from "./overview";

const KIND = "WorkflowEventBinding";

interface Binding extends Resource {
  spec?: {
    event?: { selector?: string };
    submit?: {
      workflowTemplateRef?: Spec["workflowTemplateRef"];
      /** Each value is an expression. */
      metadata?: Partial<Metadata> & { generateName?: string };
      arguments?: {
        parameters?: { name: string; value?: string; valueFrom?: { event?: string } }[];
        artifacts?: { name: string }[];
      };
    };
  };
}

function Submitted({ binding: { metadata, spec } }: { binding: Binding }) {
  const reference = spec?.submit?.workflowTemplateRef;
  if (!reference) return <>Nothing</>;
  const { name, clusterScope: isCluster = false } = reference;
  return <TemplateLink name={name} isCluster={isCluster} namespace={metadata.namespace ?? ""} />;
}

export function BindingList({ namespace }: { namespace: string }) {
  const selector = ({ spec }: Binding) => (
    <div class="clip expression" title={spec?.event?.selector}>
      {spec?.event?.selector}
    </div>
  );
  return (
    <div class="page">
      <EventsHeading namespace={namespace}>
        <NewLink kind={KIND} />
      </EventsHeading>
      <StoredList<Binding>
        kind={KIND}
        namespace={namespace}
        icon="bolt"
        purpose="A binding submits a template for each event that it selects, such as a webhook's."
        fields={["spec.event", "spec.submit.workflowTemplateRef"]}
        columns={[
          ["Submits", (binding) => <Submitted binding={binding} />],
          ["Selects", selector],
          ["Created", ({ metadata }) => <When time={seconds(metadata.creationTimestamp)} />],
        ]}
      />
    </div>
  );
}

function Overview({ binding }: { binding: Binding }) {
  const { event, submit } = binding.spec ?? {};
  const { name, generateName, labels = {}, annotations = {} } = submit?.metadata ?? {};
  const { parameters = [], artifacts = [] } = submit?.arguments ?? {};
  const computed = [
    ["Name", name],
    ["Name prefix", generateName],
    ...Object.entries(labels).map(([key, text]) => [`Label ${key}`, text]),
    ...Object.entries(annotations).map(([key, text]) => [`Annotation ${key}`, text]),
  ];
  const code = (text?: string) => text && <code>{text}</code>;
  const expressions = [
    event?.selector,
    ...parameters.map(({ valueFrom }) => valueFrom?.event),
    ...computed.map(([, text]) => text),
  ].map((text) => text ?? "");
  return (
    <div class="card padded stack">
      <Section title="Selects">
        <pre class="value block">{event?.selector || "It has no selector, so it fails."}</pre>
      </Section>
      <Section title="Submits">
        <Facts
          facts={[
            ["Template", <Submitted key="template" binding={binding} />],
            ...computed.map(([title = "", text]): Fact => [title, code(text)]),
            ["Artifacts", artifacts.map((artifact) => artifact.name).join(", ")],
          ]}
        />
      </Section>
      {parameters.length > 0 && (
        <Section title="Parameters">
          <Facts
            facts={parameters.map((each) => [
              each.name,
              code(each.valueFrom?.event) || each.value || <small>Empty</small>,
            ])}
          />
        </Section>
      )}
      <Section title="Send an event">
        <Snippet
          label="the command"
          text={curlFor(binding.metadata.namespace ?? "", expressions)}
        />
        <small>
          It names what the binding reads. Fill in values that the selector accepts. Every binding
          of the namespace gets the event, and <code>tiphys auth token</code> prints a token.
        </small>
      </Section>
    </div>
  );
}

export function BindingPage({ namespace, name }: { namespace: string; name: string }) {
  useTitle(name);
  const loaded = useJson<Binding>(apiOf(KIND, { namespace, name }), 10);
  const list = listOf("workflow-event-bindings", namespace);
  return (
    <div class="page">
      <AwaitStored loaded={loaded} kind={KIND} namespace={namespace} name={name}>
        {(binding) => (
          <>
            <Heading metadata={binding.metadata} parent={["Event bindings", list]}>
              <DeleteButton
                kind={KIND}
                resource={binding}
                reload={loaded.reload}
                warning="Its events will start nothing. The workflows that it submitted stay."
              />
            </Heading>
            <StoredTabs
              kind={KIND}
              resource={binding}
              reload={loaded.reload}
              more={[["events", "Events", <KubeEvents key="events" kind={KIND} of={binding} />]]}
            >
              <Overview binding={binding} />
              <History namespace={namespace} label={`${ARGO}workflow-event-binding=${name}`} />
            </StoredTabs>
          </>
        )}
      </AwaitStored>
    </div>
  );
}

/** All that waits for a person, in the namespaces that the user may list. */

import { useEffect } from "preact/hooks";
import { path, withQuery } from "../lib/api";
import { count, seconds } from "../lib/format";
import { useJson, useTitle } from "../lib/hooks";
import { pageOf } from "../lib/kinds";
import { useParam } from "../lib/router";
import { noteNamespaces } from "../lib/session";
import type { Metadata } from "../lib/types";
import { askToResume } from "../node/resume";
import { ActionButton, type Perform } from "../parts/action";
import { type Fact, Facts, When } from "../parts/layout";
import { Named } from "../parts/markdown";
import { type Paged, Pager } from "../parts/pager";
import { Value } from "../parts/parameters";
import { PhaseIcon } from "../parts/phase";
import { Await, Empty, Notice } from "../parts/states";
import { type NextStep, Starts } from "./starts";

/** Without a `nodeId`, it is the workflow that is suspended. */
interface Gate {
  nodeId: string;
  label: string;
  since: string | null;
  inputs: Record<string, string>;
  asks: string[];
  starts: NextStep[];
  moreStarts: number;
}

interface Waiting {
  metadata: Metadata;
  parameters: Record<string, string>;
  gates: Gate[];
  moreGates: number;
}

interface Inbox {
  items: Waiting[];
  page: Paged;
  /** How many wait in the user's other namespaces. */
  elsewhere: number;
  /** The namespaces in which the user may resume. */
  resumable: string[];
}

const REFRESH_SECONDS = 3;

function Values({ title, values }: { title: string; values: Record<string, string> }) {
  const facts = Object.entries(values).map(
    ([name, text]): Fact => [name, <Value key={name} text={text} />],
  );
  return facts.length ? (
    <div class="section">
      <h3>{title}</h3>
      <Facts facts={facts} />
    </div>
  ) : null;
}

function Approval({ item, gate, resume }: { item: Waiting; gate: Gate; resume?: Perform }) {
  const { nodeId, label, since, inputs, asks } = gate;
  const page = withQuery(pageOf("Workflow", item.metadata), { nodeId });
  const isBare = !Object.keys({ ...inputs, ...item.parameters }).length;
  return (
    <div class="approval" role="group" aria-label={`${label || "All"} of ${item.metadata.name}`}>
      <div class="row ask">
        <PhaseIcon phase="Suspended" isLabelled />
        <p class="grow">
          <a class="link" href={page}>
            {nodeId ? label : "The whole workflow"}
          </a>{" "}
          {!nodeId && "is suspended"}
          {nodeId && (asks.length ? `asks for ${asks.join(", ")}` : "waits for approval")}{" "}
          <small>
            <When time={seconds(since)} />
          </small>
        </p>
        {resume ? (
          <ActionButton label="Resume" icon="play" look="primary" perform={resume} />
        ) : (
          <span class="chip">You may not resume it</span>
        )}
      </div>
      <div class="halves">
        <div class="stack">
          <Values title="Inputs" values={inputs} />
          <Values title="The workflow's parameters" values={item.parameters} />
          {isBare && <p class="muted">It has no inputs.</p>}
        </div>
        <Starts steps={gate.starts} more={gate.moreStarts} />
      </div>
    </div>
  );
}

interface ItemProps {
  item: Waiting;
  mayResume: boolean;
  reload: () => void;
}

function Item({ item, mayResume, reload }: ItemProps) {
  const { metadata, gates, moreGates } = item;
  const page = pageOf("Workflow", metadata);
  return (
    <article class="card" aria-label={`${metadata.namespace}/${metadata.name}`}>
      <div class="row unwrapped toolbar">
        <div class="grow" role="heading" aria-level={2}>
          <Named metadata={metadata} href={page} />
        </div>
        <span class="chip">{metadata.namespace}</span>
      </div>
      {gates.map((gate) => (
        <Approval
          key={gate.nodeId}
          item={item}
          gate={gate}
          resume={mayResume ? () => askToResume([{ metadata }], gate.nodeId, reload) : undefined}
        />
      ))}
      {moreGates > 0 && (
        <p class="row footer">
          <a class="link" href={page}>
            The workflow has {count(moreGates, "more approval")}
          </a>
        </p>
      )}
    </article>
  );
}

export function InboxPage({ namespace }: { namespace: string }) {
  useTitle("Inbox");
  const address = withQuery(path`tiphys/v1/inbox/${namespace}`, { offset: useParam("offset")[0] });
  // The stream of changes is for those who may list all that it tells of.
  const loaded = useJson<Inbox>(address, REFRESH_SECONDS);
  const { data } = loaded;
  useEffect(() => noteNamespaces(data?.items.map((each) => each.metadata.namespace) ?? []), [data]);
  const total = data?.page.count ?? 0;
  return (
    <div class="page inbox">
      <div class="heading">
        <div class="row">
          <h1>Inbox</h1>
          <span class="vitals" role="status">
            {total > 0 &&
              `${count(total, "workflow")} ${total > 1 ? "wait" : "waits"} for a person`}
          </span>
        </div>
      </div>
      {!!data?.elsewhere && (
        <Notice phase="Suspended">
          <span class="grow">
            Other namespaces have {count(data.elsewhere, "waiting workflow")}.
          </span>
          <a class="button" href="inbox">
            Show all namespaces
          </a>
        </Notice>
      )}
      <Await loaded={loaded}>
        {({ items, page, resumable }) =>
          items.length ? (
            <>
              {items.map((item) => (
                <Item
                  key={item.metadata.uid}
                  item={item}
                  reload={loaded.reload}
                  mayResume={resumable.includes(item.metadata.namespace ?? "")}
                />
              ))}
              <Pager noun="Workflows" page={page} />
            </>
          ) : (
            <div class="card">
              <Empty
                icon="pause"
                title={`Nothing waits for a person${namespace && ` in ${namespace}`}`}
                text="A workflow is listed here while it is suspended, or waits at a suspend step that has no duration."
              />
            </div>
          )
        }
      </Await>
    </div>
  );
}

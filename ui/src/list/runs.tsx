/** A live page of workflows, for the list and for the history of a template or a cron workflow. */

import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { ComparePair } from "../compare/link";
import { useWaiting, WaitingChip } from "../inbox/waiting";
import { path, type Query, withQuery } from "../lib/api";
import { count, elapsed, seconds } from "../lib/format";
import { useJson, useNow } from "../lib/hooks";
import { apiOf, isArchived, workflowPage } from "../lib/kinds";
import { info, noteNamespaces } from "../lib/session";
import { useStore } from "../lib/store";
import { follow } from "../lib/stream";
import type { List, Workflow } from "../lib/types";
import { askToResume } from "../node/resume";
import { Button, Check } from "../parts/controls";
import { Icon } from "../parts/icon";
import { When } from "../parts/layout";
import { Named } from "../parts/markdown";
import { Phase, Progress, phaseOf } from "../parts/phase";
import { Await } from "../parts/states";
import { Operations } from "../workflow/operations";

const PAGE_SIZE = 50;
const FIELDS = [
  "metadata",
  "items.metadata",
  ...["suspend", "shutdown", "arguments.parameters"].map((field) => `items.spec.${field}`),
  ...["phase", "message", "startedAt", "finishedAt", "progress"].map(
    (field) => `items.status.${field}`,
  ),
].join(",");

function Took({ workflow: { status } }: { workflow: Workflow }) {
  const end = seconds(status?.finishedAt);
  return <>{elapsed(seconds(status?.startedAt), end, useNow(!end))}</>;
}

interface TableProps {
  workflows: Workflow[];
  hasNamespaces: boolean;
  waiting: Set<string | undefined>;
  picked: Set<string | undefined>;
  pick: (workflows: Workflow[], isPicked: boolean) => void;
}

function Table({ workflows, hasNamespaces, waiting, picked, pick }: TableProps) {
  const { columns = [] } = useStore(info);
  const isPicked = ({ metadata }: Workflow) => picked.has(metadata.uid);
  return (
    <table>
      <thead>
        <tr>
          <th class="narrow">
            <Check
              label="Select all"
              isBare
              checked={workflows.every(isPicked)}
              onChange={(on) => pick(workflows, on)}
            />
          </th>
          <th>Name</th>
          <th>Phase</th>
          {hasNamespaces && <th class="minor">Namespace</th>}
          <th class="minor">Progress</th>
          <th class="minor">Created</th>
          <th class="minor">Took</th>
          {columns.map(({ name }) => (
            <th key={name} class="minor">
              {name}
            </th>
          ))}
          <th class="least">Message</th>
        </tr>
      </thead>
      <tbody>
        {workflows.map((workflow) => {
          const { metadata, status } = workflow;
          return (
            <tr key={metadata.uid} class={isPicked(workflow) ? "chosen" : undefined}>
              <td class="narrow">
                <Check
                  label={`Select ${metadata.name}`}
                  isBare
                  checked={isPicked(workflow)}
                  onChange={(on) => pick([workflow], on)}
                />
              </td>
              <td class="main">
                <div class="row unwrapped">
                  <Named metadata={metadata} href={workflowPage(workflow)} />
                  {isArchived(workflow) && (
                    <span class="chip">
                      <Icon name="archive" /> Archived
                    </span>
                  )}
                  {waiting.has(metadata.uid) && <WaitingChip namespace={metadata.namespace} />}
                  {metadata.deletionTimestamp && <span class="chip">Deleting</span>}
                </div>
              </td>
              <td>
                <Phase phase={phaseOf(workflow)} />
              </td>
              {hasNamespaces && <td class="minor">{metadata.namespace}</td>}
              <td class="minor">
                <Progress progress={status?.progress} phase={phaseOf(workflow)} />
              </td>
              <td class="minor">
                <When time={seconds(metadata.creationTimestamp)} />
              </td>
              <td class="minor">
                <Took workflow={workflow} />
              </td>
              {columns.map(({ name, type, key }) => (
                <td key={name} class="minor">
                  {(type === "annotation" ? metadata.annotations : metadata.labels)?.[key]}
                </td>
              ))}
              <td class="least message" title={status?.message}>
                {status?.message}
              </td>
            </tr>
          );
        })}
      </tbody>
    </table>
  );
}

interface RunsProps {
  namespace: string;
  selection: Query;
  /** Above the table, until some rows are selected. */
  toolbar: ComponentChildren;
  empty: ComponentChildren;
}

export function Runs({ namespace, selection, toolbar, empty }: RunsProps) {
  const firstPage = withQuery(apiOf("Workflow", { namespace }), selection);
  // The tokens that led to this page. They, and what is picked, hold for one selection only.
  const [trail, setTrail] = useState({ of: firstPage, tokens: [] as string[] });
  const tokens = trail.of === firstPage ? trail.tokens : [];
  const paging = {
    "listOptions.limit": PAGE_SIZE,
    "listOptions.continue": tokens.at(-1),
    fields: FIELDS,
    // Said outright, it keeps the label that tells a live workflow from the archive's copy.
    archived: "true",
  };
  const loaded = useJson<List<Workflow>>(
    withQuery(apiOf("Workflow", { namespace }), { ...selection, ...paging }),
  );
  const { data, reload } = loaded;
  const waiting = useWaiting(namespace, data);
  useEffect(
    () => follow(path`tiphys/v1/changes/${namespace}`, reload, reload),
    [namespace, reload],
  );
  useEffect(
    () => noteNamespaces(data?.items?.map(({ metadata }) => metadata.namespace) ?? []),
    [data],
  );

  const [picked, setPicked] = useState(new Set<string | undefined>());
  const pick = (some: Workflow[], isPicked: boolean) =>
    setPicked((old) => {
      const next = new Set(old);
      for (const { metadata } of some) next[isPicked ? "add" : "delete"](metadata.uid);
      return next;
    });
  const workflows = data?.items ?? [];
  // Only rows that can be seen are acted on.
  const chosen = workflows.filter(({ metadata }) => picked.has(metadata.uid));
  const onDone = (_: string, workflow: Workflow) => {
    pick([workflow], false);
    reload();
  };
  const next = data?.metadata?.continue;
  const turn = (to: string[]) => {
    setTrail({ of: firstPage, tokens: to });
    scrollTo(0, 0);
  };

  return (
    <div class="card" aria-busy={loaded.isStale}>
      {chosen.length ? (
        <div class="row toolbar picking">
          <strong class="grow" role="status">
            {count(chosen.length)} selected
          </strong>
          <ComparePair workflows={chosen} />
          <Operations workflows={chosen} onDone={onDone} resume={askToResume} />
          <Button
            label="Clear the selection"
            icon="close"
            look="quiet"
            isIconOnly
            onClick={() => setPicked(new Set())}
          />
        </div>
      ) : (
        <div class="row toolbar">{toolbar}</div>
      )}
      <Await loaded={loaded}>
        {() =>
          workflows.length ? (
            <div class="scrolls">
              <Table
                workflows={workflows}
                hasNamespaces={!namespace}
                waiting={waiting}
                picked={picked}
                pick={pick}
              />
            </div>
          ) : (
            empty
          )
        }
      </Await>
      {(next || tokens.length > 0) && (
        <div class="row footer">
          <span class="muted grow">Page {tokens.length + 1}</span>
          <Button
            label="Newer"
            icon="left"
            disabled={!tokens.length}
            onClick={() => turn(tokens.slice(0, -1))}
          />
          <Button
            label="Older"
            icon="right"
            disabled={!next || loaded.isStale}
            onClick={() => turn([...tokens, next ?? ""])}
          />
        </div>
      )}
    </div>
  );
}

/** The workflows that carry one of Argo's labels. */
export function History({ namespace, label }: { namespace: string; label: string }) {
  return (
    <Runs
      namespace={namespace}
      selection={{ "listOptions.labelSelector": label }}
      toolbar={<h2>Runs</h2>}
      empty={<p class="none">It has no runs yet.</p>}
    />
  );
}

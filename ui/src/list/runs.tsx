/** A live page of workflows, for the list and for the history of a template or a cron workflow. */

import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { useWaiting, WaitingChip } from "../inbox/waiting";
import { path, type Query, withQuery } from "../lib/api";
import { useChanges } from "../lib/changes";
import { count, elapsed, seconds } from "../lib/format";
import { useJson, useNow } from "../lib/hooks";
import { apiOf, isArchived, workflowPage } from "../lib/kinds";
import { setQuery, useRoute } from "../lib/router";
import { info, noteNamespaces } from "../lib/session";
import { useStore } from "../lib/store";
import type { List, Workflow } from "../lib/types";
import { Button, Check } from "../parts/controls";
import { Icon } from "../parts/icon";
import { When } from "../parts/layout";
import { Named } from "../parts/markdown";
import { Phase, Progress, phaseOf } from "../parts/phase";
import { Await } from "../parts/states";
import { MOST_SELECTED, type Picking, PickingBar, usePicking } from "./selection";

const PAGE_SIZE = 50;
const RECOUNT_SECONDS = 10;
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
  picking: Picking;
}

function Table({ workflows, hasNamespaces, waiting, picking }: TableProps) {
  const { columns = [] } = useStore(info);
  const { has: isPicked, pick } = picking;
  return (
    <table>
      <thead>
        <tr>
          <th class="narrow">
            <Check
              label="Select all"
              isBare
              checked={workflows.every(isPicked)}
              onChange={(on) => (on ? pick(workflows, true) : picking.clear())}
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

export function Runs({ namespace, selection: given, toolbar, empty }: RunsProps) {
  // Said outright, it keeps the label that tells a live workflow from the archive's copy.
  const selection = { archived: "true", ...given };
  const listOf = (limit: number, from?: string | number) =>
    withQuery(apiOf("Workflow", { namespace }), {
      ...selection,
      "listOptions.limit": limit,
      "listOptions.continue": from,
      fields: FIELDS,
    });
  // The server's token holds a page still as workflows come. Only Older has one to give.
  const { query } = useRoute();
  const offset = Math.max(Math.floor(Number(query.get("offset"))) || 0, 0);
  const address = listOf(PAGE_SIZE, query.get("after") || offset);
  // As time passes, workflows leave a span such as the last hour.
  const loaded = useJson<List<Workflow>>(address, given.createdWithin ? RECOUNT_SECONDS : 0);
  const { data, reload } = loaded;
  const waiting = useWaiting(namespace, data);
  useChanges(namespace, reload);
  useEffect(
    () => noteNamespaces(data?.items?.map(({ metadata }) => metadata.namespace) ?? []),
    [data],
  );

  const workflows = data?.items ?? [];
  const next = data?.metadata?.continue;
  const isPaged = !!next || offset > 0;
  // Counting a large archive takes longer than a page of it, so it is done apart, and less often.
  const counted = useJson<number>(
    isPaged ? withQuery(path`tiphys/v1/total/${namespace}`, selection) : undefined,
    RECOUNT_SECONDS,
  );
  const total = isPaged ? (counted.isStale ? undefined : counted.data) : workflows.length;
  const picking = usePicking(address, loaded.isStale ? undefined : workflows);
  const isPagePicked = isPaged && total !== undefined && workflows.every(picking.has);
  const turn = (to: number, after = "") => {
    setQuery({ offset: Math.max(to, 0), after }, { replace: false });
    scrollTo(0, 0);
  };

  return (
    <div class="card" aria-busy={loaded.isStale}>
      {picking.chosen.length ? (
        <PickingBar
          picking={picking}
          more={isPagePicked ? { total, address: listOf(MOST_SELECTED) } : undefined}
          reload={() => {
            reload();
            counted.reload();
          }}
        />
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
                picking={picking}
              />
            </div>
          ) : offset ? (
            <p class="none">This page is empty. The workflows are on the newer ones.</p>
          ) : (
            empty
          )
        }
      </Await>
      {(isPaged || workflows.length > 0) && (
        <div class="row footer">
          <span class="muted grow">
            {isPaged && `Page ${Math.ceil(offset / PAGE_SIZE) + 1}`}
            {isPaged && total !== undefined && " · "}
            {total !== undefined && count(total, "workflow")}
          </span>
          {isPaged && (
            <>
              <Button
                label="Newer"
                icon="left"
                disabled={!offset}
                onClick={() => turn(offset - PAGE_SIZE)}
              />
              <Button
                label="Older"
                icon="right"
                disabled={!next || loaded.isStale}
                onClick={() => turn(offset + PAGE_SIZE, next)}
              />
            </>
          )}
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

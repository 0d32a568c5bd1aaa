import { useMemo } from "preact/hooks";
import { CompareLink } from "../compare/link";
import { Graph } from "../graph/graph";
import { elapsed, seconds } from "../lib/format";
import { useJson, useNow, useTitle } from "../lib/hooks";
import { isArchived, pageOf } from "../lib/kinds";
import { navigate, setQuery, useRoute } from "../lib/router";
import type { Workflow } from "../lib/types";
import { Logs } from "../node/logs";
import { NodePanel } from "../node/panel";
import { askToResume } from "../node/resume";
import { Why } from "../node/why";
import { Button, Tabs } from "../parts/controls";
import { Icon } from "../parts/icon";
import { Heading, When } from "../parts/layout";
import { Links } from "../parts/links";
import { isFailure, isUnderWay, Phase, PhaseCounts, phaseOf } from "../parts/phase";
import { Empty, Failure, Loading, Notice } from "../parts/states";
import { Share } from "../widgets/share";
import { RetryNotices } from "./affected";
import { type Feed, ownRoute, type Target, useFeed } from "./feed";
import { firstFailure } from "./findings";
import { Operations, ShutdownNotice } from "./operations";
import { goToResult } from "./rerun";
import { Manifest, Summary } from "./summary";
import { NodeTable } from "./table";
import { Timeline } from "./timeline";
import type { Unit } from "./tree";
import { useView, type View } from "./view";

// The keys are Argo's, so that its links open the same tab.
const TABS: [string, string][] = [
  ["workflow", "Graph"],
  ["timeline", "Timeline"],
  ["table", "Table"],
  ["logs", "Logs"],
  ["summary", "Details"],
  ["manifest", "YAML"],
];

export function WorkflowPage({ target }: { target: Target }) {
  const { feed, error } = useFeed(target);
  useTitle(feed?.head.metadata.name ?? target.name);
  if (feed) {
    // The address may say `@latest`, or give the UID of one that is not archived.
    const { name, uid = "" } = feed.head.metadata;
    return (
      <Shown feed={feed} target={{ ...target, name, uid: isArchived(feed.head) ? uid : "" }} />
    );
  }
  return <div class="page">{error ? <Failure error={error} /> : <Loading />}</div>;
}

function Vitals({ view }: { view: View }) {
  const { status } = view.feed.head;
  const [start, end] = [seconds(status?.startedAt), seconds(status?.finishedAt)];
  const now = useNow(!end);
  return (
    <>
      {isArchived(view.feed.head) && (
        <span>
          <Icon name="archive" /> Archived
        </span>
      )}
      {start > 0 && (
        <span>
          <Icon name="clock" /> {elapsed(start, end, now)}, started <When time={start} />
        </span>
      )}
      <PhaseCounts counts={view.tree.top.counts} />
    </>
  );
}

function Actions({ view, target }: { view: View; target: Target }) {
  const { head, steps } = view.feed;
  const waits =
    head.spec?.suspend || [...steps.values()].some(({ phase }) => phase === "Suspended");
  const onDone = (verb: string, workflow: Workflow, result: Workflow) => {
    if (verb === "Delete") navigate(pageOf("Workflow", { namespace: target.namespace }));
    else goToResult(workflow, result);
  };
  return (
    <>
      <Links scope="workflow" subject={{ ...head, workflow: head }} />
      <CompareLink workflow={head} />
      <Share namespace={target.namespace} name={target.name} />
      <Operations workflows={[head]} onDone={onDone} resume={waits ? askToResume : undefined} />
    </>
  );
}

/** Of a workflow that has failed, only the server can tell which failures were forgiven. */
function useFailure({ feed, tree }: View, target: Target): Unit | undefined {
  const phase = phaseOf(feed.head);
  // The time makes it another address after each retry.
  const address = ownRoute(target, "why", { ended: feed.head.status?.finishedAt });
  const why = useJson<{ causes: { nodeId: string }[] }>(isFailure(phase) ? address : undefined);
  const cause = why.isStale ? undefined : why.data?.causes.find(({ nodeId }) => nodeId);
  return useMemo(
    () => (isUnderWay(phase) ? firstFailure(tree.top) : cause && tree.units.get(cause.nodeId)),
    [tree, feed, cause],
  );
}

function Trouble({ view, target }: { view: View; target: Target }) {
  const { feed } = view;
  const failure = useFailure(view, target);
  const [phase, message] = [phaseOf(feed.head), feed.head.status?.message];
  if (feed.isDeleted) return <Notice phase="Omitted">This workflow has been deleted.</Notice>;
  if (failure) {
    const cause = `${view.nameOf(failure)}: ${failure.step.message || failure.step.phase}`;
    // "child 'ID' failed" says less than the step does.
    const isInherited = feed.head.status?.cause?.reason === "ChildFailed";
    const isTelling = message && message !== failure.step.message && !isInherited;
    return (
      <Notice>
        <span class="grow">{isTelling ? `${message} · ${cause}` : cause}</span>
        <Button
          label="Go to first failure"
          onClick={() => setQuery({ nodeId: failure.step.id, nodePanelView: "" })}
        />
      </Notice>
    );
  }
  return message ? (
    <Notice phase={isFailure(phase) ? "Failed" : "Pending"}>{message}</Notice>
  ) : null;
}

function WorkflowLog({ view: { tree, feed }, target }: { view: View; target: Target }) {
  // A pod's name ends as its node's ID does.
  const stepOf = (pod: string) => {
    const label = tree.units.get(target.name + pod.slice(pod.lastIndexOf("-")))?.step.label;
    return label?.replace(`${target.name}.`, "") ?? pod;
  };
  const inSets = [...feed.steps.values()].filter(({ type }) => type === "Container");
  return (
    <Logs
      target={target}
      containers={[...new Set(["main", ...inSets.map(({ label }) => label)])]}
      isLive={isUnderWay(phaseOf(feed.head))}
      stepOf={stepOf}
    />
  );
}

function Content({ tab, view, target }: { tab: string; view: View; target: Target }) {
  const { head, steps } = view.feed;
  const isLive = isUnderWay(phaseOf(head));
  if (tab === "summary") return <Summary workflow={head} />;
  if (tab === "manifest") return <Manifest target={target} />;
  if (tab === "logs")
    return <WorkflowLog key={head.status?.startedAt} view={view} target={target} />;
  if (!steps.size) {
    return (
      <Empty icon="workflow" title={isLive ? "No step has started yet" : "No step ran"}>
        {isLive && <Why target={target} />}
      </Empty>
    );
  }
  if (tab === "timeline") return <Timeline view={view} />;
  return tab === "table" ? <NodeTable view={view} /> : <Graph view={view} />;
}

function Shown({ feed, target }: { feed: Feed; target: Target }) {
  const { query } = useRoute();
  const tab = TABS.find(([key]) => key === query.get("tab"))?.[0] ?? "workflow";
  // Argo links to a step's log as `sidePanel=logs:NODE:CONTAINER`.
  const loggedId = /^logs:([^:]+)/.exec(query.get("sidePanel") ?? "")?.[1];
  const view = useView(feed, query.get("nodeId") ?? loggedId ?? "", (nodeId) =>
    setQuery({ nodeId, sidePanel: "" }),
  );
  const step = view.tree.units.get(view.chosenId)?.step;
  const isSuspended = !!view.tree.top.counts.Suspended && !view.tree.top.counts.Running;
  return (
    <div class="page whole">
      <Heading
        metadata={feed.head.metadata}
        parent={["Workflows", pageOf("Workflow", { namespace: target.namespace })]}
        badge={<Phase phase={isSuspended ? "Suspended" : phaseOf(feed.head)} isBadge />}
        facts={<Vitals view={view} />}
      >
        {!feed.isDeleted && <Actions view={view} target={target} />}
      </Heading>
      <Trouble view={view} target={target} />
      {!feed.isDeleted && <ShutdownNotice workflow={feed.head} />}
      <RetryNotices workflow={feed.head} />
      <div class="split">
        <div class="card fill">
          <Tabs label="Views" tabs={TABS} current={tab} onChange={(key) => setQuery({ tab: key })}>
            <Content tab={tab} view={view} target={target} />
          </Tabs>
        </div>
        {step && step.number >= 0 && (
          <NodePanel
            target={target}
            view={view}
            step={step}
            tab={query.get("nodePanelView") || (loggedId ? "logs" : "")}
          />
        )}
      </div>
    </div>
  );
}

import { CompareLink } from "../compare/link";
import { Graph } from "../graph/graph";
import { count, elapsed, seconds } from "../lib/format";
import { useNow, useTitle } from "../lib/hooks";
import { isArchived } from "../lib/kinds";
import { listOf, navigate, setQuery, useRoute } from "../lib/router";
import type { Workflow } from "../lib/types";
import { Logs } from "../node/logs";
import { NodePanel } from "../node/panel";
import { askToResume } from "../node/resume";
import { Why } from "../node/why";
import { Tabs } from "../parts/controls";
import { Icon } from "../parts/icon";
import { Heading, When } from "../parts/layout";
import { Links } from "../parts/links";
import { isUnderWay, Phase, PhaseCounts, phaseOf } from "../parts/phase";
import { Empty, Failure, Loading, Notice } from "../parts/states";
import { Share } from "../widgets/share";
import { RetryNotices } from "./affected";
import { type Feed, type Target, targetOf, useFeed } from "./feed";
import { Operations, ShutdownNotice } from "./operations";
import { goToResult } from "./rerun";
import { Manifest, Summary } from "./summary";
import { NodeTable } from "./table";
import { Timeline } from "./timeline";
import { DEEPEST } from "./tree";
import { Trouble } from "./trouble";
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
// What the address says of the step that is open, and would mean nothing for the next.
const OF_ONE_STEP = { sidePanel: "", stepContainer: "", stepMatch: "", artifact: "", attempts: "" };

export function WorkflowPage({ target }: { target: Target }) {
  const { feed, error } = useFeed(target);
  useTitle(feed?.head.metadata.name ?? target.name);
  // The address may say `@latest`, or give the UID of one that is not archived.
  if (feed) return <Shown feed={feed} target={targetOf(feed.head)} />;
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
    if (verb === "Delete") navigate(listOf("workflows", target.namespace));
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

function WorkflowLog({ view, target }: { view: View; target: Target }) {
  const { tree, feed } = view;
  // A pod's name ends as its node's ID does.
  const stepOf = (pod: string) => {
    const step = tree.units.get(target.name + pod.slice(pod.lastIndexOf("-")))?.step;
    return step ? view.pathOf(step) : pod;
  };
  const inSets = [...feed.steps.values()].filter(({ type }) => type === "Container");
  return (
    <Logs
      target={target}
      containers={inSets.map(({ label }) => label)}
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
        {isLive && <Why target={target} choose={view.choose} />}
      </Empty>
    );
  }
  if (tab === "table") return <NodeTable view={view} />;
  return (
    <>
      {view.tree.isCut && (
        <Notice phase="Pending">
          Steps that lie more than {count(DEEPEST)} deep are not drawn. The table has them all.
        </Notice>
      )}
      {tab === "timeline" ? <Timeline view={view} /> : <Graph view={view} />}
    </>
  );
}

function Shown({ feed, target }: { feed: Feed; target: Target }) {
  const { query } = useRoute();
  const tab = TABS.find(([key]) => key === query.get("tab"))?.[0] ?? "workflow";
  // Argo links to a step's log as `sidePanel=logs:NODE:CONTAINER`.
  const [, loggedId, container] = /^logs:([^:]+):?(.*)/.exec(query.get("sidePanel") ?? "") ?? [];
  const view = useView(feed, query.get("nodeId") ?? loggedId ?? "", (nodeId, changes) =>
    setQuery({ nodeId, ...OF_ONE_STEP, ...changes }),
  );
  const step = view.tree.units.get(view.chosenId)?.step;
  const isSuspended = !!view.tree.top.counts.Suspended && !view.tree.top.counts.Running;
  return (
    <div class="page whole">
      <Heading
        metadata={feed.head.metadata}
        parent={["Workflows", listOf("workflows", target.namespace)]}
        badge={<Phase phase={isSuspended ? "Suspended" : phaseOf(feed.head)} isBadge />}
        facts={<Vitals view={view} />}
      >
        {!feed.isDeleted && <Actions view={view} target={target} />}
      </Heading>
      <Trouble view={view} />
      {!feed.isDeleted && <ShutdownNotice workflow={feed.head} />}
      <RetryNotices workflow={feed.head} />
      <div class="split">
        <div class="card fill">
          <Tabs
            label="Views"
            tabs={TABS}
            current={tab}
            onChange={(key) => setQuery({ tab: key, sort: "" })}
          >
            <Content tab={tab} view={view} target={target} />
          </Tabs>
        </div>
        {step && step.number >= 0 && (
          <NodePanel
            target={target}
            view={view}
            step={step}
            tab={query.get("nodePanelView") || (loggedId ? "logs" : "")}
            container={container}
          />
        )}
      </div>
    </div>
  );
}

import { useEffect, useState } from "preact/hooks";
import { Graph } from "../graph/graph";
import { workflowPage } from "../lib/kinds";
import { changed } from "../lib/router";
import type { Workflow } from "../lib/types";
import { Phase, phaseOf } from "../parts/phase";
import { Loading } from "../parts/states";
import { type Feed, targetOf, useFeed } from "../workflow/feed";
import { useView } from "../workflow/view";
import { listPage } from "./badge";
import { type Subject, useLatest } from "./latest";

export interface Options {
  /** The frame in which a click opens the workflow. */
  target: string;
  hasTools: boolean;
  /** Without it, the graph fits the frame. */
  zoom?: number;
}

type Fed = ReturnType<typeof useFeed>;

/** The stream is open for as long as this is drawn. */
function Following({ workflow, onChange }: { workflow: Workflow; onChange: (fed: Fed) => void }) {
  const fed = useFeed(targetOf(workflow));
  useEffect(() => {
    if (fed.feed || fed.error) onChange(fed);
  }, [fed]);
  return null;
}

function Steps({ feed, options }: { feed: Feed; options: Options }) {
  const view = useView(feed, "", (nodeId) => {
    const page = changed(workflowPage(feed.head), { nodeId });
    open(new URL(page, document.baseURI), options.target);
  });
  if (!feed.steps.size) return <p class="none">No step has started.</p>;
  return <Graph view={view} firstZoom={options.zoom ?? "fit"} />;
}

function Run({ workflow, options }: { workflow: Workflow; options: Options }) {
  const [{ feed, error }, setFed] = useState<Fed>({});
  // One that has ended gives its connection up, until a retry opens it again.
  const end = workflow.status?.finishedAt;
  const isSettled = end && end === feed?.head.status?.finishedAt;
  return (
    <>
      {!isSettled && <Following workflow={workflow} onChange={setFed} />}
      <a class="row unwrapped caption" href={workflowPage(workflow)} target={options.target}>
        <strong class="clip">{workflow.metadata.name}</strong>
        <Phase phase={phaseOf(feed?.head ?? workflow)} />
      </a>
      {feed && <Steps feed={feed} options={options} />}
      {!feed && (error ? <p class="none">{error.message}</p> : <Loading />)}
    </>
  );
}

export function GraphWidget({ subject, options }: { subject: Subject; options: Options }) {
  const { workflow, lack, error } = useLatest(subject);
  return (
    <div class={options.hasTools ? "fill graph-widget" : "fill graph-widget plain"}>
      {workflow && <Run key={workflow.metadata.uid} workflow={workflow} options={options} />}
      {!workflow && !lack && <Loading />}
      {lack && (
        <p class="none">
          {lack === "log in" ? "Log in to see this." : (error?.message ?? "No workflow matches.")}{" "}
          <a class="link" href={listPage(subject)} target={options.target}>
            Open Tiphys
          </a>
        </p>
      )}
    </div>
  );
}

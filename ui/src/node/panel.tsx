import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { YamlView } from "../editor/yaml";
import { elapsed, moment } from "../lib/format";
import { useJson, useNow } from "../lib/hooks";
import { setQuery } from "../lib/router";
import { ActionButton } from "../parts/action";
import { Button, Tabs } from "../parts/controls";
import { Facts, Section } from "../parts/layout";
import { Links } from "../parts/links";
import { isFailure, isUnderWay, Phase, PhaseCounts, PhaseIcon, phaseOf } from "../parts/phase";
import { Await, Empty, Notice } from "../parts/states";
import type { Step, Target } from "../workflow/feed";
import { askToRetryFrom } from "../workflow/rerun";
import type { View } from "../workflow/view";
import { Artifacts } from "./artifacts";
import { type Detail, detailRoute } from "./detail";
import { Events } from "./events";
import { Logs } from "./logs";
import { askToResume } from "./resume";
import { ParameterValues } from "./values";
import { Why } from "./why";

const TABS: [string, string][] = [
  ["summary", "Overview"],
  ["logs", "Logs"],
  ["artifacts", "Artifacts"],
  ["events", "Events"],
  ["yaml", "YAML"],
];

interface PanelProps {
  target: Target;
  view: View;
  step: Step;
  tab: string;
}

function Overview({ target, view, step, detail }: Omit<PanelProps, "tab"> & { detail: Detail }) {
  const { node, pod } = detail;
  const now = useNow(!step.end);
  const { memoizationStatus: cache } = node;
  const unit = view.tree.units.get(step.id);
  const workflow = view.feed.head;
  const subject = { metadata: { namespace: target.namespace, name: pod }, status: node, workflow };
  return (
    <section class="summary" aria-label="Overview" tabIndex={0}>
      {isFailure(step.phase) && node.message && <Notice>{node.message}</Notice>}
      {(isUnderWay(step.phase) || step.type === "Skipped") && (
        <Why key={step.phase} target={target} nodeId={step.id} />
      )}
      <Facts
        facts={[
          ["Message", !isFailure(step.phase) && node.message],
          ["Template", step.template],
          ["Type", step.type],
          ["Started", moment(step.start)],
          ["Finished", moment(step.end)],
          [step.end ? "Took" : "So far", elapsed(step.start, step.end, now)],
          ["Progress", node.progress !== "1/1" && node.progress !== "0/1" && node.progress],
          ["Holds", !!unit?.members.length && <PhaseCounts counts={unit.counts} />],
          ["Exit code", node.outputs?.exitCode],
          ["Cache", cache && `${cache.hit ? "Hit" : "Miss"} for ${cache.key}`],
          ["Pod", pod],
          ["Host", node.hostNodeName],
          ["Full name", node.name],
        ]}
      />
      {unit?.isRetried && (
        <Section title="Attempts">
          {unit.members.slice(-50).map(({ step: attempt }) => (
            <button
              key={attempt.id}
              type="button"
              class="pick"
              onClick={() => view.choose(attempt.id)}
            >
              <PhaseIcon phase={attempt.phase} />
              {attempt.label}
              <span class="clip muted">{attempt.message}</span>
            </button>
          ))}
        </Section>
      )}
      <ParameterValues title="Inputs" values={node.inputs} />
      <ParameterValues title="Outputs" values={node.outputs} />
      {pod && (
        <div class="row">
          <Links scope="pod" subject={subject} />
          <Links scope="pod-logs" subject={subject} />
        </div>
      )}
    </section>
  );
}

function Body({ detail, tab, ...props }: PanelProps & { detail: Detail }) {
  const { target, step } = props;
  const { node, pod, containers = ["main"] } = detail;
  if (tab === "artifacts") return <Artifacts target={target} node={node} />;
  if (tab === "yaml") return <YamlView label="The step's template and status" text={detail.yaml} />;
  if (tab === "summary") return <Overview {...props} detail={detail} />;
  if (tab === "events") {
    return (
      <section class="summary" aria-label="Events" tabIndex={0}>
        <Events namespace={target.namespace} kind="Pod" name={pod} times={node} />
      </section>
    );
  }
  if (!pod)
    return <Empty icon="file" title="No log" text="Only steps that run a program have one." />;
  // A retry runs a pod of the same name again.
  const run = `${pod} ${node.startedAt}`;
  return (
    <Logs
      key={run}
      target={target}
      pod={pod}
      containers={containers}
      isLive={isUnderWay(step.phase)}
    />
  );
}

export function NodePanel({ target, view, step, tab: wished }: PanelProps) {
  const loaded = useJson<Detail>(detailRoute(target, step.id));
  const { reload } = loaded;
  const workflow = view.feed.head;
  const attempts = step.type === "Retry" && view.tree.units.get(step.id)?.members.length;
  const state = `${step.phase} ${step.message} ${step.start} ${step.end} ${attempts}`;
  const seen = useRef({ id: step.id, state });
  useEffect(() => {
    if (seen.current.id === step.id && seen.current.state !== state) reload();
    seen.current = { id: step.id, state };
  }, [step.id, state, reload]);

  const ref = useRef<HTMLElement>(null);
  const { choose } = view;
  useLayoutEffect(() => {
    const opener = document.activeElement;
    const close = (event: KeyboardEvent) => {
      if (
        event.key !== "Escape" ||
        event.defaultPrevented ||
        document.querySelector("dialog[open]")
      )
        return;
      if (ref.current?.contains(document.activeElement) && opener instanceof HTMLElement)
        opener.focus();
      choose("");
    };
    // On a narrow screen it covers the graph.
    if (ref.current && getComputedStyle(ref.current).position === "fixed") ref.current.focus();
    addEventListener("keydown", close);
    return () => removeEventListener("keydown", close);
  }, []);

  const hasFailedProgram =
    isFailure(step.phase) && loaded.data?.pod && loaded.data.node.outputs?.exitCode;
  const tab = TABS.find(([key]) => key === wished)?.[0] ?? (hasFailedProgram ? "logs" : "summary");
  return (
    <aside ref={ref} class="card panel fill" aria-label={`Step ${step.label}`} tabIndex={-1}>
      <div class="row title">
        <h2 class="clip" title={step.label}>
          {step.label}
        </h2>
        <Phase phase={step.phase} isBadge />
        <span class="grow" />
        {step.phase === "Suspended" && (
          <ActionButton
            label="Resume this step"
            icon="play"
            perform={() => askToResume([workflow], step.id)}
          />
        )}
        {!isUnderWay(phaseOf(workflow)) && !view.feed.isDeleted && (
          <Button
            label="Retry from here"
            icon="retry"
            onClick={() => askToRetryFrom(workflow, step)}
          />
        )}
        <Button label="Close" icon="close" look="quiet" isIconOnly onClick={() => choose("")} />
      </div>
      <Tabs
        label="About this step"
        tabs={TABS}
        current={tab}
        onChange={(key) => setQuery({ nodePanelView: key })}
      >
        <Await loaded={loaded.isStale ? { ...loaded, data: undefined } : loaded}>
          {(detail) => (
            <Body key={step.id} target={target} view={view} step={step} tab={tab} detail={detail} />
          )}
        </Await>
      </Tabs>
    </aside>
  );
}

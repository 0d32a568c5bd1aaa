import { useEffect, useRef } from "preact/hooks";
import { YamlView } from "../editor/view";
import { moment } from "../lib/format";
import { useJson, useNow } from "../lib/hooks";
import { setQuery } from "../lib/router";
import { ActionButton } from "../parts/action";
import { Button, Tabs } from "../parts/controls";
import { useFirst } from "../parts/cut";
import { Facts, Section } from "../parts/layout";
import { Links } from "../parts/links";
import { usePanel } from "../parts/panel";
import { isFailure, isUnderWay, Phase, PhaseCounts, PhaseIcon, phaseOf } from "../parts/phase";
import { Await, Empty, Notice } from "../parts/states";
import type { Step, Target } from "../workflow/feed";
import { cpuOf, didNotRun, Mark, MEANINGS, memoryOf } from "../workflow/marks";
import { askToRetryFrom } from "../workflow/rerun";
import { ownUnit } from "../workflow/tree";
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
  /** The one whose log a link asks for. */
  container?: string;
}

function Overview({ target, view, step, detail }: Omit<PanelProps, "tab"> & { detail: Detail }) {
  const { node } = detail;
  const pod = didNotRun(step) ? undefined : detail.worker || detail.pod;
  const now = useNow(!step.end);
  const { memoizationStatus: cache } = node;
  const unit = ownUnit(view.tree, step);
  const span = view.clock.spanOf(unit);
  const all = unit.isRetried ? unit.members.toReversed() : [];
  const [attempts, rest] = useFirst(all, { param: "attempts", step: 50, noun: "attempt" });
  const workflow = view.feed.head;
  const subject = { metadata: { namespace: target.namespace, name: pod }, status: node, workflow };
  return (
    <section class="summary" aria-label="Overview" tabIndex={0}>
      {(isUnderWay(step.phase) || (step.type === "Skipped" && !step.mark && !detail.cause)) && (
        <Why key={step.phase} target={target} nodeId={step.id} choose={view.choose} />
      )}
      <Facts
        facts={[
          ["Message", !isFailure(step.phase) && node.message],
          [step.mark, MEANINGS[step.mark]],
          ["Template", step.template],
          ["Type", step.type],
          ["Started", moment(span.start)],
          ["Finished", moment(span.end)],
          [step.end ? "Took" : "So far", view.took(unit, now)],
          ["CPU time", cpuOf(step)],
          ["Peak memory", memoryOf(step)],
          ["Progress", node.progress !== "1/1" && node.progress !== "0/1" && node.progress],
          ["Holds", !!unit.members.length && <PhaseCounts counts={unit.counts} />],
          ["Exit code", node.outputs?.exitCode],
          ["Cache", cache && `${cache.hit ? "Hit" : "Miss"} for ${cache.key}`],
          ["Kept from", !!node.keptFromTry && `Try ${node.keptFromTry}`],
          ["Cache miss", node.cacheMiss],
          ["Pod", pod],
          ["Host", node.hostNodeName],
          ["Full name", node.name],
        ]}
      />
      {unit.isRetried && (
        <Section title="Attempts, the latest first">
          {attempts.map(({ step: attempt }) => (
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
          {rest}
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

/** Above every tab, since the log of a step that failed may look healthy. */
function Failed({ detail: { node, cause }, choose }: { detail: Detail; choose: View["choose"] }) {
  if (!cause) return null;
  const said = [cause.summary, ...cause.details].join("\n");
  const isOwn = cause.nodeId === node.id || !cause.nodeId;
  return (
    <Notice>
      <div class="grow cause">
        {isOwn ? (
          "It"
        ) : (
          <button type="button" class="link" onClick={() => choose(cause.nodeId)}>
            {cause.name}
          </button>
        )}{" "}
        {said}
        {node.message && !said.includes(node.message) && <p class="muted">{node.message}</p>}
      </div>
    </Notice>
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
        <Events namespace={target.namespace} kind="Pod" name={detail.worker || pod} times={node} />
      </section>
    );
  }
  if (!pod) {
    const text = MEANINGS[step.mark] ?? "Only steps that run a program have one.";
    return <Empty icon="file" title="No log" text={text} />;
  }
  // A retry runs a pod of the same name again.
  const run = `${pod} ${node.startedAt}`;
  return (
    <Logs
      key={run}
      target={target}
      pod={pod}
      containers={containers}
      absence={didNotRun(step) ? MEANINGS[step.mark] : undefined}
      first={props.container || detail.container}
      isLive={isUnderWay(step.phase)}
    />
  );
}

export function NodePanel({ target, view, step, tab: wished, container }: PanelProps) {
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
  usePanel(ref, () => choose(""));

  const detail = loaded.isStale ? undefined : loaded.data;
  // The server names a pod if its log may say more.
  const hasFailedProgram =
    isFailure(step.phase) &&
    detail?.pod &&
    detail.cause?.pod === detail.pod &&
    detail.node.outputs?.exitCode;
  const tab = TABS.find(([key]) => key === wished)?.[0] ?? (hasFailedProgram ? "logs" : "summary");
  return (
    <aside ref={ref} class="card panel fill" aria-label={`Step ${step.label}`} tabIndex={-1}>
      <div class="row title">
        <h2 class="clip" title={step.label}>
          {step.label}
        </h2>
        <Phase phase={step.phase} isBadge />
        <Mark step={step} />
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
      {view.placeOf(step) && (
        <p class="place clip muted" title={view.pathOf(step)}>
          In {view.placeOf(step)}
        </p>
      )}
      {detail && isFailure(step.phase) && <Failed detail={detail} choose={choose} />}
      <Tabs
        label="About this step"
        tabs={TABS}
        current={tab}
        onChange={(key) => setQuery({ nodePanelView: key })}
      >
        <Await loaded={{ ...loaded, data: detail }}>
          {(detail) => (
            <Body
              key={step.id}
              target={target}
              view={view}
              step={step}
              tab={tab}
              detail={detail}
              container={container}
            />
          )}
        </Await>
      </Tabs>
    </aside>
  );
}

/** One step in both runs: what changed, and each run's outputs and log. */

import { bytes, cpuTime } from "../lib/format";
import { artifactRoute } from "../node/detail";
import { Logs } from "../node/logs";
import { Facts } from "../parts/layout";
import { isUnderWay } from "../parts/phase";
import type { Target } from "../workflow/feed";
import { Changes } from "./changes";
import { SIDES, type Side, type StepDiff, type StepSide } from "./types";

export type Targets = Record<Side, Target>;

function Downloads({ step, target }: { step: StepSide; target: Target }) {
  return (
    <span class="row">
      {step.artifacts?.map((name) => (
        <a
          key={name}
          class="link"
          href={artifactRoute(target, step.nodeId, "outputs", name)}
          target="_blank"
          rel="noopener"
        >
          {name}
        </a>
      ))}
    </span>
  );
}

function OneSide({ step, target }: { step: StepSide; target: Target }) {
  const outputs = Object.entries(step.outputs ?? {});
  return (
    <>
      <Facts
        facts={[
          ["Step", step.name],
          ["Result", step.origin],
          ["Cache miss", step.cacheMiss],
          ["CPU time", step.cpuSeconds !== undefined && cpuTime(step.cpuSeconds)],
          ["Peak memory", !!step.peakMemoryBytes && bytes(step.peakMemoryBytes)],
          ["Artifacts", step.artifacts && <Downloads step={step} target={target} />],
        ]}
      />
      {outputs.length > 0 && (
        <Facts facts={outputs.map(([name, value]) => [name, <pre class="value">{value}</pre>])} />
      )}
      {step.pod && (
        <div class="card fill compared-log">
          <Logs
            key={`${target.name}/${step.pod}`}
            target={target}
            pod={step.pod}
            containers={step.containers ?? ["main"]}
            isLive={isUnderWay(step.phase)}
          />
        </div>
      )}
    </>
  );
}

interface Props {
  step: StepDiff;
  targets: Targets;
  names: string[];
}

export function StepDetail({ step, targets, names }: Props) {
  return (
    <div class="stack compared-step">
      {step.changes && <Changes changes={step.changes} names={names} />}
      {step.artifacts?.map(({ name, state, detail }) => (
        <p key={name}>
          The artifact <strong>{name}</strong> was {state === "unknown" ? "not compared" : state}
          {detail ? `: ${detail}.` : "."}
        </p>
      ))}
      <div class="sides">
        {SIDES.map((side, index) => {
          const own = step[side];
          return (
            <section key={side} class="stack" aria-label={`${step.name} in the ${side} run`}>
              <h3>{names[index]}</h3>
              {own ? (
                <OneSide step={own} target={targets[side]} />
              ) : (
                <p class="muted">This run has no such step.</p>
              )}
            </section>
          );
        })}
      </div>
    </div>
  );
}

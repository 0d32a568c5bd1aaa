/** What resuming would start, as the server has worked it out. */

import { count } from "../lib/format";
import { Icon } from "../parts/icon";

export interface NextStep {
  name: string;
  template: string;
  after: string[];
  when: string;
  arguments: Record<string, string>;
  isLoop: boolean;
  isApproval: boolean;
}

function Step({ step }: { step: NextStep }) {
  const { name, template, after, when, isLoop, isApproval } = step;
  const notes = [
    template && template !== name.split(".").at(-1) && `calls ${template}`,
    isLoop && "for each item",
    after.length ? `after ${after.join(", ")}` : "at once",
    isApproval && "waits for another approval",
  ];
  return (
    <li>
      <Icon name={isApproval ? "pause" : isLoop ? "repeat" : "play"} />
      <div class="grow">
        <strong>{name}</strong> <small>{notes.filter(Boolean).join(" · ")}</small>
        {when && (
          <p class="muted">
            Only if <code>{when}</code>
          </p>
        )}
        <p class="row snug">
          {Object.entries(step.arguments).map(([key, value]) => (
            <code key={key}>
              {key}={value}
            </code>
          ))}
        </p>
      </div>
    </li>
  );
}

export function Starts({ steps, more }: { steps: NextStep[]; more: number }) {
  return (
    <div class="section">
      <h3>What it would start</h3>
      {!steps.length && <p class="muted">No step follows it.</p>}
      <ol class="starts">
        {steps.map((step) => (
          <Step key={step.name} step={step} />
        ))}
      </ol>
      {more > 0 && <p class="muted">And {count(more, "more step")}.</p>}
    </div>
  );
}

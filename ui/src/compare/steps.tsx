import { Fragment } from "preact";
import { count, duration } from "../lib/format";
import { setQuery, useFlag, useParam } from "../lib/router";
import { Check, Filter } from "../parts/controls";
import { Icon } from "../parts/icon";
import { Pager } from "../parts/pager";
import { Phase } from "../parts/phase";
import { StepDetail, type Targets } from "./step";
import type { StepDiff, StepSide } from "./types";

const PAGE_SIZE = 100;

export function took(seconds: number): string {
  return seconds < 10 ? `${Number(seconds.toFixed(2))}s` : duration(seconds);
}

function Outcome({ step }: { step?: StepSide }) {
  if (!step) return <span class="muted">No such step</span>;
  return (
    <div class="row unwrapped">
      <Phase phase={step.phase} />
      {step.seconds !== undefined && <span class="muted">{took(step.seconds)}</span>}
      {step.origin && <span class="chip">{step.origin}</span>}
    </div>
  );
}

function slowdown({ left, right }: StepDiff): string {
  if (left?.seconds === undefined || right?.seconds === undefined) return "";
  const more = right.seconds - left.seconds;
  return Math.abs(more) < 0.005 ? "" : `${more > 0 ? "+" : "−"}${took(Math.abs(more))}`;
}

function whatDiffers({ left, right, changes = [], artifacts = [] }: StepDiff): string {
  if (!left || !right) return left ? "Removed" : "Added";
  const fields = changes.map(({ path }) => path.split(".")[0]);
  const files = artifacts.map(({ state }) =>
    state === "unknown" ? "artifacts not compared" : "artifacts",
  );
  return [...new Set([...fields, ...files])].join(", ");
}

interface Props {
  steps: StepDiff[];
  targets: Targets;
  names: string[];
}

export function Steps({ steps, targets, names }: Props) {
  const [[search], [chosen, choose], [offset]] = [
    useParam("search"),
    useParam("step"),
    useParam("offset"),
  ];
  const [isNarrowed] = useFlag("differing");
  const matching = steps.filter(
    (step) =>
      (step.differs || step.artifacts || !isNarrowed) &&
      step.name.toLowerCase().includes(search.toLowerCase()),
  );
  const first = Number(offset) > 0 && Number(offset) < matching.length ? Number(offset) : 0;
  const shown = matching.slice(first, first + PAGE_SIZE);
  return (
    <section class="card" aria-label="Steps">
      <div class="row toolbar">
        <h2>Steps</h2>
        <span class="muted grow" role="status">
          {count(steps.filter(({ differs }) => differs).length)} of {count(steps.length)} differ
        </span>
        <Check
          label="Only those that differ"
          checked={isNarrowed}
          onChange={(differing) => setQuery({ differing, offset: "" })}
        />
        <Filter
          label="Find a step"
          value={search}
          onChange={(text) => setQuery({ search: text, offset: "" })}
          isSearch
        />
      </div>
      {shown.length ? (
        <div class="scrolls">
          <table class="compared-steps">
            <thead>
              <tr>
                <th>Step</th>
                {names.map((name, index) => (
                  <th key={index}>{name}</th>
                ))}
                <th>Time</th>
                <th>Differences</th>
              </tr>
            </thead>
            <tbody>
              {shown.map((step) => {
                const isOpen = step.name === chosen;
                return (
                  <Fragment key={`${step.left?.nodeId}/${step.right?.nodeId}`}>
                    <tr class={isOpen ? "chosen" : undefined}>
                      <td>
                        <button
                          type="button"
                          class="pick"
                          aria-expanded={isOpen}
                          onClick={() => choose(isOpen ? "" : step.name)}
                        >
                          <Icon name={isOpen ? "down" : "right"} />
                          <strong>{step.name}</strong>
                        </button>
                      </td>
                      <td>
                        <Outcome step={step.left} />
                      </td>
                      <td>
                        <Outcome step={step.right} />
                      </td>
                      <td>{slowdown(step)}</td>
                      <td>{whatDiffers(step)}</td>
                    </tr>
                    {isOpen && (
                      <tr class="opened">
                        <td colSpan={5}>
                          <StepDetail step={step} targets={targets} names={names} />
                        </td>
                      </tr>
                    )}
                  </Fragment>
                );
              })}
            </tbody>
          </table>
        </div>
      ) : (
        <p class="none">No step matches.</p>
      )}
      {matching.length > PAGE_SIZE && (
        <div class="row end footer">
          <Pager noun="Steps" page={{ offset: first, count: matching.length, size: PAGE_SIZE }} />
        </div>
      )}
    </section>
  );
}

import { count, relative } from "../lib/format";
import { Icon } from "../parts/icon";
import { PhaseCounts, PhaseIcon } from "../parts/phase";
import { Mark, usageOf } from "../workflow/marks";
import { isLoop, LOOP, type Unit } from "../workflow/tree";
import type { View } from "../workflow/view";
import type { Placed } from "./drawing";

function contents(unit: Unit): string {
  if (isLoop(unit)) return count(unit.members.length, "item");
  return unit.isRetried ? count(unit.members.length, "attempt") : "";
}

/** The second line: why it failed or waits if it says so, and otherwise what it used or runs. */
function remark({ step }: Unit, now: number): string {
  if (step.until > 0) return `Goes on ${relative(Math.max(step.until, now), now)}`;
  if (step.phase === "Suspended")
    return step.until ? "Waiting out its duration" : "Waiting to be resumed";
  if (step.message && step.phase !== "Succeeded") return step.message;
  if (step.cpu || step.memory) return usageOf(step);
  return step.template && step.template !== step.label ? step.template : step.phase;
}

interface CardProps {
  box: Placed;
  view: View;
  now: number;
  isTabStop: boolean;
}

export function Card({
  box: { unit, inner, x, y, width, height },
  view,
  now,
  isTabStop,
}: CardProps) {
  const { step } = unit;
  const isOpen = inner !== undefined;
  const [name, isGroup] = [view.nameOf(unit), unit.members.length > 0];
  const kind = isOpen ? "frame" : isGroup ? "node folded" : "node";
  return (
    <div
      class={unit === view.chosen ? `${kind} chosen` : kind}
      data-phase={step.phase}
      style={{ transform: `translate(${x}px, ${y}px)`, width: `${width}px`, height: `${height}px` }}
    >
      <button
        type="button"
        class="face"
        data-id={step.id}
        tabIndex={isTabStop ? 0 : -1}
        title={[step.type === "StepGroup" ? name : view.pathOf(step), step.message, usageOf(step)]
          .filter(Boolean)
          .join("\n")}
        onClick={() => (step.type === LOOP ? view.toggle(unit) : view.choose(step.id))}
      >
        <span class="line">
          <PhaseIcon phase={step.phase} />
          <strong>{name}</strong>
          <small>{contents(unit) || (step.type !== "Skipped" && view.took(unit, now))}</small>
        </span>
        {!isOpen && (
          <span class="remark">
            <Mark step={step} />
            {isGroup ? <PhaseCounts counts={unit.counts} /> : remark(unit, now)}
          </span>
        )}
      </button>
      {isGroup && (
        <button
          type="button"
          class="fold"
          aria-label={`${isOpen ? "Fold" : "Unfold"} ${name}`}
          tabIndex={isTabStop ? 0 : -1}
          onClick={() => view.toggle(unit)}
        >
          <Icon name={isOpen ? "fold" : "unfold"} />
        </button>
      )}
    </div>
  );
}

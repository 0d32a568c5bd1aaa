import type { ComponentChild } from "preact";
import { count } from "../lib/format";
import type { Workflow } from "../lib/types";

const RING = <circle class="line" cx="8" cy="8" r="6.25" />;

/** Each phase has its own outline, so that none is told by colour alone. In the order of counts. */
const SHAPES: Record<string, () => ComponentChild> = {
  Failed: () => (
    <>
      <rect x="1.5" y="1.5" width="13" height="13" rx="3" />
      <path class="mark" d="M5.6 5.6l4.8 4.8M10.4 5.6l-4.8 4.8" />
    </>
  ),
  Error: () => (
    <>
      <path d="M6.7 1.9a1.5 1.5 0 012.6 0l6 10.4a1.5 1.5 0 01-1.3 2.2H2a1.5 1.5 0 01-1.3-2.2z" />
      <path class="mark" d="M8 5.6v3.4M8 11.7v.1" />
    </>
  ),
  Running: () => (
    <>
      {RING}
      <path d="M8 4a4 4 0 11-4 4h4z" />
    </>
  ),
  Suspended: () => (
    <>
      {RING}
      <path class="line" d="M6.4 5.8v4.4M9.6 5.8v4.4" />
    </>
  ),
  Pending: () => <circle class="line" cx="8" cy="8" r="6.25" stroke-dasharray="1.8 3.1" />,
  Succeeded: () => (
    <>
      <circle cx="8" cy="8" r="7" />
      <path class="mark" d="M5 8.2l2.1 2.1L11 6" />
    </>
  ),
  Skipped: () => <path class="line" d="M3.5 4l4 4-4 4M8.5 4l4 4-4 4" />,
  Omitted: () => (
    <>
      {RING}
      <path class="line" d="M3.8 12.2l8.4-8.4" />
    </>
  ),
};

export const PHASES = Object.keys(SHAPES);

export type Counts = Record<string, number>;

export function isFailure(phase: string): boolean {
  return phase === "Failed" || phase === "Error";
}

export function isUnderWay(phase: string): boolean {
  return phase === "Running" || phase === "Pending" || phase === "Suspended";
}

/** "Suspended" is ours: Argo calls such a workflow Running. */
export function phaseOf({ spec, status }: Workflow): string {
  const phase = status?.phase || "Pending";
  return spec?.suspend && isUnderWay(phase) ? "Suspended" : phase;
}

export function PhaseIcon({ phase, isLabelled = false }: { phase: string; isLabelled?: boolean }) {
  return (
    <svg
      class="phase-icon"
      data-phase={phase}
      viewBox="0 0 16 16"
      role="img"
      aria-label={phase}
      aria-hidden={isLabelled}
    >
      {SHAPES[PHASES.includes(phase) ? phase : "Pending"]?.()}
    </svg>
  );
}

export function Phase({ phase, isBadge = false }: { phase: string; isBadge?: boolean }) {
  return (
    <span class={isBadge ? "phase badge" : "phase"} data-phase={phase}>
      <PhaseIcon phase={phase} isLabelled />
      {phase}
    </span>
  );
}

export function PhaseCounts({ counts }: { counts: Counts }) {
  return (
    <span class="counts">
      {PHASES.filter((phase) => counts[phase]).map((phase) => (
        <span key={phase} title={phase}>
          <PhaseIcon phase={phase} />
          {count(counts[phase] ?? 0)}
        </span>
      ))}
    </span>
  );
}

/** Argo's "3/8". */
export function Progress({ progress, phase }: { progress?: string; phase: string }) {
  const [done = 0, total = 0] = (progress ?? "").split("/").map(Number);
  if (!total) return null;
  return (
    <span class="progress" data-phase={phase}>
      <span class="meter">
        <span style={{ width: `${(100 * done) / total}%` }} />
      </span>
      {count(done)}/{count(total)}
    </span>
  );
}

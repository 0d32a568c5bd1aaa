/** What `tiphys diff -o json` prints. A field that is empty is left out. */

export interface Change {
  path: string;
  left?: unknown;
  right?: unknown;
  /** For text of several lines, a unified diff. */
  lines?: string[];
}

export interface RunHead {
  name: string;
  namespace: string;
  tryNumber: number;
  phase: string;
  startedAt?: string;
  seconds?: number;
  isPartial?: boolean;
}

export interface StepSide {
  name: string;
  nodeId: string;
  phase: string;
  origin?: string;
  cacheMiss?: string;
  pod?: string;
  containers?: string[];
  seconds?: number;
  cpuSeconds?: number;
  peakMemoryBytes?: number;
  outputs?: Record<string, string>;
  artifacts?: string[];
}

export interface ArtifactChange {
  name: string;
  state: "changed" | "added" | "removed" | "unknown";
  detail?: string;
}

export interface StepDiff {
  name: string;
  differs: boolean;
  left?: StepSide;
  right?: StepSide;
  changes?: Change[];
  artifacts?: ArtifactChange[];
}

export interface Try {
  number: number;
  phase: string;
}

export interface Compared {
  diff: {
    left: RunHead;
    right: RunHead;
    spec: Change[];
    parameters: Change[];
    outputs: Change[];
    steps: StepDiff[];
  };
  leftTries: Try[];
  rightTries: Try[];
}

export const SIDES = ["left", "right"] as const;
export type Side = (typeof SIDES)[number];

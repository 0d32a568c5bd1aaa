/** The parts of Argo's objects that the UI reads. */

export interface Metadata {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

export interface Parameter {
  name: string;
  value?: string;
  default?: string;
  enum?: string[];
  description?: string;
  valueFrom?: { supplied?: object; default?: string; configMapKeyRef?: { name: string } };
}

export interface Artifact {
  name: string;
  path?: string;
  deleted?: boolean;
}

export interface Values {
  parameters?: Parameter[];
  artifacts?: Artifact[];
  result?: string;
  exitCode?: string;
}

export interface Condition {
  type: string;
  status: string;
  message?: string;
}

export interface Spec {
  entrypoint?: string;
  arguments?: Values;
  templates?: { name: string; inputs?: Values }[];
  suspend?: boolean;
  shutdown?: string;
  serviceAccountName?: string;
  workflowTemplateRef?: { name: string; clusterScope?: boolean };
}

export interface Resource {
  kind?: string;
  metadata: Metadata;
}

export interface Workflow extends Resource {
  spec?: Spec;
  status?: {
    phase?: string;
    message?: string;
    cause?: { reason: string };
    startedAt?: string;
    finishedAt?: string;
    progress?: string;
    conditions?: Condition[];
    outputs?: Values;
  };
}

export interface Template extends Resource {
  spec: Spec;
}

export interface Cron extends Resource {
  spec: {
    schedules?: string[];
    timezone?: string;
    suspend?: boolean;
    concurrencyPolicy?: string;
    workflowSpec?: Spec;
  };
  status?: {
    phase?: string;
    lastScheduledTime?: string;
    succeeded?: number;
    failed?: number;
    conditions?: Condition[];
  };
}

export interface NodeStatus {
  id: string;
  name: string;
  type: string;
  phase?: string;
  message?: string;
  startedAt?: string;
  finishedAt?: string;
  progress?: string;
  hostNodeName?: string;
  inputs?: Values;
  outputs?: Values;
  cacheMiss?: string;
  keptFromTry?: number;
  memoizationStatus?: { hit: boolean; key: string };
}

export interface List<T> {
  items: T[] | null;
  metadata?: { continue?: string };
}

export const ARGO = "workflows.argoproj.io/";

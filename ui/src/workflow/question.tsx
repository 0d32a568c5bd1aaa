/** The dialog of an operation on one workflow or on many. */

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { count } from "../lib/format";
import type { Workflow } from "../lib/types";
import { onEach, type Run } from "../parts/action";
import { Dialog } from "../parts/dialog";
import { Targets } from "../parts/targets";
import { tell } from "../parts/toast";
import { type OnDone, operate, subjectOf, versionOf } from "./requests";

export interface Asked {
  workflows: Workflow[];
  /** How many more were selected, to which the operation does not apply. */
  others?: number;
  /** It is not called once the user has gone to another page. */
  onDone: OnDone;
}

interface QuestionProps extends Asked {
  verb: string;
  /** What the toast says, before the name. */
  done: string;
  warning: string;
  title?: string;
  isDangerous?: boolean;
  perform?: (workflow: Workflow) => Promise<Workflow>;
  children?: ComponentChildren;
}

export function Question({ workflows, others, verb, done, onDone, ...props }: QuestionProps) {
  const [[finished, page]] = useState(() => [new Set<Workflow>(), location.pathname] as const);
  const subject = subjectOf(workflows);
  const perform = async (workflow: Workflow) => {
    const result = await (props.perform?.(workflow) ?? operate(workflow, verb));
    if (location.pathname === page) onDone(verb, workflow, result);
  };
  const action = async (run: Run) => {
    await onEach(workflows, run, perform, finished);
    tell(`${done} ${subject}`);
  };
  const title = props.title ?? `${verb} ${subject}?`;
  return (
    <Dialog title={title} verb={verb} isDangerous={props.isDangerous} action={action}>
      <p class="muted">{props.warning}</p>
      <Targets targets={workflows} version={versionOf} />
      {!!others && <p class="muted">It does not apply to {count(others, "other workflow")}.</p>}
      {props.children}
    </Dialog>
  );
}

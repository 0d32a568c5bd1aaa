/** Every action runs through `useAction`: one at a time, with its progress and its error on show. */

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../lib/api";
import { count } from "../lib/format";
import { navigate } from "../lib/router";
import type { Resource } from "../lib/types";
import { Button, type ButtonProps } from "./controls";
import { Notice } from "./states";
import { tell } from "./toast";

const AT_ONCE = 4;

/** What an action is given while it runs. */
export interface Run {
  cancelled: AbortSignal;
  /** Say how far it is. `canCancel` promises that it heeds `cancelled`. */
  report(text: string, canCancel?: boolean): void;
  /** Go to a page, unless the user has gone elsewhere meanwhile. */
  goTo(address: string): void;
}

export type Perform = (run: Run) => Promise<unknown>;

export interface Action {
  /** Whether it succeeded. While one runs, a call does nothing. */
  start(perform: Perform): Promise<boolean>;
  cancel(): void;
  isBusy: boolean;
  canCancel: boolean;
  progress: string;
  error?: Error;
}

const IDLE = { isBusy: false, canCancel: false, progress: "" };
const WAITING = "Waiting for the server. This cannot be cancelled.";

/** An error that comes when its component is gone is shown as a toast. */
export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, "start" | "cancel">>(IDLE);
  // Not state, which a second click may come before.
  const running = useRef<AbortController>(undefined);
  const isShown = useRef(true);
  useLayoutEffect(
    () => () => {
      isShown.current = false;
    },
    [],
  );
  const start = async (perform: Perform) => {
    if (running.current) return false;
    running.current = new AbortController();
    const page = location.pathname;
    const report = (progress: string, canCancel = false) =>
      setState({ isBusy: true, canCancel, progress: progress || WAITING });
    const goTo = (address: string) => location.pathname === page && navigate(address);
    report("");
    try {
      await perform({ cancelled: running.current.signal, report, goTo });
      setState(IDLE);
      return true;
    } catch (caught) {
      const error = caught instanceof Error ? caught : new Error(messageOf(caught));
      if (!isShown.current) tell(error.message, { isError: true });
      setState({ ...IDLE, error });
      return false;
    } finally {
      running.current = undefined;
    }
  };
  return { ...state, start, cancel: () => running.current?.abort() };
}

export function ActionState({ action: { progress, error } }: { action: Action }) {
  if (error) return <Notice>{error.message}</Notice>;
  return progress ? (
    <p class="muted waiting" role="status">
      {progress}
    </p>
  ) : null;
}

/** For what needs no question, or must read something before it asks. Toasts say how it goes. */
export function ActionButton({
  perform,
  ...props
}: Omit<ButtonProps, "onClick" | "isBusy"> & { perform: Perform }) {
  const action = useAction();
  const { progress, error } = action;
  useLayoutEffect(() => {
    if (error) tell(error.message, { isError: true });
  }, [error]);
  return (
    <>
      <Button {...props} isBusy={action.isBusy} onClick={() => void action.start(perform)} />
      {progress && (
        <span class="toasts waiting" role="status">
          <span class="toast">{progress}</span>
        </span>
      )}
    </>
  );
}

/**
 * Tries all the targets that are not `done`, and then reports each that failed. Once cancelled, it
 * begins no more. Keep `done` from one try to the next, so that nothing is done twice.
 */
export async function onEach<T extends Resource>(
  targets: T[],
  run: Run,
  perform: (target: T) => Promise<unknown>,
  done = new Set<T>(),
): Promise<void> {
  const [queue, total] = [targets.filter((target) => !done.has(target)), targets.length];
  const [only] = queue;
  if (total === 1 && only) {
    await perform(only);
    done.add(only);
    return;
  }
  const faults: string[] = [];
  const report = () => {
    const rest = queue.length ? "" : " The rest have begun, and cannot be cancelled.";
    run.report(`${count(done.size)} of ${count(total)} done.${rest}`, queue.length > 0);
  };
  const work = async () => {
    while (queue.length && !run.cancelled.aborted) {
      const target = queue.shift() as T;
      report();
      await perform(target).then(
        () => done.add(target),
        (error) => faults.push(`${target.metadata.name}: ${messageOf(error)}`),
      );
      report();
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  const summary = [
    queue.length ? `Cancelled, with ${queue.length} of ${total} not begun.` : "",
    faults.length ? `${faults.length} of ${total} failed.` : "",
  ].filter(Boolean);
  if (summary.length) throw new Error([...summary, ...faults].join("\n"));
}

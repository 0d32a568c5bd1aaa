import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../lib/api";
import { Store, useStore } from "../lib/store";
import { Button } from "./controls";
import { Notice } from "./states";

const shown = new Store<ComponentChildren>(null);
const toast = new Store<{ text: string; isError: boolean } | null>(null);

export function showDialog(dialog: ComponentChildren): void {
  shown.set(dialog);
}

export function tell(text: string, { isError = false } = {}): void {
  const told = { text, isError };
  toast.set(told);
  if (!isError) setTimeout(() => toast.value === told && toast.set(null), 4000);
}

/** Do something that needs no question, and say how it went. */
export function attempt(action: Promise<unknown>, done: string): Promise<void> {
  return action.then(
    () => tell(done),
    (error) => tell(messageOf(error), { isError: true }),
  );
}

export function Overlays() {
  const [dialog, told] = [useStore(shown), useStore(toast)];
  return (
    <>
      {dialog}
      <div class="toasts" role="status">
        {told && (
          <div class={told.isError ? "toast error" : "toast"}>
            <span>{told.text}</span>
            <Button
              label="Dismiss"
              icon="close"
              look="quiet"
              isIconOnly
              onClick={() => toast.set(null)}
            />
          </div>
        )}
      </div>
    </>
  );
}

interface DialogProps {
  title: string;
  verb: string;
  isDangerous?: boolean;
  /** The dialog closes when this succeeds, and shows its error otherwise. Closing it aborts. */
  action: (cancelled: AbortSignal) => Promise<unknown>;
  children: ComponentChildren;
}

export function Dialog({ title, verb, isDangerous, action, children }: DialogProps) {
  const [ref, id] = [useRef<HTMLDialogElement>(null), useId()];
  const [isBusy, setBusy] = useState(false);
  const [error, setError] = useState("");
  const [cancelling] = useState(() => new AbortController());
  useLayoutEffect(() => () => cancelling.abort(), [cancelling]);
  useLayoutEffect(() => ref.current?.showModal(), [ref]);
  const close = () => ref.current?.close();
  const submit = (event: Event) => {
    event.preventDefault();
    setBusy(true);
    const { signal } = cancelling;
    action(signal)
      .then(close, (caught) =>
        signal.aborted ? tell(messageOf(caught), { isError: true }) : setError(messageOf(caught)),
      )
      .finally(() => setBusy(false));
  };
  return (
    <dialog ref={ref} aria-labelledby={id} onClose={() => shown.set(null)}>
      <form onSubmit={submit}>
        <h2 id={id}>{title}</h2>
        <div class="stack">{children}</div>
        {error && <Notice>{error}</Notice>}
        <div class="row end">
          <Button label="Cancel" onClick={close} />
          <Button label={verb} look={isDangerous ? "danger" : "primary"} disabled={isBusy} />
        </div>
      </form>
    </dialog>
  );
}

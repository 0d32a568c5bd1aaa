import { type ComponentChildren, Fragment } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { LOGIN_NEEDED } from "../lib/api";
import { Store, useStore } from "../lib/store";
import { ActionState, type Perform, useAction } from "./action";
import { Button } from "./controls";
import { Toasts } from "./toast";

const shown = new Store<{ dialog: ComponentChildren; key: number }>({ dialog: null, key: 0 });

/** With a new key, so that it inherits nothing that was entered in the dialog before it. */
export function showDialog(dialog: ComponentChildren): void {
  shown.set({ dialog, key: shown.value.key + 1 });
}

// It would cover the login form.
addEventListener(LOGIN_NEEDED, () => showDialog(null));

export function Overlays() {
  const { dialog, key } = useStore(shown);
  return (
    <>
      <Fragment key={key}>{dialog}</Fragment>
      <Toasts />
    </>
  );
}

interface DialogProps {
  title: string;
  verb: string;
  isDangerous?: boolean;
  /** The dialog closes when this succeeds, and shows its error otherwise. Closing it cancels. */
  action: Perform;
  children: ComponentChildren;
}

export function Dialog({ title, verb, isDangerous, action: perform, children }: DialogProps) {
  const [ref, id, action] = [useRef<HTMLDialogElement>(null), useId(), useAction()];
  useLayoutEffect(() => {
    ref.current?.showModal();
    return action.cancel;
  }, []);
  const close = () => {
    action.cancel();
    ref.current?.close();
  };
  const submit = async (event: Event) => {
    event.preventDefault();
    if (await action.start(perform)) close();
  };
  const { isBusy, canCancel } = action;
  return (
    <dialog ref={ref} aria-labelledby={id} onClose={() => showDialog(null)}>
      <form onSubmit={submit}>
        <h2 id={id}>{title}</h2>
        <fieldset class="stack" disabled={isBusy}>
          {children}
        </fieldset>
        <ActionState action={action} />
        <div class="row end">
          <Button label={isBusy && !canCancel ? "Close" : "Cancel"} onClick={close} />
          <Button label={verb} look={isDangerous ? "danger" : "primary"} isBusy={isBusy} />
        </div>
      </form>
    </dialog>
  );
}

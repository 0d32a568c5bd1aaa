import { Store, useStore } from "../lib/store";
import { Button } from "./controls";

const toast = new Store<{ text: string; isError: boolean } | null>(null);

/** An error stays until it is dismissed. */
export function tell(text: string, { isError = false } = {}): void {
  const told = { text, isError };
  toast.set(told);
  if (!isError) setTimeout(() => toast.value === told && toast.set(null), 4000);
}

export function Toasts() {
  const told = useStore(toast);
  return (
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
  );
}

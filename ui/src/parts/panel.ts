import type { RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

/** For a panel beside a graph: Escape closes it, and gives the focus back to what opened it. */
export function usePanel(ref: RefObject<HTMLElement | null>, close: () => void): void {
  const latestClose = useRef(close);
  latestClose.current = close;
  useLayoutEffect(() => {
    const opener = document.activeElement;
    const onKeyDown = (event: KeyboardEvent) => {
      if (
        event.key !== "Escape" ||
        event.defaultPrevented ||
        document.querySelector("dialog[open]")
      )
        return;
      if (ref.current?.contains(document.activeElement) && opener instanceof HTMLElement)
        opener.focus();
      latestClose.current();
    };
    // On a narrow screen it covers the graph.
    if (ref.current && getComputedStyle(ref.current).position === "fixed") ref.current.focus();
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, []);
}

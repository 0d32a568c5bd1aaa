import type { RefObject } from "preact";
import { useCallback, useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { request } from "./api";

export interface Loaded<T> {
  data?: T;
  error?: Error;
  /** `data` is still that of an earlier address. */
  isStale: boolean;
  /** Ask again. Calls made during a request are answered by one more request. */
  reload: () => void;
}

/** The JSON at an address, asked for again every `seconds`, and at once while it `isPartial`. */
export function useJson<T>(
  address: string | undefined,
  seconds = 0,
  isPartial?: (data: T) => boolean,
): Loaded<T> {
  const [state, setState] = useState<{ of?: string; data?: T; error?: Error }>({});
  const again = useRef(() => {});
  useLayoutEffect(() => {
    if (!address) return;
    const connection = new AbortController();
    const { signal } = connection;
    let [isBusy, isWanted] = [false, false];
    let shown: string | undefined;
    const load = async () => {
      isWanted = true;
      if (isBusy) return;
      isBusy = true;
      while (isWanted && !signal.aborted) {
        isWanted = false;
        try {
          const text = await (await request(address, { signal })).text();
          const data: T = JSON.parse(text);
          // The same answer again would only draw the page again.
          if (text !== shown && !signal.aborted) setState({ of: address, data });
          shown = text;
          isWanted ||= !!isPartial?.(data);
        } catch (caught) {
          if (signal.aborted) return;
          const error = caught as Error;
          shown = undefined;
          setState((old) => ({
            of: address,
            data: old.of === address ? old.data : undefined,
            error,
          }));
        }
      }
      isBusy = false;
    };
    again.current = load;
    void load();
    const timer = seconds ? setInterval(() => document.hidden || load(), seconds * 1000) : 0;
    return () => {
      connection.abort();
      clearInterval(timer);
    };
  }, [address, seconds]);
  const reload = useCallback(() => again.current(), []);
  const isStale = state.of !== address;
  return { data: state.data, error: isStale ? undefined : state.error, isStale, reload };
}

/** Unix seconds, renewed each second while `isTicking`. */
export function useNow(isTicking = true): number {
  const [, setTicks] = useState(0);
  useEffect(() => {
    if (!isTicking) return;
    const timer = setInterval(() => setTicks((ticks) => ticks + 1), 1000);
    return () => clearInterval(timer);
  }, [isTicking]);
  return Math.floor(Date.now() / 1000);
}

export interface Viewport {
  left: number;
  top: number;
  width: number;
  height: number;
}

/** The part of a scrolling element's content that can be seen. */
export function useViewport(ref: RefObject<HTMLElement | null>): Viewport {
  const [viewport, setViewport] = useState({ left: 0, top: 0, width: 0, height: 0 });
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return;
    const measure = () =>
      setViewport({
        left: element.scrollLeft,
        top: element.scrollTop,
        width: element.clientWidth,
        height: element.clientHeight,
      });
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    element.addEventListener("scroll", measure, { passive: true });
    measure();
    return () => {
      observer.disconnect();
      element.removeEventListener("scroll", measure);
    };
  }, [ref]);
  return viewport;
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Tiphys`;
  }, [title]);
}

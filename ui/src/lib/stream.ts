/** Server-sent events, read with `fetch`: an EventSource tells neither statuses nor heartbeats. */

import { ApiError, hasStatus, request } from "./api";
import { Store } from "./store";

// The server sends a heartbeat every 15 s, so a longer silence is a dead connection.
const SILENCE_MS = 40_000;
const STEADY_MS = 5_000;
const LONGEST_PAUSE_MS = 8_000;

/** How many of this page's streams are down. */
export const brokenStreams = new Store(0);

async function readEvents<T>(response: Response, receive: (results: T[]) => void) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  receive([]);
  while (reader) {
    const { done, value } = await reader.read();
    if (done) return;
    const lines = value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    const events = lines
      .filter((line) => line.startsWith("data:"))
      .map((line) => JSON.parse(line.slice(5)));
    receive(events.flatMap((event) => (event.result ? [event.result] : [])));
    const fault = events.find((event) => event.error)?.error;
    // The session that opened it has ended. The next request finds a newer one, or asks for a login.
    if (fault?.http_code === 401) throw new Error(fault.message);
    if (fault) throw new ApiError(fault.http_code ?? 500, fault.message);
  }
}

/**
 * Calls `receive` as the response opens, and then with the results in each piece. A browser allows
 * a host six connections over all its tabs, so a hidden tab gives its own up: this then returns
 * false, and the next call waits until the tab is shown.
 */
export async function readStream<T>(
  address: string,
  stop: AbortSignal,
  receive: (results: T[]) => void,
): Promise<boolean> {
  while (document.hidden && !stop.aborted) await pause(100);
  const connection = new AbortController();
  const signal = AbortSignal.any([stop, connection.signal]);
  const abort = () => connection.abort();
  let watchdog = setTimeout(abort, SILENCE_MS);
  document.addEventListener("visibilitychange", abort, { signal });
  try {
    const response = await request(address, { signal, headers: { Accept: "text/event-stream" } });
    await readEvents<T>(response, (results) => {
      clearTimeout(watchdog);
      watchdog = setTimeout(abort, SILENCE_MS);
      if (!signal.aborted) receive(results);
    });
    return true;
  } catch (error) {
    if (document.hidden) return false;
    throw error;
  } finally {
    clearTimeout(watchdog);
    abort();
  }
}

export function pause(milliseconds: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** Trying again will not help. */
export function isFinal(error: unknown): error is ApiError {
  return hasStatus(error, 400, 401, 403, 404, 501);
}

/** Tells the page, once, that a stream is down, and again when it is back. */
export function outageNotice(): (isDown: boolean) => void {
  let wasDown = false;
  return (isDown) => {
    brokenStreams.set(brokenStreams.value + Number(isDown) - Number(wasDown));
    wasDown = isDown;
  };
}

/** Follow an endless stream, which starts from the present state, until the result is called. */
export function follow<T>(
  address: string,
  receive: (value: T) => void,
  fail: (error: ApiError) => void,
): () => void {
  const setDown = outageNotice();
  const stop = new AbortController();
  let failures = 0;

  async function run() {
    while (!stop.signal.aborted) {
      const began = Date.now();
      let hasOpened = false;
      const ending = await readStream<T>(address, stop.signal, (values) => {
        hasOpened = true;
        setDown(false);
        values.forEach(receive);
      }).catch((error: unknown) => error);
      if (stop.signal.aborted) return;
      if (isFinal(ending)) {
        setDown(false);
        return fail(ending);
      }
      // A proxy may end any long response. That is news only if the next try fails too.
      failures = ending === false || Date.now() - began > STEADY_MS ? 0 : failures + 1;
      if (!hasOpened && ending !== false) setDown(true);
      await pause(Math.min(250 * 2 ** failures, LONGEST_PAUSE_MS));
    }
  }

  void run();
  return () => {
    stop.abort();
    setDown(false);
  };
}

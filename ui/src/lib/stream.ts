/** Server-sent events, read with `fetch`: an EventSource tells neither statuses nor heartbeats. */

import { ApiError, request } from "./api";
import { Store } from "./store";

// The server sends a heartbeat every 15 s, so a longer silence is a dead connection.
const SILENCE_MS = 40_000;
const LONGEST_PAUSE_MS = 8_000;

/** How many of this page's streams are down. */
export const brokenStreams = new Store(0);

/** Calls `receive` as the response opens, and then with the results in each piece, until it ends. */
export async function readStream<T>(
  address: string,
  signal: AbortSignal,
  receive: (results: T[]) => void,
) {
  const response = await request(address, { signal, headers: { Accept: "text/event-stream" } });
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
    if (fault) throw new ApiError(fault.http_code ?? 500, fault.message);
  }
}

export function pause(milliseconds: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** Trying again will not help. */
export function isFinal(error: unknown): error is ApiError {
  return error instanceof ApiError && [400, 401, 403, 404, 501].includes(error.status);
}

/** Tells the page, once, that a stream is down, and again when it is back. */
export function outageNotice(): (isDown: boolean) => void {
  let wasDown = false;
  return (isDown) => {
    brokenStreams.set(brokenStreams.value + Number(isDown) - Number(wasDown));
    wasDown = isDown;
  };
}

/**
 * Follow one of our own streams until the returned function is called. Each connection starts from
 * the present state, so it is dropped while the tab is hidden: a browser allows a host only six.
 */
export function follow<T>(
  address: string,
  receive: (value: T) => void,
  fail: (error: ApiError) => void,
): () => void {
  const setDown = outageNotice();
  let isStopped = false;
  let connection = new AbortController();
  let failures = 0;
  let hasHeard = false;
  const isParked = () => document.hidden && hasHeard;
  const park = () => isParked() && connection.abort();

  async function connect() {
    connection = new AbortController();
    const abort = () => connection.abort();
    let watchdog = setTimeout(abort, SILENCE_MS);
    try {
      await readStream<T>(address, connection.signal, (values) => {
        clearTimeout(watchdog);
        watchdog = setTimeout(abort, SILENCE_MS);
        if (!values.length || isStopped) return;
        [failures, hasHeard] = [0, true];
        setDown(false);
        values.forEach(receive);
        park();
      });
    } finally {
      clearTimeout(watchdog);
    }
  }

  async function run() {
    while (!isStopped) {
      const error = isParked() ? undefined : await connect().catch((caught) => caught);
      if (isStopped) return;
      if (isFinal(error)) {
        setDown(false);
        return fail(error);
      }
      // A proxy may end any long response. That is news only if the next try fails too.
      if (!isParked() && failures++) setDown(true);
      await pause(Math.min(125 * 2 ** failures, LONGEST_PAUSE_MS));
    }
  }

  document.addEventListener("visibilitychange", park);
  void run();
  return () => {
    isStopped = true;
    document.removeEventListener("visibilitychange", park);
    connection.abort();
    setDown(false);
  };
}

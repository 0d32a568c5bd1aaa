/** A log as it grows. */

import { useEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../lib/api";
import { isFinal, outageNotice, pause, readStream } from "../lib/stream";

/** The browser keeps this many of the last lines. The download has them all. */
export const MOST_LINES = 200_000;
const LONGEST_LINE = 10_000;
const REDRAW_MS = 80;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are a terminal's escapes
const ESCAPES = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)/g;

export interface Line {
  pod: string;
  text: string;
}

export interface Log {
  /** Grows in place. */
  lines: Line[];
  dropped: number;
  isDone: boolean;
  error?: string;
}

/** What a terminal would be left showing, without its colours. */
function plain(text: string): string {
  const shown = text.replace(ESCAPES, "").replace(/\r+$/, "");
  const line = shown.slice(shown.lastIndexOf("\r") + 1);
  return line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE)}…` : line;
}

export function useLog(address: string, isLive: boolean): Log {
  const [log, setLog] = useState<Log>({ lines: [], dropped: 0, isDone: false });
  const stillLive = useRef(isLive);
  stillLive.current = isLive;

  useEffect(() => {
    const connection = new AbortController();
    const { signal } = connection;
    const setDown = outageNotice();
    const state: Log = { lines: [], dropped: 0, isDone: false };
    // A new connection starts from the top, so the lines that we have of each pod are skipped.
    const kept = new Map<string, number>();
    let timer = 0;
    const redraw = () => {
      if (timer) return;
      timer = setTimeout(() => {
        timer = 0;
        if (!signal.aborted) setLog({ ...state });
      }, REDRAW_MS);
    };

    const read = async () => {
      const heard = new Map<string, number>();
      return readStream<Line>(address, signal, (lines) => {
        setDown(false);
        for (const { pod, text } of lines) {
          const number = (heard.get(pod) ?? 0) + 1;
          heard.set(pod, number);
          if (number <= (kept.get(pod) ?? 0)) continue;
          kept.set(pod, number);
          state.lines.push({ pod, text: plain(text) });
        }
        const excess = state.lines.length - MOST_LINES;
        if (excess > 0) state.dropped += state.lines.splice(0, excess).length;
        redraw();
      });
    };

    const run = async () => {
      for (let failures = 0; !signal.aborted; await pause(Math.min(1000 * 2 ** failures, 8000))) {
        const wasLive = stillLive.current;
        try {
          if ((await read()) && !wasLive) break;
          failures = 0;
        } catch (error) {
          if (isFinal(error) || (failures > 2 && !wasLive)) {
            state.error = messageOf(error);
            break;
          }
          if (!signal.aborted && failures++) setDown(true);
        }
      }
      setDown(false);
      state.isDone = true;
      redraw();
    };

    setLog({ ...state });
    void run();
    return () => {
      connection.abort();
      setDown(false);
    };
  }, [address]);
  return log;
}

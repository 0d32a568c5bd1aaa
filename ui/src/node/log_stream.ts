/** A log as it grows. */

import { useEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../lib/api";
import { count } from "../lib/format";
import { isFinal, outageNotice, pause, readStream } from "../lib/stream";

/** The browser keeps this many of the last lines. The download has them all. */
const MOST_LINES = 200_000;
const LONGEST_LINE = 10_000;
const REDRAW_MS = 80;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are a terminal's escapes
const ESCAPES = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)/g;

export interface Line {
  pod: string;
  container: string;
  text: string;
}

interface Message {
  pod: string;
  text: string;
  container?: string;
  /** It is still being redrawn, and the container's next line takes its place. */
  isUnfinished?: boolean;
}

export interface Log {
  /** Grows in place. */
  lines: Line[];
  /** The first line of each container of each pod. */
  sources: Line[];
  dropped: number;
  isDone: boolean;
  error?: string;
}

/** What a terminal would be left showing, without its colours. A progress bar that was wiped stays. */
function plain(text: string): string {
  const drawn = text.replace(ESCAPES, "").split("\r");
  const line = drawn.findLast((each) => each.trim()) ?? "";
  if (line.length <= LONGEST_LINE) return line;
  const rest = count(line.length - LONGEST_LINE, "more character");
  return `${line.slice(0, LONGEST_LINE)}… [the download has ${rest}]`;
}

export function useLog(address: string, isLive: boolean): Log {
  const [log, setLog] = useState<Log>({ lines: [], sources: [], dropped: 0, isDone: false });
  const stillLive = useRef(isLive);
  stillLive.current = isLive;

  useEffect(() => {
    const connection = new AbortController();
    const { signal } = connection;
    const setDown = outageNotice();
    const state: Log = { lines: [], sources: [], dropped: 0, isDone: false };
    // A new connection starts from the top, so the lines that we have of each source are skipped.
    const kept = new Map<string, number>();
    const unfinished = new Map<string, Line>();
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
      return readStream<Message>(address, signal, (lines) => {
        setDown(false);
        for (const { pod, text, container = "main", isUnfinished } of lines) {
          const source = `${pod} ${container}`;
          const number = (heard.get(source) ?? 0) + 1;
          if (!isUnfinished) heard.set(source, number);
          if (number <= (kept.get(source) ?? 0)) continue;
          const line = unfinished.get(source) ?? { pod, container, text };
          line.text = plain(text);
          if (!unfinished.delete(source)) state.lines.push(line);
          if (!kept.has(source)) state.sources.push(line);
          if (isUnfinished) unfinished.set(source, line);
          kept.set(source, isUnfinished ? number - 1 : number);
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

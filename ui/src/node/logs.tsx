import type { ComponentChildren } from "preact";
import { useMemo, useRef, useState } from "preact/hooks";
import type { Query } from "../lib/api";
import { count } from "../lib/format";
import { setQuery, useFlag, useParam } from "../lib/router";
import { Button, Check, Filter, Select } from "../parts/controls";
import { Cut } from "../parts/cut";
import { Icon } from "../parts/icon";
import { Empty, Loading, Notice } from "../parts/states";
import { ownRoute, type Target } from "../workflow/feed";
import { LogLines } from "./log_lines";
import { type Line, useLog } from "./log_stream";

const ALL = "*";

interface LogsProps {
  addressOf: (query: Query) => string;
  /** Without it, every pod of the workflow. */
  pod?: string;
  /** Those to offer, beside any that are heard from. */
  containers: string[];
  /** The one to show at first. Without it, all. */
  first?: string;
  isLive: boolean;
  /** Why it has no lines, where that is known. */
  absence?: string;
  /** The name to put before the lines of a pod. */
  stepOf?: (pod: string) => string;
  /** More controls for the toolbar. */
  children?: ComponentChildren;
}

export function Logs({ target, ...rest }: { target: Target } & Omit<LogsProps, "addressOf">) {
  return <LogView addressOf={(query) => ownRoute(target, "log", query)} {...rest} />;
}

export function LogView({
  addressOf,
  pod,
  containers,
  first,
  isLive,
  absence,
  stepOf,
  children,
}: LogsProps) {
  // A step's log can be open beside the workflow's, so each has keys of its own in the address.
  const key = (name: string) => (pod ? "step" : "log") + name;
  const [chosen, setContainer] = useParam(key("Container"), first || ALL);
  const [[search], [match, setMatch]] = [useParam(key("Search")), useParam(key("Match"), "1")];
  const [isWrapped, setWrapped] = useFlag("wrap");
  const [isFollowing, setFollowing] = useState(true);
  const container = chosen === ALL ? "" : chosen;
  const log = useLog(addressOf({ pod, container }), isLive);
  const heard = useRef(new Set(pod ? [] : ["main"])).current;
  if (!container) for (const line of log.sources) heard.add(line.container);
  const offered = [...new Set([...containers, ...heard, container || []].flat())];

  const pattern = useMemo(
    () => (search ? new RegExp(search.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi") : undefined),
    [search],
  );
  const matches = useMemo(
    () =>
      pattern
        ? [...log.lines.keys()].filter((index) => log.lines[index]?.text.search(pattern) !== -1)
        : [],
    [log, pattern],
  );
  const position = Math.max(Math.min(Math.floor(Number(match)) || 1, matches.length) - 1, 0);
  const move = (by: number) =>
    setMatch(String(((position + by + matches.length) % (matches.length || 1)) + 1));
  const total = log.lines.length;
  const sourceOf = (line: Line) =>
    [stepOf?.(line.pod), line.container !== "main" && line.container].filter(Boolean).join(".");

  return (
    <div class="fill">
      <div class="row toolbar">
        <Filter
          label="Search the log"
          value={search}
          onChange={(text) => setQuery({ [key("Search")]: text, [key("Match")]: "" })}
          onEnter={(isBackwards) => move(isBackwards ? -1 : 1)}
          isSearch
        />
        {search && (
          <span class="row snug">
            <small role="status">
              {matches.length ? `${count(position + 1)} of ${count(matches.length)}` : "No match"}
            </small>
            <Button
              label="Previous match"
              icon="up"
              look="quiet"
              isIconOnly
              onClick={() => move(-1)}
            />
            <Button
              label="Next match"
              icon="down"
              look="quiet"
              isIconOnly
              onClick={() => move(1)}
            />
          </span>
        )}
        {offered.length > 1 && (
          <Select
            label="Container"
            value={chosen}
            options={[[ALL, "All containers"], ...offered]}
            onChange={setContainer}
          />
        )}
        {children}
        <span class="grow" />
        <Check label="Wrap" checked={isWrapped} onChange={setWrapped} />
        {isLive && !search && (
          <Check label="Follow" checked={isFollowing} onChange={setFollowing} />
        )}
        <a
          class="button quiet square"
          href={addressOf({ pod, container, download: true })}
          download=""
          aria-label="Download the log"
          title="Download the log"
        >
          <Icon name="download" />
        </a>
      </div>
      {log.error && <Notice>{log.error}</Notice>}
      <Cut shown={total} total={total + log.dropped} noun="line" end="last">
        The download has them all.
      </Cut>
      {total > 0 ? (
        <LogLines
          log={log}
          pattern={pattern}
          current={matches[position] ?? -1}
          isWrapped={isWrapped}
          isFollowing={isFollowing}
          onScroll={setFollowing}
          sourceOf={sourceOf}
        />
      ) : log.error ? null : isLive ? (
        <Empty icon="file" title="No output yet" text="Lines appear here as they are written." />
      ) : log.isDone ? (
        <Empty
          icon="file"
          title="No output"
          text={absence ?? "Nothing was written, or the pod is gone and its log was not archived."}
        />
      ) : (
        <Loading />
      )}
    </div>
  );
}

import { useMemo, useState } from "preact/hooks";
import { count } from "../lib/format";
import { Button, Check, Filter, Select } from "../parts/controls";
import { Icon } from "../parts/icon";
import { Rows } from "../parts/layout";
import { Empty, Loading, Notice } from "../parts/states";
import { ownRoute, type Target } from "../workflow/feed";
import { type Line, MOST_LINES, useLog } from "./log_stream";

const LINE_HEIGHT = 20;

function Marked({ text, pattern }: { text: string; pattern?: RegExp }) {
  const parts = pattern ? text.split(pattern) : [text];
  return <>{parts.map((part, index) => (index % 2 ? <mark key={index}>{part}</mark> : part))}</>;
}

interface LogsProps {
  target: Target;
  /** Without it, every pod of the workflow. */
  pod?: string;
  containers: string[];
  isLive: boolean;
  /** The name to put before the lines of a pod. */
  stepOf?: (pod: string) => string;
}

export function Logs({ target, pod, containers, isLive, stepOf }: LogsProps) {
  const [container, setContainer] = useState(containers[0] ?? "main");
  const log = useLog(ownRoute(target, "log", { pod, container }), isLive);
  const [isFollowing, setFollowing] = useState(true);
  const [search, setSearch] = useState("");
  const [position, setPosition] = useState(0);

  const pattern = useMemo(
    () =>
      search ? new RegExp(`(${search.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i") : undefined,
    [search],
  );
  const matches = useMemo(
    () =>
      pattern
        ? [...log.lines.keys()].filter((index) => pattern.test(log.lines[index]?.text ?? ""))
        : [],
    [log, pattern],
  );
  const current = matches[position] ?? -1;
  const move = (by: number) =>
    setPosition((position + by + matches.length) % (matches.length || 1));
  const total = log.lines.length;

  const row = (index: number) => {
    const line = log.lines[index] as Line;
    return (
      <div key={index} class={index === current ? "entry chosen" : "entry"}>
        <span class="number">{log.dropped + index + 1}</span>
        {stepOf && (
          <span class="source" title={line.pod}>
            {stepOf(line.pod)}
          </span>
        )}
        <span>
          <Marked text={line.text} pattern={pattern} />
        </span>
      </div>
    );
  };

  return (
    <div class="fill">
      <div class="row toolbar">
        <Filter
          label="Search the log"
          value={search}
          onChange={(text) => {
            setSearch(text);
            setPosition(0);
          }}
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
        {containers.length > 1 && (
          <Select
            label="Container"
            value={container}
            options={containers}
            onChange={setContainer}
          />
        )}
        <span class="grow" />
        {isLive && !search && (
          <Check label="Follow" checked={isFollowing} onChange={setFollowing} />
        )}
        <a
          class="button quiet square"
          href={ownRoute(target, "log", { pod, container, download: true })}
          download
          aria-label="Download the log"
          title="Download the log"
        >
          <Icon name="download" />
        </a>
      </div>
      {log.error && <Notice>{log.error}</Notice>}
      {log.dropped > 0 && (
        <Notice phase="Pending">
          Only the last {count(MOST_LINES)} lines are shown. The download has all.
        </Notice>
      )}
      {total > 0 ? (
        <Rows
          label="Log"
          class="log"
          count={total}
          rowHeight={LINE_HEIGHT}
          reveal={search ? current : isFollowing ? total - 1 : -1}
          onScroll={setFollowing}
          row={row}
        />
      ) : log.error ? null : isLive ? (
        <Empty icon="file" title="No output yet" text="Lines appear here as they are written." />
      ) : log.isDone ? (
        <Empty
          icon="file"
          title="No output"
          text="Nothing was written, or the pod is gone and its log was not archived."
        />
      ) : (
        <Loading />
      )}
    </div>
  );
}

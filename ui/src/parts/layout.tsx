/** The pieces that pages are laid out with. */

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { moment, relative } from "../lib/format";
import { useNow, useViewport } from "../lib/hooks";
import type { Metadata } from "../lib/types";
import { descriptionOf, Markdown, titleOf } from "./markdown";

interface HeadingProps {
  metadata: Metadata;
  /** The list that it belongs to: its text and its address. */
  parent: [string, string];
  badge?: ComponentChildren;
  facts?: ComponentChildren;
  children?: ComponentChildren;
}

/** The top of one object's page. The children are its actions. */
export function Heading({ metadata, parent, badge, facts, children }: HeadingProps) {
  const [title, description] = [titleOf(metadata), descriptionOf(metadata)];
  return (
    <div class="heading">
      <div class="about">
        <nav class="crumbs" aria-label="Breadcrumb">
          <a href={parent[1]}>{parent[0]}</a>
          {metadata.namespace && <span>{metadata.namespace}</span>}
          {title && <span>{metadata.name}</span>}
        </nav>
        <div class="row">
          <h1>{title ? <Markdown text={title} /> : metadata.name}</h1>
          {badge}
          {facts && <div class="row vitals">{facts}</div>}
        </div>
        {description && (
          <p class="description">
            <Markdown text={description} />
          </p>
        )}
      </div>
      <div class="row actions">{children}</div>
    </div>
  );
}

export function Section({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <section class="section">
      <h2>{title}</h2>
      {children}
    </section>
  );
}

export type Fact = [string, ComponentChildren];

/** Names and values. A name with no value is left out. */
export function Facts({ facts }: { facts: Fact[] }) {
  const known = facts.filter(([, value]) => value || value === 0);
  return (
    <dl class="facts">
      {known.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function When({ time }: { time: number }) {
  const now = useNow(time > 0);
  // Only now, so that a list is drawn without the cost of `moment`.
  const name = (event: Event) =>
    (event.currentTarget as Element).setAttribute("title", moment(time));
  return time ? <time onPointerEnter={name}>{relative(time, now)}</time> : null;
}

interface RowsProps {
  label: string;
  count: number;
  rowHeight: number;
  class: string;
  /** Keep this row in view whenever the number changes. */
  reveal?: number;
  /** Called with whether the end is in view, each time that the rows are scrolled. */
  onScroll?: (isAtEnd: boolean) => void;
  row: (index: number) => ComponentChildren;
}

const SPARE_ROWS = 12;

/** Any number of rows of one height, of which only those in view are drawn. */
export function Rows({ label, count, rowHeight, reveal = -1, onScroll, row, ...rest }: RowsProps) {
  const ref = useRef<HTMLDivElement>(null);
  const { top, height } = useViewport(ref);
  useLayoutEffect(() => {
    const [element, y] = [ref.current, reveal * rowHeight];
    if (!element || reveal < 0) return;
    if (y < element.scrollTop || y + 1.5 * rowHeight > element.scrollTop + element.clientHeight) {
      element.scrollTop = y - element.clientHeight / 2;
    }
  }, [reveal, rowHeight]);
  const first = Math.max(Math.min(Math.floor(top / rowHeight), count) - SPARE_ROWS, 0);
  const last = Math.min(Math.ceil((top + height) / rowHeight) + SPARE_ROWS, count);
  return (
    <section
      ref={ref}
      class={`rows ${rest.class}`}
      aria-label={label}
      tabIndex={0}
      onScroll={({ currentTarget: box }) =>
        onScroll?.(box.scrollHeight - box.scrollTop - box.clientHeight < 2 * rowHeight)
      }
    >
      <div style={{ height: `${count * rowHeight}px`, paddingTop: `${first * rowHeight}px` }}>
        {Array.from({ length: last - first }, (_, offset) => row(first + offset))}
      </div>
    </section>
  );
}

/** The tabs of any kind of object but workflows. */

import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { setQuery, useRoute } from "../lib/router";
import { Tabs } from "../parts/controls";
import { Edit, type StoredProps } from "./editing";

/** A key, its text and its content. */
export type Tab = [string, string, ComponentChildren];

interface TabsProps extends StoredProps {
  /** The tabs between the overview and the editor. */
  more: Tab[];
  /** The overview. */
  children: ComponentChildren;
}

export function StoredTabs({ children, more, ...props }: TabsProps) {
  const [restarts, setRestarts] = useState(0);
  const editor = <Edit key={restarts} {...props} restart={() => setRestarts(restarts + 1)} />;
  const views: Tab[] = [["overview", "Overview", null], ...more, ["manifest", "Edit", editor]];
  const wanted = useRoute().query.get("tab");
  const [tab = "overview", , content] = views.find(([key]) => key === wanted) ?? [];
  const tabs = views.map(([key, text]): [string, string] => [key, text]);
  // Once it has been shown it stays, so that the submit form keeps its files.
  const hasOverview = useRef(false);
  hasOverview.current ||= tab === "overview";
  return (
    <div class="fill bare">
      <Tabs label="Views" tabs={tabs} current={tab} onChange={(key) => setQuery({ tab: key })}>
        {content}
        <div class="beside" hidden={tab !== "overview"}>
          {hasOverview.current && children}
        </div>
      </Tabs>
    </div>
  );
}

import type { ComponentChildren } from "preact";
import { useTitle } from "../lib/hooks";
import { listOf, useRoute } from "../lib/router";

const SECTIONS: Record<string, string> = {
  "workflow-event-bindings": "Event bindings",
  "event-sources": "Event sources",
  sensors: "Sensors",
  "event-flow": "Event flow",
};

/** The top of each list, which leads to the others. The children are its actions. */
export function EventsHeading(props: { namespace: string; children?: ComponentChildren }) {
  const [current = ""] = useRoute().segments;
  useTitle(SECTIONS[current] ?? "Events");
  return (
    <div class="heading">
      <div class="row sections">
        <h1>Events</h1>
        <nav class="toggles" aria-label="Kinds">
          {Object.entries(SECTIONS).map(([section, title]) => (
            <a
              key={section}
              href={listOf(section, props.namespace)}
              aria-current={section === current ? "page" : undefined}
            >
              {title.replace(/^Event (.)/, (_, letter) => letter.toUpperCase())}
            </a>
          ))}
        </nav>
      </div>
      <div class="row">{props.children}</div>
    </div>
  );
}

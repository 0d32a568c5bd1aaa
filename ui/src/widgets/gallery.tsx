/** The widgets of one object, with the HTML that embeds each. */

import { useEffect, useState } from "preact/hooks";
import { path, request, withQuery } from "../lib/api";
import { Section } from "../parts/layout";
import { Snippet } from "../parts/snippet";
import { Notice } from "../parts/states";
import { Badge } from "./badge";
import { GraphWidget } from "./graph";
import type { Subject } from "./latest";

function addressOf(kind: string, { namespace, name, label }: Subject): string {
  return document.baseURI + withQuery(path`widgets/${kind}/${namespace}`, { name, label });
}

function FrameOptions({ address }: { address: string }) {
  const [value, setValue] = useState("");
  useEffect(() => {
    request(address).then(
      ({ headers }) => setValue(headers.get("X-Frame-Options")?.toUpperCase() ?? ""),
      () => setValue(""),
    );
  }, [address]);
  if (value !== "DENY" && value !== "SAMEORIGIN") return null;
  return (
    <Notice phase="Error">
      <p>
        {value === "DENY" ? "No page" : "Only pages of this server's own origin"} may embed these.
        To allow all, start the server with <code>--x-frame-options=</code>.
      </p>
    </Notice>
  );
}

export function Gallery({ subject }: { subject: Subject }) {
  const html = (kind: string, title: string, width: number, height: number) =>
    `<iframe src="${addressOf(kind, subject).replaceAll("&", "&amp;")}" title="${title}" ` +
    `width="${width}" height="${height}" frameborder="0"></iframe>`;
  return (
    <>
      <p class="muted">
        They show {subject.name ? "this workflow" : "the newest run"} to those who may see it, and
        keep up to date. Nothing can be changed through them.
      </p>
      <FrameOptions address={addressOf("workflow-graphs", subject)} />
      <Section title="Status badge">
        <Badge subject={subject} target="_blank" />
        <Snippet
          label="the badge's HTML"
          text={html("workflow-status-badges", "Status", 200, 20)}
        />
      </Section>
      <Section title="Graph">
        <div class="card fill preview">
          <GraphWidget subject={subject} options={{ target: "_blank", hasTools: false }} />
        </div>
        <Snippet label="the graph's HTML" text={html("workflow-graphs", "Graph", 600, 400)} />
      </Section>
    </>
  );
}

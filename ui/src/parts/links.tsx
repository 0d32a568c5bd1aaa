/** The `links` of the controller's ConfigMap. */

import { info } from "../lib/session";
import { useStore } from "../lib/store";
import type { Workflow } from "../lib/types";
import { Icon } from "./icon";

export interface Subject {
  metadata?: object;
  status?: { startedAt?: string; finishedAt?: string };
  workflow?: Workflow;
}

function lookUp(subject: Subject, variable: string): string {
  const epoch = (time?: string) => (time ? Date.parse(time) : Date.now());
  const { startedAt, finishedAt } = subject.status ?? {};
  const status = {
    ...subject.status,
    startedAtEpoch: epoch(startedAt),
    finishedAtEpoch: epoch(finishedAt),
  };
  // The key of a label or an annotation may hold dots.
  const [, head = variable, key] =
    /^(.*?metadata\.(?:labels|annotations))\.(.+)$/.exec(variable) ?? [];
  let value: unknown = { ...subject, status };
  for (const part of [...head.split("."), ...(key ? [key] : [])]) {
    value = (value as Record<string, unknown> | undefined)?.[part];
  }
  return String(value ?? (variable.startsWith("workflow.") ? "" : null));
}

/** Undefined unless it leads to a web page or a mail address. */
function fill(url: string, subject: Subject): string | undefined {
  const filled = url.replace(/\$(?:\{|%7B)(.*?)(?:\}|%7D)/g, (_, variable, offset) => {
    const value = lookUp(subject, variable);
    // A variable at the very start is the address itself. Any other stays within its part.
    return offset ? encodeURIComponent(value).replace(/%3A|%2F/g, decodeURIComponent) : value;
  });
  if (!URL.canParse(filled, document.baseURI)) return undefined;
  return /^(https?|mailto):$/.test(new URL(filled, document.baseURI).protocol) ? filled : undefined;
}

export function Links({ scope, subject = {} }: { scope: string; subject?: Subject }) {
  const links = useStore(info).links?.filter((link) => link.scope === scope) ?? [];
  return (
    <>
      {links.map(({ name, url, target }) => {
        const href = fill(url, subject);
        const frame = target === "''" ? "_self" : target || "_blank";
        return (
          href && (
            <a key={name} class="button quiet" href={href} target={frame} rel="noreferrer">
              {name}
              <Icon name="external" />
            </a>
          )
        );
      })}
    </>
  );
}

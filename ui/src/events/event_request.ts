/** A request for a binding's event, with what its expressions read. The server alone evaluates them. */

import { path } from "../lib/api";
import { quoted } from "../parts/snippet";

const TEXT = String.raw`"(?:[^"\\]|\\.)*"|'[^'\\]*'`;
const EQUALS = String.raw`(?:\s*==\s*\[?\s*(${TEXT}|-?\d+(?:\.\d+)?|true|false))?`;
const STEP = String.raw`\??\.([A-Za-z_]\w*)|\[(${TEXT}|\d{1,2})\]`;
const READ = new RegExp(
  String.raw`(?<![\w."'])(payload|metadata|discriminator)\b((?:${STEP})*)${EQUALS}`,
  "g",
);
const ANY = "VALUE";

function literal(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text.slice(1, -1);
  }
}

/** The value with `leaf` at a path. Where there is something already, that stays. */
function placed(value: unknown, [key, ...rest]: unknown[], leaf: unknown): unknown {
  if (key === undefined) return value === undefined || value === ANY ? leaf : value;
  if (typeof key === "number") {
    const items = Array.isArray(value) ? [...value] : [];
    items[key] = placed(items[key], rest, leaf);
    return items;
  }
  const fields = new Map(Object.entries(typeof value === "object" ? (value ?? {}) : {}));
  return Object.fromEntries(fields.set(String(key), placed(fields.get(String(key)), rest, leaf)));
}

export function curlFor(namespace: string, expressions: string[]): string {
  let event: unknown = {};
  for (const match of expressions.join("\n").matchAll(READ)) {
    const [, root, steps = "", , , compared] = match;
    const keys = [...steps.matchAll(new RegExp(STEP, "g"))].map(
      ([, name, index = ""]) => name ?? literal(index),
    );
    const leaf = compared ? literal(compared) : ANY;
    event = placed(event, [root, ...keys.slice(0, root === "metadata" ? 1 : undefined)], leaf);
  }
  const { payload, metadata, discriminator = "" } = event as Record<string, unknown>;
  const address = document.baseURI + path`api/v1/events/${namespace}/${String(discriminator)}`;
  const headers = Object.entries(typeof metadata === "object" ? (metadata ?? {}) : {});
  return [
    `curl ${quoted(address)}`,
    '-H "Authorization: $ARGO_TOKEN"',
    ...headers.map(([name, value]) => `-H ${quoted(`${name}: ${value}`)}`),
    `-d ${quoted(JSON.stringify(payload === ANY ? {} : (payload ?? {})))}`,
  ].join(" \\\n  ");
}
